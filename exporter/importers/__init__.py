"""Importers read one toolkit's files, without that toolkit, and return a `ModelSpec`."""

from pathlib import Path
from typing import TYPE_CHECKING

from t2x.exporter.errors import ExportError
from t2x.exporter.importers.request import ImportRequest

if TYPE_CHECKING:
    from t2x.exporter.spec import ModelSpec

__all__ = ["ImportRequest", "import_model"]


def import_model(request: ImportRequest) -> "ModelSpec":
    """Recognises the kind of source and reads it. Raises `ExportError` for anything wrong with it."""
    # The importers load TensorFlow, which the command line must not do before it has parsed its flags.
    from t2x.exporter.importers import huggingface

    path = Path(request.source)
    if huggingface.recognises(path) or huggingface.is_hub_name(request.source):
        return huggingface.load(request)
    raise ExportError(f"{path} is not a model.")
