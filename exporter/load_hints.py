"""A hint in a saved graph that makes a server load it several times faster."""

from pathlib import Path

from tensorflow.core.protobuf.saved_model_pb2 import SavedModel


def add_load_hints(folder: Path) -> None:
    """Rewrites the folder's graph. What it computes stays the same."""
    file = folder / "saved_model.pb"
    saved_model = SavedModel.FromString(file.read_bytes())
    for function in saved_model.meta_graphs[0].graph_def.library.function:
        # Grappler would optimise every loop body and branch once for each level that encloses it. It passes
        # over functions with this mark, and optimises them only when they are inlined or first called.
        function.attr["_tf_data_function"].b = True
        # Shapes are inferred again at load, and the server would hold these in every copy of the library.
        for node in function.node_def:
            node.attr.pop("_output_shapes", None)
    file.write_bytes(saved_model.SerializeToString())
    (folder / "fingerprint.pb").unlink(missing_ok=True)  # a hash of the graph as it was
