"""Hugging Face models, by name or from a folder."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from t2x.exporter.errors import ExportError
from t2x.exporter.importers.huggingface import bart, gpt2, llama, t5
from t2x.exporter.importers.huggingface.adapter import ADAPTER_CONFIG
from t2x.exporter.importers.huggingface.layout import WEIGHT_SUFFIXES, checkpoints_in
from t2x.exporter.importers.huggingface.places import is_hub_name
from t2x.exporter.importers.huggingface.repository import CONFIG, Repository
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
    descriptions = (CONFIG, ADAPTER_CONFIG)
    folder = path.parent if path.suffix in WEIGHT_SUFFIXES or path.name in descriptions else path
    is_described = any((folder / name).is_file() for name in descriptions)
    return path.exists() and (
        is_described or any(folder.glob("*.safetensors")) or bool(checkpoints_in(folder))
    )


def load(request: ImportRequest) -> ModelSpec:
    request.allow_only("a Hugging Face model", "source_prefix", "base_model", "revision")
    repository = Repository(request.source, request.base_model, request.revision)
    spec = _load_family(repository, replace(request, base_model=None, revision=None))
    return replace(spec, commit=repository.layout.commit, notes=repository.layout.notes)


def _load_family(repository: Repository, request: ImportRequest) -> ModelSpec:
    model_type = repository.settings(CONFIG).get("model_type", str)
    if model_type not in _FAMILIES:
        raise ExportError(
            f"{request.source} has the model type {model_type!r}, which is not supported; "
            f"export a model of type {', '.join(sorted(_FAMILIES))}."
        )
    return _FAMILIES[model_type](repository, request)
