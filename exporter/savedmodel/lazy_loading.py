"""Lets a server prepare only the parts of a graph that requests reach, and optimise only the network.

Left alone, a server unfolds a signature's branches and loops into one graph and has Grappler optimise that.
Each of Grappler's passes also copies every function that the graph names, however rarely it runs. A branch
that stays folded is instead run as it was saved, on one device, and read when it is first taken.
"""

from collections.abc import Sequence

from tensorflow.core.framework.attr_value_pb2 import AttrValue
from tensorflow.core.framework.function_pb2 import FunctionDef
from tensorflow.core.framework.graph_pb2 import GraphDef
from tensorflow.core.framework.node_def_pb2 import NodeDef
from tensorflow.core.framework.types_pb2 import DT_BOOL, DT_DOUBLE, DT_INT32

from t2x.exporter.ops.tf_private import FOLDED_IF, SPARE, UNFOLD
from t2x.exporter.savedmodel.graph_walk import CALLS, functions_of
from t2x.exporter.savedmodel.placement import CPU, network_functions
from t2x.exporter.savedmodel.relays import add_relay

# Any number serves to choose among equal branches. Given a constant, Grappler would put the call back.
_CHOOSING = [
    NodeDef(name="now", op="Timestamp"),
    NodeDef(
        name="any",
        op="Cast",
        input=["now:ts:0"],
        attr={"SrcT": {"type": DT_DOUBLE}, "DstT": {"type": DT_INT32}},
    ),
]
_CHOICE = "any:y:0"


def fold_outside_network(graph_def: GraphDef) -> None:
    functions = functions_of(graph_def)
    network = network_functions(functions)
    for name in functions.keys() - network:
        for node in functions[name].node_def:
            if UNFOLD in node.attr:
                node.attr[UNFOLD].b = False
        _fold_calls(functions[name], network)


def _fold_calls(function: FunctionDef, network: set[str]) -> None:
    """A call op would hand its function to Grappler. A choice of one branch does not."""
    calls = [
        node for node in function.node_def if node.op in CALLS and node.attr["f"].func.name not in network
    ]
    for call in calls:
        branches = AttrValue(list={"func": [call.attr["f"].func]})
        call.CopyFrom(_in_place_of(call, "Case", _CHOICE, branches=branches))
    if calls:
        function.node_def.extend(_CHOOSING)


def hide_from_optimizers(graph_def: GraphDef, calls: Sequence[NodeDef]) -> None:
    """Makes top-level calls go through relays, which are given the real function as a parameter.

    Grappler does not look into a parameter for functions, so all that it sees of a signature is the relay.
    """
    functions = functions_of(graph_def)
    for call in calls:
        body = functions[call.attr["f"].func.name].signature
        relay = add_relay(graph_def, call, body)
        _take_as_parameter(relay, body.name)
        with_body = AttrValue(func={"name": relay.signature.name, "attr": relay.attr})
        call.CopyFrom(_either_way(call, with_body, "either_way", DT_BOOL))
    # XLA's pass would read every function in search of a TensorFlow 1 variable, unless a node depends on one.
    kind = {"dtype": AttrValue(type=DT_BOOL)}
    graph_def.node.add(name="unset", op="VariableV2", device=CPU, attr=kind | {"shape": AttrValue(shape={})})
    graph_def.node.add(name="either_way", op="IsVariableInitialized", input=["unset"], attr=kind)


def _take_as_parameter(relay: FunctionDef, callee: str) -> None:
    relay.signature.attr.add(name=SPARE, type="func")
    relay.attr[SPARE].func.name = callee  # without it, a pass that reads the relay logs an error
    (call,) = relay.node_def
    call.CopyFrom(_either_way(call, AttrValue(placeholder=SPARE), _CHOICE, DT_INT32))
    relay.node_def.extend(_CHOOSING)


def _either_way(call: NodeDef, function: AttrValue, condition: str, dtype: int) -> NodeDef:
    branches = {"then_branch": function, "else_branch": function}
    return _in_place_of(call, FOLDED_IF, condition, Tcond=AttrValue(type=dtype), **branches)


def _in_place_of(call: NodeDef, op: str, choice: str, **attributes: AttrValue) -> NodeDef:
    types = {name: call.attr[name] for name in ("Tin", "Tout")}
    return NodeDef(name=call.name, op=op, input=[choice, *call.input], attr=types | attributes)
