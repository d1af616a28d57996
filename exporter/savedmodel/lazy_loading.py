"""Lets a server prepare only the parts of a graph that requests reach, and optimise only the network.

Left alone, a server unfolds a signature's branches and loops into one graph and has Grappler optimise that.
Each of Grappler's passes also copies every function that the graph names, however rarely it runs. A branch
that stays folded is instead run as it was saved, on one device, and read when it is first taken.
"""

from collections.abc import Mapping, Sequence

from tensorflow.core.framework.attr_value_pb2 import AttrValue
from tensorflow.core.framework.function_pb2 import FunctionDef
from tensorflow.core.framework.graph_pb2 import GraphDef
from tensorflow.core.framework.node_def_pb2 import NodeDef
from tensorflow.core.framework.op_def_pb2 import OpDef
from tensorflow.core.framework.tensor_pb2 import TensorProto
from tensorflow.core.framework.types_pb2 import DT_BOOL

from t2x.exporter.ops.tf_private import FOLDED_IF, SPARE, UNFOLD
from t2x.exporter.savedmodel.function_optimizer import rewrite_tensors
from t2x.exporter.savedmodel.graph_walk import CALLS, functions_of
from t2x.exporter.savedmodel.placement import CPU, network_functions, uses_weights


def fold_text_handling(graph_def: GraphDef, *, around_network: bool) -> None:
    """On a GPU, what is around the network must unfold, since it passes weights to another device."""
    functions = functions_of(graph_def)
    network = network_functions(functions)
    for name in functions.keys() - network:
        for node in functions[name].node_def:
            if UNFOLD in node.attr and (around_network or not uses_weights([node], functions)):
                node.attr[UNFOLD].b = False
                node.device = CPU  # no GPU handles strings
        if around_network:
            _call_directly(functions[name], {each: functions[each] for each in functions.keys() - network})


def _call_directly(function: FunctionDef, callees: Mapping[str, FunctionDef]) -> None:
    """A call op would hand its function to Grappler. A node whose op is the function is merely inlined."""
    results = {}
    for node in function.node_def:
        if node.op in CALLS and (callee := callees.get(node.attr["f"].func.name)):
            node.op = callee.signature.name
            node.ClearField("attr")
            for number, result in enumerate(callee.signature.output_arg):
                results[f"{node.name}:output:{number}"] = f"{node.name}:{result.name}:0"
    rewrite_tensors(function, lambda tensor: results.get(tensor, tensor))


def hide_from_optimizers(graph_def: GraphDef, calls: Sequence[NodeDef]) -> None:
    """Makes top-level calls go through relays, which are given the real function as a parameter.

    Grappler does not look into a parameter for functions, so all that it sees of a signature is the relay.
    """
    functions = functions_of(graph_def)
    for call in calls:
        body = functions[call.attr["f"].func.name].signature
        relay = _relay(body, call)
        graph_def.library.function.append(relay)
        with_body = AttrValue(func={"name": relay.signature.name, "attr": relay.attr})
        call.CopyFrom(_run(call.name, with_body, ["either_way", *call.input], call))
    # XLA's pass would read every function in search of a TensorFlow 1 variable, unless a node depends on one.
    kind = {"dtype": AttrValue(type=DT_BOOL)}
    graph_def.node.add(name="unset", op="VariableV2", attr=kind | {"shape": AttrValue(shape={})}, device=CPU)
    graph_def.node.add(name="either_way", op="IsVariableInitialized", input=["unset"], attr=kind, device=CPU)


def _relay(body: OpDef, call: NodeDef) -> FunctionDef:
    relay = FunctionDef(signature={"name": f"{body.name}_relay", "is_stateful": True})
    relay.signature.input_arg.extend(body.input_arg)
    relay.signature.output_arg.extend(body.output_arg)
    relay.signature.attr.add(name=SPARE, type="func")
    relay.attr[SPARE].func.name = body.name  # without it, a pass that reads the relay logs an error
    true = AttrValue(tensor=TensorProto(dtype=DT_BOOL, bool_val=[True]))
    relay.node_def.add(name="true", op="Const", attr={"dtype": AttrValue(type=DT_BOOL), "value": true})
    arguments = ["true:output:0", *(each.name for each in body.input_arg)]
    relay.node_def.append(_run("body", AttrValue(placeholder=SPARE), arguments, call))
    relay.ret.update({each.name: f"body:output:{number}" for number, each in enumerate(body.output_arg)})
    return relay


def _run(name: str, function: AttrValue, inputs: list[str], like: NodeDef) -> NodeDef:
    """A folded branch that runs the function either way, with the types of the call `like`."""
    types = {"Tcond": AttrValue(type=DT_BOOL), "Tin": like.attr["Tin"], "Tout": like.attr["Tout"]}
    branches = {"then_branch": function, "else_branch": function}
    return NodeDef(name=name, op=FOLDED_IF, input=inputs, device=CPU, attr=types | branches)
