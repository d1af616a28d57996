"""Finds the parts of a model as people save it: a Trainer's run, or an adapter apart from its base."""

import re
from dataclasses import dataclass
from pathlib import Path

from t2x.exporter.errors import ExportError
from t2x.exporter.importers.config import Config
from t2x.exporter.importers.files import read_json_object
from t2x.exporter.importers.huggingface.adapter import ADAPTER_CONFIG, ADAPTER_WEIGHTS
from t2x.exporter.importers.huggingface.places import Folder, HubModel, Place, is_hub_name
from t2x.exporter.importers.request import checkpoint_folder

WEIGHT_SUFFIXES = (".safetensors", ".bin")
WEIGHTS = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
_TOKENIZER_FILES = (
    *("tokenizer_config.json", "tokenizer.json", "vocab.json"),
    *("tokenizer.model", "spiece.model", "sentencepiece.bpe.model"),
)
_CHECKPOINT = re.compile(r"checkpoint-([0-9]+)")


@dataclass(frozen=True, kw_only=True)
class Layout:
    name: str  # of the model or its folder, never a full path
    own: Place  # what the user named, or its latest checkpoint
    model: Place  # config.json and the weights
    weight_files: tuple[str, ...]  # the first that `model` has is read
    tokenizer: Place
    commit: str | None
    notes: tuple[str, ...]  # what was chosen for the user


def checkpoints_in(folder: Path) -> list[Path]:
    """Those of a Trainer's run, the latest first."""
    steps = {path: _CHECKPOINT.fullmatch(path.name) for path in folder.glob("checkpoint-*")}
    numbered = [(int(match[1]), path) for path, match in steps.items() if match and path.is_dir()]
    return [path for _, path in sorted(numbered, reverse=True)]


def find_layout(source: str, base_model: str | None = None, revision: str | None = None) -> Layout:
    """`revision` is that of the source, or of its base if the source is a folder."""
    notes: list[str] = []
    named_weights = _named_weights(Path(source))
    own = _open(source, revision, notes)
    name, places = own.source, [own]
    if isinstance(own, Folder):
        folder = own.path.resolve()
        name = folder.name
        if _CHECKPOINT.fullmatch(name):  # the tokenizer is often saved once for the whole run
            name = f"{folder.parent.name}/{name}"
            places.append(Folder(folder.parent))

    adapter = own.find(ADAPTER_CONFIG)
    base_revision = None if own.commit else revision
    model = own
    if adapter and not (named_weights or _has(own, WEIGHTS)):
        model = _base_of(Config(read_json_object(adapter), str(adapter)), base_model, base_revision, notes)
        places.append(model)
        notes.append(f"Merged the adapter into its base model, {model.source}.")
    elif base_model is not None:
        if any(_has(place, _TOKENIZER_FILES) for place in places):
            raise ExportError(
                f"--base_model does not apply to {own.source}, which has its own weights and tokenizer; "
                "leave it out."
            )
        places.append(_open(base_model, base_revision, notes))

    commit = next((place.commit for place in places if place.commit), None)
    if revision is not None and commit is None:
        raise ExportError(
            f"--revision is for a model on Hugging Face, but {source} is all on this machine; leave it out."
        )
    tokenizer = next((place for place in places if _has(place, _TOKENIZER_FILES)), own)
    if tokenizer not in (own, model):
        notes.append(f"Took the tokenizer from {tokenizer.source}.")
    return Layout(
        name=name,
        own=own,
        model=model,
        weight_files=named_weights or WEIGHTS,
        tokenizer=tokenizer,
        commit=commit,
        notes=tuple(notes),
    )


def _open(source: str, revision: str | None, notes: list[str]) -> Place:
    if is_hub_name(source):
        model = HubModel(source, revision)
        if model.is_cache:
            notes.append(f"Hugging Face was not reached, so took the cached {source}, commit {model.commit}.")
        return model
    path = Path(source)
    if not path.exists():
        raise ExportError(f"{path} does not exist; check the path.")
    folder = Folder(checkpoint_folder(path))
    if _named_weights(path) or _has_weights(folder):
        return folder
    # A run that was stopped, or is still going, may have left its last checkpoint unfinished.
    for latest in filter(_has_weights, map(Folder, checkpoints_in(folder.path))):
        notes.append(f"{source} is a training run, so took its latest checkpoint, {latest.path.name}.")
        return latest
    return folder


def _base_of(adapter: Config, given: str | None, revision: str | None, notes: list[str]) -> Place:
    if given is not None:
        return _open(given, revision, notes)
    named = adapter.get("base_model_name_or_path", str, "")
    if not named:
        raise ExportError(f"{adapter.origin} names no base model for the adapter; name it with --base_model.")
    try:
        return _open(named, revision or adapter.get("revision", str, "") or None, notes)
    except ExportError as error:
        raise ExportError(
            f"The adapter's base model cannot be read, so name another copy with --base_model. {error}"
        ) from error


def _named_weights(path: Path) -> tuple[str, ...]:
    """A weights file that the user names comes before the usual ones, unless it is a shard or an adapter."""
    is_whole = path.suffix in WEIGHT_SUFFIXES and not re.search(r"-\d+-of-\d+$|^adapter_model$", path.stem)
    return (path.name,) if is_whole and path.is_file() else ()


def _has_weights(place: Place) -> bool:
    return _has(place, WEIGHTS) or _has(place, ADAPTER_WEIGHTS)


def _has(place: Place, names: tuple[str, ...]) -> bool:
    return any(map(place.find, names))
