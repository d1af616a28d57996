"""Where a network's weights live.

They are variables, because constants would be copied through every graph optimisation pass. A large network
packs them into one variable of each type, because every variable is an argument of each loop and call around
its use, which slows both loading and each step.
"""

from collections import defaultdict
from collections.abc import Callable

import numpy as np
import tensorflow as tf

Weight = Callable[[], tf.Tensor]  # reads the weight in the graph being traced
Store = Callable[[np.ndarray], Weight]

_ROW = 64  # a slice that starts on a row is aligned, and so shares its variable's memory


def weight(values: np.ndarray) -> tf.Variable:
    return tf.Variable(np.ascontiguousarray(values), trainable=False)


class OwnVariable(tf.Module):
    """The `Store` of a small network."""

    def __init__(self, values: np.ndarray) -> None:
        super().__init__()
        self._variable = weight(values)

    def __call__(self) -> tf.Tensor:
        return self._variable.read_value()


class PackedWeights:
    """`add` is a `Store`. Call `pack` after the last weight, and save the variables that it returns."""

    def __init__(self) -> None:
        self._parts: dict[np.dtype, list[np.ndarray]] = defaultdict(list)
        self._rows: dict[np.dtype, list[int]] = defaultdict(list)
        self._variables: dict[np.dtype, tf.Variable] = {}
        self._splits: dict[tuple[tf.Graph, np.dtype], list[tf.Tensor]] = {}

    def add(self, values: np.ndarray) -> Weight:
        dtype, shape, size = values.dtype, values.shape, values.size
        number = len(self._parts[dtype])
        self._parts[dtype].append(values)
        self._rows[dtype].append(-(-size // _ROW))

        def read() -> tf.Tensor:
            part = self._split(dtype)[number]
            return tf.reshape(tf.reshape(part, [-1])[:size] if size % _ROW else part, shape)

        return read

    def pack(self) -> list[tf.Variable]:
        for dtype, rows in self._rows.items():
            packed = np.zeros((sum(rows), _ROW), dtype)
            for start, part in zip(np.cumsum([0, *rows]), self._parts.pop(dtype), strict=False):
                packed[start:].reshape(-1)[: part.size] = part.reshape(-1)
            self._variables[dtype] = weight(packed)
        return list(self._variables.values())

    def _split(self, dtype: np.dtype) -> list[tf.Tensor]:
        key = tf.compat.v1.get_default_graph(), dtype
        if key not in self._splits:
            self._splits[key] = tf.split(self._variables[dtype], self._rows[dtype])
        return self._splits[key]


def optional(store: Store, values: np.ndarray | None) -> Weight | None:
    return None if values is None else store(values)
