"""TensorFlow's private oneDNN ops, which have no Python wrappers. Stock x86-64 servers have them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial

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


def keeps_kernel_copy() -> bool:
    return _keeps_copy.get()


@cache
def has_vnni() -> bool:
    """Whether oneDNN has the CPU's instructions for 8-bit products. Without them, this product saturates."""
    inputs = tf.bitcast(tf.fill([8, 64], tf.constant(255, tf.uint8)), tf.quint8)
    kernel = tf.bitcast(tf.fill([8, 64], tf.constant(127, tf.int8)), tf.qint8)
    multiply = tf.function(partial(quantized_product, transposed=True, relu=False), autograph=False)
    return bool(multiply(inputs, kernel, tf.zeros([8]), tf.fill([8], 127.0))[0, 0] > 0.99 * 255 * 127 * 64)


def quantized_product(
    inputs: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor, highest: tf.Tensor, *, transposed: bool, relu: bool
) -> tf.Tensor:
    """quint8 inputs [rows, n] times a qint8 kernel [n, m] or its transpose, plus a bias [m], in float32.

    An input level counts as 1, and a column's level 127 as its `highest` [m].
    """
    # The op takes the larger size of a range's two ends, so `highest` can stand for both.
    product = _add_quantized_op(
        "_QuantizedMatMul",
        [inputs, kernel, bias, highest, highest],
        [tf.float32],
        {"T1": tf.quint8, "T2": tf.qint8, "Tbias": tf.float32, "U": tf.float32, "Tout": tf.float32},
        [b"BiasAdd", *([b"Relu"] if relu else []), b"Dequantize"],
        transpose_b=AttrValue(b=transposed),
        is_weight_const=AttrValue(b=_keeps_copy.get()),
    )
    product.set_shape([None, highest.shape[0]])
    return product


def quantized_convolution(inputs: tf.Tensor, filters: tf.Tensor, bias: tf.Tensor, *, relu: bool) -> tf.Tensor:
    """quint8 inputs [rows, n] times qint8 filters [1, 1, n, m], plus a bias [m], in float32.

    The op would also take a qint32 bias, but converts that without a lock: two searches that first reach
    it together can then read freed memory.
    """
    n, m = filters.shape[2:]
    image = tf.reshape(inputs, [1, 1, -1, n])
    product = _add_quantized_op(
        "_FusedQuantizedConv2D",
        [image, filters, bias, tf.constant([-127.0]), tf.constant([127.0])],
        [tf.qint32, tf.float32, tf.float32],
        {"Tinput": tf.quint8, "Tfilter": tf.qint8, "Tbias": tf.float32}
        | dict.fromkeys(["Tsummand", "out_type"], tf.qint32),
        [b"BiasAdd", *([b"Relu"] if relu else [])],
        strides=AttrValue(list=AttrValue.ListValue(i=[1] * 4)),
        padding=AttrValue(s=b"VALID"),
    )
    return tf.reshape(tf.cast(product, tf.float32), [-1, m])


def batch_product(left: tf.Tensor, right: tf.Tensor, *, transpose_b: bool = False) -> tf.Tensor:
    """`tf.matmul` through oneDNN, also on the CPUs for which TensorFlow would not choose it."""
    return _add_op(
        "_MklBatchMatMulV2",
        [left, right],
        [tf.float32],
        T=AttrValue(type=tf.float32.as_datatype_enum),
        adj_y=AttrValue(b=transpose_b),
        _kernel=AttrValue(s=b"MklNameChangeOp"),
    )


def _add_quantized_op(
    kind: str,
    arguments: list[tf.Tensor],
    results: list[tf.DType],
    types: dict[str, tf.DType],
    fused: list[bytes],
    **attributes: AttrValue,
) -> tf.Tensor:
    """The arguments are the inputs, the kernel, the bias, and the two ends of the kernel's range."""
    inputs, kernel, bias, *kernel_range = arguments
    input_range = tf.constant(0.0), tf.constant(255.0)
    operands = [inputs, kernel, bias, *input_range, *kernel_range]
    return _add_op(
        kind,
        operands,
        results,
        **{name: AttrValue(type=dtype.as_datatype_enum) for name, dtype in types.items()},
        Thost_inputs=_type_list([operand.dtype for operand in operands]),
        Thost_outputs=_type_list(results),
        Tdevice_inputs=_type_list([]),
        Tdevice_outputs=_type_list([]),
        fused_ops=AttrValue(list=AttrValue.ListValue(s=fused)),
        **attributes,
    )


def _type_list(dtypes: Sequence[tf.DType]) -> AttrValue:
    return AttrValue(list=AttrValue.ListValue(type=[dtype.as_datatype_enum for dtype in dtypes]))


def _add_op(
    kind: str, operands: list[tf.Tensor], results: list[tf.DType], **attributes: AttrValue
) -> tf.Tensor:
    graph = tf.compat.v1.get_default_graph()
    return graph.create_op(kind, operands, results, name=kind.lstrip("_"), attrs=attributes).outputs[0]
