"""Takes out of one traced function what a server would only copy."""

from collections.abc import Callable, Hashable

from tensorflow.core.framework.function_pb2 import FunctionDef
from tensorflow.core.framework.node_def_pb2 import NodeDef

from t2x.exporter.ops.tf_private import (
    COLOCATION,
    INPUT_SHAPES,
    NO_INLINE,
    OUTPUT_SHAPES,
    is_marked,
    op_definition,
)
from t2x.exporter.savedmodel.graph_walk import node_name, upstream


def optimize_function(function: FunctionDef) -> None:
    for node in function.node_def:
        node.attr.pop(OUTPUT_SHAPES, None)
        node.attr.pop(COLOCATION, None)  # the nodes are about to be renamed
    function.attr.pop(INPUT_SHAPES, None)
    if not is_marked(function, NO_INLINE):  # else its arguments' shapes are all that a server knows
        function.ClearField("arg_attr")
    _merge_repeats(function)
    _drop_unused_nodes(function)
    _shorten_names(function)


def _merge_repeats(function: FunctionDef) -> None:
    """Tracing makes a node of every axis, index and result, which is over half of all nodes."""
    same_tensor: dict[str, str] = {}
    same_node: dict[str, str] = {}
    first_like: dict[Hashable, str] = {}

    def merged(tensor: str) -> str:
        return same_tensor.get(tensor) or _renamed(tensor, same_node)

    for node in function.node_def:  # a node comes after its inputs
        node.input[:] = map(merged, node.input[:])
        if node.op == "Identity" and len(node.input) == 1 and ":" in node.input[0]:
            same_tensor[f"{node.name}:output:0"] = node.input[0]
        elif _is_pure(node):
            attributes = frozenset((name, value.SerializeToString()) for name, value in node.attr.items())
            likeness = (node.op, node.device, tuple(node.input), attributes)
            same_node[node.name] = first_like.setdefault(likeness, node.name)
    _rewrite_results(function, merged)


def _is_pure(node: NodeDef) -> bool:
    op = op_definition(node.op)
    return op is not None and not op.is_stateful and not node.op.startswith("Inplace")


def _drop_unused_nodes(function: FunctionDef) -> None:
    nodes = {node.name: node for node in function.node_def}
    used = upstream([*function.ret.values(), *function.control_ret.values()], nodes)
    for index in reversed(range(len(function.node_def))):
        if function.node_def[index].name not in used:
            del function.node_def[index]


def _shorten_names(function: FunctionDef) -> None:
    """Long names take a quarter of a node's memory."""
    named = [*function.signature.input_arg, *function.node_def]
    short = {each.name: f"n{number:x}" for number, each in enumerate(named)}
    for each in named:
        each.name = short[each.name]
    for node in function.node_def:
        node.input[:] = [_renamed(tensor, short) for tensor in node.input]
    _rewrite_results(function, lambda tensor: _renamed(tensor, short))


def _renamed(tensor: str, names: dict[str, str]) -> str:
    name = node_name(tensor)
    return tensor.replace(name, names.get(name, name), 1)


def _rewrite_results(function: FunctionDef, rewrite: Callable[[str], str]) -> None:
    for results in (function.ret, function.control_ret):
        results.update({name: rewrite(tensor) for name, tensor in results.items()})
