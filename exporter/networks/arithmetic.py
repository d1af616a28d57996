"""How a network computes: in float32, in int8 on a CPU, or in float16 on a GPU.

Rounding to int8 turns a difference in the last bit of a float into a whole level, and that changes answers.
So in int8 the float parts must give a row the same bits in any batch, whatever padding it has.
"""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from t2x.exporter.networks.gpu import GpuLinear, HalfLinear, product
from t2x.exporter.networks.int8 import Int8Convolution, Int8Linear
from t2x.exporter.networks.linear import FloatLinear, Linear
from t2x.exporter.networks.onednn import batch_product


class Arithmetic(NamedTuple):
    linear: type[Linear]
    matmul: Callable[..., tf.Tensor]  # for attention
    softmax: Callable[[tf.Tensor], tf.Tensor]
    stored: tf.DType = tf.float32  # of attention's keys and values
    on_cpu: bool = True
    rounds: bool = False  # to int8, which errs by a share of a row's largest value
    spare_rows: int = 0  # a `matmul` gives a row the same bits as any other does, if so many rows follow it


def _steady_softmax(logits: tf.Tensor) -> tf.Tensor:
    """Adds in float64, where the order of the terms changes only bits that float32 drops."""
    weights = tf.exp(logits - tf.reduce_max(logits, axis=-1, keepdims=True))
    return weights / tf.cast(tf.reduce_sum(tf.cast(weights, tf.float64), axis=-1, keepdims=True), tf.float32)


FLOAT32 = Arithmetic(FloatLinear, tf.matmul, tf.nn.softmax)
# oneDNN adds a product's terms in one order, but for its last few rows. TensorFlow's other kernel does not.
INT8 = Arithmetic(Int8Linear, batch_product, _steady_softmax, rounds=True, spare_rows=3)
INT8_WITHOUT_VNNI = INT8._replace(linear=Int8Convolution)  # either kind runs on any x86-64
GPU_FLOAT32 = Arithmetic(GpuLinear, product, tf.nn.softmax, on_cpu=False)
GPU_FLOAT16 = GPU_FLOAT32._replace(linear=HalfLinear, stored=tf.float16)
