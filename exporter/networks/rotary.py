"""Rotary positions: a head's entry n and entry n + depth / 2 are a point, which its position turns."""

from typing import NamedTuple, Self

import numpy as np
import tensorflow as tf

from t2x.exporter.networks.spec import Rotary


class Rotation(NamedTuple):
    """Turns the queries and keys of one pass in every layer. Both are [rows * all heads, 2, depth / 2]."""

    cosines: tf.Tensor
    sines: tf.Tensor  # negated for the first half of a head

    @classmethod
    def at(cls, positions: tf.Tensor, rotary: Rotary, heads: int, key_heads: int) -> Self:
        """For rows at these positions [rows]. Values turn by no angle, which spares cutting them off."""
        angles = tf.cast(positions, tf.float32)[:, None, None, None] * rotary.frequencies
        # In float32 a sine's last bit depends on its place in the tensor.
        angles = tf.cast(angles, tf.float64)
        cosines, sines = tf.cast(tf.cos(angles), tf.float32), tf.cast(tf.sin(angles), tf.float32)
        turns = (np.arange(heads + 2 * key_heads) < heads + key_heads)[:, None, None].repeat(2, axis=1)
        halves = [-1, 2, len(rotary.frequencies)]
        return cls(
            tf.reshape(tf.where(turns, cosines, 1.0), halves),
            tf.reshape(sines * (turns * [[-1], [1]]).astype(np.float32), halves),
        )

    def __call__(self, projected: tf.Tensor) -> tf.Tensor:
        """Takes and returns queries, keys and values side by side, [rows, all heads * depth]."""
        halves = tf.reshape(projected, [-1, *self.sines.shape[1:]])
        turned = halves * self.cosines + tf.reverse(halves, [1]) * self.sines
        return tf.reshape(turned, [-1, projected.shape[1]])
