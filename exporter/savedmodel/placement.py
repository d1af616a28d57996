"""Says which ops stay on the CPU. On a host with a GPU, TensorFlow moves there every other op that it can.

An export for a GPU leaves only its weights and the network's functions free to go. Its text handling runs as
in any other export, and hands the weights' handles down to those functions.
"""

from collections.abc import Mapping, Sequence

from tensorflow.core.framework.attr_value_pb2 import AttrValue
from tensorflow.core.framework.function_pb2 import FunctionDef
from tensorflow.core.framework.graph_pb2 import GraphDef
from tensorflow.core.framework.node_def_pb2 import NodeDef
from tensorflow.core.framework.op_def_pb2 import OpDef
from tensorflow.core.framework.types_pb2 import DT_FLOAT, DT_HALF, DT_RESOURCE, DT_VARIANT

from t2x.exporter.ops.tf_private import COLOCATION, NO_INLINE, is_marked
from t2x.exporter.savedmodel.graph_walk import CALLS, callees, functions_of, functions_reached, scopes_from
from t2x.exporter.savedmodel.relays import add_relay

CPU = "/device:CPU:0"

_WEIGHT_OPS = {"ReadVariableOp", "ResourceGather", "AssignVariableOp"}
_WEIGHT_TYPES = (DT_FLOAT, DT_HALF)  # any other variable stays on the CPU


def place_ops(graph_def: GraphDef, calls: Sequence[NodeDef], device: str) -> None:
    """`calls` are those of the signatures, at the top level."""
    functions = functions_of(graph_def)
    if device == "cpu":
        nodes = [*graph_def.node, *(node for function in functions.values() for node in function.node_def)]
    else:
        served = functions_reached((name for call in calls for name in callees(call)), functions)
        network = network_functions(functions)
        nodes = [*calls, *(node for name in sorted(served - network) for node in functions[name].node_def)]
        assert not any(node.op in _WEIGHT_OPS for node in nodes), "read weights where inline=False"
        _hand_over_weights(graph_def, calls)
        for call in (node for node in nodes if node.op in CALLS):
            _move_to_weights(graph_def, call, functions[call.attr["f"].func.name].signature)
    for node in nodes:
        node.device = CPU


def network_functions(functions: Mapping[str, FunctionDef]) -> set[str]:
    """The searches and the network's passes, which a server calls whole, and all that they call."""
    whole = [name for name, function in functions.items() if is_marked(function, NO_INLINE)]
    return functions_reached([name for name in whole if _uses_weights(functions[name], functions)], functions)


def _uses_weights(function: FunctionDef, functions: Mapping[str, FunctionDef]) -> bool:
    return any(
        node.op in _WEIGHT_OPS for scope in scopes_from(function.node_def, functions) for node in scope
    )


def _hand_over_weights(graph_def: GraphDef, calls: Sequence[NodeDef]) -> None:
    """Passes the weights' handles to the calls inside an Optional.

    An op that is given a handle shares the weight's device, and would pull it to the CPU. So would the op
    that makes the Optional, which prefers the CPU, were it not in a function that is called whole.
    """
    weights = [
        node.name
        for node in graph_def.node
        if node.op == "VarHandleOp" and node.attr["dtype"].type in _WEIGHT_TYPES
    ]
    if not weights:
        return
    handles = AttrValue(list={"type": [DT_RESOURCE] * len(weights)})
    arguments = [f"weight{number}" for number in range(len(weights))]
    wrap = graph_def.library.function.add(
        signature={
            "name": "wrap_weights",
            "input_arg": [{"name": name, "type": DT_RESOURCE} for name in arguments],
            "output_arg": [{"name": "wrapped", "type": DT_VARIANT}],
        },
        node_def=[
            NodeDef(name="all", op="OptionalFromValue", input=arguments, attr={"Toutput_types": handles})
        ],
        ret={"wrapped": "all:optional:0"},
        attr={NO_INLINE: AttrValue(b=True)},
    )
    graph_def.node.add(
        name="wrapped_weights",
        op="StatefulPartitionedCall",
        input=weights,
        attr={
            "f": AttrValue(func={"name": wrap.signature.name}),
            "Tin": handles,
            "Tout": AttrValue(list={"type": [DT_VARIANT]}),
        },
    )
    graph_def.node.add(
        name="weights",
        op="OptionalGetValue",
        input=["wrapped_weights"],
        device=CPU,
        attr={"output_types": handles, "output_shapes": AttrValue(list={"shape": [{}] * len(weights)})},
    )
    unwrapped = {name: f"weights:{number}" for number, name in enumerate(weights)}
    for call in calls:
        call.input[:] = [unwrapped.get(name, name) for name in call.input]


def _move_to_weights(graph_def: GraphDef, call: NodeDef, callee: OpDef) -> None:
    """A function's ops go to the device of its call. So it is called by a relay, on the weights' device."""
    weights = [
        arg.name for arg in callee.input_arg if any(held.dtype in _WEIGHT_TYPES for held in arg.handle_data)
    ]
    relay = add_relay(graph_def, call, callee)
    relay.attr[NO_INLINE].b = True
    relay.node_def[0].attr[COLOCATION].list.s.extend(f"loc:@{name}".encode() for name in weights[:1])
    call.attr["f"].func.name = relay.signature.name
