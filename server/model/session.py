"""A SavedModel in a TensorFlow session, driven through the C API's Python binding.

`tf.compat.v1.Session` would check fed shapes, which the real server does not, and its loader builds a Python
object for every node of the graph.
"""

import math
import time
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from grpc import StatusCode
from tensorflow.core.protobuf import config_pb2

from t2x.exporter.errors import ExportError
from t2x.exporter.ops.tf_private import COMPILE, c_api, c_api_util, c_graph, is_marked
from t2x.exporter.savedmodel.graph_walk import scopes_run_by
from t2x.exporter.savedmodel.meta_graph import VARIABLES_INDEX, assets_of, lacks_variables, read_meta_graph
from t2x.server.errors import RequestError, SetupError

_STATUS_CODES = {code.value[0]: code for code in StatusCode}
# gRPC reports "no deadline" as centuries, which would overflow the session's clock.
_LONGEST_TIMEOUT_MS = 2**31 - 1


class Session:
    """Safe to run from many threads. Its memory is freed when the last reference to it goes."""

    def __init__(self, folder: Path, tags: set[str], config: Any) -> None:
        self._graph = tf.Graph()
        self._tensors: dict[str, Any] = {}
        try:
            meta_graph = read_meta_graph(folder, tags)
            # The real server would load it, and then fail every request.
            if lacks_variables(folder, meta_graph):
                raise SetupError(f"its graph has variables but {VARIABLES_INDEX} is missing")
            graph_def = meta_graph.graph_def.SerializeToString()
            self._open(graph_def, [node.name for node in meta_graph.graph_def.node], config)
            self._restore(folder, meta_graph)
        except tf.errors.OpError as error:
            raise SetupError(error.message) from error
        except (ExportError, RequestError) as error:
            raise SetupError(str(error)) from error
        self.signatures = {name: _detached(entry) for name, entry in meta_graph.signature_def.items()}
        may_use_xla = COMPILE.encode() in graph_def  # far quicker than walking the graph
        self.compiled_signatures = {
            name for name, entry in self.signatures.items() if may_use_xla and _compiles(entry, meta_graph)
        }

    def run(
        self,
        feeds: Mapping[str, np.ndarray],
        fetches: Sequence[str],
        deadline: float = math.inf,
        targets: Sequence[str] = (),
    ) -> list[np.ndarray]:
        """Feeds and fetches tensors by name. `deadline` is a `time.monotonic()` value."""
        options = config_pb2.RunOptions()
        if deadline < math.inf:
            remaining_ms = math.ceil((deadline - time.monotonic()) * 1000)
            options.timeout_in_ms = min(max(remaining_ms, 1), _LONGEST_TIMEOUT_MS)
        packed_options = c_api_util.ScopedTFBuffer(options.SerializeToString())
        try:
            values = c_api.TF_SessionRun_wrapper(
                self._handle,
                packed_options.buffer,
                {self._tensor(name): value for name, value in feeds.items()},
                [self._tensor(name) for name in fetches],
                [self._operation(name) for name in targets],
                None,
            )
        except tf.errors.OpError as error:
            raise RequestError(error.message, _STATUS_CODES[error.error_code]) from None
        except UnicodeDecodeError as error:  # the op's message quotes bytes, and its code is lost
            raise RequestError(error.object.decode(errors="replace")) from None
        # Scalars come back unwrapped, and NumPy's own string type would drop trailing NULs.
        return [np.asarray(value, object if isinstance(value, bytes) else None) for value in values]

    def _open(self, graph_def: bytes, names: list[str], config: Any) -> None:
        packed_graph = c_api_util.ScopedTFBuffer(graph_def)
        import_options = c_api_util.ScopedTFImportGraphDefOptions()
        # The binding cannot look a node up afterwards. These are few: most of a graph is in functions.
        for name in names:
            c_api.TF_ImportGraphDefOptionsAddReturnOperation(import_options.options, name)
        session_options = c_api.TF_NewSessionOptions(config=config)
        try:
            with c_graph(self._graph) as graph:
                imported = c_api_util.ScopedTFImportGraphDefResults(
                    c_api.TF_GraphImportGraphDefWithResults(
                        graph, packed_graph.buffer, import_options.options
                    )
                )
                operations = c_api.TF_ImportGraphDefResultsReturnOperations(imported.results)
                self._operations = dict(zip(names, operations, strict=True))
                self._handle = c_api.TF_NewSession(graph, session_options)
        finally:
            c_api.TF_DeleteSessionOptions(session_options)
        weakref.finalize(self, _close, self._handle, self._graph).atexit = False
        c_api.ExtendSession(self._handle)

    def _restore(self, folder: Path, meta_graph: Any) -> None:
        assets = {
            asset.tensor_info.name: _path_tensor(folder / "assets" / asset.filename)
            for asset in assets_of(meta_graph)
        }
        if meta_graph.HasField("saver_def") and (folder / VARIABLES_INDEX).exists():
            saver = meta_graph.saver_def
            checkpoint = {saver.filename_tensor_name: _path_tensor(folder / "variables/variables")}
            self.run(assets | checkpoint, [], targets=[saver.restore_op_name])
        if init_ops := _init_ops(meta_graph):
            self.run(assets, [], targets=init_ops)

    def _operation(self, name: str) -> Any:
        try:
            return self._operations[name.partition(":")[0]]
        except KeyError:
            raise RequestError(f"Tensor {name} was not found in the Graph") from None

    def _tensor(self, name: str) -> Any:
        if name not in self._tensors:
            output = int(name.partition(":")[2] or 0)
            self._tensors[name] = c_api_util.tf_output(self._operation(name), output)
        return self._tensors[name]


def _close(handle: Any, graph: Any) -> None:
    """Takes the graph so that it outlives the session."""
    c_api.TF_CloseSession(handle)
    c_api.TF_DeleteSession(handle)


def _compiles(signature: Any, meta_graph: Any) -> bool:
    scopes = scopes_run_by(signature, meta_graph.graph_def)
    return any(is_marked(node, COMPILE) for scope in scopes for node in scope)


def _detached(message: Any) -> Any:
    # A part of a parsed message keeps all of it in memory.
    return type(message).FromString(message.SerializeToString())


def _path_tensor(path: Path) -> np.ndarray:
    return np.array(bytes(path), object)


def _init_ops(meta_graph: Any) -> list[str]:
    if signature := meta_graph.signature_def.get("__saved_model_init_op"):
        return [output.name for output in signature.outputs.values()]
    collections = meta_graph.collection_def
    return list(
        collections["saved_model_main_op"].node_list.value or collections["legacy_init_op"].node_list.value
    )
