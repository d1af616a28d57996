"""tensor2tensor's variables as a `TransformerSpec`."""

import re
from typing import Literal

import numpy as np

from t2x.exporter.errors import ExportError
from t2x.exporter.importers.config import Config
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

_BODY = "transformer/body"
_SHARD = re.compile(r"(transformer/symbol_modality_(\d+)_\d+/(\w+))/weights_\d+")
_MOST_SHARDS = 2**16
_TARGET_SPACE_ID = 0  # of every stock text problem in the supported versions


def _norm_place(hparams: Config) -> Literal["before", "after"]:
    """The steps are n (normalise), a (add the input) and d (dropout, which inference skips)."""
    names = "layer_preprocess_sequence", "layer_postprocess_sequence"
    before, after = (hparams.get(name, str).replace("none", "").replace("d", "") for name in names)
    if before not in ("n", ""):
        raise hparams.unsupported(names[0], "'n' or 'none'")
    if after != ("a" if before else "an"):
        expected = "da" if before else "dan"
        raise hparams.unsupported(names[1], f"{expected!r} with {names[0]}={hparams.values[names[0]]!r}")
    return "before" if before else "after"


class NetworkReader:
    def __init__(self, hparams: Config, weights: Weights) -> None:
        self._hparams = hparams
        self._weights = weights
        self._width = hparams.size("hidden_size")
        self._heads = hparams.size("num_heads")
        self._norm_place = _norm_place(hparams)
        self._channels = hparams.get("attention_key_channels", int) or self._width
        if self._channels != (hparams.get("attention_value_channels", int) or self._width):
            name = "attention_value_channels" if self._channels == self._width else "attention_key_channels"
            raise hparams.unsupported(name, "as many key channels as value channels")
        if self._channels % self._heads:
            raise hparams.unsupported("num_heads", f"a divisor of {self._channels}")
        self._depth = self._channels // self._heads

    def read(self) -> TransformerSpec:
        source, target, output = self._embeddings()
        target_space = None
        if self._hparams.get("use_target_space_embedding", bool):
            table = self._weights.take(f"{_BODY}/target_space_embedding/kernel", None, self._width)
            target_space = table[_TARGET_SPACE_ID]
        network = TransformerSpec(
            encoder=self._stack("encoder", source, target_space),
            decoder=self._stack("decoder", target, None),
            output_embedding=output,
            heads=self._heads,
            query_scale=self._depth**-0.5,
            norm_kind="layer",
            norm_place=self._norm_place,
            norm_epsilon=self._hparams.epsilon("norm_epsilon"),
            activation="relu",
        )
        self._weights.refuse_leftovers()
        return network

    def _embeddings(self) -> tuple[Array, Array, Array]:
        """The source, target and output tables.

        The variables' names say what is shared. The settings cannot: tensor2tensor overrules them when the
        two vocabularies differ in size.
        """
        shards = [match for name in sorted(self._weights.names) if (match := _SHARD.fullmatch(name))]
        scopes = {(match[3], int(match[2])): match[1] for match in shards}
        tables = {key: self._table(scope, key[1]) for key, scope in scopes.items()}

        def pick(role: str, rows: int | None = None) -> Array:
            shared = [table for (name, _), table in tables.items() if name == "shared"]
            own = [table for (name, _), table in tables.items() if name == role]
            fitting = [table for table in own or shared if rows in (None, len(table))]
            if not fitting:
                raise ExportError(
                    f"The checkpoint has no weight named transformer/symbol_modality_*/{role}/weights_0 or "
                    "shared one; check that it is complete and that its problem has inputs and targets."
                )
            # Two tables are both named "shared" when shared_embedding meets two sizes of vocabulary.
            return fitting[0] if len(fitting) == 1 else next(t for t in fitting if len(t) != len(output))

        tied = self._hparams.get("shared_embedding_and_softmax_weights", bool, True)
        roles = {role for role, _ in tables}
        if "softmax" not in roles and (not tied or len(tables) > 1):
            raise ExportError(
                "The checkpoint has no weight named transformer/symbol_modality_*/softmax/weights_0, which a "
                "model without shared_embedding_and_softmax_weights needs; check that it is complete."
            )
        output = pick("softmax")
        return pick("input_emb"), pick("target_emb", len(output)), output

    def _table(self, scope: str, rows: int) -> Array:
        count = sum(name.startswith(f"{scope}/") for name in self._weights.names)
        table = [self._weights.take(f"{scope}/weights_{index}", None, self._width) for index in range(count)]
        if sum(map(len, table)) != rows:
            # Holding the shards to the layout in the settings names the one that is missing or misshapen.
            count = self._hparams.size("symbol_modality_num_shards", most=_MOST_SHARDS)
            sizes = [rows // count + (index < rows % count) for index in range(count)]
            table = [
                self._weights.take(f"{scope}/weights_{i}", size, self._width) for i, size in enumerate(sizes)
            ]
        return np.concatenate(table)

    def _stack(self, name: str, embedding: Array, offset: Array | None) -> Stack:
        hparams, scope = self._hparams, f"{_BODY}/{name}"
        layers = hparams.get(f"num_{name}_layers", int) or hparams.size("num_hidden_layers")
        is_scaled = hparams.values["multiply_embedding_mode"] == "sqrt_depth"
        return Stack(
            embedding=embedding,
            layers=tuple(self._layer(f"{scope}/layer_{n}", name == "decoder") for n in range(layers)),
            embedding_scale=self._width**0.5 if is_scaled else 1.0,
            zero_id=0,
            offset=offset,
            positions=self._timing_signal() if hparams.values["pos"] == "timing" else None,
            final_norm=self._norm(scope) if self._norm_place == "before" else None,
        )

    def _timing_signal(self) -> Sinusoids:
        if self._width % 2:
            raise self._hparams.unsupported("hidden_size", "an even number")
        count = self._width // 2
        return Sinusoids(np.exp(-np.arange(count) * np.log(10_000) / max(count - 1, 1)).astype(np.float32))

    def _layer(self, scope: str, in_decoder: bool) -> Layer:
        relative = self._hparams.values["self_attention_type"] == "dot_product_relative"
        hidden = self._hparams.size("filter_size")
        return Layer(
            self_attention=self._attention(f"{scope}/self_attention", relative),
            cross_attention=self._attention(f"{scope}/encdec_attention", False) if in_decoder else None,
            feed_forward=FeedForward(
                norm=self._norm(f"{scope}/ffn"),
                inner=self._biased(f"{scope}/ffn/conv1", self._width, hidden),
                outer=self._biased(f"{scope}/ffn/conv2", hidden, self._width),
            ),
        )

    def _attention(self, scope: str, relative: bool) -> Attention:
        take, inner = self._weights.take, f"{scope}/multihead_attention"
        query, key, value = (
            Dense(take(f"{inner}/{part}/kernel", self._width, self._channels)) for part in "qkv"
        )
        output = Dense(take(f"{inner}/output_transform/kernel", self._channels, self._width))
        keys = values = None
        if relative:
            rows = 2 * self._hparams.size("max_relative_position") + 1
            stem = f"{inner}/dot_product_attention_relative/relative_positions"
            keys, values = (
                take(f"{stem}_{part}/embeddings", rows, self._depth) for part in ("keys", "values")
            )
        return Attention(self._norm(scope), query, key, value, output, keys, values)

    def _biased(self, scope: str, inputs: int, outputs: int) -> Dense:
        take = self._weights.take
        return Dense(take(f"{scope}/kernel", inputs, outputs), take(f"{scope}/bias", outputs))

    def _norm(self, scope: str) -> Norm:
        step = "layer_prepostprocess" if self._norm_place == "before" else "layer_postprocess"
        stem = f"{scope}/{step}/layer_norm/layer_norm"
        return Norm(*(self._weights.take(f"{stem}_{part}", self._width) for part in ("scale", "bias")))
