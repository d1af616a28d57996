"""Taking named weights out of a checkpoint, each checked on the way."""

from collections.abc import Callable, Collection, Sequence

import numpy as np
from numpy.typing import ArrayLike

from t2x.exporter.errors import ExportError
from t2x.exporter.networks.spec import Array


def has_shape(value: object, shape: Sequence[int | None]) -> bool:
    """None in `shape` stands for any size but 0."""
    return (
        isinstance(value, np.ndarray)
        and value.ndim == len(shape)
        and all(
            found == size or (size is None and found) for size, found in zip(shape, value.shape, strict=True)
        )
    )


def checked_weight(name: str, value: ArrayLike, shape: Sequence[int | None]) -> Array:
    """`value` as float32. None in `shape` stands for any size."""
    array = np.asarray(value)
    if not has_shape(array, shape):
        expected = ", ".join("any" if size is None else str(size) for size in shape)
        raise ExportError(
            f"The weight {name} has shape {list(array.shape)} where [{expected}] was expected; "
            "check that the settings and the checkpoint belong to the same model."
        )
    if array.dtype.kind in "iubOSU":
        raise ExportError(
            f"The weight {name} holds {array.dtype} values where floats were expected; "
            "export a checkpoint that has not been quantised."
        )
    array = array.astype(np.float32, copy=False)
    if not np.isfinite(array).all():
        raise ExportError(
            f"The weight {name} holds NaN or infinite values; "
            "export a checkpoint from before training diverged."
        )
    return array


class Weights:
    """A checkpoint's tensors by name, read only when taken."""

    def __init__(self, names: Collection[str], read: Callable[[str], ArrayLike]) -> None:
        self.names = frozenset(names)
        self._read = read
        self._taken: set[str] = set()

    def __contains__(self, name: str) -> bool:
        return name in self.names

    def take(self, name: str, *shape: int | None) -> Array:
        """The weight as float32. None in `shape` stands for any size."""
        if name not in self.names:
            raise ExportError(
                f"The checkpoint has no weight named {name}; "
                "check that it is complete and that the settings belong to the same model."
            )
        self._taken.add(name)
        return checked_weight(name, self._read(name), shape)

    def refuse_leftovers(self) -> None:
        """A weight that nothing took is arithmetic that the export would silently lack."""
        if left := sorted(self.names - self._taken):
            raise ExportError(
                f"The checkpoint has a weight, {left[0]}, that a model with these settings does not use; "
                "check that the settings and the checkpoint belong to the same model."
            )
