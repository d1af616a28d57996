"""Where a model's files lie: in a folder, or on the Hub, from which each is fetched when it is asked for."""

import re
from pathlib import Path
from typing import Protocol

from huggingface_hub import errors, get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache

from t2x.exporter.errors import ExportError
from t2x.exporter.importers.huggingface.adapter import ADAPTER_CONFIG

CONFIG = "config.json"
_DESCRIPTIONS = (CONFIG, ADAPTER_CONFIG)  # every model has one of them


class Place(Protocol):
    source: str  # as messages call it
    commit: str | None
    is_cache: bool  # whether it stands in for a Hub that cannot be reached

    def find(self, name: str) -> Path | None: ...


def is_hub_name(source: str) -> bool:
    """Whether `source` is shaped like `owner/model` and is nothing on disk."""
    return re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", source, re.ASCII) is not None and not Path(source).exists()


class Folder:
    commit: str | None = None
    is_cache = False

    def __init__(self, path: Path) -> None:
        self.path, self.source = path, str(path)

    def find(self, name: str) -> Path | None:
        return self.path / name if (self.path / name).is_file() else None


class HubModel:
    """The first file settles the commit, so that a push during the export cannot mix two."""

    def __init__(self, name: str, revision: str | None) -> None:
        self.source, self._revision = name, revision
        self.commit: str | None = None
        self.is_cache = self._needs_cache()
        first = next(filter(None, map(self.find, _DESCRIPTIONS)), None)
        if first is None:
            raise self._unfetched(CONFIG, "not found")
        self.commit = first.parent.name  # the cache keeps a folder for each

    def find(self, name: str) -> Path | None:
        revision = self.commit or self._revision
        try:
            return Path(hf_hub_download(self.source, name, revision=revision, local_files_only=self.is_cache))
        except errors.RemoteEntryNotFoundError:
            return None
        except (errors.LocalEntryNotFoundError, errors.HFValidationError, OSError) as error:
            if self.is_cache or _is_not_found(error.__cause__):
                return None
            raise self._unfetched(name, type(error).__name__) from error

    def _needs_cache(self) -> bool:
        """Asks the Hub once. Left to itself, its library would retry for each file that the model lacks."""
        try:
            for name in _DESCRIPTIONS:
                if isinstance(try_to_load_from_cache(self.source, name, revision=self._revision), str):
                    get_hf_file_metadata(hf_hub_url(self.source, name, revision=self._revision))
                    break
        except errors.HFValidationError:
            return False
        except Exception as error:  # the library passes on those of whichever HTTP client it has
            return not _is_not_found(error)
        return False

    def _unfetched(self, name: str, reason: str) -> ExportError:
        at, what = (f" at the revision {self._revision}", "the revision, ") if self._revision else ("", "")
        return ExportError(
            f"{self.source} is not a file or folder here, and its {name}{at} could not be fetched from "
            f"Hugging Face ({reason}); check the name, {what}the network and, for a private model, HF_TOKEN."
        )


def _is_not_found(error: BaseException | None) -> bool:
    """A mirror answers 404 without the Hub's error code."""
    return getattr(getattr(error, "response", None), "status_code", None) == 404
