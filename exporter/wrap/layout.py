"""Which inputs and outputs of a user's function already have a batch axis.

Declared shapes cannot tell: an axis of any size may be the batch or a sentence's tokens. So the function is
called on two and on three rows, and an output whose first axis follows suit has a batch axis.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import tensorflow as tf

from t2x.exporter.wrap.entry_points import EntryPoint, Tensors

_SAMPLE_TEXT = "Hello."
_SAMPLE_SIZE = 5  # of inner axes; unlike any trial's number of rows


@dataclass(frozen=True)
class Part:
    """An input or an output."""

    row: tf.TensorSpec  # what one row gives or gets
    has_batch_axis: bool  # whether the user's function has an axis before the row's own


@dataclass(frozen=True)
class Layout:
    inputs: Mapping[str, Part]
    outputs: Mapping[str, Part]
    takes_batches: bool  # whether one call serves all rows

    @property
    def batched_inputs(self) -> dict[str, tf.TensorSpec]:
        return {
            name: tf.TensorSpec([None, *part.row.shape], part.row.dtype, name)
            for name, part in self.inputs.items()
        }

    @property
    def padded_outputs(self) -> list[str]:
        varying = [name for name, part in self.outputs.items() if not part.row.shape.is_fully_defined()]
        return [] if self.takes_batches else varying


def find_layout(entry: EntryPoint) -> Layout:
    # An input of unknown rank is tried as a vector first, and then as a scalar.
    layout, worked = _try_layout(entry, unknown_shape=[None])
    has_unknown_rank = any(spec.shape.rank is None for spec in entry.inputs.values())
    if has_unknown_rank and not (layout.takes_batches and worked):
        layout, _ = _try_layout(entry, unknown_shape=[])
    return layout


def sample_inputs(specs: Mapping[str, tf.TensorSpec], rows: int) -> dict[str, tf.Tensor]:
    def sample(spec: tf.TensorSpec) -> tf.Tensor:
        shape = [size or (_SAMPLE_SIZE if axis else rows) for axis, size in enumerate(spec.shape)]
        return tf.fill(shape, _SAMPLE_TEXT) if spec.dtype == tf.string else tf.ones(shape, spec.dtype)

    return {name: sample(spec) for name, spec in specs.items()}


def try_call(function: Callable[..., Tensors], inputs: Tensors) -> Tensors | None:
    """The outputs, or None when the graph refuses made-up inputs, as one that parses them does."""
    try:
        return function(**inputs)
    except tf.errors.OpError:
        return None


def _try_layout(entry: EntryPoint, unknown_shape: list[None]) -> tuple[Layout, bool]:
    """The layout, and whether trial calls bore it out."""
    specs = {
        name: tf.TensorSpec(unknown_shape, spec.dtype) if spec.shape.rank is None else spec
        for name, spec in entry.inputs.items()
    }
    leading = [spec.shape[0] for spec in specs.values() if spec.shape.rank]
    may_batch = None in leading or 1 in leading
    sizes = (2, 3) if None in leading else (1,)
    results = [try_call(lambda **inputs: entry.call(inputs), sample_inputs(specs, rows)) for rows in sizes]
    trials = {rows: result for rows, result in zip(sizes, results, strict=True) if result is not None}
    declared = tf.function(entry.call, autograph=False).get_concrete_function(specs).structured_outputs

    outputs, following = {}, []
    for name, output in declared.items():
        seen = {rows: result[name].shape for rows, result in trials.items()}
        shape = output.shape
        if shape.rank is None:
            shape = tf.TensorShape([None] * max((found.rank for found in seen.values()), default=0))
        keeps_step = all(found[:1] == [rows] for rows, found in seen.items())
        follows = may_batch and shape[:1] == [None] and keeps_step
        has_batch_axis = follows or (may_batch and shape[:1] == [1])
        outputs[name] = _part(shape, output.dtype, has_batch_axis)
        following.append(follows)

    inputs = {}
    for name, spec in specs.items():
        # A vector of strings is nearly always a batch of texts, even where the function reads only the first.
        is_batch = spec.shape[:1] == [None] and (any(following) or spec.dtype == tf.string)
        inputs[name] = _part(spec.shape, spec.dtype, is_batch or spec.shape[:1] == [1])
    takes_batches = all(following) and all(spec.shape[:1] == [None] for spec in specs.values())
    return Layout(inputs, outputs, takes_batches or not specs), bool(trials)


def _part(shape: tf.TensorShape, dtype: tf.DType, has_batch_axis: bool) -> Part:
    return Part(tf.TensorSpec(shape[1:] if has_batch_axis else shape, dtype), has_batch_axis)
