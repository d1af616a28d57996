"""A user's function as a signature whose inputs and outputs all lead with the batch axis."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from t2x.exporter.wrap.entry_points import EntryPoint, Tensors
from t2x.exporter.wrap.layout import Layout, Part

SHAPE_SUFFIX = "_shape"

Lists = dict[str, tf.TensorArray]


def batched(entry: EntryPoint, layout: Layout) -> tf.types.experimental.ConcreteFunction:
    def signature(**given: tf.Tensor) -> Tensors:
        inputs = {name: _with_batch_axis(given[name], part) for name, part in layout.inputs.items()}
        if layout.takes_batches:
            return entry.call(inputs)
        return _row_by_row(entry, layout, inputs)

    return tf.function(signature, autograph=False).get_concrete_function(**layout.batched_inputs)


def _with_batch_axis(tensor: tf.Tensor, part: Part) -> tf.Tensor:
    """The server does not check shapes, so one bare row gets this far. It becomes a batch of one."""
    shape = tf.raw_ops.Shape(input=tensor)  # unlike tf.shape, this never trusts the declared shape
    is_bare = tf.raw_ops.Rank(input=tensor) <= part.row.shape.rank
    return tf.reshape(tensor, tf.concat([tf.ones([tf.cast(is_bare, tf.int32)], tf.int32), shape], 0))


def _row_by_row(entry: EntryPoint, layout: Layout, inputs: Tensors) -> Tensors:
    sizes = tf.stack([tf.shape(tensor)[0] for tensor in inputs.values()])
    count = tf.reduce_max(sizes)
    advice = f"The inputs {', '.join(inputs)} differ in length; send each one value, or one for every row."
    with tf.control_dependencies([tf.Assert(tf.reduce_all((sizes == count) | (sizes == 1)), [advice])]):
        count = tf.identity(count)

    def answer(row: tf.Tensor) -> Tensors:
        arguments = {name: _argument(inputs[name], row, part) for name, part in layout.inputs.items()}
        results = entry.call(arguments)
        values = {
            name: results[name][0] if part.has_batch_axis else results[name]
            for name, part in layout.outputs.items()
        }
        # A list of plain tf.shape results fails TensorFlow's type inference, which then logs a warning.
        shapes = {name: tf.cast(tf.shape(values[name], tf.int64), tf.int32) for name in layout.padded_outputs}
        return values | {name + SHAPE_SUFFIX: shape for name, shape in shapes.items()}

    rows = {name: part.row for name, part in layout.outputs.items()}
    for name in layout.padded_outputs:
        rows[name + SHAPE_SUFFIX] = tf.TensorSpec([rows[name].shape.rank], tf.int32)
    lists = _collect(answer, count, rows)
    outputs = {name: lists[name].stack() for name in rows if name not in layout.padded_outputs}
    for name in layout.padded_outputs:
        outputs[name] = _padded(lists[name], outputs[name + SHAPE_SUFFIX], rows[name])
    return {name: tf.ensure_shape(output, [None, *rows[name].shape]) for name, output in outputs.items()}


def _argument(tensor: tf.Tensor, row: tf.Tensor, part: Part) -> tf.Tensor:
    value = tf.gather(tensor, tf.minimum(row, tf.shape(tensor)[0] - 1))  # a single value holds for all rows
    if not part.has_batch_axis:
        return value
    # A vector input also takes a list for each row, in case the function wants one sentence's words.
    return tf.reshape(value, [-1]) if part.row.shape.rank == 0 else value[None]


def _collect(
    answer: Callable[[tf.Tensor], Tensors], count: tf.Tensor, rows: dict[str, tf.TensorSpec]
) -> Lists:
    """Unlike `tf.map_fn`, this lets answers differ in size."""

    def body(row: tf.Tensor, lists: Lists) -> tuple[Any, Lists]:
        return row + 1, {name: lists[name].write(row, value) for name, value in answer(row).items()}

    empty = {
        name: tf.TensorArray(spec.dtype, count, element_shape=spec.shape, infer_shape=False)
        for name, spec in rows.items()
    }
    return tf.while_loop(lambda row, _: row < count, body, (0, empty))[1]


def _padded(values: tf.TensorArray, shapes: tf.Tensor, spec: tf.TensorSpec) -> tf.Tensor:
    largest = tf.maximum(tf.reduce_max(shapes, 0), 0)  # [rank]; the maximum of no rows is negative

    def pad(row: tf.Tensor) -> Tensors:
        missing = largest - shapes[row]
        padding = tf.stack([tf.zeros_like(missing), missing], 1)
        return {"": tf.pad(values.read(row), padding, constant_values=tf.zeros([], spec.dtype))}

    padded = _collect(pad, tf.shape(shapes)[0], {"": spec})[""]
    return tf.raw_ops.TensorListStack(
        input_handle=padded.flow, element_shape=largest, element_dtype=spec.dtype
    )
