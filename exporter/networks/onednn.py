"""Two of TensorFlow's private oneDNN ops, which have no Python wrappers. Stock x86-64 servers have both."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

import tensorflow as tf
from tensorflow.core.framework.attr_value_pb2 import AttrValue

_keeps_copy = ContextVar("keeps_copy", default=True)


@contextmanager
def without_kernel_copies() -> Iterator[None]:
    """For products that are traced inside, and that have many rows.

    Otherwise each signature keeps a copy of the kernel in oneDNN's own layout, which halves the time of a
    product with few rows.
    """
    before = _keeps_copy.set(False)
    try:
        yield
    finally:
        _keeps_copy.reset(before)


def quantized_product(
    inputs: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor, highest: tf.Tensor, *, relu: bool
) -> tf.Tensor:
    """uint8 inputs [rows, n] times a transposed int8 kernel [m, n], plus a bias [m], in float32.

    An input level counts as 1, and a column's level 127 as its `highest` [m].
    """
    # The op takes the larger size of a range's two ends, so `highest` can stand for both.
    ranges = [tf.constant(0.0), tf.constant(255.0), highest, highest]
    operands = [tf.bitcast(inputs, tf.quint8), tf.bitcast(kernel, tf.qint8), bias, *ranges]
    types = {"T1": tf.quint8, "T2": tf.qint8, "Tbias": tf.float32, "U": tf.float32, "Tout": tf.float32}
    product = _add_op(
        "_QuantizedMatMul",
        operands,
        **{name: AttrValue(type=dtype.as_datatype_enum) for name, dtype in types.items()},
        transpose_b=AttrValue(b=True),
        is_weight_const=AttrValue(b=_keeps_copy.get()),
        Thost_inputs=_type_list([operand.dtype for operand in operands]),
        Thost_outputs=_type_list([tf.float32]),
        Tdevice_inputs=_type_list([]),
        Tdevice_outputs=_type_list([]),
        fused_ops=AttrValue(
            list=AttrValue.ListValue(s=[b"BiasAdd", *([b"Relu"] if relu else []), b"Dequantize"])
        ),
    )
    product.set_shape([None, kernel.shape[0]])
    return product


def batch_product(left: tf.Tensor, right: tf.Tensor, *, transpose_b: bool = False) -> tf.Tensor:
    """`tf.matmul` through oneDNN, also on the CPUs for which TensorFlow would not choose it."""
    return _add_op(
        "_MklBatchMatMulV2",
        [left, right],
        T=AttrValue(type=tf.float32.as_datatype_enum),
        adj_y=AttrValue(b=transpose_b),
        _kernel=AttrValue(s=b"MklNameChangeOp"),
    )


def _type_list(dtypes: Sequence[tf.DType]) -> AttrValue:
    return AttrValue(list=AttrValue.ListValue(type=[dtype.as_datatype_enum for dtype in dtypes]))


def _add_op(kind: str, operands: list[tf.Tensor], **attributes: AttrValue) -> tf.Tensor:
    graph = tf.compat.v1.get_default_graph()
    return graph.create_op(kind, operands, [tf.float32], name=kind.lstrip("_"), attrs=attributes).outputs[0]
