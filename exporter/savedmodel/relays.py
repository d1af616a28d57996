"""A function that stands in for another, so that the call inside it can be changed."""

from tensorflow.core.framework.function_pb2 import FunctionDef
from tensorflow.core.framework.graph_pb2 import GraphDef
from tensorflow.core.framework.node_def_pb2 import NodeDef
from tensorflow.core.framework.op_def_pb2 import OpDef


def add_relay(graph_def: GraphDef, call: NodeDef, callee: OpDef) -> FunctionDef:
    """Adds a function with the callee's signature, whose one node is a copy of the call."""
    return graph_def.library.function.add(
        signature={
            "name": f"{callee.name}_{len(graph_def.library.function)}_relay",
            "input_arg": callee.input_arg,
            "output_arg": callee.output_arg,
            "is_stateful": True,
        },
        node_def=[
            NodeDef(name="body", op=call.op, input=[arg.name for arg in callee.input_arg], attr=call.attr)
        ],
        ret={arg.name: f"body:output:{number}" for number, arg in enumerate(callee.output_arg)},
    )
