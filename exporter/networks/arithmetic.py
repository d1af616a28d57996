"""How a network computes: in float32 or in int8.

Rounding to int8 turns a difference in the last bit of a float into a whole level, and that changes answers. So
in int8 the float parts must give a row the same bits in any batch, whatever padding it has.
"""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from t2x.exporter.networks.int8 import Int8Linear
from t2x.exporter.networks.linear import FloatLinear, Linear
from t2x.exporter.networks.onednn import batch_product


class Arithmetic(NamedTuple):
    linear: type[Linear]
    matmul: Callable[..., tf.Tensor]  # for attention
    softmax: Callable[[tf.Tensor], tf.Tensor]


def _steady_softmax(logits: tf.Tensor) -> tf.Tensor:
    """Sums in float64, so that the order of the terms does not show in float32."""
    weights = tf.exp(logits - tf.reduce_max(logits, axis=-1, keepdims=True))
    total = tf.reduce_sum(tf.cast(weights, tf.float64), axis=-1, keepdims=True)
    return weights / tf.cast(total, tf.float32)


FLOAT32 = Arithmetic(FloatLinear, tf.matmul, tf.nn.softmax)
# oneDNN adds a product's terms in their order at any size, which TensorFlow's other kernel does not.
INT8 = Arithmetic(Int8Linear, batch_product, _steady_softmax)
