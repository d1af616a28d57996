"""Tiny checkpoints of Llama and its kin, with the tiny GPT-2's tokenizer and weights from a seed."""

import json
import shutil

import numpy as np
from safetensors.numpy import save_file

from tests.tiny_families import FAMILIES, random_weights

ANSWERS = FAMILIES / "llamas.json"
VOCAB = len(json.loads((FAMILIES / "gpt2" / "vocab.json").read_text(encoding="utf-8")))
# Longer than one chunk of a prompt.
IDS = np.random.RandomState(0).randint(VOCAB, size=300).tolist()
PROMPT_LENGTHS = (0, 5, 16, 290)
STEPS = 8
SEARCHES = [{}, {"min_length": 20}, {"beam_size": 3}, {"repetition_penalty": 1.5}]

_COMMON = {
    "vocab_size": VOCAB,
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 2048,
    "bos_token_id": 0,
    "eos_token_id": 0,
}
_LLAMA3 = {"rope_type": "llama3", "factor": 8, "low_freq_factor": 1, "high_freq_factor": 4}
_YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 512}
_SETTINGS = {
    "llama": {"num_key_value_heads": None, "attention_bias": True, "mlp_bias": True},
    "llama-3": {
        "rope_theta": 500.0,
        "rope_scaling": _LLAMA3 | {"original_max_position_embeddings": 256},
        "tie_word_embeddings": True,
    },
    "llama-linear": {"rope_scaling": {"type": "linear", "factor": 4.0}, "num_key_value_heads": 1},
    "llama-dynamic": {"rope_scaling": {"type": "dynamic", "factor": 2.0}, "hidden_act": "gelu"},
    "mistral": {"sliding_window": 7, "head_dim": 12},
    "mistral-unwindowed": {"sliding_window": None, "rope_parameters": {"rope_theta": 1e6}},
    "qwen2": {"sliding_window": 7, "max_window_layers": 0, "rope_scaling": _YARN},
    "qwen2-windowed": {
        "use_sliding_window": True,
        "sliding_window": 9,
        "layer_types": ["sliding_attention", "full_attention"],
        "rope_parameters": _YARN | {"truncate": False, "beta_fast": 16, "mscale": 1, "mscale_all_dim": 0.7},
    },
    "qwen3": {
        "head_dim": 16,
        "use_sliding_window": True,
        "sliding_window": 6,
        "max_window_layers": 1,
        "tie_word_embeddings": True,
    },
}
CONFIGS = {name: {"model_type": name.split("-")[0], **_COMMON, **own} for name, own in _SETTINGS.items()}


def recorded(name):
    """The weights' shapes, and Transformers' answers."""
    return json.loads(ANSWERS.read_text(encoding="utf-8"))[name]


def tiny_llama(name, parent, shapes=None):
    folder = parent / name
    folder.mkdir(parents=True)
    for file in ("vocab.json", "merges.txt"):
        shutil.copy(FAMILIES / "gpt2" / file, folder)
    (folder / "tokenizer_config.json").write_text('{"tokenizer_class": "GPT2Tokenizer"}')
    (folder / "config.json").write_text(json.dumps(CONFIGS[name]))
    weights = random_weights(shapes or recorded(name)["shapes"])
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    return folder
