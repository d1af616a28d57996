"""Hugging Face models, by name or from a folder."""

from collections.abc import Callable
from pathlib import Path

from t2x.exporter.errors import ExportError
from t2x.exporter.importers.huggingface import bart, gpt2, llama, t5
from t2x.exporter.importers.huggingface.repository import CONFIG, WEIGHT_SUFFIXES, Repository, is_hub_name
from t2x.exporter.importers.request import ImportRequest
from t2x.exporter.spec import ModelSpec

__all__ = ["is_hub_name", "load", "recognises"]

_FAMILIES: dict[str, Callable[[Repository, ImportRequest], ModelSpec]] = {
    **dict.fromkeys(bart.FAMILIES, bart.load),
    **dict.fromkeys(llama.FAMILIES, llama.load),
    "gpt2": gpt2.load,
    "mt5": t5.load,
    "t5": t5.load,
}


def recognises(path: Path) -> bool:
    folder = path.parent if path.suffix in WEIGHT_SUFFIXES or path.name == CONFIG else path
    return path.exists() and ((folder / CONFIG).is_file() or any(folder.glob("*.safetensors")))


def load(request: ImportRequest) -> ModelSpec:
    request.allow_only("a Hugging Face model", "source_prefix")
    repository = Repository(request.source)
    model_type = repository.settings(CONFIG).get("model_type", str)
    if model_type not in _FAMILIES:
        raise ExportError(
            f"{request.source} has the model type {model_type!r}, which is not supported; "
            f"export a model of type {', '.join(sorted(_FAMILIES))}."
        )
    return _FAMILIES[model_type](repository, request)
