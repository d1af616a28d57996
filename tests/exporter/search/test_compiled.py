"""Exports for a GPU, run through XLA on the CPU. Their shapes are tiny, so that rows soon outgrow them."""

import shutil
from contextlib import ExitStack
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from t2x.client import Client
from t2x.exporter.api import ExportError, ExportSettings, ImportRequest, export, import_model
from t2x.exporter.model.model import Model
from t2x.exporter.savedmodel.meta_graph import all_nodes, read_meta_graph
from t2x.exporter.savedmodel.writer import WARMUP_FILE
from t2x.exporter.search import compiled, shapes
from t2x.exporter.search.shape_check import ShapeCheck
from t2x.exporter.spec import DecodingFiles
from t2x.server.api.in_process import load_in_process
from t2x.server.errors import SetupError
from t2x.server.model import Loader
from t2x.server.settings import Settings
from tests.checkpoints import T2T, T5, t2t_request
from tests.exports import export_only
from tests.server.helpers import texts
from tests.serving import QUICK_LOAD, serve_model, serve_models
from tests.tiny_families import tiny_checkpoint
from tests.tiny_llamas import tiny_llama

XLA = "--xla_gpu_compilation_enabled=true"
WARMING = [*QUICK_LOAD[1:], "--max_num_load_retries=0"]
SHAPES = {"translation": [(1, 48, 64), (4, 48, 48)], "generation": [(4, 16, 32)]}
SENTENCES = [
    "Hello.",
    "The house is small.",
    "",
    "Good morning",
    "a b",
    "We are here.",
    "No",
    "one two " * 30,
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compiled")
    qwen3 = tiny_llama("qwen3", tmp_path_factory.mktemp("qwen3"))
    specs = {
        "translate": import_model(ImportRequest(source=str(T5 / "original"), target_lang="de")),
        "sample": import_model(ImportRequest(source=str(qwen3))),
    }
    with patch.dict(shapes._SHAPES, SHAPES), patch.object(compiled, "_FEW", 1):
        for signature, spec in specs.items():
            for device in ("cpu", "gpu"):
                export_only(
                    [signature, "resume"],
                    spec,
                    folder / f"{signature}-{device}",
                    ExportSettings(device=device),
                )
    return folder


@pytest.fixture(scope="module")
def answer_alike(folder):
    """The server has passed both GPU exports' own checks by the time it is up."""
    with serve_models(folder, XLA, *WARMING) as server:

        def compare(signature, rows, model=None):
            with ExitStack() as opened:
                ordinary, for_gpu = (
                    opened.enter_context(
                        Client(server.grpc_url, model=f"{model or signature}-{device}", timeout=120)
                    ).predict(rows, signature)
                    for device in ("cpu", "gpu")
                )
            assert not any(ordinary["error"])
            for name, expected in ordinary.items():
                is_float = expected.dtype.kind == "f"
                assert (
                    for_gpu[name] == pytest.approx(expected, abs=1e-3)
                    if is_float
                    else (for_gpu[name] == expected).all()
                )

        yield compare


@pytest.mark.parametrize("count", [1, len(SENTENCES)])
@pytest.mark.parametrize(
    "options",
    [
        "n_best=4&max_length=40",
        "beam_size=1&max_length=40",
        "min_length=70&max_length=80",  # longer than any cache
        "max_length=1",
        "prefix=Das&max_length=20",
        "temperature=1&seed=3&max_length=60",
        "top_k=5&top_p=0.8&seed=4&max_length=20",
        "beam_size=3&no_repeat_ngram_size=2&max_length=20",  # not compiled
    ],
)
def test_translations_equal_the_ordinary_exports(answer_alike, options, count):
    answer_alike("translate", {"sentence": SENTENCES[:count], "options": [f"raw=true&{options}"] * count})


@pytest.mark.parametrize("options", ["temperature=0", "temperature=0.8&top_p=0.9&seed=1"])
def test_continuations_equal_the_ordinary_exports(answer_alike, options):
    prompts = ["", "Hello", "The house is", "a", "one two three four five six seven eight"]
    answer_alike(
        "sample", {"start_string": prompts, "num_generate": [5, 1, 20, 45, 6], "options": [options] * 5}
    )


def test_a_resumed_sample_goes_on_with_the_same_draws(answer_alike):
    row = {"prompt": ["a"], "is_chat": [0], "tokens": ["5 6 7"], "steps": [9], "options": ["top_k=50&seed=1"]}
    answer_alike("resume", row, model="sample")


def test_a_wrong_recorded_answer_stops_the_load(folder, tmp_path):
    copy = shutil.copytree(folder / "sample-gpu", tmp_path / "model")
    file = str(copy / "1" / WARMUP_FILE)
    log = PredictionLog.FromString(next(tf.compat.v1.io.tf_record_iterator(file)))
    records = log.predict_log.request.inputs["request"].string_val
    words = records[0].split()
    words[5] = b"%f" % (float(words[5]) + 1)
    records[0] = b" ".join(words)
    with tf.io.TFRecordWriter(file) as writer:
        writer.write(log.SerializeToString())
    refusal = "4 sentences of 16 tokens does not give the answers recorded at export"
    with pytest.raises(SetupError, match=refusal), serve_model(copy, "model", XLA, *WARMING):
        pass
    with pytest.raises(SetupError, match=refusal):
        load_in_process(copy / "1")


def test_a_server_without_xla_names_the_flag(folder):
    with (
        pytest.raises(SetupError, match="xla_gpu_compilation_enabled"),
        serve_model(folder / "sample-gpu", "model", *WARMING),
    ):
        pass


def test_text_handling_stays_on_the_cpu_and_the_network_is_free_to_leave_it(folder):
    nodes = all_nodes(read_meta_graph(folder / "translate-gpu" / "1"))
    devices = {
        op: {node.device for node in nodes if node.op == op}
        for op in ("SegmentMax", "XlaDotV2", "VarHandleOp")
    }
    assert devices == {"SegmentMax": {"/device:CPU:0"}, "XlaDotV2": {""}, "VarHandleOp": {""}}


def test_the_search_follows_the_weights_to_another_device(folder, tmp_path):
    """A second CPU stands in for the GPU. XLA refuses weights that are not on its own device."""
    moved = shutil.copytree(folder / "sample-gpu" / "1", tmp_path / "1")
    meta_graph = read_meta_graph(moved)
    for node in meta_graph.graph_def.node:
        if node.op == "VarHandleOp":
            node.device = "/device:CPU:1"
    (moved / "saved_model.pb").write_bytes(SavedModel(meta_graphs=[meta_graph]).SerializeToString())
    config = tmp_path / "config"
    config.write_text('device_count { key: "CPU" value: 2 }')
    loader = Loader(
        Settings(
            xla_gpu_compilation_enabled=True,
            enable_model_warmup=False,
            tensorflow_session_config_file=str(config),
        )
    )
    request = {
        "start_string": texts("Hello"),
        "num_generate": np.int32([5]),
        "options": texts("temperature=0"),
    }
    found, expected = (
        loader.load(each).predict("sample", request) for each in (moved, folder / "sample-cpu" / "1")
    )
    assert found.pop("error").tolist() == [b""]
    assert all(found[name] == pytest.approx(expected[name], abs=1e-3) for name in found)


def with_huge_feed_forward(spec):
    """The same network, but its feed-forward activations are far beyond float16's range."""

    def scaled(layer):
        block = layer.feed_forward
        inner = replace(block.inner, kernel=block.inner.kernel * 1e6)
        outer = replace(block.outer, kernel=block.outer.kernel / 1e6)
        return replace(layer, feed_forward=replace(block, inner=inner, outer=outer))

    decoder = replace(spec.network.decoder, layers=tuple(map(scaled, spec.network.decoder.layers)))
    return replace(spec, network=replace(spec.network, decoder=decoder))


NETWORKS = {
    "overflowing": lambda _: with_huge_feed_forward(
        import_model(ImportRequest(source=str(T5 / "original"), target_lang="de"))
    ),
    "relative": lambda _: import_model(t2t_request(T2T / "relative-1.15.7")),
    "gpt2": lambda scratch: import_model(ImportRequest(source=str(tiny_checkpoint("gpt2", scratch)))),
    "qwen2": lambda scratch: import_model(ImportRequest(source=str(tiny_llama("qwen2-windowed", scratch)))),
    "marian": lambda scratch: import_model(
        ImportRequest(source=str(tiny_checkpoint("marian-separate", scratch)))
    ),
}


@pytest.mark.parametrize("name", NETWORKS)
def test_float16_meets_the_scores_of_float32(name, tmp_path):
    spec = NETWORKS[name](tmp_path)

    def check(quantize):
        with patch.dict(shapes._SHAPES, translation=[(8, 16, 32)], generation=[(8, 16, 32)]):
            settings = ExportSettings(device="gpu", quantize=quantize, defaults={"beam_size": 3})
            return ShapeCheck(Model(spec, settings, DecodingFiles()).compiled_searches, spec.rules.end_ids)

    record = check(None).records()[-1]
    assert check("float16")(tf.constant(record)).numpy().decode() == record


@pytest.mark.parametrize(("device", "quantize"), [("cpu", "float16"), ("gpu", "int8")])
def test_each_device_has_its_own_quantization(device, quantize, tmp_path):
    with pytest.raises(ExportError, match="change --quantize or --device"):
        export(NETWORKS["relative"](None), tmp_path, ExportSettings(device=device, quantize=quantize))
