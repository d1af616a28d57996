"""The files of one training run: its checkpoint, its YAML configuration and whatever that names."""

from pathlib import Path
from typing import Any

import yaml

from t2x.exporter.errors import ExportError
from t2x.exporter.importers.config import Config
from t2x.exporter.importers.files import read_text
from t2x.exporter.importers.request import ImportRequest, checkpoint_folder
from t2x.exporter.importers.tf_checkpoint import Checkpoint, holds_weight
from t2x.exporter.importers.weights import Weights

_PREFIX, _SUFFIX = "model/", "/.ATTRIBUTES/VARIABLE_VALUE"
_YAML = (".yml", ".yaml")


def recognises(path: Path) -> bool:
    return (path.suffix in _YAML and path.is_file()) or holds_weight(path, f"{_PREFIX}examples_inputter/")


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        content = yaml.safe_load(read_text(path))
    # A value that does not fit its tag, such as `!!bool perhaps`, raises Python's own errors.
    except (yaml.YAMLError, AttributeError, LookupError, RecursionError, ValueError) as error:
        place = f" (line {mark.line + 1})" if (mark := getattr(error, "problem_mark", None)) else ""
        raise ExportError(f"{path} is not plain YAML{place}; mend it or copy it again.") from error
    if not isinstance(content, dict):
        raise ExportError(f"{path} holds no YAML mapping of settings; mend it or copy it again.")
    return content


class Run:
    def __init__(self, request: ImportRequest) -> None:
        source = Path(request.source)
        named_by_config = source.suffix in _YAML
        self._config_file = request.config or (source if named_by_config else _find_config(source))
        self._config = Config(
            read_yaml(self._config_file) if self._config_file else {}, str(self._config_file or "the run")
        )
        if named_by_config and not request.checkpoint_path:
            source = source.parent / self._config.get("model_dir", str)
        self._checkpoint = Checkpoint(request.checkpoint_path or source)
        self.folder = self._checkpoint.prefix.parent

    def section(self, name: str) -> Config:
        return Config(self._config.get(name, dict, {}), self._config.origin)

    def locate(self, name: str) -> Path:
        """A file that the configuration names. Runs get moved, so its bare name is tried too."""
        homes = [self._config_file.parent, self.folder] if self._config_file else [self.folder]
        places = [home / part for part in (Path(name), Path(name).name) for home in homes]
        if found := next(filter(Path.is_file, places), None):
            return found
        raise ExportError(
            f"{self._config.origin} names {name}, which does not exist; copy it into {self.folder}."
        )

    def description_file(self) -> Path | None:
        # Averaged checkpoints are usually written to a folder inside the run's.
        places = (folder / "model_description.py" for folder in (self.folder, self.folder.resolve().parent))
        return next(filter(Path.is_file, places), None)

    def weights(self) -> Weights:
        """The model's own variables under their short names, without the optimiser's."""
        own = [
            name.removeprefix(_PREFIX).removesuffix(_SUFFIX)
            for name in self._checkpoint.names
            if name.startswith(_PREFIX) and name.endswith(_SUFFIX) and "/.OPTIMIZER_SLOT/" not in name
        ]
        return Weights(own, lambda name: self._checkpoint.read(f"{_PREFIX}{name}{_SUFFIX}"))


def _find_config(source: Path) -> Path | None:
    """The YAML file with a `data` section in the run's folder, or one above whose model_dir is the run."""
    folder = checkpoint_folder(source).resolve()
    for home in (folder, *folder.parents[:2]):
        found = [
            file for file in sorted(home.glob("*")) if file.suffix in _YAML and _configures(file, folder)
        ]
        if len(found) > 1:
            raise ExportError(f"Both {found[0]} and {found[1]} configure this run; choose one with --config.")
        if found:
            return found[0]
    return None


def _configures(file: Path, folder: Path) -> bool:
    if file.parent == folder:
        return "data" in read_yaml(file)
    try:
        model_dir = read_yaml(file).get("model_dir")
        return isinstance(model_dir, str) and (file.parent / model_dir).resolve() in (folder, folder.parent)
    except (ExportError, ValueError):  # a file outside the run may be anyone's
        return False
