"""Which nodes a signature runs."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

CALLS = ("PartitionedCall", "StatefulPartitionedCall")


def scopes_run_by(signature: Any, graph_def: Any) -> list[Sequence[Any]]:
    """The nodes behind a SignatureDef's outputs, then the nodes of each function that those call.

    A node's name is unique only in its scope.
    """
    return scopes_from(top_level_nodes(signature, graph_def), functions_of(graph_def))


def scopes_from(nodes: Sequence[Any], functions: Mapping[str, Any]) -> list[Sequence[Any]]:
    """These nodes, then the nodes of each function that they reach."""
    reached = functions_reached((name for node in nodes for name in callees(node)), functions)
    return [nodes, *(functions[name].node_def for name in sorted(reached))]


def functions_reached(names: Iterable[str], functions: Mapping[str, Any]) -> set[str]:
    """The functions among `names`, and all that those call, however indirectly."""
    found, waiting = set(), list(names)
    while waiting:
        name = waiting.pop()
        if name in functions and name not in found:
            found.add(name)
            waiting += [callee for node in functions[name].node_def for callee in callees(node)]
    return found


def top_level_nodes(signature: Any, graph_def: Any) -> list[Any]:
    fed = {node_name(info.name) for info in signature.inputs.values()}
    nodes = {node.name: node for node in graph_def.node if node.name not in fed}
    needed = upstream((info.name for info in signature.outputs.values()), nodes)
    return [node for name, node in nodes.items() if name in needed]


def upstream(tensors: Iterable[str], nodes: Mapping[str, Any]) -> set[str]:
    """The names of the nodes and arguments from which these tensors are computed, their own included."""
    found, waiting = set(), list(tensors)
    while waiting:
        name = node_name(waiting.pop())
        if name not in found:
            found.add(name)
            waiting += nodes[name].input if name in nodes else []
    return found


def functions_of(graph_def: Any) -> dict[str, Any]:
    return {function.signature.name: function for function in graph_def.library.function}


def callees(node: Any) -> list[str]:
    """Names that may be functions': a node's op can itself be one."""
    return [node.op, *_functions_in(node.attr)]


def _functions_in(attributes: Mapping[str, Any]) -> list[str]:
    given = [each for value in attributes.values() for each in (value.func, *value.list.func) if each.name]
    return [name for each in given for name in (each.name, *_functions_in(each.attr))]


def node_name(tensor: str) -> str:
    return tensor.removeprefix("^").partition(":")[0]
