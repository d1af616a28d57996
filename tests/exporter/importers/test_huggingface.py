import re
from dataclasses import asdict

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from t2x.exporter.errors import ExportError
from t2x.exporter.importers import ImportRequest, import_model
from tests.checkpoints import T5, change_json, copy_of

KERNEL = "decoder.block.1.layer.1.EncDecAttention.k.weight"


@pytest.fixture
def folder(tmp_path):
    return copy_of(T5 / "original", tmp_path)


def load(folder, **flags):
    return import_model(ImportRequest(source=str(folder), **flags))


def refusal(folder, **flags):
    with pytest.raises(ExportError) as error:
        load(folder, **flags)
    return str(error.value)


def test_the_original_is_tied_and_scaled():
    network = load(T5 / "original").network
    assert network.encoder.embedding is network.decoder.embedding is network.output_embedding
    assert (network.output_scale, network.activation) == (24**-0.5, "relu")


def test_the_gated_form_is_neither_however_it_was_saved(tmp_path):
    older = copy_of(T5 / "gated", tmp_path)
    change_json(
        older / "config.json", tie_word_embeddings=False, scale_decoder_outputs=None, dense_act_fn=None
    )
    for network in (load(T5 / "gated").network, load(older).network):
        assert network.encoder.embedding is network.decoder.embedding is not network.output_embedding
        assert (network.output_scale, network.activation) == (1, "gelu_tanh")


def test_half_precision_and_repeated_tied_tables(folder):
    weights = load_file(folder / "model.safetensors")
    weights["lm_head.weight"] = weights["encoder.embed_tokens.weight"] = weights.pop("shared.weight")
    save_file(
        {name: weight.astype(np.float16) for name, weight in weights.items()}, folder / "model.safetensors"
    )
    network = load(folder / "model.safetensors").network
    assert network.encoder.embedding is network.decoder.embedding is network.output_embedding
    assert network.output_embedding.dtype == np.float32
    np.testing.assert_allclose(network.output_embedding, weights["lm_head.weight"], atol=5e-3)


def test_a_named_file_of_weights_wins_over_the_usual_one(folder):
    weights = load_file(folder / "model.safetensors")
    weights["shared.weight"] += 1
    save_file(weights, folder / "best.safetensors")
    network = load(folder / "best.safetensors").network
    np.testing.assert_equal(network.output_embedding, weights["shared.weight"])


def test_eight_bit_floats_are_refused(folder):
    weights = load_file(folder / "model.safetensors")
    save_file(
        weights | {KERNEL: weights[KERNEL].astype(ml_dtypes.float8_e4m3fn)}, folder / "model.safetensors"
    )
    assert "F8_E4M3" in refusal(folder)


def test_target_lang_picks_the_task():
    spec = load(T5 / "original", target_lang="de")
    assert (spec.source_prefix, spec.source_lang, spec.target_lang) == ("to German: ", "en", "de")
    assert spec.defaults == {"beam_size": 4, "length_norm": 1.0, "min_length": 0}
    assert (spec.rules.length_base, spec.rules.finish.early_stopping) == (30, True)


def test_a_language_without_a_task_needs_a_prefix():
    assert re.search("to fr .*en to de.*--source_prefix", refusal(T5 / "original", target_lang="fr"))
    assert "from fr to de" in refusal(T5 / "original", source_lang="fr", target_lang="de")
    spec = load(T5 / "original", target_lang="fr", source_prefix="French: ")
    assert (spec.source_prefix, spec.defaults["beam_size"], spec.rules.length_base) == ("French: ", 1, 21)


def test_generation_settings_become_defaults(folder):
    settings = {"do_sample": True, "top_p": 0.9, "max_length": 5, "max_new_tokens": 50, "min_new_tokens": 2}
    change_json(folder / "generation_config.json", **settings, repetition_penalty=1.0, eos_token_id=[1])
    spec = load(folder)
    expected = {
        "beam_size": 1,
        "length_norm": 1,
        "min_length": 3,
        "temperature": 1,
        "top_k": 50,
        "top_p": 0.9,
    }
    assert (spec.defaults, spec.rules.length_base, spec.rules.end_id) == (expected, 51, 1)


def test_an_older_model_keeps_them_in_config_json(folder):
    (folder / "generation_config.json").unlink()
    change_json(folder / "config.json", num_beams=3, length_penalty=2)
    assert load(folder).defaults == {"beam_size": 3, "length_norm": 2, "min_length": 0}


@pytest.mark.parametrize(
    ("file", "settings"),
    [
        ("generation_config.json", {"encoder_no_repeat_ngram_size": 3}),
        ("generation_config.json", {"forced_eos_token_id": 0}),
        ("generation_config.json", {"bad_words_ids": [[3, 999]]}),
        ("generation_config.json", {"typical_p": 0.5, "do_sample": True}),
        ("generation_config.json", {"num_beams": 2, "do_sample": True}),
        ("generation_config.json", {"eos_token_id": [1, 2]}),
        ("generation_config.json", {"decoder_start_token_id": 999}),
        ("generation_config.json", {"early_stopping": "soon"}),
        ("config.json", {"feed_forward_proj": "gated-tanh"}),
        ("config.json", {"num_heads": "4"}),
        ("tokenizer_config.json", {"tokenizer_class": "ByT5Tokenizer"}),
    ],
)
def test_unsupported_settings_are_refused_by_name(folder, file, settings):
    change_json(folder / file, **settings)
    assert next(iter(settings)) in refusal(folder)


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"model_type": "mamba"}, "mamba"),
        ({"vocab_size": 30}, "vocab_size is 30"),
        ({"vocab_size": 100}, "shared.weight has shape"),
        ({"num_layers": 1}, "encoder.block.1"),
        ({"tie_word_embeddings": False}, "lm_head.weight"),
    ],
)
def test_settings_that_do_not_fit_the_files(folder, settings, named):
    change_json(folder / "config.json", **settings)
    assert named in refusal(folder)


@pytest.mark.parametrize("change", [None, np.transpose, lambda w: w * np.inf, lambda w: w.astype(np.int8)])
def test_a_faulty_weight_is_named(folder, change):
    weights = load_file(folder / "model.safetensors")
    weight = weights.pop(KERNEL)
    save_file(weights | ({KERNEL: change(weight).copy()} if change else {}), folder / "model.safetensors")
    assert KERNEL in refusal(folder)


@pytest.mark.parametrize(
    "name",
    [
        "original/config.json",
        "original/model.safetensors",
        "original/spiece.model",
        "gated/tokenizer.json",
        "gated/model-00002-of-00002.safetensors",
    ],
)
def test_a_damaged_or_missing_file_is_named(tmp_path, name):
    copy_of((T5 / name).parent, tmp_path)
    path = tmp_path / name
    path.write_bytes(path.read_bytes()[:333])
    assert path.name in refusal(path.parent)
    path.unlink()
    assert path.name in refusal(path.parent)


def test_settings_as_windows_saves_them(folder):
    for path in folder.glob("*.json"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    np.testing.assert_equal(asdict(load(folder)), asdict(load(T5 / "original")))


def test_flags_that_do_not_apply_are_refused():
    assert "--num_heads does not apply" in refusal(T5 / "original", num_heads=4)
