"""Importers read one toolkit's files, without that toolkit, and return a `ModelSpec`."""

from pathlib import Path
from typing import TYPE_CHECKING

from t2x.exporter.errors import ExportError
from t2x.exporter.importers.request import T2T_FLAGS, ImportRequest, is_on_disk

if TYPE_CHECKING:
    from t2x.exporter.spec import ModelSpec

__all__ = ["ImportRequest", "import_model"]


def import_model(request: ImportRequest) -> "ModelSpec":
    """Recognises the kind of source and reads it. Raises `ExportError` for anything wrong with it."""
    try:
        return _import(request)
    except OSError as error:  # even asking whether a file exists can fail, for a name that the source gives
        raise ExportError(
            f"Cannot read {error.filename or request.source} ({error.strerror or error}); check the path."
        ) from error


def _import(request: ImportRequest) -> "ModelSpec":
    # The importers load TensorFlow, which the command line must not do before it has parsed its flags.
    from t2x.exporter.importers import huggingface, opennmt_lua, opennmt_tf, tensor2tensor

    path = Path(request.source)
    has_t2t_flags = any(getattr(request, name) is not None for name in T2T_FLAGS)
    if not is_on_disk(path):
        if huggingface.is_hub_name(request.source) and not has_t2t_flags:
            return huggingface.load(request)
        raise ExportError(f"{path} does not exist; check the path.")
    for importer in (opennmt_lua, huggingface, opennmt_tf, tensor2tensor):
        if importer.recognises(path):
            return importer.load(request)

    from t2x.exporter.importers import tutorials

    if tutorials.recognises(path):
        return tutorials.load(request)
    if has_t2t_flags:
        return tensor2tensor.load(request)  # which says what the folder lacks
    raise ExportError(
        f"{path} is not a model that t2x knows; expected a Hugging Face folder with config.json, a "
        "tensor2tensor train folder, an OpenNMT model or a TensorFlow tutorial's model (for any other "
        "SavedModel, use --wrap)."
    )
