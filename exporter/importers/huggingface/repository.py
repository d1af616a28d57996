"""A model's settings, weights and tokenizer files, each from the place that holds it."""

import re
from functools import cached_property, partial
from pathlib import Path

import ml_dtypes  # noqa: F401  Teaches NumPy bfloat16, which safetensors asks it for by name.
from numpy.typing import ArrayLike
from safetensors import SafetensorError, safe_open

from t2x.exporter.errors import ExportError
from t2x.exporter.importers.config import Config
from t2x.exporter.importers.files import read_json_object
from t2x.exporter.importers.huggingface.adapter import ADAPTER_CONFIG, ADAPTER_WEIGHTS, Adapter, Readers
from t2x.exporter.importers.huggingface.layout import find_layout
from t2x.exporter.importers.huggingface.model_weights import ModelWeights
from t2x.exporter.importers.huggingface.places import CONFIG, Place
from t2x.exporter.importers.huggingface.resizing import new_rows, resized_config, resized_weights
from t2x.exporter.importers.huggingface.torch_file import read_torch_file

__all__ = ["CONFIG", "Repository"]

_GENERATION = "generation_config.json"
# torch.compile and the wrappers for training on several devices put their own names into the weights'.
_WRAPPERS = {"_orig_mod", "module", "_fsdp_wrapped_module", "_checkpoint_wrapped_module"}


class Repository:
    def __init__(self, source: str, base_model: str | None = None, revision: str | None = None) -> None:
        self.layout = find_layout(source, base_model, revision)
        self.name = self.layout.name

    def find(self, name: str) -> Path | None:
        return self._place_of(name).find(name)

    def require(self, *names: str) -> Path:
        """The first of these files that the model has."""
        return self._require(self._place_of(names[0]), *names)

    def settings(self, name: str, *, required: bool = True) -> Config:
        path = self.require(name) if required else self.find(name)
        config = Config(read_json_object(path) if path else {}, name)
        return resized_config(config, self._adapter_rows) if name == CONFIG and self._adapter_rows else config

    def weights(self, *, prefix: str = "", unused: str = "", inputs_first: str = "") -> ModelWeights:
        """Names lose `prefix`, which only some files have. Those that then match `unused` are left out.

        `inputs_first` matches the layers that keep their kernel as [inputs, outputs].
        """
        model = self.layout.model
        paths = [self._require(model, *self.layout.weight_files)]
        if paths[0].suffix == ".json":
            shards = Config(read_json_object(paths[0]), paths[0].name).get("weight_map", dict).values()
            paths = [self._require(model, Path(name).name) for name in sorted(set(map(str, shards)))]
        found = {name.removeprefix(prefix): read for path in paths for name, read in _unwrapped(path).items()}
        used: Readers = {name: found[name] for name in found if not re.fullmatch(unused, name)}
        if self._updates is None:
            return ModelWeights(used, None)
        adapter = Adapter(self.settings(ADAPTER_CONFIG), self._updates, prefix, inputs_first)
        return ModelWeights(
            resized_weights(used, self._adapter_rows) if self._adapter_rows else used, adapter
        )

    @cached_property
    def _updates(self) -> Readers | None:
        """The adapter's weights, if there is one."""
        return _unwrapped(self.require(*ADAPTER_WEIGHTS)) if self.find(ADAPTER_CONFIG) else None

    @cached_property
    def _adapter_rows(self) -> int | None:
        if self._updates is None:
            return None
        return new_rows(Config(read_json_object(self.require(CONFIG)), CONFIG), self._updates)

    def _place_of(self, name: str) -> Place:
        layout = self.layout
        if name in (ADAPTER_CONFIG, *ADAPTER_WEIGHTS):
            return layout.own
        if name == _GENERATION and layout.own is not layout.model and layout.own.find(name):
            return layout.own
        return layout.model if name in (CONFIG, _GENERATION) else layout.tokenizer

    def _require(self, place: Place, *names: str) -> Path:
        for name in names:
            if path := place.find(name):
                return path
        lacks = f"{place.source} has no {' or '.join(names)}"
        if place.is_cache:
            raise ExportError(
                f"The cached copy of {lacks}, and Hugging Face was not reached; "
                "check the network and HF_HUB_OFFLINE, and try again."
            )
        other_way = ", or name its tokenizer's model with --base_model" if "tokenizer.json" in names else ""
        raise ExportError(
            f"{lacks}; save the model and its tokenizer into one folder with save_pretrained{other_way}."
        )


def _unwrapped(path: Path) -> Readers:
    return {
        ".".join(part for part in name.split(".") if part not in _WRAPPERS): read
        for name, read in _tensors(path).items()
    }


def _tensors(path: Path) -> Readers:
    if path.suffix != ".safetensors":
        return read_torch_file(path)
    try:
        file = safe_open(path, framework="numpy")
    except (SafetensorError, OSError) as error:
        raise ExportError(
            f"{path} is not a whole safetensors file ({error}); download or copy it again."
        ) from error

    def read(name: str) -> ArrayLike:
        try:
            return file.get_tensor(name)
        except (SafetensorError, AttributeError, TypeError) as error:  # NumPy lacks the type
            raise ExportError(
                f"The weight {name} holds {file.get_slice(name).get_dtype()} values, which t2x cannot read; "
                "export a checkpoint in float32, float16 or bfloat16."
            ) from error

    names = file.keys()
    return {name: partial(read, name) for name in names}
