"""Products for a GPU. Their operands may be stored in float16; their sums and results are always float32."""

import numpy as np
import tensorflow as tf

from t2x.exporter.networks.linear import PLAIN, TINY, Role, Scaled
from t2x.exporter.networks.spec import Dense
from t2x.exporter.networks.weights import OwnVariable, Store, optional
from t2x.exporter.networks.xla import exact_dot
from t2x.exporter.ops.tracing import is_compiling

OLDEST_GPU_SERVER = "2.18"

# Kernels and unbounded inputs are scaled to this size: far from both ends of float16's range.
_LARGEST = 1024.0
_COLUMN_MULTIPLE = 8  # a GPU's matrix units are slower for other widths


def product(left: tf.Tensor, right: tf.Tensor, *, transpose_b: bool = False) -> tf.Tensor:
    """`tf.matmul` in the precision that `right` has. Only XLA has float16 products with float32 results."""
    if not is_compiling():
        return tf.matmul(left, tf.cast(right, tf.float32), transpose_b=transpose_b)
    if right.shape.rank > 2:
        right = tf.broadcast_to(right, tf.concat([tf.shape(left)[:-2], tf.shape(right)[-2:]], 0))
    return exact_dot(tf.cast(left, right.dtype), right, transpose_b=transpose_b)


class GpuLinear(tf.Module):
    _stored: type[np.floating] = np.float32

    def __init__(self, dense: Dense, store: Store = OwnVariable, role: Role = PLAIN) -> None:
        super().__init__()
        kernel = dense.kernel if role.input_scale is None else dense.kernel * role.input_scale[:, None]
        self._width = kernel.shape[1]
        # A power of two, so that it rounds nothing.
        self._gain = float(2 ** np.ceil(np.log2(np.abs(kernel).max(initial=TINY) / _LARGEST)))
        by_column = np.pad(kernel.T / self._gain, [(0, -self._width % _COLUMN_MULTIPLE), (0, 0)])
        self._kernel = store(by_column.astype(self._stored))
        self._bias = optional(store, dense.bias)
        self._relu = role.relu
        self._may_overflow = role.unbounded and self._stored is np.float16

    def __call__(self, inputs: Scaled) -> Scaled:
        x, gain = inputs.resolve(), self._gain
        if self._may_overflow and is_compiling():
            unit = tf.maximum(tf.reduce_max(tf.abs(x), axis=1, keepdims=True), TINY) / _LARGEST
            x, gain = x / unit, gain * unit
        outputs = product(x, self._kernel(), transpose_b=True)[:, : self._width] * gain
        outputs.set_shape([None, self._width])
        if self._bias is not None:
            outputs += self._bias()
        return Scaled(tf.nn.relu(outputs) if self._relu else outputs)

    def columns(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.cast(tf.gather(self._kernel(), ids), tf.float32) * self._gain


class HalfLinear(GpuLinear):
    _stored = np.float16
