"""A request's parameters, whether they come as JSON, as a form or in the query. No message quotes a text."""

import io
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import PureWindowsPath
from typing import Any, NamedTuple, Self
from urllib.parse import parse_qsl

import orjson
from multipart import MultipartError, MultipartParser, parse_options_header

from t2x.server.errors import RequestError

_MOST_FIELDS = 20_000
_BOOLEANS = {"1": True, "true": True, "0": False, "false": False}


class Upload(NamedTuple):
    name: str
    data: bytes


class FieldError(RequestError):
    def __init__(self, name: str, fault: str) -> None:
        super().__init__(f"The parameter {name[:80]!r} {fault}.")
        self.name = name[:80]


def read_json(body: bytes | bytearray) -> Any:
    try:
        return orjson.loads(body.removeprefix(b"\xef\xbb\xbf"))
    except orjson.JSONDecodeError as error:
        raise RequestError(
            f"The body is not valid JSON in UTF-8 ({error.msg}, line {error.lineno}, column {error.colno})."
        ) from None


class Fields:
    """Each method raises FieldError for a value of another type. JSON's null counts as absent."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self.values = {name: value for name, value in values.items() if value is not None}

    @classmethod
    def read(cls, content_type: str, body: bytes | bytearray, query: str) -> Self:
        kind, details = parse_options_header(content_type)
        try:
            if kind == "multipart/form-data":
                values = _gathered(_parts(body, details.get("boundary", "")))
            elif body and (kind.endswith("json") or body.startswith(b"{")):  # `curl -d` calls JSON a form
                values = read_json(body)
            else:
                values = _form(body.decode())
            if not isinstance(values, dict):
                raise RequestError("The body is not a JSON object; expected one with the parameters.")
            return cls(_form(query) | values)
        except (MultipartError, ValueError):
            raise RequestError(
                f"The form cannot be read; expected a whole one in UTF-8, of at most {_MOST_FIELDS} fields."
            ) from None

    def require(self, *names: str) -> None:
        for name in names:
            if self.values.get(name, "") in ("", []):
                raise FieldError(name, "is missing; add it")

    def refuse(self, harmless: Mapping[str, Collection[Any]]) -> None:
        """For parameters that cannot be honoured, with the values of each that would change nothing."""
        for name, allowed in harmless.items():
            value = self.values.get(name, "")
            if value not in ("", [], {}, *allowed):
                instead = f", or set it to {orjson.dumps(next(iter(allowed))).decode()}" if allowed else ""
                raise FieldError(name, f"is not supported; leave it out{instead}")

    def text(self, name: str, default: str = "") -> str:
        value = self.values.get(name, default)
        if not isinstance(value, str):
            raise FieldError(name, "is not a string; give it as one, once")
        return value

    def texts(self, name: str) -> list[str]:
        value = self.values.get(name, [])
        values = value if isinstance(value, list) else [value]
        if not all(isinstance(each, str) for each in values):
            raise FieldError(name, "is not text; expected a string or an array of strings")
        return values

    def choice(self, name: str, *choices: str) -> str:
        """Empty if it is absent."""
        value = str(self.values.get(name, "")).lower()
        if value and value not in choices:
            raise FieldError(name, f"is {value[:40]!r}; expected one of {', '.join(choices)}")
        return value

    def flag(self, name: str, default: bool = False) -> bool:
        value = _BOOLEANS.get(str(self.values.get(name, default)).lower())
        if value is None:
            raise FieldError(name, "is not a boolean; expected true or false")
        return value

    def number(self, name: str, lowest: float = 0, highest: float = 2**63, kind: type = int) -> Any:
        """None if it is absent."""
        value = self.values.get(name, "")
        if value == "":
            return None
        with suppress(ValueError, TypeError):
            number = kind(value)
            if lowest <= number <= highest and (isinstance(value, str) or number == value):
                return number
        span = f"from {lowest}" + (f" to {highest}" if highest < 2**63 else "")
        raise FieldError(name, f"is not valid; expected a {'whole ' * (kind is int)}number {span}")

    def file(self, name: str) -> Upload:
        value = self.values.get(name)
        if not isinstance(value, Upload):
            raise FieldError(name, "is missing or is not a file; send one file, as multipart/form-data")
        return value


def _form(text: str) -> dict[str, Any]:
    return _gathered(parse_qsl(text, keep_blank_values=True, errors="strict", max_num_fields=_MOST_FIELDS))


def _parts(body: bytes | bytearray, boundary: str) -> Iterable[tuple[str, str | Upload]]:
    size = len(body)  # all stays in memory
    for part in MultipartParser(
        io.BytesIO(body), boundary, size, part_limit=_MOST_FIELDS, spool_limit=size, memory_limit=size
    ):
        if part.filename is None:
            yield part.name, part.raw.decode()
        else:
            yield part.name, Upload(PureWindowsPath(part.filename).name, part.raw)  # less any folder


def _gathered(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """A field that a form repeats becomes a list."""
    lists: dict[str, list[Any]] = {}
    for name, value in pairs:
        lists.setdefault(name, []).append(value)
    return {name: values if len(values) > 1 else values[0] for name, values in lists.items()}
