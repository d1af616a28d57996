"""An encoder or a decoder: the embedding, the layers and the last norm."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import tensorflow as tf

from t2x.exporter.networks import spec
from t2x.exporter.networks.heads import HIDDEN, Layout
from t2x.exporter.networks.layers import (
    AttentionMask,
    CrossAttention,
    FeedForward,
    KeysAndValues,
    SelfAttention,
    Style,
    by_distance,
)
from t2x.exporter.networks.linear import Embedding
from t2x.exporter.networks.rotary import Rotation
from t2x.exporter.networks.weights import optional

# Takes a layer's number and its new keys and values, and returns all that the layer is to attend to.
Remember = Callable[[int, KeysAndValues], KeysAndValues]


class Memory(NamedTuple):
    """The source, as the decoder attends to it."""

    layers: tuple[KeysAndValues, ...]
    padding: tf.Tensor  # an attention bias [batch, heads or 1, queries or 1, places]


class Stack(tf.Module):
    def __init__(
        self, style: Style, weights: spec.Stack, embedding: Embedding, output_scale: float = 1.0
    ) -> None:
        super().__init__()
        self._embedding = embedding
        self._embedding_scale = weights.embedding_scale
        self._zero_id = weights.zero_id
        self._offset = optional(style.store, weights.offset)
        self._sinusoids = weights.positions if isinstance(weights.positions, spec.Sinusoids) else None
        self._position_table = (
            style.store(weights.positions.table)
            if isinstance(weights.positions, spec.PositionTable)
            else None
        )
        self._rotary = weights.positions if isinstance(weights.positions, spec.Rotary) else None
        self._heads, self._key_heads = style.settings.heads, style.key_heads
        self._embedding_norm = style.normalizer(weights.embedding_norm) if weights.embedding_norm else None
        self._position_bias = optional(style.store, weights.position_bias)
        self._self_attention = [SelfAttention(style, layer.self_attention) for layer in weights.layers]
        self._cross_attention = [
            CrossAttention(style, layer.cross_attention) for layer in weights.layers if layer.cross_attention
        ]
        self._feed_forward = [FeedForward(style, layer.feed_forward) for layer in weights.layers]
        self._final_norm = style.normalizer(weights.final_norm, output_scale) if weights.final_norm else None
        self._output_scale = output_scale
        self._windows = tuple({attention.window: None for attention in self._self_attention})
        self.depths = tuple(attention.depth for attention in self._self_attention)

    def _embed(self, ids: tf.Tensor, positions: tf.Tensor) -> tf.Tensor:
        """Ids [rows] at positions [rows or 1] to activations [rows, width]."""
        x = self._embedding.columns(ids) * self._embedding_scale
        if self._zero_id is not None:
            x *= tf.cast(ids[:, None] != self._zero_id, tf.float32)
        if self._offset is not None:
            x += self._offset()
        if self._sinusoids:
            angles = (
                tf.cast(positions[:, None] + self._sinusoids.first_position, tf.float32)
                * self._sinusoids.frequencies
            )
            signal = tf.concat([tf.sin(angles), tf.cos(angles)], axis=1)
            if self._sinusoids.unplaced_id is not None:
                signal *= tf.cast(ids[:, None] != self._sinusoids.unplaced_id, tf.float32)
            x += signal
        if self._position_table is not None:
            # A sentence that is done may step past the table while it waits for its neighbours.
            table = self._position_table()
            x += tf.gather(table, tf.minimum(positions, table.shape[0] - 1))
        return self._embedding_norm(x) if self._embedding_norm else x

    def memorize(self, encoded: tf.Tensor, layout: Layout) -> tuple[KeysAndValues, ...]:
        return tuple(attention.memorize(encoded, layout) for attention in self._cross_attention)

    def __call__(
        self,
        ids: tf.Tensor,
        positions: tf.Tensor,
        layout: Layout,
        mask: AttentionMask,
        memory: Memory | None = None,
        remember: Remember | None = None,
    ) -> tuple[tf.Tensor, tf.Tensor | None]:
        """The output [rows, width], and the last cross-attention [batch, heads, queries, places]."""
        x, attention = self._embed(ids, positions), None
        if self._rotary:
            mask = mask._replace(rotation=Rotation.at(positions, self._rotary, self._heads, self._key_heads))
        masks = {window: self._mask_within(window, mask) for window in self._windows}
        for layer, self_attention in enumerate(self._self_attention):
            mask = masks[self_attention.window]
            x = self_attention(x, layout, mask, partial(remember, layer) if remember else None)
            if memory:
                x, attention = self._cross_attention[layer](x, layout, memory.layers[layer], memory.padding)
            x = self._feed_forward[layer](x)
        return self._final_norm(x) if self._final_norm else x * self._output_scale, attention

    def _mask_within(self, window: int | None, mask: AttentionMask) -> AttentionMask:
        """The mask as the layers with this window add it."""
        bias = mask.bias
        if self._position_bias is not None:
            bias += tf.transpose(by_distance(self._position_bias(), mask.distances), [0, 3, 1, 2])
        if window:
            bias = tf.where(mask.distances[:, None] > -window, bias, HIDDEN)
        if self._heads > self._key_heads:
            bias = tf.repeat(bias, self._heads // self._key_heads, axis=2)
        return mask._replace(bias=bias)
