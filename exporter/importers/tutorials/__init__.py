"""The models of TensorFlow's transformer and text generation tutorials, as Keras 2 and 3 save them."""

from pathlib import Path

from t2x.exporter.errors import ExportError
from t2x.exporter.importers.request import ImportRequest
from t2x.exporter.importers.tutorials import char_rnn, transformer
from t2x.exporter.importers.tutorials.locate import find_weights
from t2x.exporter.importers.tutorials.saved_layers import holds_layers, read_layers
from t2x.exporter.spec import ModelSpec

__all__ = ["load", "recognises"]


def recognises(path: Path) -> bool:
    """True of any Keras weights or SavedModel, so that `load` can say what other models should do."""
    weights = find_weights(path)
    return holds_layers(weights) if weights else (path / "saved_model.pb").is_file()


def load(request: ImportRequest) -> ModelSpec:
    source = request.checkpoint_path or Path(request.source)
    weights = find_weights(source)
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
