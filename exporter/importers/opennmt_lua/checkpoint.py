"""The options, vocabularies and modules in an OpenNMT checkpoint."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from t2x.exporter.errors import ExportError
from t2x.exporter.importers.opennmt_lua.torch7 import Table, read_torch7
from t2x.exporter.importers.weights import checked_weight, has_shape
from t2x.exporter.networks.spec import Array, Dense

SPECIALS = ("<blank>", "<unk>", "<s>", "</s>")
UNKNOWN_ID, START_ID, END_ID = 1, 2, 3
# Training options that change the arithmetic. A checkpoint from before an option existed lacks it.
_SUPPORTED: dict[str, tuple[Any, ...]] = {
    "model_type": ("seq2seq", "lm"),
    "data_type": ("bitext", "monotext"),
    "encoder_type": ("rnn", "brnn"),
    "dbrnn": (False,),
    "pdbrnn": (False,),
    "rnn_type": ("LSTM", "GRU"),
    "residual": (False,),
    "bridge": ("copy",),
    "attention": ("global",),
    "global_attention": ("general",),
    "brnn_merge": ("sum", "concat"),
    "feat_merge": ("concat", "sum"),
}


@dataclass(frozen=True)
class Dictionaries:
    """One side's entries, by id from 0."""

    words: tuple[str, ...]
    features: tuple[tuple[str, ...], ...]


class Checkpoint:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._root = read_torch7(path)
        self.options = self.table("options")
        for name, supported in _SUPPORTED.items():
            value = self.options[name]
            if value is not None and not (isinstance(value, str | bool) and value in supported):
                choices = " or ".join(map(spelled, supported))
                raise self.unsupported(f"-{name} {spelled(value)}", f"-{name} {choices}")
        self.is_language_model = self.options["model_type"] == "lm"

    def table(self, *keys: str | int) -> Table:
        found = _field(self._root, *keys)
        if not isinstance(found, Table):
            raise self.foreign(f"no table {'.'.join(map(str, keys))}")
        return found

    def dictionaries(self, side: str) -> Dictionaries:
        features = self.table("dicts", side, "features").as_list()
        return Dictionaries(
            self._entries("dicts", side, "words"),
            tuple(self._entries("dicts", side, "features", number + 1) for number in range(len(features))),
        )

    def _entries(self, *keys: str | int) -> tuple[str, ...]:
        entries = tuple(self.table(*keys, "idxToLabel").as_list())
        if not all(isinstance(entry, str) for entry in entries) or entries[: len(SPECIALS)] != SPECIALS:
            place = ".".join(map(str, keys))
            raise self.foreign(f"a vocabulary {place} that is not text starting with {' '.join(SPECIALS)}")
        return entries

    def weight(self, module: Table, name: str, shape: tuple[int | None, ...], place: str) -> Array:
        """A module's tensor, whose sizes must be those in `shape` that are not None."""
        tensor = module[name]
        if not has_shape(tensor, shape):
            found = tensor.shape if isinstance(tensor, np.ndarray) else ()
            wanted = ", ".join(str(size or "any") for size in shape)
            raise self.foreign(f"a {name} of shape {list(found)} in its {place}, where [{wanted}] belongs")
        return checked_weight(f"{name!r} of the {place}", tensor, shape)

    def dense(self, linear: Table, inputs: int, outputs: int, place: str) -> Dense:
        kernel = self.weight(linear, "weight", (outputs, inputs), place).T
        bias = None if linear["bias"] is None else self.weight(linear, "bias", (outputs,), place)
        return Dense(kernel, bias)

    def modules(self, root: Table, kinds: tuple[str, ...], count: int, place: str) -> list[Table]:
        found = find_modules(root, kinds)
        if len(found) != count:
            raise self.foreign(f"{len(found)} {' or '.join(kinds)} in its {place}, where {count} belong")
        return found

    def foreign(self, found: str) -> ExportError:
        return ExportError(
            f"{self.path} has {found}, so it is not an OpenNMT model that t2x knows; give a translation or "
            "language model that train.lua or release_model.lua wrote."
        )

    def unsupported(self, found: str, supported: str) -> ExportError:
        return ExportError(
            f"{self.path} has {found}, but t2x reads only {supported}; export a model trained that way."
        )


def spelled(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)[:40]


def find_modules(root: Table, kinds: tuple[str, ...]) -> list[Table]:
    """The outermost modules of these classes under `root`, in the order in which they run."""
    found, seen = [], {root}
    waiting = _children(root)[::-1]
    while waiting:
        module = waiting.pop()
        if module in seen:
            continue
        seen.add(module)
        if module.kind in kinds:
            found.append(module)
        else:
            waiting += _children(module)[::-1]
    return found


def by_input(graph: Table, modules: list[Table]) -> list[Table]:
    """Modules that each read one input of an nn.gModule, in the order of those inputs."""
    numbers = {}
    for node in _tables(graph["forwardnodes"]):
        # A module hangs on an nn.Identity, which hangs on the node that selects the input.
        number = _field(node, "data", "mapindex", 1, "mapindex", 1, "selectindex")
        module = _field(node, "data", "module")
        if isinstance(module, Table) and isinstance(number, int):
            numbers[module] = number
    return sorted(modules, key=lambda module: numbers.get(module, 0))


def _children(module: Table) -> list[Table]:
    # Early versions kept a wrapped network in `net` alone.
    return _tables(module["modules"]) or [net for net in [module["net"]] if isinstance(net, Table)]


def _tables(listed: Any) -> list[Table]:
    entries = listed.as_list() if isinstance(listed, Table) else []
    return [entry for entry in entries if isinstance(entry, Table)]


def _field(value: Any, *keys: str | int) -> Any:
    """What the keys lead to, one table after another; None if one of them leads nowhere."""
    for key in keys:
        value = value[key] if isinstance(value, Table) else None
    return value
