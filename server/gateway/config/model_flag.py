"""The models that -model names."""

import os
from pathlib import Path

from t2x.server.errors import SetupError


def served_names(flag: str) -> list[str]:
    return list(dict.fromkeys(_entries(flag)))


def local_sources(flag: str) -> dict[str, str]:
    """Each checkpoint or export by its name, which is its folder's or file's unless it says NAME=PATH."""
    sources: dict[str, str] = {}
    for entry in [flag] if _exists(flag) else _entries(flag):
        name, equals, source = entry.partition("=")
        if not equals or not name or _exists(entry):
            name, source = _name(entry), entry
        if sources.setdefault(name, source) != source:
            raise SetupError(f"Two models would be called {name}; write one of them as NAME={source}.")
    return sources


def _entries(flag: str) -> list[str]:
    entries = [entry.strip() for entry in flag.split(",") if entry.strip()]
    if not entries:
        raise SetupError(f"-model got {flag!r}; expected one model, or several parted by commas.")
    return entries


def _exists(source: str) -> bool:
    return os.path.exists(Path(source).expanduser())  # noqa: PTH110 - Path.exists raises for a long name


def _name(source: str) -> str:
    path = Path(source).expanduser().resolve() if source.endswith(".") else Path(source).absolute()
    path = path.parent if path.stem == "saved_model" else path
    path = path.parent if path.name.isdigit() else path  # a version
    return path.stem if path.is_file() else path.name
