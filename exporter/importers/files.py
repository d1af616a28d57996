"""Reading the files that users hand to an importer."""

import json
from pathlib import Path
from typing import Any

from t2x.exporter.errors import ExportError


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise ExportError(f"Cannot read {path} ({error.strerror}); check the path.") from error


def read_text(path: Path) -> str:
    """A UTF-8 file's text, less any byte order mark. Line ends stay as they are."""
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise ExportError(f"{path} is not UTF-8 text (at byte {error.start}); save it as UTF-8.") from error


def read_lines(path: Path) -> list[str]:
    """Lines end at LF or CRLF only, since a vocabulary may list the other separators as entries."""
    text = read_text(path).replace("\r\n", "\n").rstrip("\n")
    return text.split("\n") if text else []


def read_json(path: Path) -> Any:
    try:
        content = json.loads(read_text(path))
        json.dumps(content, ensure_ascii=False).encode()  # an escape may spell half a surrogate pair
        return content
    except json.JSONDecodeError as error:
        raise ExportError(
            f"{path} is not valid JSON ({error.msg}, line {error.lineno}); mend it or copy it again."
        ) from error
    except (ValueError, RecursionError) as error:
        raise ExportError(
            f"{path} holds a broken character, an endless number or very deep nesting; "
            "mend it or copy it again."
        ) from error


def read_json_object(path: Path) -> dict[str, Any]:
    content = read_json(path)
    if not isinstance(content, dict):
        raise ExportError(f"{path} holds no JSON object of settings; mend it or copy it again.")
    return content
