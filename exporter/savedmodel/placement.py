"""Says which ops stay on the CPU. On a host with a GPU, TensorFlow moves there every other op that it can."""

from collections.abc import Mapping, Sequence

from tensorflow.core.framework.function_pb2 import FunctionDef
from tensorflow.core.framework.graph_pb2 import GraphDef
from tensorflow.core.framework.node_def_pb2 import NodeDef
from tensorflow.core.framework.types_pb2 import DT_RESOURCE

from t2x.exporter.ops.tf_private import NO_INLINE, is_marked
from t2x.exporter.savedmodel.graph_walk import functions_of, functions_reached, scopes_from

CPU = "/device:CPU:0"

_WEIGHT_OPS = {"ReadVariableOp", "ResourceGather", "AssignVariableOp"}


def place_ops(graph_def: GraphDef, device: str) -> None:
    functions = functions_of(graph_def)
    if device == "cpu":
        nodes = [*graph_def.node, *(node for function in functions.values() for node in function.node_def)]
    else:  # the text handling would copy its many small tensors to and fro
        inside = network_functions(functions)
        nodes = [
            node
            for name, function in functions.items()
            if name not in inside and not any(node.op in _WEIGHT_OPS for node in function.node_def)
            for node in function.node_def
            if not _passes_a_resource(node) and not uses_weights([node], functions)
        ]
    for node in nodes:
        node.device = CPU


def uses_weights(nodes: Sequence[NodeDef], functions: Mapping[str, FunctionDef]) -> bool:
    return any(node.op in _WEIGHT_OPS for scope in scopes_from(nodes, functions) for node in scope)


def network_functions(functions: Mapping[str, FunctionDef]) -> set[str]:
    """The searches and the network's passes, which a server calls whole, and all that they call."""
    whole = [name for name, function in functions.items() if is_marked(function, NO_INLINE)]
    return functions_reached(
        [name for name in whole if uses_weights(functions[name].node_def, functions)], functions
    )


def _passes_a_resource(node: NodeDef) -> bool:
    """It shares the resource's device, and would pull a weight to the CPU."""
    return "T" in node.attr and DT_RESOURCE in (node.attr["T"].type, *node.attr["T"].list.type)
