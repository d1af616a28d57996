"""What t2x relies on in TensorFlow that TensorFlow does not promise.

Nothing else imports `tensorflow.python` or spells one of these marks. After an upgrade,
tests/exporter/ops/test_tf_private.py says which of them no longer holds.
"""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import tensorflow as tf
from tensorflow.core.framework.function_pb2 import FunctionDef
from tensorflow.core.framework.node_def_pb2 import NodeDef
from tensorflow.python.client import pywrap_tf_session as c_api
from tensorflow.python.framework import c_api_util, constant_op, ops
from tensorflow.python.framework.op_def_registry import get as op_definition

__all__ = ["c_api", "c_api_util", "op_definition"]

# Marks on a function
NO_INLINE = "_noinline"  # it stays one copy, which a server optimises alone and calls whole
SKIP_GRAPPLER = "_tf_data_function"  # it is optimised only once it is inlined or first called
INPUT_SHAPES = "_input_shapes"  # repeats what its arguments say
SPARE = "go_backwards"  # Python's loader takes only marks that it knows, and nothing reads this one

# Marks on a node
UNFOLD = "_lower_using_switch_merge"  # a server unfolds this branch or loop into the graph around it
COMPILE = "_XlaMustCompile"  # it calls a function that was traced with jit_compile=True
OUTPUT_SHAPES = "_output_shapes"  # inferred again at load
COLOCATION = "_class"  # names the nodes whose device it shares

FOLDED_IF = "_If"  # the op If, under a name that no optimiser knows

_PLAIN_TYPES = {bool, int, float, str}
_patching = threading.RLock()


def is_marked(part: FunctionDef | NodeDef, mark: str) -> bool:
    return mark in part.attr and part.attr[mark].b  # reading an absent mark would add it


@contextmanager
def c_graph(graph: tf.Graph) -> Iterator[Any]:
    """The graph as `c_api` takes it."""
    with graph._c_graph.get() as handle:
        yield handle


@contextmanager
def lean_tracing() -> Iterator[None]:
    """Takes a third off the time of tracing, by leaving out work that no export needs.

    Meanwhile no op records its Python stack, a function holds each small constant once, and Python looks
    for no garbage among the many objects that tracing makes and keeps.
    """
    with _patching:
        create_op, make_constant, collects = ops._create_c_op, constant_op._constant_impl, gc.isenabled()
        ops._create_c_op = partial(create_op, extract_traceback=False)
        constant_op._constant_impl = partial(_shared_constant, make_constant, {})
        gc.disable()
        try:
            yield
        finally:
            ops._create_c_op, constant_op._constant_impl = create_op, make_constant
            if collects:
                gc.enable()


def _shared_constant(
    make: Any, made: dict[Any, tf.Tensor], value: Any, dtype: Any, shape: Any, *more: Any, **named: Any
) -> tf.Tensor:
    """Axes and indices are half of all the nodes that tracing makes."""
    graph = tf.compat.v1.get_default_graph()
    is_plain = shape is None and set(map(type, value if type(value) is list else [value])) <= _PLAIN_TYPES
    # A constant takes on the control inputs and the device of the place where it is made.
    is_bound = graph._control_dependencies_stack or graph._device_function_stack or graph._colocation_stack
    if not is_plain or is_bound or tf.executing_eagerly() or not tf.inside_function():
        return make(value, dtype, shape, *more, **named)
    key = (graph, repr(value), dtype)
    if key not in made:
        made[key] = make(value, dtype, shape, *more, **named)
    return made[key]
