"""A checkpoint's settings, each checked for its type when it is read."""

import math
import reprlib
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from t2x.exporter.errors import ExportError

T = TypeVar("T")

_LARGEST = 2**31 - 1  # the graph counts in int32
_KINDS = {
    bool: "true or false",
    int: f"a whole number of at most {_LARGEST}",
    float: "a number",
    str: "text",
    list: "a list",
    dict: "an object",
}
# YAML's aliases let a few lines stand for a value of any size.
_SHORT = reprlib.Repr()
_SHORT.maxlevel, _SHORT.maxstring = 2, 100


def brief(value: object) -> str:
    """A checkpoint's value, cut to fit a message."""
    return _SHORT.repr(value)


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
        is_endless = isinstance(value, float) and not math.isfinite(value)
        is_huge = isinstance(value, int) and abs(value) > _LARGEST
        if type(value) is not kind or is_endless or is_huge:
            raise self.unsupported(name, _KINDS[kind])
        return value

    def size(self, name: str, default: int | None = None, most: int = _LARGEST) -> int:
        """`most` is for a size that t2x allocates for and that no weight's shape bears out."""
        value = self.get(name, int, default)
        if not 1 <= value <= most:
            raise self.unsupported(name, "a whole number above 0" if value < 1 else f"at most {most}")
        return value

    def epsilon(self, name: str, default: float | None = None) -> float:
        value = self.get(name, float, default)
        if not 0 <= value <= 1:
            raise self.unsupported(name, "a number from 0 to 1")
        return value

    def unsupported(self, name: str, expected: str) -> ExportError:
        return ExportError(
            f"The setting {name}={brief(self.values.get(name))} in {self.origin} is not supported; "
            f"t2x expects {expected}."
        )
