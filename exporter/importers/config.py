"""A checkpoint's settings, each checked for its type when it is read."""

import math
import reprlib
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from t2x.exporter.errors import ExportError

T = TypeVar("T")

_KINDS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    list: "a list",
    dict: "an object",
}
# YAML's aliases let a few lines stand for a value of any size.
_SHORT = reprlib.Repr()
_SHORT.maxlevel, _SHORT.maxstring = 2, 100


@dataclass(frozen=True)
class Config:
    values: Mapping[str, Any]
    origin: str  # where the user finds these settings, such as a file's name

    def get(self, name: str, kind: type[T], default: T | None = None) -> T:
        """The setting, or `default` when it is absent or null. Without a default it is required."""
        value: Any = self.values.get(name)
        if value is None:
            if default is None:
                raise ExportError(f"{name} is missing from {self.origin}; add it.")
            return default
        if kind is float and type(value) is int and abs(value) <= sys.float_info.max:
            value = float(value)
        if type(value) is not kind or (isinstance(value, float) and not math.isfinite(value)):
            raise self.unsupported(name, _KINDS[kind])
        return value

    def size(self, name: str, default: int | None = None) -> int:
        value = self.get(name, int, default)
        if value < 1:
            raise self.unsupported(name, "a whole number above 0")
        return value

    def unsupported(self, name: str, expected: str) -> ExportError:
        return ExportError(
            f"The setting {name}={_SHORT.repr(self.values.get(name))} in {self.origin} is not supported; "
            f"t2x expects {expected}."
        )
