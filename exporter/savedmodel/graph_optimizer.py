"""Makes a saved graph quicker for a server to load, and smaller in its memory. It computes the same."""

from pathlib import Path

from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from t2x.exporter.ops.tf_private import SKIP_GRAPPLER
from t2x.exporter.savedmodel.function_optimizer import optimize_function
from t2x.exporter.savedmodel.graph_walk import CALLS, top_level_nodes
from t2x.exporter.savedmodel.lazy_loading import fold_outside_network, hide_from_optimizers
from t2x.exporter.savedmodel.meta_graph import read_meta_graph
from t2x.exporter.savedmodel.network_calls import tune_calls
from t2x.exporter.savedmodel.placement import place_ops
from t2x.signatures.description import Description


def optimize_graph(folder: Path, description: Description) -> None:
    meta_graph = read_meta_graph(folder)
    graph_def = meta_graph.graph_def
    for function in graph_def.library.function:
        # Grappler would optimise every loop body and branch once for each level that encloses it, and
        # has been seen to mix up the frames of nested loops as it does.
        function.attr[SKIP_GRAPPLER].b = True
        optimize_function(function)
    fold_outside_network(graph_def)
    if description.device == "cpu":
        tune_calls(graph_def)
    # The signature without inputs only fills the tables.
    served = [signature for signature in meta_graph.signature_def.values() if signature.inputs]
    calls = [node for each in served for node in top_level_nodes(each, graph_def) if node.op in CALLS]
    hide_from_optimizers(graph_def, calls)
    place_ops(graph_def, calls, description.device)
    saved_model = SavedModel(saved_model_schema_version=1, meta_graphs=[meta_graph])
    (folder / "saved_model.pb").write_bytes(saved_model.SerializeToString())
    (folder / "fingerprint.pb").unlink(missing_ok=True)  # a hash of the graph as it was
