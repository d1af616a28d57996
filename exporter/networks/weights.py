"""Where a network's weights live.

They are variables, because constants would be copied through every graph optimisation pass. A large network
packs them into a few variables, because every variable is an argument of each loop and call around
its use, which slows both loading and each step.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable

import numpy as np
import tensorflow as tf

Weight = Callable[[], tf.Tensor]  # reads the weight in the graph being traced
Store = Callable[[np.ndarray], Weight]

_ALIGNMENT = 64  # bytes; a slice that starts on a multiple of this shares its variable's memory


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
        self._parts: dict[Hashable, list[np.ndarray]] = defaultdict(list)
        self._packs: dict[Hashable, tf.Variable] = {}
        self._reads: dict[tuple[tf.Graph, Hashable], tf.Tensor] = {}

    def add(self, values: np.ndarray) -> Weight:
        # Weights are joined along their first axis, so reading one needs no reshaping.
        aligned = (values[0] if values.ndim > 1 else values).nbytes % _ALIGNMENT == 0
        kind = (values.dtype, values.shape[1:]) if aligned else object()
        start = [sum(map(len, self._parts[kind]))] + [0] * (values.ndim - 1)
        shape = values.shape
        self._parts[kind].append(values)
        return lambda: tf.slice(self._read(kind), start, shape)

    def pack(self) -> list[tf.Variable]:
        for kind in list(self._parts):
            self._packs[kind] = weight(np.concatenate(self._parts.pop(kind)))
        return list(self._packs.values())

    def _read(self, kind: Hashable) -> tf.Tensor:
        key = tf.compat.v1.get_default_graph(), kind
        if key not in self._reads:
            self._reads[key] = self._packs[kind].read_value()
        return self._reads[key]


def optional(store: Store, values: np.ndarray | None) -> Weight | None:
    return None if values is None else store(values)
