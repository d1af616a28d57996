"""A merged adapter gives each layer the weights that it computes with once Transformers has loaded it."""

import dataclasses

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from t2x.exporter.importers import ImportRequest, import_model
from tests.tiny_families import tiny_checkpoint

pytestmark = pytest.mark.parity

ADAPTERS = [
    ("mt5", {"target_modules": ["q", "v", "wi_0"], "use_rslora": True, "modules_to_save": ["lm_head"]}),
    ("mt5", {"target_modules": ["o", "embed_tokens"], "use_dora": True}),
    ("gpt2", {"target_modules": ["c_attn", "c_proj", "wte", "wpe"], "fan_in_fan_out": True}),
    ("gpt2", {"target_modules": ["c_proj", "lm_head"], "use_dora": True, "modules_to_save": ["ln_f"]}),
    ("bart", {"target_modules": ["q_proj", "fc1"], "lora_bias": True, "bias": "all"}),
    ("marian", {"target_modules": ["k_proj", "lm_head"], "modules_to_save": ["shared"]}),
    (
        "marian",
        {
            "target_modules": "all-linear",
            "rank_pattern": {"fc1": 5},
            "alpha_pattern": {r"^model\.encoder.*v_proj": 1, "proj": 100, "fc2": 3},
        },
    ),
]


def observed_weights(model, plain):
    """Each layer's weights, found by running it. `plain` is the same model without an adapter."""
    import torch

    for name, layer in plain.named_modules():
        kind, adapted = type(layer).__name__, model.get_submodule(name)
        if kind in ("Linear", "Conv1D"):
            size = layer.weight.shape[kind == "Linear"]
            bias = adapted(torch.zeros(1, size))
            kernel = adapted(torch.eye(size)) - bias
            yield f"{name}.weight", kernel.T if kind == "Linear" else kernel
            yield from [] if layer.bias is None else [(f"{name}.bias", bias[0])]
        elif kind in ("Embedding", "BartScaledWordEmbedding"):
            yield f"{name}.weight", adapted(torch.arange(len(layer.weight)))
        else:
            yield from ((f"{name}.{part}", getattr(adapted, part)) for part in layer._parameters)


def arrays(part):
    if dataclasses.is_dataclass(part) or isinstance(part, tuple):
        inner = part if isinstance(part, tuple) else vars(part).values()
        return [array for each in inner for array in arrays(each)]
    return [part] if isinstance(part, np.ndarray) else []


@pytest.mark.parametrize(("family", "settings"), ADAPTERS)
def test_an_adapter(family, settings, tmp_path):
    import peft
    import torch
    from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM

    def network(folder):
        return arrays(import_model(ImportRequest(source=str(folder))).network)

    torch.manual_seed(0)
    load = (AutoModelForCausalLM if family == "gpt2" else AutoModelForSeq2SeqLM).from_pretrained
    folder, expected = (tiny_checkpoint(family, tmp_path / name) for name in ("adapted", "expected"))
    trained = peft.get_peft_model(load(folder), peft.LoraConfig(r=3, lora_alpha=7, **settings))
    with torch.no_grad():
        for weight in trained.parameters():
            weight += torch.randn_like(weight) / 5 * weight.requires_grad
        trained.save_pretrained(folder)
        # Transformers 5.27 fails to read DoRA's magnitudes, so there the trained model is the reference.
        adapted = trained.get_base_model() if settings.get("use_dora") else load(folder)
        observed = dict(observed_weights(adapted, load(expected)))
    weights = {name: np.ascontiguousarray(value.detach().numpy()) for name, value in observed.items()}
    save_file(load_file(expected / "model.safetensors") | weights, expected / "model.safetensors")
    if family == "marian":  # so that its own lm_head counts
        (expected / "config.json").write_text(
            (expected / "config.json")
            .read_text()
            .replace('word_embeddings": true', 'word_embeddings": false')
        )
    for merged, wanted in zip(network(folder), network(expected), strict=True):
        np.testing.assert_allclose(merged, wanted, atol=1e-5)


@pytest.mark.parametrize("family", ["gpt2", "mt5", "marian"])
def test_an_adapter_saved_alone_after_tokens_were_added(family, tmp_path):
    import peft
    import torch
    from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

    torch.manual_seed(0)
    base = tiny_checkpoint(family, tmp_path)
    model = (AutoModelForCausalLM if family == "gpt2" else AutoModelForSeq2SeqLM).from_pretrained(base)
    tokenizer = AutoTokenizer.from_pretrained(base)
    tokenizer.add_tokens(["<formal>"])
    model.resize_token_embeddings(model.config.vocab_size + 3)
    trained = peft.get_peft_model(
        model, peft.LoraConfig(target_modules="all-linear", init_lora_weights=False)
    )
    trained.save_pretrained(tmp_path / "adapter")
    trained.merge_and_unload().save_pretrained(tmp_path / "merged")
    specs = []
    for folder in tmp_path / "adapter", tmp_path / "merged":
        tokenizer.save_pretrained(folder)
        specs.append(import_model(ImportRequest(source=str(folder))))
    assert "<formal>" in specs[0].source_tokenizer.added.ids
    for found, wanted in zip(*(arrays(spec.network) for spec in specs), strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-5)
