"""Tells a CPU's server how to prepare and run each function that it calls whole."""

from tensorflow.core.framework.graph_pb2 import GraphDef
from tensorflow.core.protobuf.config_pb2 import ConfigProto

from t2x.exporter.savedmodel.graph_walk import CALLS, callees, functions_of

# Grappler's other passes, and its second round of all, take most of a server's start and speed nothing up.
_PASSES = ConfigProto(
    allow_soft_placement=True,
    graph_options={
        "rewrite_options": {
            "optimizers": ["constfold", "remap", "dependency"],
            "meta_optimizer_iterations": "ONE",
        }
    },
)
# It runs the ops in a fixed order. The usual one hands many a small op to another thread, and waits for it.
_ONE_THREAD = b"SINGLE_THREADED_EXECUTOR"


def tune_calls(graph_def: GraphDef) -> None:
    functions = functions_of(graph_def)
    # A branch, loop or call would hold its thread while it waits for another, and a server may have no other.
    straight = {
        name
        for name, function in functions.items()
        if not any(callee in functions for node in function.node_def for callee in callees(node))
    }
    for node in (node for function in functions.values() for node in function.node_def if node.op in CALLS):
        node.attr["config_proto"].s = _PASSES.SerializeToString()
        if node.attr["f"].func.name in straight:
            node.attr["executor_type"].s = _ONE_THREAD
