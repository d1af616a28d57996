"""Reads Torch7's binary serialisation as plain data. Lua functions in the file are skipped, never run."""

import struct
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from t2x.exporter.errors import ExportError
from t2x.exporter.importers.files import read_bytes
from t2x.exporter.importers.strided import strided_view

_NIL, _NUMBER, _STRING, _TABLE, _OBJECT, _BOOLEAN, _OLD_FUNCTION, _OLD_CLOSURE, _CLOSURE = range(9)
_ELEMENTS = {
    "Byte": "u1",
    "Char": "i1",
    "Short": "<i2",
    "Int": "<i4",
    "Long": "<i8",
    "Half": "<f2",
    "Float": "<f4",
    "Double": "<f8",
}
# A GPU's tensors are written like the CPU's. Plain "Cuda" means float.
_ELEMENTS |= {f"Cuda{name}": element for name, element in _ELEMENTS.items()} | {"Cuda": "<f4"}
_TENSORS = {f"torch.{name}Tensor" for name in _ELEMENTS}
_STORAGES = {f"torch.{name}Storage": np.dtype(element) for name, element in _ELEMENTS.items()}
_DEEPEST = 20_000  # a network's graph is one chain of nested tables
_MOST_AXES = 16


@dataclass(eq=False)
class Table:
    """A Lua table, or the fields of an object of the Torch class `kind`. Tables may refer to each other."""

    kind: str | None = None
    entries: dict[Any, Any] = field(default_factory=dict, repr=False)

    def __getitem__(self, key: object) -> Any:
        """None for a missing key, as in Lua."""
        return self.entries.get(key)

    def as_list(self) -> list[Any]:
        """The values at 1, 2, ... up to the first gap."""
        values: list[Any] = []
        while len(values) + 1 in self.entries:
            values.append(self.entries[len(values) + 1])
        return values


def starts_like_torch7(path: Path) -> bool:
    """Whether the file opens with a table that is object number 1, as a checkpoint does."""
    with path.open("rb") as file:
        return file.read(8) == struct.pack("<ii", _TABLE, 1)


def read_torch7(path: Path) -> Any:
    return _Reader(path).read()


@dataclass
class _Open:
    """Something that waits for `missing` more values, which `fill` is then given."""

    missing: int
    fill: Any
    values: list[Any] = field(default_factory=list)


class _Reader:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._data = read_bytes(path)
        self._place = 0
        self._seen: dict[int, Any] = {}

    def read(self) -> Any:
        # Nesting goes deeper than Python's recursion may.
        stack = [_Open(1, lambda values: values[0])]
        while True:
            top = stack[-1]
            value = stack.pop().fill(top.values) if len(top.values) == top.missing else self._next()
            if not stack:
                return value
            if not isinstance(value, _Open):
                stack[-1].values.append(value)
            elif len(stack) < _DEEPEST:
                stack.append(value)
            else:
                raise self._damaged(f"tables nested more than {_DEEPEST} deep")

    def _next(self) -> Any:
        tag = self._int()
        if tag == _NIL:
            return None
        if tag == _NUMBER:
            (number,) = struct.unpack("<d", self._take(8))
            return int(number) if number.is_integer() else number
        if tag == _STRING:
            return self._string()
        if tag == _BOOLEAN:
            return self._int() == 1
        if tag == _OLD_FUNCTION:
            return self._function()
        if tag not in (_TABLE, _OBJECT, _OLD_CLOSURE, _CLOSURE):
            self._place -= 4
            raise self._damaged(f"the unknown type tag {tag}")
        index = self._int()
        if index in self._seen:
            return self._seen[index]
        self._seen[index] = None
        if tag == _TABLE:
            return self._table(index)
        return self._object(index) if tag == _OBJECT else self._function()

    def _function(self) -> _Open:
        self._take(self._int())
        return _Open(1, lambda upvalues: None)

    def _table(self, index: int) -> _Open:
        table = self._seen[index] = Table()

        def fill(values: list[Any]) -> Table:
            pairs = zip(values[::2], values[1::2], strict=True)
            table.entries.update(pair for pair in pairs if not isinstance(pair[0], np.ndarray))
            return table

        return _Open(2 * self._count(self._int()), fill)

    def _object(self, index: int) -> Any:
        kind = self._string()
        if kind.startswith("V "):
            kind = self._string()
        if kind in _STORAGES:
            element = _STORAGES[kind]
            self._seen[index] = np.frombuffer(self._take(self._long() * element.itemsize), element)
            return self._seen[index]
        if kind in _TENSORS:
            return self._tensor(index)
        if kind.startswith("tds."):
            raise ExportError(
                f"{self._path} holds a {kind} (at byte {self._place}), as preprocessed data does, but a "
                "model is expected; give the file that train.lua or release_model.lua wrote."
            )
        instance = self._seen[index] = Table(kind)

        def fill(values: list[Any]) -> Table:
            if not isinstance(values[0], Table):
                raise self._damaged(f"a {kind[:40]!r} object without fields")
            instance.entries = values[0].entries
            return instance

        return _Open(1, fill)

    def _tensor(self, index: int) -> _Open:
        axes = self._int()
        if not 0 <= axes <= _MOST_AXES:
            raise self._damaged(f"a tensor of {axes} axes")
        sizes = [self._long() for _ in range(axes)]
        strides = [self._long() for _ in range(axes)]
        first = self._long() - 1

        def fill(values: list[Any]) -> np.ndarray:
            is_empty = values[0] is None or not sizes
            try:
                tensor = strided_view(values[0], first, [0] if is_empty else sizes, strides, len(self._data))
            except ValueError as error:
                raise self._damaged(str(error)) from error
            self._seen[index] = tensor
            return tensor

        return _Open(1, fill)

    def _count(self, count: int) -> int:
        if count < 0:
            raise self._damaged(f"the negative size {count}")
        if count > len(self._data) - self._place:
            raise ExportError(
                f"{self._path} ends at byte {len(self._data)}, inside a value that starts near byte "
                f"{self._place}, so it is cut short or damaged; copy it again."
            )
        return count

    def _take(self, size: int) -> memoryview:
        start = self._place
        self._place += self._count(size)
        return memoryview(self._data)[start : self._place]

    def _int(self) -> int:
        return int.from_bytes(self._take(4), "little", signed=True)

    def _long(self) -> int:
        return int.from_bytes(self._take(8), "little", signed=True)

    def _string(self) -> str:
        # Entries that differ only in broken bytes must stay distinct.
        return str(self._take(self._int()), "utf-8", "backslashreplace")

    def _damaged(self, found: str) -> ExportError:
        return ExportError(
            f"{self._path} has {found} at byte {self._place}, so it is not a binary Torch7 file or is "
            "damaged; give the .t7 file that OpenNMT saved."
        )
