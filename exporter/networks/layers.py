"""The blocks of a Transformer layer, over packed activations [rows, width]."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from t2x.exporter.networks import spec
from t2x.exporter.networks.arithmetic import Arithmetic
from t2x.exporter.networks.heads import Layout
from t2x.exporter.networks.linear import (
    PLAIN,
    Linear,
    Normalizer,
    Role,
    Scaled,
    balance_for,
    side_by_side,
    times,
)
from t2x.exporter.networks.rotary import Rotation
from t2x.exporter.networks.weights import Store, optional

_ACTIVATIONS = {
    "gelu": tf.nn.gelu,
    "gelu_tanh": partial(tf.nn.gelu, approximate=True),
    "swish": lambda x: x * tf.sigmoid(x),
}


@dataclass(frozen=True)
class Style:
    """What all the blocks of one network have in common."""

    settings: spec.TransformerSpec
    arithmetic: Arithmetic
    store: Store

    @property
    def key_heads(self) -> int:
        return self.settings.heads // self.settings.query_heads_per_key

    def linear(self, dense: spec.Dense, role: Role = PLAIN) -> Linear:
        return self.arithmetic.linear(dense, self.store, role)

    def balance(self, kernel: spec.Array, norm_scale: spec.Array) -> spec.Array | None:
        """For a product that follows a norm, whose scale is the best guess at its inputs' sizes."""
        return balance_for(kernel, norm_scale) if self.arithmetic.rounds and _is_uneven(norm_scale) else None

    def normalizer(self, norm: spec.Norm, factor: float = 1.0) -> Normalizer:
        centre = self.settings.norm_kind == "layer"
        return Normalizer(norm, centre=centre, epsilon=self.settings.norm_epsilon, factor=factor)


class KeysAndValues(NamedTuple):
    keys: tf.Tensor  # [batch, heads, places, depth]; an encoder's are [batch, heads, depth, places]
    values: tf.Tensor  # [batch, heads, places, depth]


class AttentionMask(NamedTuple):
    """How the queries see the keys. Both broadcast over the axes of size 1."""

    bias: tf.Tensor  # [batch, heads, queries, keys]
    distances: tf.Tensor  # [batch, queries, keys]: key position - query position
    rotation: Rotation | None = None


def by_distance(table: tf.Tensor, distances: tf.Tensor) -> tf.Tensor:
    """The rows of a table [2 * reach + 1, ...] for each distance."""
    reach = table.shape[0] // 2
    return tf.gather(table, tf.clip_by_value(distances, -reach, reach) + reach)


def _is_uneven(norm_scale: spec.Array) -> bool:
    return bool((norm_scale != 1).any())


class _BlockMixer(tf.Module):
    """Cuts each row into n parts, and mixes those by one matrix [n, n], which is never rounded to int8."""

    def __init__(self, style: Style, matrix: spec.Array) -> None:
        super().__init__()
        self._matmul, self._matrix, self._size = (
            style.arithmetic.matmul,
            style.store(matrix[None]),
            len(matrix),
        )

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        # Each row has a product of its own, which rounds the same in any batch.
        parts = tf.reshape(x, [-1, self._size, x.shape[1] // self._size])
        return tf.reshape(self._matmul(self._matrix(), parts), [-1, x.shape[1]])


class WideMixer(tf.Module):
    """Multiplies by a square matrix that is largest on its diagonal, which would drown the rest in int8."""

    def __init__(self, style: Style, matrix: spec.Array) -> None:
        super().__init__()
        self._diagonal = matrix.diagonal().mean()
        self._rest = style.linear(spec.Dense(matrix - self._diagonal * np.eye(len(matrix), dtype=np.float32)))

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        return self._rest(Scaled(x)).resolve() + x * self._diagonal


class Block(tf.Module):
    """A residual block: its norm, and the products that lead into it and out of it."""

    def __init__(
        self, style: Style, norm: spec.Norm, first: spec.Dense, last: spec.Dense, *, relu: bool = False
    ) -> None:
        super().__init__()
        self._matmul, self._softmax = style.arithmetic.matmul, style.arithmetic.softmax
        self._stored = style.arithmetic.stored
        self._norm = style.normalizer(norm)
        self._norm_first = style.settings.norm_place == "before"
        if self._norm_first:
            scale = self._norm.scale
            role = Role(scale if _is_uneven(scale) else None, style.balance(first.kernel, scale), relu=relu)
            self._first = style.linear(self._norm.with_bias_folded(first), role)
        else:
            self._first = style.linear(first, Role(relu=relu))
        self._last = style.linear(last, Role(after_relu=relu, unbounded=isinstance(self, FeedForward)))

    def _enter(self, x: tf.Tensor) -> Scaled:
        return self._first(self._norm.standardize(x) if self._norm_first else Scaled(x))

    def _leave(self, x: tf.Tensor, inner: Scaled) -> tf.Tensor:
        x = self._last(inner).resolve() + x
        return x if self._norm_first else self._norm(x)


class FeedForward(Block):
    def __init__(self, style: Style, weights: spec.FeedForward) -> None:
        self._gated = weights.multiplier is not None
        self._only_relu = style.settings.activation == "relu" and not self._gated
        self._activation = _ACTIVATIONS.get(style.settings.activation, tf.nn.relu)
        first = side_by_side(weights.inner, weights.multiplier) if weights.multiplier else weights.inner
        super().__init__(style, weights.norm, first, weights.outer, relu=self._only_relu)
        self._mixer = None if weights.mixing is None else _BlockMixer(style, weights.mixing)

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        inner = self._enter(x)
        if self._gated:
            gate, multiplier = tf.split(inner.resolve(), 2, axis=1)
            inner = Scaled(self._activation(gate) * multiplier)
        elif not self._only_relu:
            inner = Scaled(self._activation(inner.resolve()))
        return self._leave(x, Scaled(self._mixer(inner.values), inner.factor) if self._mixer else inner)


class _HeadNorms(tf.Module):
    """The norms of each query and key. They take the query's scale, which they would otherwise undo."""

    def __init__(self, style: Style, queries: spec.Norm, keys: spec.Norm) -> None:
        super().__init__()
        self._standardize = style.normalizer(keys).standardize
        query_scales = [queries.scale * style.settings.query_scale] * style.settings.heads
        self._scales = style.store(np.concatenate(query_scales + [keys.scale] * style.key_heads))
        self._depth = len(keys.scale)

    def __call__(self, projected: tf.Tensor) -> tf.Tensor:
        scales = self._scales()
        heads, values = tf.split(projected, [scales.shape[0], -1], axis=1)
        standard = self._standardize(tf.reshape(heads, [-1, self._depth])).resolve()
        return tf.concat([tf.reshape(standard, [-1, scales.shape[0]]) * scales, values], axis=1)


class SelfAttention(Block):
    def __init__(self, style: Style, weights: spec.Attention) -> None:
        query, self._head_norms = weights.query, None
        if weights.query_norm and weights.key_norm:
            self._head_norms = _HeadNorms(style, weights.query_norm, weights.key_norm)
        else:
            query = times(query, style.settings.query_scale)
        first = side_by_side(query, weights.key, weights.value)
        super().__init__(style, weights.norm, first, weights.output)
        self.depth = weights.value.kernel.shape[1] // style.key_heads
        self.window = weights.window
        self._group = style.settings.query_heads_per_key
        self._relative_keys = optional(style.store, weights.relative_keys)
        self._relative_values = optional(style.store, weights.relative_values)

    def __call__(
        self,
        x: tf.Tensor,
        layout: Layout,
        mask: AttentionMask,
        remember: Callable[[KeysAndValues], KeysAndValues] | None,
    ) -> tf.Tensor:
        """`remember` adds the new keys and values to the earlier ones, and returns them all."""
        projected = self._enter(x).resolve()
        if self._head_norms:
            projected = self._head_norms(projected)
        if mask.rotation:
            projected = mask.rotation(projected)
        queries, keys, values = layout.split(projected, [self._group, 1, 1])
        keys, values = tf.cast(keys, self._stored), tf.cast(values, self._stored)
        if remember:
            keys, values = remember(KeysAndValues(keys, values))
        logits = self._matmul(queries, keys, transpose_b=True) + mask.bias
        if self._relative_keys is not None:
            logits += self._per_query(
                queries, by_distance(self._relative_keys(), mask.distances), transpose=True
            )
        attention = self._softmax(logits)
        context = self._matmul(attention, values)
        if self._relative_values is not None:
            context += self._per_query(attention, by_distance(self._relative_values(), mask.distances))
        return self._leave(x, Scaled(layout.merge(context, self._group * self.depth)))

    def _per_query(self, by_head: tf.Tensor, matrices: tf.Tensor, *, transpose: bool = False) -> tf.Tensor:
        """Multiplies [batch, heads, queries, n] by each query's own matrix [batch, queries, n, m]."""
        swap = [0, 2, 1, 3]
        return tf.transpose(self._matmul(tf.transpose(by_head, swap), matrices, transpose_b=transpose), swap)


class CrossAttention(Block):
    def __init__(self, style: Style, weights: spec.Attention) -> None:
        super().__init__(
            style, weights.norm, times(weights.query, style.settings.query_scale), weights.output
        )
        self._depth = weights.value.kernel.shape[1] // style.settings.heads
        self._keys_and_values = style.linear(side_by_side(weights.key, weights.value))

    def memorize(self, encoded: tf.Tensor, layout: Layout) -> KeysAndValues:
        both = tf.cast(self._keys_and_values(Scaled(encoded)).resolve(), self._stored)
        keys, values = layout.split(both, [1, 1])
        # Transposed once here, which nearly halves the product at each step.
        return KeysAndValues(tf.linalg.matrix_transpose(keys), values)

    def __call__(
        self, x: tf.Tensor, layout: Layout, memory: KeysAndValues, bias: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        (queries,) = layout.split(self._enter(x).resolve(), [1])
        attention = self._softmax(self._matmul(queries, memory.keys) + bias)
        return self._leave(
            x, Scaled(layout.merge(self._matmul(attention, memory.values), self._depth))
        ), attention
