"""Products in int8 through oneDNN's `_QuantizedMatMul`, which has no Python wrapper.

Weights have a scale for each output column. Inputs have one for each row, so that a row's result does not
depend on its neighbours, and reach the op in a fixed range, so that oneDNN can reuse its kernels.
"""

import numpy as np
import tensorflow as tf

from t2x.exporter.networks.linear import Scaled
from t2x.exporter.networks.spec import Array, Dense
from t2x.exporter.networks.weights import OwnVariable, Store, optional

OLDEST_INT8_SERVER = "2.17"

import os

_WEIGHT_LEVELS = int(os.environ.get("WL", 127))
_INPUT_LEVELS = int(os.environ.get("IL", 255))
_TINY = 1e-20  # stands in for the largest value of a row or column of zeros


class Int8Linear(tf.Module):
    def __init__(
        self,
        dense: Dense,
        store: Store = OwnVariable,
        *,
        input_scale: Array | None = None,
        relu: bool = False,
        after_relu: bool = False,
    ) -> None:
        super().__init__()
        if input_scale is not None and os.environ.get("FOLD"):
            dense, input_scale = Dense(dense.kernel * input_scale[:, None], dense.bias), None
        steps = np.maximum(np.abs(dense.kernel).max(axis=0), _TINY) / np.float32(_WEIGHT_LEVELS)
        levels = np.rint(dense.kernel / steps).astype(np.int8)
        # The op takes unsigned inputs. Signed ones are shifted up, and the op's bias takes the shift out again.
        self._zero = 0 if after_relu else (_INPUT_LEVELS + 1) // 2
        self._kernel = store(levels)
        self._highest = store(steps * 127)
        self._lowest = store(steps * -127)
        self._unshift = store((-self._zero * levels.sum(axis=0, dtype=np.int32)).astype(np.float32) * steps)
        self._input_scale = optional(store, input_scale)
        self._bias = optional(store, dense.bias)
        self._relu = relu

    def __call__(self, inputs: Scaled) -> Scaled:
        x = inputs.values if self._input_scale is None else inputs.values * self._input_scale()
        largest = tf.reduce_max(tf.abs(x) if self._zero else x, axis=1, keepdims=True)
        levels_per_unit = (_INPUT_LEVELS - self._zero) / tf.maximum(largest, _TINY)
        levels = tf.cast(x * levels_per_unit + (self._zero + 0.5), tf.uint8)
        factor = (1.0 if inputs.factor is None else inputs.factor) / levels_per_unit
        if self._bias is None:
            return Scaled(self._multiply(levels, relu=self._relu), factor)
        outputs = tf.nn.bias_add(self._multiply(levels, relu=False) * factor, self._bias())
        return Scaled(tf.nn.relu(outputs) if self._relu else outputs)

    def columns(self, ids: tf.Tensor) -> tf.Tensor:
        levels = tf.transpose(tf.gather(self._kernel(), ids, axis=1))
        return tf.cast(levels, tf.float32) * (tf.gather(self._highest(), ids[:, None]) / 127)

    def _multiply(self, levels: tf.Tensor, *, relu: bool) -> tf.Tensor:
        kernel = tf.bitcast(self._kernel(), tf.qint8)
        operands = [
            tf.bitcast(levels, tf.quint8),
            kernel,
            self._unshift(),
            0.0,
            255.0,
            self._lowest(),
            self._highest(),
        ]
        inputs = [tf.convert_to_tensor(operand) for operand in operands]
        fused = [b"BiasAdd", *([b"Relu"] if relu else []), b"Dequantize"]
        value = tf.compat.v1.AttrValue
        types = {"T1": tf.quint8, "T2": tf.qint8, "Tbias": tf.float32, "U": tf.float32, "Tout": tf.float32}
        type_lists = {
            "Thost_inputs": [tensor.dtype for tensor in inputs],
            "Thost_outputs": [tf.float32],
            "Tdevice_inputs": [],
            "Tdevice_outputs": [],
        }
        attributes = {
            **{name: value(type=dtype.as_datatype_enum) for name, dtype in types.items()},
            **{
                name: value(list=value.ListValue(type=[dtype.as_datatype_enum for dtype in dtypes]))
                for name, dtypes in type_lists.items()
            },
            "fused_ops": value(list=value.ListValue(s=fused)),
        }
        graph = tf.compat.v1.get_default_graph()
        op = graph.create_op("_QuantizedMatMul", inputs, [tf.float32], name="int8_product", attrs=attributes)
        op.outputs[0].set_shape([None, kernel.shape[1]])
        return op.outputs[0]
