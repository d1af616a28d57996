"""The models of TensorFlow's transformer and text generation tutorials, as Keras 2 and 3 save them."""

from pathlib import Path

from t2x.exporter.errors import ExportError
from t2x.exporter.importers.request import ImportRequest
from t2x.exporter.importers.tf_checkpoint import highest_numbered, index_of, recorded_index
from t2x.exporter.importers.tutorials import char_rnn, transformer
from t2x.exporter.importers.tutorials.saved_layers import holds_layers, read_layers
from t2x.exporter.spec import ModelSpec


def recognises(path: Path) -> bool:
    """True of any Keras weights or SavedModel, so that `load` can say what other models should do."""
    weights = _find_weights(path)
    return holds_layers(weights) if weights else (path / "saved_model.pb").is_file()


def load(request: ImportRequest) -> ModelSpec:
    source = request.checkpoint_path or Path(request.source)
    weights = _find_weights(source)
    if weights is None:
        raise ExportError(
            f"{source} holds no saved weights; check that it is complete, or use --wrap for a SavedModel "
            "that has no variables."
        )
    saved = read_layers(weights)
    if transformer.recognises(saved):
        request.allow_only("the transformer tutorial's model", "vocab", "target_vocab", "checkpoint_path")
        return transformer.load(saved, request)
    if char_rnn.recognises(saved):
        request.allow_only("the text generation tutorial's model", "vocab", "checkpoint_path")
        return char_rnn.load(saved, request)
    raise saved.not_covered(f"neither tutorial's model (it has {saved.summary()})")


def _find_weights(path: Path) -> Path | None:
    """An HDF5 file or a checkpoint's index, given it, its prefix, its training folder or its SavedModel."""
    if path.is_dir():
        return _latest_in(path / "variables") or _latest_in(path)
    weights = path if path.suffix in (".h5", ".hdf5") and path.is_file() else index_of(path)
    return weights if weights.is_file() else None


def _latest_in(folder: Path) -> Path | None:
    recorded = recorded_index(folder)
    return recorded if recorded and recorded.is_file() else highest_numbered(folder, "*.index", "*.h5")
