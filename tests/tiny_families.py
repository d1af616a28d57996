"""Tiny checkpoints of each Hugging Face family. Their weights come from a seed, and so are not stored."""

import json
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from tests.checkpoints import copy_of

FAMILIES = Path(__file__).parent / "fixtures" / "huggingface"
# For each checkpoint, the languages that its rows ask for.
LANGUAGES = {
    "bart": [{}],
    "gpt2": [{}],
    "m2m100": [{"source_lang": "en", "target_lang": "de"}, {"source_lang": "fr", "target_lang": "zu"}],
    "marian": [{"target_lang": "deu"}, {"target_lang": "fra"}],
    "marian-separate": [{}],
    "mbart": [
        {"source_lang": "en_XX", "target_lang": "ro_RO"},
        {"source_lang": "de_DE", "target_lang": "zh_CN"},
    ],
    "mbart50": [{"target_lang": "de_DE"}, {"source_lang": "sl_SI", "target_lang": "fr_XX"}],
    "mt5": [{"target_lang": "de"}, {"target_lang": "fr"}],
    "nllb": [{"target_lang": "deu_Latn"}, {"source_lang": "zul_Latn", "target_lang": "fra_Latn"}],
}


def recorded(name):
    """The weights' shapes, and Transformers' answers."""
    return json.loads((FAMILIES / name / "answers.json").read_text(encoding="utf-8"))


def random_weights(shapes):
    draw, weights = np.random.RandomState(0), {}
    for name, shape in sorted(shapes.items()):
        noise = draw.standard_normal(shape).astype(np.float32)
        is_scale = len(shape) == 1 and name.endswith("weight")
        weights[name] = 1 + noise / 10 if is_scale else noise / 10 if len(shape) == 1 else noise / 2.5
    return weights


def tiny_checkpoint(name, parent):
    folder = copy_of(FAMILIES / name, parent)
    save_file(random_weights(recorded(name)["shapes"]), folder / "model.safetensors")
    return folder
