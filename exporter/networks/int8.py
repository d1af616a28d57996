"""Products in int8 through oneDNN.

Weights have a scale for each output column. Inputs have one for each row, so that a row's result does not
depend on its neighbours, and reach the op in a fixed range, so that oneDNN can reuse its kernels.
"""

import numpy as np
import tensorflow as tf

from t2x.exporter.networks.linear import PLAIN, TINY, Role, Scaled
from t2x.exporter.networks.onednn import keeps_kernel_copy, quantized_convolution, quantized_product
from t2x.exporter.networks.spec import Array, Dense
from t2x.exporter.networks.weights import OwnVariable, Store, optional

OLDEST_INT8_SERVER = "2.17"


def _weight_steps(kernel: Array) -> Array:
    """The value of one level in each column.

    Without VNNI, oneDNN adds the products of two neighbouring inputs in 16 bits, and saturates. Inputs reach
    255, so that cannot happen as long as two neighbouring weights of one sign add up to at most 128.
    """
    pairs = np.abs(kernel[:-1:2] + kernel[1::2]).max(axis=0, initial=TINY)
    return np.maximum(np.abs(kernel).max(axis=0), pairs) / np.float32(127)


class Int8Linear(tf.Module):
    def __init__(self, dense: Dense, store: Store = OwnVariable, role: Role = PLAIN) -> None:
        super().__init__()
        kernel, input_scale, unbalance = dense.kernel, role.input_scale, np.ones(1, np.float32)
        if role.balance is not None:
            kernel, unbalance = kernel * role.balance[:, None], np.reciprocal(role.balance)
            input_scale = unbalance if input_scale is None else input_scale * unbalance
        steps = _weight_steps(kernel)
        levels = np.rint(kernel / steps).astype(np.int8)
        # The op takes unsigned inputs. Signed ones are shifted up, and the op's bias takes the shift out.
        self._zero = 0 if role.after_relu else 128
        self._top = 255 - self._zero  # the level of a row's largest input
        self._to_columns = unbalance * self._top
        unshift = -self._zero * levels.sum(axis=0, dtype=np.int32).astype(np.float32)
        self._store(store, levels.view(tf.qint8.as_numpy_dtype), steps / np.float32(self._top), unshift)
        self._input_scale = optional(store, input_scale)
        self._bias = optional(store, dense.bias)
        self._relu = role.relu

    def __call__(self, inputs: Scaled) -> Scaled:
        x = inputs.values if self._input_scale is None else inputs.values * self._input_scale()
        largest = tf.reduce_max(tf.abs(x) if self._zero else x, axis=1, keepdims=True)
        # A row of zeros gets meaningless levels here, and a factor of 0.
        levels = tf.raw_ops.QuantizeV2(
            input=x / largest, min_range=-self._zero / self._top, max_range=1.0, T=tf.quint8
        ).output
        factor = largest if inputs.factor is None else largest * inputs.factor
        if self._bias is None:
            return Scaled(self._multiply(levels, relu=self._relu), factor)
        outputs = tf.nn.bias_add(self._multiply(levels, relu=False) * factor, self._bias())
        return Scaled(tf.nn.relu(outputs) if self._relu else outputs)

    def columns(self, ids: tf.Tensor) -> tf.Tensor:
        return self._balanced_columns(ids) * self._to_columns

    def _store(self, store: Store, levels: Array, steps: Array, unshift: Array) -> None:
        self._kernel = store(levels.T)  # so that `columns` reads whole rows
        self._highest = store(steps * 127)
        self._unshift = store(unshift * steps)

    def _balanced_columns(self, ids: tf.Tensor) -> tf.Tensor:
        levels = tf.gather(self._kernel(), ids)
        return tf.cast(levels, tf.float32) * (tf.gather(self._highest(), ids[:, None]) / 127)

    def _multiply(self, levels: tf.Tensor, *, relu: bool) -> tf.Tensor:
        weights = self._kernel(), self._unshift(), self._highest()
        return quantized_product(levels, *weights, transposed=True, relu=relu)


class Int8Convolution(Int8Linear):
    """For CPUs without VNNI, where oneDNN's product rearranges the weights at every call.

    Its 1x1 convolution keeps them arranged, and takes a third less time for the few rows of a step.
    """

    def _store(self, store: Store, levels: Array, steps: Array, unshift: Array) -> None:
        self._filters, self._steps, self._unshift = store(levels[None, None]), store(steps), store(unshift)

    def _balanced_columns(self, ids: tf.Tensor) -> tf.Tensor:
        levels = tf.transpose(tf.bitcast(tf.gather(self._filters(), ids, axis=3), tf.int8)[0, 0])
        return tf.cast(levels, tf.float32) * tf.gather(self._steps(), ids[:, None])

    def _multiply(self, levels: tf.Tensor, *, relu: bool) -> tf.Tensor:
        filters, steps, unshift = self._filters(), self._steps(), self._unshift()
        if keeps_kernel_copy():
            return quantized_convolution(levels, filters, unshift, relu=relu) * steps
        weights = filters[0, 0], unshift * steps, steps * 127
        return quantized_product(levels, *weights, transposed=False, relu=relu)
