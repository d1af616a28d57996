"""int8 products and exports: close to float32, exact without VNNI, and the same bits in any batch."""

import os
import platform
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from threading import Barrier

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf.config_pb2 import CallableOptions, ConfigProto

from t2x.client import Client, Translator
from t2x.exporter.api import CharacterSpec, ExportSettings, ModelSpec, SearchRules, TransformersFinish
from t2x.exporter.networks.arithmetic import FLOAT32, INT8, INT8_WITHOUT_VNNI
from t2x.exporter.networks.int8 import Int8Convolution, Int8Linear
from t2x.exporter.networks.layers import Style
from t2x.exporter.networks.linear import FloatLinear, Role, Scaled, balance_for
from t2x.exporter.networks.output import OutputLayer
from t2x.exporter.networks.spec import Dense
from t2x.exporter.networks.transformer import Transformer
from t2x.exporter.networks.weights import OwnVariable
from t2x.exporter.savedmodel.meta_graph import all_nodes, read_meta_graph
from testbed import random_networks
from tests.exports import serve_exports
from tests.serving import NO_WARMUP

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="int8 needs oneDNN on x86-64")

RANDOM = np.random.default_rng(0)
CHARACTERS = tuple(map(chr, range(0x4E00, 0x4E00 + 4200)))  # enough for the estimated normalizer
TEXTS = ["".join(RANDOM.choice(CHARACTERS, size)) for size in RANDOM.integers(1, 70, 24)]


def relative_error(dense, role, inputs, kind=Int8Linear):
    def run(linear):
        return tf.function(lambda x: linear(Scaled(x)).resolve())(inputs).numpy()

    exact, rounded = run(FloatLinear(dense, role=role)), run(kind(dense, role=role))
    return np.linalg.norm(rounded - exact) / np.linalg.norm(exact)


@pytest.mark.parametrize("kind", [Int8Linear, Int8Convolution])
@pytest.mark.parametrize("biased", [False, True])
@pytest.mark.parametrize("role", [Role(), Role(relu=True), Role(after_relu=True)])
def test_products_are_close_to_float32(biased, role, kind):
    dense = random_networks.RandomWeights().dense(96, 80)
    inputs = RANDOM.standard_normal((9, 96), np.float32) * np.logspace(-2, 2, 9, dtype=np.float32)[:, None]
    inputs[0] = 0
    dense = dense if biased else Dense(dense.kernel)
    assert relative_error(dense, role, np.abs(inputs) if role.after_relu else inputs, kind) < 0.02


def test_balancing_saves_the_small_inputs():
    spread = np.where(np.arange(96) < 2, 50, 1).astype(np.float32)
    dense = Dense(RANDOM.standard_normal((96, 80), np.float32) / spread[:, None])
    inputs = RANDOM.standard_normal((9, 96), np.float32) * spread
    assert (
        relative_error(dense, Role(balance=balance_for(dense.kernel, spread)), inputs)
        < relative_error(dense, Role(), inputs) / 3
    )


@pytest.mark.parametrize("arithmetic", [INT8, INT8_WITHOUT_VNNI])
def test_what_all_tokens_share_costs_the_probabilities_and_embeddings_no_precision(arithmetic):
    weights = random_networks.RandomWeights()
    own = weights.dense(96, 81)
    kernel = own.kernel + weights.array(96, 1, scale=10)  # rounded as it is, its logits are off by 3
    style = Style(settings=None, arithmetic=arithmetic, store=OwnVariable)
    layer = OutputLayer(style, Dense(kernel, own.bias), np.linspace(1, 2, 96, dtype=np.float32))
    inputs, ids = weights.array(9, 96, scale=1), np.array([80, 0, 40, 0], np.int32)

    relative, columns = tf.function(lambda x: (layer.relative_logits(x).resolve(), layer.columns(ids)))(
        inputs
    )
    exact = inputs @ kernel + own.bias
    np.testing.assert_allclose(tf.nn.log_softmax(relative), tf.nn.log_softmax(exact), atol=0.05)
    np.testing.assert_allclose(columns, kernel.T[ids], atol=0.01)


def test_a_step_and_a_forced_pass_give_the_logits_with_what_all_tokens_share():
    spec = random_networks.transformer(layers=1, width=64, heads=4, depth=16, inner=128, vocab=99, tied=False)
    spec = replace(spec, output_embedding=spec.output_embedding + np.linspace(-3, 3, 64, dtype=np.float32))

    def logits(network, source, tokens):
        state = network.keep(
            network.encode(source, tf.constant(1)), tf.range(2), tf.constant(0), tf.constant(1)
        )
        stepped, _ = network.step(state, tokens, tf.constant(0))
        return stepped, network.forced_logits(source, tf.RaggedTensor.from_row_lengths(tokens[:, 0], [1, 1]))

    inputs = tf.ragged.constant([[5, 6, 7], [8]]), tf.constant([[1], [2]])
    exact, rounded = (
        np.array(tf.function(partial(logits, Transformer(spec, arithmetic)), autograph=False)(*inputs))
        for arithmetic in (FLOAT32, INT8)
    )
    assert np.abs(exact.mean(axis=-1)).min() > 2
    np.testing.assert_allclose(rounded, exact, atol=0.5)


@pytest.mark.parametrize("kind", [Int8Linear, Int8Convolution])
def test_the_largest_values_do_not_saturate(kind):
    kernel = RANDOM.uniform(0.9, 1, (96, 80)).astype(np.float32)
    assert relative_error(Dense(kernel), Role(), np.ones((9, 96), np.float32), kind) < 0.01


def test_nor_do_they_without_vnni():
    test = f"{__file__}::{test_the_largest_values_do_not_saturate.__name__}"
    environment = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    subprocess.run([sys.executable, "-m", "pytest", "-q", test], env=environment, check=True)


def test_threads_may_be_first_to_a_convolution_together():
    """A race for the op's cached bias gives a wrong result or ends the process, in few of the sessions."""
    weights = random_networks.RandomWeights()
    linear = Int8Convolution(Dense(weights.dense(64, 64).kernel), lambda values: partial(tf.constant, values))
    with tf.Graph().as_default() as graph:
        outputs = inputs = tf.compat.v1.placeholder(tf.float32, [None, 64])
        for _ in range(100):
            outputs = linear(Scaled(outputs)).resolve()
    config = ConfigProto(
        use_per_session_threads=True,
        inter_op_parallelism_threads=4,
        intra_op_parallelism_threads=1,
        graph_options={
            "rewrite_options": {"disable_meta_optimizer": True},
            "optimizer_options": {"opt_level": -1},
        },
    )
    rows, start, answers = weights.array(4, 64), Barrier(4), set()

    def answer(run):
        start.wait()
        return run(rows)[0].tobytes()

    for _ in range(150):
        with tf.compat.v1.Session(graph=graph, config=config) as session, ThreadPoolExecutor(4) as threads:
            # Prepared beforehand, or the threads would reach the products one after another.
            run = session._make_callable_from_options(
                CallableOptions(feed=[inputs.name], fetch=[outputs.name])
            )
            answers.update(threads.map(answer, [run] * 4))
            del run
    assert len(answers) == 1


@pytest.mark.parametrize("length", [32, 80, 176, 200])
def test_a_source_that_fills_its_places_is_read_as_it_is_beside_a_longer_one(length):
    spec = random_networks.transformer(layers=2, width=64, heads=4, depth=16, inner=128, vocab=99, tied=True)
    encode = tf.function(partial(Transformer(spec, INT8).encode, beam=tf.constant(1)), autograph=False)
    sources = np.random.default_rng(0).integers(99, size=(20, length)).tolist()
    alone, beside = (
        encode(tf.ragged.constant(sources + others, tf.int32)).memory.layers[-1].values[:20, :, :length]
        for others in ([], [[1] * (length + 40)])
    )
    np.testing.assert_array_equal(alone, beside)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("int8")


@pytest.fixture(scope="module")
def server(folder):
    tokenizer = CharacterSpec(CHARACTERS, unknown_id=0)
    spec = ModelSpec(
        network=random_networks.transformer(
            layers=1, width=64, heads=4, depth=16, inner=128, vocab=4200, tied=True
        ),
        source_tokenizer=tokenizer,
        target_tokenizer=tokenizer,
        rules=SearchRules(start_id=1, end_id=2, finish=TransformersFinish()),
    )
    specs = {
        "float32": spec,
        "int8": spec,
        "forced": replace(spec, rules=replace(spec.rules, forced_first_id=9)),
    }
    settings = dict.fromkeys(["int8", "forced"], ExportSettings(quantize="int8"))
    with serve_exports(
        folder, specs, settings=settings, signatures=["translate"], flags=[NO_WARMUP]
    ) as running:
        yield running


def test_an_export_is_small_and_names_its_oldest_server(server, folder):
    sizes = [
        sum(file.stat().st_size for file in folder.glob(f"{name}/1/variables/*"))
        for name in ("int8", "float32")
    ]
    assert sizes[0] < 0.3 * sizes[1]
    with Client(server.grpc_url, model="int8") as client:
        assert (client.description().quantization, client.description().oldest_server) == ("int8", "2.17")


def test_an_export_keeps_off_a_gpu(server, folder):
    assert {node.device for node in all_nodes(read_meta_graph(folder / "int8" / "1"))} == {"/device:CPU:0"}


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("beam_size", [1, 4])
def test_answers_score_as_in_float32(server, beam_size, raw):
    with (
        Translator(server.grpc_url, model="int8", timeout=120) as int8,
        Translator(server.grpc_url, model="float32", timeout=120) as float32,
    ):
        found = int8.translate(TEXTS, raw=raw, beam_size=beam_size, min_length=1, max_length=1)
        exact = float32.translate(TEXTS, raw=raw, beam_size=beam_size, min_length=1, max_length=1)
    assert [result.score for result in found] == pytest.approx([result.score for result in exact], abs=0.15)
    assert sum(ours.text == theirs.text for ours, theirs in zip(found, exact, strict=True)) >= 20


def test_a_forced_first_token_is_certain(server):
    with Translator(server.grpc_url, model="forced", timeout=120) as translator:
        found = translator.translate(TEXTS, beam_size=4, max_length=1)
    assert {(result.text, result.score) for result in found} == {(CHARACTERS[9], 0)}


def test_raw_takes_no_shortcuts(server):
    with Translator(server.grpc_url, model="int8", timeout=120) as translator:
        one, two = (
            translator.translate(TEXTS, raw=True, beam_size=4, max_length=12, n_best=n) for n in (1, 2)
        )
    assert [(each.text, each.score) for each in one] == [(each.text, each.score) for each in two]


@pytest.mark.parametrize(("beam_size", "raw"), [(1, False), (4, False), (5, False), (4, True)])
def test_a_row_has_the_same_answer_in_any_batch(server, beam_size, raw):
    def answers(rows):
        options = [f"raw={raw}&beam_size={beam_size}&max_length={10 + row}" for row in rows]
        outputs = client.predict({"sentence": [TEXTS[row] for row in rows], "options": options}, "translate")
        return list(outputs["translations"][:, 0]), list(outputs["scores"][:, 0])

    with Client(server.grpc_url, model="int8", timeout=120) as client:
        texts, scores = answers(range(len(TEXTS)))
        alone = [answers([row]) for row in range(len(TEXTS))]
    assert texts == [text for (text,), _ in alone]
    # A single level rounded otherwise would show in the third digit.
    assert scores == pytest.approx([score for _, (score,) in alone], rel=1e-6)
