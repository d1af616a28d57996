"""A model's files, in a folder or on the Hub. A file is downloaded only when it is asked for."""

import re
from pathlib import Path

import ml_dtypes  # noqa: F401  Teaches NumPy bfloat16, which safetensors asks it for by name.
from huggingface_hub import errors, hf_hub_download
from safetensors import SafetensorError, safe_open

from t2x.exporter.errors import ExportError
from t2x.exporter.importers.config import Config
from t2x.exporter.importers.files import read_json_object
from t2x.exporter.importers.request import checkpoint_folder
from t2x.exporter.importers.weights import Weights

CONFIG = "config.json"
_WEIGHTS = "model.safetensors"
_SHARD_INDEX = "model.safetensors.index.json"


def is_hub_name(source: str) -> bool:
    """Whether `source` is shaped like `owner/model` and is nothing on disk."""
    return re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", source, re.ASCII) is not None and not Path(source).exists()


class Repository:
    def __init__(self, source: str) -> None:
        self._source = source
        path = Path(source)
        self._folder = None if is_hub_name(source) else checkpoint_folder(path)
        self.name = source if self._folder is None else self._folder.resolve().name

    def find(self, name: str) -> Path | None:
        if self._folder is not None:
            return self._folder / name if (self._folder / name).is_file() else None
        try:
            return Path(hf_hub_download(self._source, name))
        except errors.RemoteEntryNotFoundError:
            return None
        except (errors.LocalEntryNotFoundError, errors.HFValidationError, OSError) as error:
            raise ExportError(
                f"{self._source} is not a file or folder here, and its {name} could not be fetched from "
                f"Hugging Face ({type(error).__name__}); check the name, the network and, for a private "
                "model, HF_TOKEN."
            ) from error

    def require(self, *names: str) -> Path:
        """The first of these files that the model has."""
        for name in names:
            if path := self.find(name):
                return path
        raise ExportError(
            f"{self._source} has no {' or '.join(names)}; "
            "save the model and its tokenizer into one folder with save_pretrained."
        )

    def settings(self, name: str, *, required: bool = True) -> Config:
        path = self.require(name) if required else self.find(name)
        return Config(read_json_object(path) if path else {}, name)

    def weights(self) -> Weights:
        paths = [self.require(_WEIGHTS, _SHARD_INDEX)]
        if paths[0].name == _SHARD_INDEX:
            shards = self.settings(_SHARD_INDEX).get("weight_map", dict).values()
            paths = [self.require(Path(name).name) for name in sorted(set(map(str, shards)))]
        files: dict[str, safe_open] = {}
        for path in paths:
            try:
                file = safe_open(path, framework="numpy")
            except (SafetensorError, OSError) as error:
                raise ExportError(
                    f"{path} is not a whole safetensors file ({error}); download or copy it again."
                ) from error
            files |= dict.fromkeys(file.keys(), file)
        return Weights(files, lambda name: files[name].get_tensor(name))
