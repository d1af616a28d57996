"""A tensor as Torch7 and PyTorch store it: a place and strides in a flat storage."""

import math
from collections.abc import Sequence

import numpy as np


def strided_view(
    storage: object, first: int, sizes: Sequence[int], strides: Sequence[int], most_elements: int
) -> np.ndarray:
    """`first` and `strides` count elements. Raises ValueError for a tensor that reaches outside the storage.

    Strides of 0 could make a few bytes stand for more than memory holds, which `most_elements` prevents.
    """
    if 0 in sizes:
        return np.zeros(0, np.float32)
    # In Python's integers, since NumPy's own check of the same overflows.
    last = first + sum((size - 1) * stride for size, stride in zip(sizes, strides, strict=True))
    if (
        not (isinstance(storage, np.ndarray) and storage.ndim == 1 and last < len(storage))
        or min([first, *sizes, *strides]) < 0
        or math.prod(sizes) > most_elements
    ):
        raise ValueError("a tensor that does not fit its storage")
    steps = [stride * storage.strides[0] * (size > 1) for size, stride in zip(sizes, strides, strict=True)]
    # A plain element type, since `as_strided` does not know bfloat16.
    bits = storage[first:].view(f"u{storage.itemsize}")
    return np.lib.stride_tricks.as_strided(bits, sizes, steps, writeable=False).view(storage.dtype)
