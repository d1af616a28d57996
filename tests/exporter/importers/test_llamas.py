"""Llama, Mistral, Qwen2 and Qwen3 give the probabilities recorded from Transformers."""

import platform

import numpy as np
import pytest
import tensorflow as tf

from t2x.client import Generator
from t2x.exporter.api import ExportError, ExportSettings, ImportRequest, import_model
from t2x.exporter.model.model import limits_for
from t2x.exporter.networks.arithmetic import FLOAT32, INT8, INT8_WITHOUT_VNNI
from t2x.exporter.networks.outliers import spread_outliers
from t2x.exporter.networks.steps import collect_steps
from t2x.exporter.networks.transformer import Transformer
from t2x.signatures.limits import Limits
from tests.checkpoints import change_json
from tests.exports import serve_exports
from tests.tiny_llamas import CONFIGS, IDS, PROMPT_LENGTHS, SEARCHES, STEPS, recorded, tiny_llama


def load(folder):
    return import_model(ImportRequest(source=str(folder)))


def stepped_logits(network, lengths, steps=STEPS, ids=IDS):
    """[prompts, steps, vocab], along the ids from each of these lengths on."""
    inputs = tf.constant([ids[length:][:steps] for length in lengths])

    @tf.function(autograph=False)
    def run(prompts):
        state = network.encode(prompts, tf.constant(1))
        state = network.keep(state, tf.range(len(lengths)), tf.constant(0), steps)
        return collect_steps(lambda now, at: network.step(now, inputs[:, at, None], at), state, steps)[0]

    return run(tf.ragged.constant([ids[:length] for length in lengths], tf.int32, ragged_rank=1)).numpy()


def log_probs(logits):
    following = [IDS[length + 1 :][:STEPS] for length in PROMPT_LENGTHS]
    return tf.gather(tf.nn.log_softmax(logits), following, batch_dims=2).numpy()


@pytest.mark.parametrize("name", CONFIGS)
def test_steps_after_prompts_of_any_length(name, tmp_path):
    network = Transformer(load(tiny_llama(name, tmp_path)).network, FLOAT32)
    found = log_probs(stepped_logits(network, PROMPT_LENGTHS))
    assert found == pytest.approx(np.array(recorded(name)["log_probs"]), abs=1e-3)


@pytest.mark.parametrize("name", ["llama", "qwen3"])
def test_spreading_outliers_changes_no_probability(name, tmp_path):
    network = Transformer(spread_outliers(load(tiny_llama(name, tmp_path)).network), FLOAT32)
    found = log_probs(stepped_logits(network, PROMPT_LENGTHS))
    assert found == pytest.approx(np.array(recorded(name)["log_probs"]), abs=1e-3)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="int8 needs oneDNN on x86-64")
@pytest.mark.parametrize("arithmetic", [INT8, INT8_WITHOUT_VNNI], ids=["product", "convolution"])
def test_in_int8_a_token_has_the_same_bits_after_steps_as_after_a_prompt(arithmetic, tmp_path):
    network = Transformer(spread_outliers(load(tiny_llama("qwen3", tmp_path)).network), arithmetic)
    lengths = list(range(1, 291, 2))
    (by_steps,) = stepped_logits(network, [0], steps=300)
    assert (stepped_logits(network, lengths, steps=1)[:, 0] == by_steps[lengths]).all()


@pytest.mark.skipif(platform.machine() != "x86_64", reason="int8 needs oneDNN on x86-64")
def test_nor_do_its_bits_depend_on_the_length_of_a_long_cache(tmp_path):
    network = Transformer(spread_outliers(load(tiny_llama("qwen3", tmp_path)).network), INT8)
    ids, lengths = IDS * 4, [500, 520, 760, 1020, 1030]
    (by_steps,) = stepped_logits(network, [0], steps=1100, ids=ids)
    for length in lengths:
        assert (stepped_logits(network, [length], steps=1, ids=ids)[0, 0] == by_steps[length]).all(), length


def test_continuations_end_at_any_end_token(tmp_path):
    folder, answers = tiny_llama("qwen3", tmp_path / "source"), recorded("searches")
    change_json(folder / "config.json", eos_token_id=answers["end_ids"])
    with (
        serve_exports(tmp_path, {"qwen3": load(folder)}, signatures=["sample"]) as server,
        Generator(server.grpc_url, "qwen3", timeout=300) as generator,
    ):
        for options, expected in zip(SEARCHES, answers["texts"], strict=True):
            assert [each.text for each in generator.generate(list(expected), 40, **options)] == [
                *expected.values()
            ]


def test_a_prompt_is_left_unread_past_the_deadline(tmp_path):
    network = Transformer(load(tiny_llama("llama", tmp_path)).network, FLOAT32)

    def slots(deadline):
        state = network.encode(tf.ragged.constant([IDS]), tf.constant(1), tf.timestamp() + deadline)
        return state.cache.ancestry.shape[2]

    assert slots(-1) < len(IDS) <= slots(600)


def test_a_given_continuation_is_scored_in_one_pass(tmp_path):
    network = Transformer(load(tiny_llama("qwen3", tmp_path)).network, FLOAT32)
    prompts = tf.ragged.constant([IDS[:length] for length in PROMPT_LENGTHS])
    inputs = tf.ragged.constant([IDS[length:][:STEPS] for length in PROMPT_LENGTHS])
    logits = tf.reshape(network.forced_logits(prompts, inputs), [len(PROMPT_LENGTHS), STEPS, -1])
    assert log_probs(logits) == pytest.approx(np.array(recorded("qwen3")["log_probs"]), abs=1e-3)


@pytest.mark.parametrize(
    ("limits", "tokens"),
    [(Limits(), 2048), (Limits(max_source_tokens=1024), 1024), (Limits(max_source_tokens=5000), 2048)],
)
def test_a_prompt_may_fill_the_positions_unless_the_user_sets_a_limit(limits, tokens, tmp_path):
    spec = load(tiny_llama("llama", tmp_path))
    assert limits_for(spec, ExportSettings(limits=limits)).max_source_tokens == tokens


@pytest.mark.parametrize(
    ("name", "settings", "named"),
    [
        ("llama", {"rope_scaling": {"rope_type": "longrope"}}, "rope_type"),
        ("llama", {"rope_scaling": {"type": "linear", "factor": 0}}, "factor"),
        ("llama", {"partial_rotary_factor": 0.5}, "partial_rotary_factor"),
        ("llama", {"num_key_value_heads": 3}, "num_key_value_heads"),
        ("llama", {"quantization_config": {"quant_method": "gptq"}}, "quantization_config"),
        ("llama", {"mlp_bias": False}, "down_proj.bias"),
        ("llama", {"eos_token_id": [0, 9999]}, "eos_token_id"),
        ("qwen3", {"layer_types": ["linear_attention"] * 2}, "layer_types"),
    ],
)
def test_unsupported_settings_are_refused_by_name(name, settings, named, tmp_path):
    folder = tiny_llama(name, tmp_path)
    change_json(folder / "config.json", **settings)
    with pytest.raises(ExportError, match=named):
        load(folder)
