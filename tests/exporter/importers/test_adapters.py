"""LoRA adapters, on updates small enough to work out. tests/parity compares with PEFT itself."""

import numpy as np
import pytest

from t2x.exporter.errors import ExportError
from t2x.exporter.importers import ImportRequest, import_model
from tests.adapters import add_adapter, changes, first_cell
from tests.tiny_families import tiny_checkpoint

QUERY = "model.encoder.layers.0.self_attn.q_proj"


def network(source):
    return import_model(ImportRequest(source=str(source))).network


@pytest.mark.parametrize(
    ("settings", "scale"),
    [
        ({}, 2),
        ({"use_rslora": True}, 4),
        ({"r": 64, "rank_pattern": {"q_proj": 4}, "alpha_pattern": {"proj": 9, r"0\..*_proj": 2}}, 0.5),
    ],
)
def test_an_update_is_scaled_and_added(settings, scale, tmp_path):
    folder = tiny_checkpoint("marian", tmp_path)
    before = network(folder).encoder.layers[0].self_attention.query.kernel
    add_adapter(folder, first_cell(QUERY, *before.shape), **settings)
    for source in folder, folder / "adapter_model.safetensors":
        assert changes(network(source).encoder.layers[0].self_attention.query.kernel, before) == {
            (1, 0): scale
        }


def test_gpt2_s_kernels_and_tied_tables(tmp_path):
    folder = tiny_checkpoint("gpt2", tmp_path)
    before = network(folder)
    rows, width = before.output_embedding.shape
    weights = first_cell("transformer.h.0.attn.c_proj", width, width)
    weights |= first_cell("transformer.wte", rows, width, "lora_embedding_{}")
    add_adapter(folder, weights | {"lm_head.weight": np.ones((rows, width))}, modules_to_save=["lm_head"])
    after = network(folder)
    kernels = [each.decoder.layers[0].self_attention.output.kernel for each in (after, before)]
    assert changes(*kernels) == changes(after.decoder.embedding, before.decoder.embedding) == {(1, 0): 2}
    assert (after.output_embedding == 1).all()


@pytest.mark.parametrize(
    ("layer", "settings", "named"),
    [
        (QUERY, {"peft_type": "IA3"}, "peft_type"),
        (QUERY, {"init_lora_weights": "pissa"}, "init_lora_weights"),
        (QUERY, {"layer_replication": [[0, 1]]}, "layer_replication"),
        (QUERY, {"rank_pattern": {"(": 4}}, "rank_pattern"),
        (QUERY, {"r": 5}, "adapter does not fit"),
        ("model.other", {}, r"model\.other\.lora_A"),
    ],
)
def test_what_cannot_be_merged_is_refused_by_name(layer, settings, named, tmp_path):
    folder = tiny_checkpoint("marian", tmp_path)
    width = network(folder).output_embedding.shape[1]
    add_adapter(folder, first_cell(layer, width, width), **settings)
    with pytest.raises(ExportError, match=named):
        network(folder)


def test_an_adapter_without_its_model(tmp_path):
    add_adapter(tmp_path, first_cell(QUERY, 2, 2))
    with pytest.raises(ExportError, match=r"names no base model.*--base_model"):
        network(tmp_path)
