"""OpenNMT-tf's Transformer weights, as a TransformerSpec."""

from itertools import count, takewhile

import numpy as np

from t2x.exporter.errors import ExportError
from t2x.exporter.importers.opennmt_tf.description import ModelDescription
from t2x.exporter.importers.weights import Weights
from t2x.exporter.networks.spec import (
    Array,
    Attention,
    Dense,
    FeedForward,
    Layer,
    Norm,
    Sinusoids,
    Stack,
    TransformerSpec,
)

_SOURCE_EMBEDDING = "examples_inputter/features_inputter/embedding"
_TARGET_EMBEDDING = "examples_inputter/labels_inputter/embedding"
_FIRST_ATTENTION = "encoder/layers/0/self_attention/layer"
_RELATIVE_KEYS = f"{_FIRST_ATTENTION}/relative_position_keys"


def read_network(weights: Weights, description: ModelDescription) -> TransformerSpec:
    if _SOURCE_EMBEDDING not in weights or f"{_FIRST_ATTENTION}/linear_queries/kernel" not in weights:
        raise ExportError(
            "The checkpoint is not an OpenNMT-tf 2.x Transformer with one source of words; recurrent, "
            "multi-source, multi-feature and language models are not supported."
        )
    source = weights.take(_SOURCE_EMBEDDING, None, None)
    width = source.shape[1]
    target = weights.take(_TARGET_EMBEDDING, None, width) if _TARGET_EMBEDDING in weights else source
    kernel, bias = "decoder/output_layer/kernel", "decoder/output_layer/bias"
    reader = _Reader(weights, width, description)
    network = TransformerSpec(
        encoder=reader.stack("encoder", source),
        decoder=reader.stack("decoder", target),
        output_embedding=weights.take(kernel, width, len(target)).T if kernel in weights else target,
        output_bias=weights.take(bias, len(target)) if bias in weights else None,
        heads=reader.heads,
        query_scale=(width // reader.heads) ** -0.5,
        norm_kind="layer",
        norm_place="before" if reader.norms_first else "after",
        norm_epsilon=0.001,
        activation=description.activation,
        attention_head=description.attention_head,
    )
    weights.refuse_leftovers()
    return network


def _heads(weights: Weights, description: ModelDescription, width: int) -> int:
    heads = description.heads
    if heads is None and _RELATIVE_KEYS in weights:
        heads = width // weights.take(_RELATIVE_KEYS, None, None).shape[1]
    if heads is None:
        raise ExportError(
            "An OpenNMT-tf checkpoint does not record its attention heads, and no model_description.py "
            "states them plainly; give --num_heads (8 for a base Transformer, 16 for a big one)."
        )
    if heads < 1 or width % heads:
        raise ExportError(f"{heads} heads do not divide the model's {width} units; check --num_heads.")
    return heads


class _Reader:
    def __init__(self, weights: Weights, width: int, description: ModelDescription) -> None:
        self._weights = weights
        self._width = width
        self.heads = _heads(weights, description, width)
        self.norms_first = "encoder/layer_norm/gamma" in weights
        said = description.sinusoids
        self._sinusoids = _RELATIVE_KEYS not in weights if said is None else said

    def stack(self, name: str, embedding: Array) -> Stack:
        scopes = (f"{name}/layers/{number}" for number in count())
        present = takewhile(lambda scope: f"{scope}/ffn/layer/inner/kernel" in self._weights, scopes)
        frequencies = np.geomspace(1, 1e-4, self._width // 2, dtype=np.float32)
        return Stack(
            embedding=embedding,
            layers=tuple(self._layer(scope, name == "decoder") for scope in present),
            embedding_scale=self._width**0.5,
            positions=Sinusoids(frequencies, first_position=1) if self._sinusoids else None,
            final_norm=self._norm(f"{name}/layer_norm") if self.norms_first else None,
        )

    def _layer(self, scope: str, crosses: bool) -> Layer:
        inner = self._dense(f"{scope}/ffn/layer/inner", self._width, None)
        outer = self._dense(f"{scope}/ffn/layer/outer", inner.kernel.shape[1], self._width)
        return Layer(
            self_attention=self._attention(f"{scope}/self_attention"),
            feed_forward=FeedForward(self._block_norm(f"{scope}/ffn"), inner, outer),
            cross_attention=self._attention(f"{scope}/attention/0") if crosses else None,
        )

    def _attention(self, scope: str) -> Attention:
        query, key, value, output = (
            self._dense(f"{scope}/layer/linear_{part}", self._width, self._width)
            for part in ("queries", "keys", "values", "output")
        )
        keys, values = (
            self._weights.take(name, None, self._width // self.heads) if name in self._weights else None
            for name in (f"{scope}/layer/relative_position_{part}" for part in ("keys", "values"))
        )
        return Attention(self._block_norm(scope), query, key, value, output, keys, values)

    def _dense(self, scope: str, inputs: int, outputs: int | None) -> Dense:
        kernel, bias = self._weights.take(f"{scope}/kernel", inputs, outputs), f"{scope}/bias"
        return Dense(kernel, self._weights.take(bias, kernel.shape[1]) if bias in self._weights else None)

    def _block_norm(self, scope: str) -> Norm:
        return self._norm(f"{scope}/{'input' if self.norms_first else 'output'}_layer_norm")

    def _norm(self, scope: str) -> Norm:
        return Norm(*(self._weights.take(f"{scope}/{part}", self._width) for part in ("gamma", "beta")))
