"""Loops and functions over tensors whose sizes change as they run."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, ParamSpec, TypeVar

import tensorflow as tf

from t2x.exporter.ops.tf_private import NO_INLINE

State = TypeVar("State")
Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")
Absent = tuple[()]  # a part of a structure that is left out; a loop's state cannot hold None

_compiling = ContextVar("compiling", default=False)


def _any_size(tensor: Any) -> tf.TypeSpec:
    if isinstance(tensor, tf.RaggedTensor):
        return tf.RaggedTensorSpec([None, None, *tensor.shape[2:]], tensor.dtype, 1, tensor.row_splits.dtype)
    return tf.TensorSpec([None] * tensor.shape.rank, tensor.dtype)


def repeat_while(
    condition: Callable[[State], tf.Tensor], body: Callable[[State], State], state: State
) -> State:
    """`tf.while_loop` over one named state, whose tensors keep their rank but not their size."""
    invariants = tf.nest.map_structure(_any_size, state)
    return tf.while_loop(condition, lambda now: [body(now)], [state], [invariants], parallel_iterations=1)[0]


def traced_once(function: Callable[Arguments, Result], *, inline: bool = True) -> Callable[Arguments, Result]:
    """Traces `function` once for tensors of any size, however many places call it.

    A function that runs the network should not be inlined. A server then optimises it, once, when it is first
    called, and keeps one set of packed weights for it.
    """
    return _traced(function, experimental_attributes={NO_INLINE: not inline})


def compiled(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """As `traced_once`, but XLA compiles the function anew for each set of sizes that it is called with."""
    return _traced(function, jit_compile=True)


def _traced(function: Callable[Arguments, Result], **how: Any) -> Callable[Arguments, Result]:
    def part(*arguments: Arguments.args, **_: Arguments.kwargs) -> Result:
        before = _compiling.set("jit_compile" in how)
        try:
            return function(*arguments, **_)
        finally:
            _compiling.reset(before)

    part.__name__ = getattr(function, "__name__", type(function).__name__)
    traced = tf.function(part, autograph=False, **how)

    def call(*arguments: Arguments.args, **_: Arguments.kwargs) -> Result:
        if is_compiling():  # its one trace is of the ops for sizes that change
            return function(*arguments, **_)
        return traced.get_concrete_function(*tf.nest.map_structure(_any_size, arguments))(*arguments)

    return call


def is_compiling() -> bool:
    """Whether the ops being traced are for XLA, where no tensor's size may depend on another's values."""
    return _compiling.get()


def take_rows(rows_first: State, rows: tf.Tensor) -> State:
    """The chosen rows of every tensor in a structure."""
    return tf.nest.map_structure(lambda tensor: tf.gather(tensor, rows), rows_first)


def true_indices(mask: tf.Tensor) -> tf.Tensor:
    """Where a vector is true, as int32."""
    return tf.cast(tf.where(mask)[:, 0], tf.int32)


def row_lengths(ids: tf.RaggedTensor) -> tf.Tensor:
    return tf.cast(ids.row_lengths(), tf.int32)


def round_up(count: tf.Tensor, multiple: Any) -> tf.Tensor:
    return (count + (multiple - 1)) // multiple * multiple


def widen(ids: tf.Tensor, width: Any, fill: float) -> tf.Tensor:
    """Pads the last axis up to `width`."""
    padding = [[0, 0]] * (ids.shape.rank - 1) + [[0, tf.maximum(width - tf.shape(ids)[-1], 0)]]
    return tf.pad(ids, padding, constant_values=fill)


def resize(tensor: tf.Tensor, axis: int, size: tf.Tensor, fill: float = 0) -> tf.Tensor:
    """Cuts or pads the end of one axis."""
    padding = [[0, 0]] * tensor.shape.rank
    padding[axis] = [0, tf.maximum(size - tf.shape(tensor)[axis], 0)]
    return tf.pad(tensor[(*[slice(None)] * axis, slice(size))], padding, constant_values=fill)


def put_rows(everyone: tf.Tensor, rows: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    """`everyone`, with `values` in the chosen rows."""
    return tf.tensor_scatter_nd_update(everyone, rows[:, None], values)
