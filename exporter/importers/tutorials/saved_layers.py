"""Keras weights by layer, in one form for object-based checkpoints and HDF5 files."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from google.protobuf.message import DecodeError
from tensorflow.core.protobuf.trackable_object_graph_pb2 import TrackableObjectGraph

from t2x.exporter.errors import ExportError
from t2x.exporter.importers.tf_checkpoint import Checkpoint, natural_order
from t2x.exporter.importers.weights import checked_weight, has_shape
from t2x.exporter.networks.spec import Array

_OBJECT_GRAPH = "_CHECKPOINTABLE_OBJECT_GRAPH"
# Training state, and Keras's own lists, which reach the same weights again in no useful order.
_BOOKKEEPING = {
    *("optimizer", "metrics", "states", "keras_api", "signatures", "operations_by_depth", "nodes_by_depth"),
    *("variables", "trainable_variables", "non_trainable_variables"),
}
# HDF5 numbers a layer's weights in the order of creation, which puts these last.
_LATE_WEIGHTS = {"recurrent_kernel": 1, "bias": 2, "beta": 2}
_MOST_COMPRESSION = 1100  # a little over the most that gzip reaches


@dataclass
class SavedLayers:
    file: Path
    # Each layer's weights in Keras's order, by attribute path without leading underscores.
    layers: dict[str, list[np.ndarray]]
    ordered: bool  # whether the layers are in the order in which the model made them, not sorted by name
    word_lists: dict[str, list[bytes]] = field(default_factory=dict)  # string variables, by path
    _taken: set[str] = field(default_factory=set)

    @property
    def saved_model(self) -> Path | None:
        """The SavedModel folder that the weights belong to, if any."""
        return self.file.parent.parent if self.file.name == "variables.index" else None

    @property
    def name(self) -> str:
        return self.saved_model.resolve().name if self.saved_model else self.file.name.removesuffix(".index")

    def under(self, prefix: str) -> list[str]:
        return [path for path in self.layers if path.startswith(prefix)]

    def take(self, path: str, *shapes: tuple[int | None, ...]) -> list[Array]:
        """A layer's weights, one for each shape. None in a shape stands for any size."""
        if path not in self.layers:
            raise self.not_covered(f"no layer {path}")
        weights = self.layers[path]
        if len(weights) != len(shapes) or not all(map(has_shape, weights, shapes)):
            found = [list(weight.shape) for weight in weights]
            expected = str([list(shape) for shape in shapes]).replace("None", "any")
            raise self.not_covered(f"weights of shapes {found} in {path}, where the tutorial has {expected}")
        self._taken.add(path)
        return [checked_weight(path, weight, weight.shape) for weight in weights]

    def refuse_leftovers(self, prefix: str = "") -> None:
        """A layer that nothing took is arithmetic that the export would silently lack."""
        for path in self.under(prefix):
            if path not in self._taken:
                raise self.not_covered(f"a layer, {path}, that the tutorial's model lacks")

    def summary(self) -> str:
        if not self.layers:
            return "no named layers"
        return f"the layers {', '.join(list(self.layers)[:3])}{', ...' if len(self.layers) > 3 else ''}"

    def not_covered(self, found: str) -> ExportError:
        how = "use" if self.saved_model else "save it with tf.saved_model.save and use"
        return ExportError(
            f"{self.saved_model or self.file} holds {found}; to serve the model's own graph, {how} --wrap."
        )

    def misfit(self, found: str, remedy: str) -> ExportError:
        """The error for a vocabulary that is missing or does not fit."""
        return ExportError(f"{found}; {remedy}, or serve a SavedModel's own graph with --wrap.")


def holds_layers(file: Path) -> bool:
    """False of a TensorFlow 1 checkpoint, which has names in place of objects."""
    if file.suffix != ".index" or file.name == "variables.index":
        return True
    try:
        return _OBJECT_GRAPH in Checkpoint(file).names
    except ExportError:
        return True  # `read_layers` reports the damage


def read_layers(file: Path) -> SavedLayers:
    try:
        saved = _read_checkpoint(file) if file.suffix == ".index" else _read_hdf5(file)
    except (DecodeError, LookupError, OSError, RuntimeError, TypeError, ValueError) as error:
        raise ExportError(
            f"Cannot read the weights in {file.with_suffix('') if file.suffix == '.index' else file}: "
            "a file is damaged, cut short or missing; copy them again."
        ) from error
    # A metric, wherever the model keeps it, is a total and a count.
    saved.layers = {
        path: weights for path, weights in saved.layers.items() if [w.shape for w in weights] != [(), ()]
    }
    return saved


def _is_weight(dtype: np.dtype) -> bool:
    return dtype.kind not in "iubOSU"  # counters and random seeds are integers


def _read_checkpoint(index: Path) -> SavedLayers:
    # A key is only the shortest path to a variable, often through the optimizer, so walk the objects.
    checkpoint = Checkpoint(index)
    saved = SavedLayers(index, {}, ordered=True)
    if _OBJECT_GRAPH not in checkpoint.names:
        return saved
    nodes = TrackableObjectGraph.FromString(checkpoint.read(_OBJECT_GRAPH)).nodes
    variables = sorted(_variables(nodes, 0, [], {0}), key=lambda found: _LATE_WEIGHTS.get(found[0][-1], 0))
    for path, key in variables:
        value = np.asarray(checkpoint.read(key))
        if _is_weight(value.dtype):
            saved.layers.setdefault("/".join(path[:-1]), []).append(value)
        elif value.dtype == object and value.ndim == 1:
            saved.word_lists["/".join(path)] = list(value)
    return saved


def _variables(nodes: Any, node: int, path: list[str], seen: set[int]) -> Iterator[tuple[list[str], str]]:
    """The attribute path and the checkpoint key of each variable, depth first."""
    for attribute in nodes[node].attributes:
        if attribute.name == "VARIABLE_VALUE":
            yield path, attribute.checkpoint_key
    for child in nodes[node].children:
        name = child.local_name.lstrip("_")
        if name not in _BOOKKEEPING and child.node_id not in seen and not nodes[child.node_id].slot_variables:
            seen.add(child.node_id)
            yield from _variables(nodes, child.node_id, [*path, name], seen)


def _holds_weight(entry: Any) -> bool:
    if not isinstance(entry, h5py.Dataset):
        return False
    # HDF5 lets a dataset stand for any file on the machine, whose bytes would end up in the export.
    if entry.external or entry.is_virtual:
        raise ExportError(
            f"{entry.file.filename} keeps {entry.name} in another file, but t2x reads only the weights that "
            "it holds itself; save them again with save_weights."
        )
    if entry.nbytes > _MOST_COMPRESSION * entry.id.get_storage_size():
        raise ValueError("a shape that the file has no values for")
    return _is_weight(entry.dtype)


def _read_hdf5(file: Path) -> SavedLayers:
    saved = SavedLayers(file, {}, ordered=False)
    with h5py.File(file, "r") as root:
        if "layer_names" in root.attrs or "model_weights" in root:
            raise ExportError(
                f"{file} is in Keras's older HDF5 format; save the weights again under a name that ends in "
                ".weights.h5, or as a SavedModel, which --wrap also takes."
            )
        names: list[str] = []
        root.visit(names.append)
        for name in sorted(names, key=natural_order):
            path = [part.lstrip("_") for part in name.split("/")]
            if path[-2:-1] == ["vars"] and _BOOKKEEPING.isdisjoint(path) and _holds_weight(root[name]):
                saved.layers.setdefault("/".join(path[:-2]), []).append(np.asarray(root[name]))
    return saved
