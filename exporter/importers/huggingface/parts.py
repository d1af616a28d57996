"""Pieces of a network that Transformers' model families name and store alike."""

import numpy as np

from t2x.exporter.importers.config import Config
from t2x.exporter.importers.weights import Weights
from t2x.exporter.networks.spec import Activation, Dense, Norm

ACTIVATIONS: dict[str, Activation] = {
    "relu": "relu",
    "gelu": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_fast": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
    "silu": "swish",
    "swish": "swish",
}
MOST_POSITIONS = 2**16  # of a table that t2x computes
SOURCE_TABLE, TARGET_TABLE, OUTPUT_TABLE = (
    "encoder.embed_tokens.weight",
    "decoder.embed_tokens.weight",
    "lm_head.weight",
)


def activation(config: Config, default: str, setting: str = "activation_function") -> Activation:
    name = config.get(setting, str, default)
    if name not in ACTIVATIONS:
        raise config.unsupported(setting, f"one of {', '.join(ACTIVATIONS)}")
    return ACTIVATIONS[name]


def head_count(config: Config, name: str, default: int, width: int) -> int:
    heads = config.size(name, default)
    if width % heads:
        raise config.unsupported(name, f"a number that divides the model's width, {width}")
    return heads


def linear(weights: Weights, name: str, inputs: int, outputs: int, *, bias: bool = True) -> Dense:
    kernel = np.ascontiguousarray(weights.take(f"{name}.weight", outputs, inputs).T)
    return Dense(kernel, weights.take(f"{name}.bias", outputs) if bias else None)


def layer_norm(weights: Weights, name: str, width: int) -> Norm:
    return Norm(weights.take(f"{name}.weight", width), weights.take(f"{name}.bias", width))
