"""Makes a saved graph several times quicker for a server to load. What it computes stays the same.

Before a signature first runs, Grappler reads every function that it can reach, many times over.
"""

from pathlib import Path

from tensorflow.core.framework.function_pb2 import FunctionDef
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel


def slim_graph(folder: Path) -> None:
    file = folder / "saved_model.pb"
    saved_model = SavedModel.FromString(file.read_bytes())
    for function in saved_model.meta_graphs[0].graph_def.library.function:
        # Grappler would optimise every loop body and branch once for each level that encloses it. It passes
        # over functions with this mark, and optimises them only when they are inlined or first called.
        function.attr["_tf_data_function"].b = True
        for node in function.node_def:
            node.attr.pop("_output_shapes", None)  # inferred again at load
        _merge_constants(function)
        _drop_unused_nodes(function)
    file.write_bytes(saved_model.SerializeToString())
    (folder / "fingerprint.pb").unlink(missing_ok=True)  # a hash of the graph as it was


def _merge_constants(function: FunctionDef) -> None:
    """Tracing makes a node of every axis and index, which is nearly half of all nodes."""
    first_with_value: dict[bytes, str] = {}
    merged = {}
    for node in function.node_def:
        if node.op == "Const" and not node.input and not node.device:
            output = f"{node.name}:output:0"
            merged[output] = first_with_value.setdefault(node.attr["value"].SerializeToString(), output)
    for node in function.node_def:
        node.input[:] = [merged.get(name, name) for name in node.input]


def _drop_unused_nodes(function: FunctionDef) -> None:
    inputs = {node.name: node.input for node in function.node_def}
    used, waiting = set(), [*function.ret.values(), *function.control_ret.values()]
    while waiting:
        name = waiting.pop().lstrip("^").partition(":")[0]
        if name not in used:
            used.add(name)
            waiting += inputs.get(name, ())
    for index in reversed(range(len(function.node_def))):
        if function.node_def[index].name not in used:
            del function.node_def[index]
