"""Matrix products and norms over activations [rows, width]."""

from typing import NamedTuple, Protocol

import numpy as np
import tensorflow as tf

from t2x.exporter.networks.spec import Array, Dense, Norm
from t2x.exporter.networks.weights import OwnVariable, Store, optional
from t2x.exporter.ops.tracing import is_compiling

TINY = 1e-20  # stands in for the size of what holds only zeros


class Scaled(NamedTuple):
    """Activations whose positive factor per row is not yet applied, so that several factors cost one pass."""

    values: tf.Tensor  # [rows, width]
    factor: tf.Tensor | None = None  # [rows, 1]

    def resolve(self) -> tf.Tensor:
        return self.values if self.factor is None else self.values * self.factor


class Role(NamedTuple):
    """What is known about a product's place in the network."""

    input_scale: Array | None = None  # [inputs]; multiplies the input first
    balance: Array | None = None  # [inputs]: factors that int8 moves from the scaled inputs to the kernel
    relu: bool = False  # follows the product
    after_relu: bool = False  # no input is negative
    unbounded: bool = False  # the inputs may be too large for float16


PLAIN = Role()


def balance_for(kernel: Array, input_spread: Array) -> Array:
    """The balance that makes the kernel's rows as uneven as the inputs, whose rough sizes are given.

    Rounding errs by a share of the largest value, so a few large inputs or rows would drown the rest.
    """
    sizes = np.abs(input_spread), np.sqrt(np.einsum("ij,ij->i", kernel, kernel) / kernel.shape[1])
    inputs, rows = (np.maximum(size, size.mean() / 100 + TINY) for size in sizes)
    return np.sqrt(inputs / rows)


class Embedding(Protocol):
    def columns(self, ids: tf.Tensor) -> tf.Tensor:
        """A kernel's columns as rows [ids, inputs]: a lookup in an embedding that is stored transposed."""


class Linear(Embedding, Protocol):
    """x @ kernel + bias, in one of the arithmetics."""

    def __init__(self, dense: Dense, store: Store = OwnVariable, role: Role = PLAIN) -> None: ...

    def __call__(self, inputs: Scaled) -> Scaled: ...


# Kernel rows that lie a multiple of this many floats apart compete for the same few lines of a CPU's cache,
# which takes over a third of a product's speed. A few spare columns spread them out.
_CLASHING_WIDTH = 512
_SPARE_COLUMNS = 16


class FloatLinear(tf.Module):
    def __init__(self, dense: Dense, store: Store = OwnVariable, role: Role = PLAIN) -> None:
        super().__init__()
        inputs, self._width = dense.kernel.shape
        self._padded = self._width % _CLASHING_WIDTH == 0
        if self._padded:
            dense = side_by_side(dense, Dense(np.zeros((inputs, _SPARE_COLUMNS), np.float32)))
        self._kernel = store(dense.kernel)
        self._input_scale = optional(store, role.input_scale)
        self._bias = optional(store, dense.bias)
        self._relu = role.relu

    def __call__(self, inputs: Scaled) -> Scaled:
        x = inputs.resolve() if self._input_scale is None else inputs.resolve() * self._input_scale()
        outputs = tf.matmul(x, self._kernel())
        if self._bias is not None:
            outputs = tf.nn.bias_add(outputs, self._bias())
        if self._relu:
            outputs = tf.nn.relu(outputs)
        return Scaled(tf.slice(outputs, [0, 0], [-1, self._width]) if self._padded else outputs)

    def columns(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.transpose(tf.gather(self._kernel(), ids, axis=1))


def side_by_side(*parts: Dense) -> Dense:
    """Several products of one input as a single one."""
    kernel = np.concatenate([part.kernel for part in parts], axis=1)
    if all(part.bias is None for part in parts):
        return Dense(kernel)
    biases = [np.zeros_like(part.kernel[0]) if part.bias is None else part.bias for part in parts]
    return Dense(kernel, np.concatenate(biases))


def times(dense: Dense, factor: float) -> Dense:
    return Dense(dense.kernel * factor, None if dense.bias is None else dense.bias * factor)


class Normalizer(tf.Module):
    """Layer or RMS norm, whose scale and bias can be left to the product that follows."""

    def __init__(self, norm: Norm, *, centre: bool, epsilon: float, factor: float = 1.0) -> None:
        super().__init__()
        width = len(norm.scale)
        self._root_of_width = width**0.5
        self._centre = centre
        self._epsilon = epsilon * width
        self.scale = norm.scale * np.float32(factor)
        self.bias = None if norm.bias is None else norm.bias * np.float32(factor)

    def standardize(self, x: tf.Tensor) -> Scaled:
        if self._centre:
            x = x - tf.reduce_mean(x, axis=1, keepdims=True)
        if is_compiling():
            squares = tf.reduce_sum(tf.square(x), axis=1, keepdims=True)
            return Scaled(x, self._root_of_width * tf.math.rsqrt(squares + self._epsilon))
        length = tf.math.reduce_euclidean_norm(x, axis=1, keepdims=True)
        # Rsqrt rounds differently from row to row, and Grappler turns a plain division to it.
        return Scaled(
            x, tf.math.divide_no_nan(self._root_of_width, tf.sqrt(tf.square(length) + self._epsilon))
        )

    def with_bias_folded(self, dense: Dense) -> Dense:
        if self.bias is None:
            return dense
        shift = self.bias @ dense.kernel
        return Dense(dense.kernel, shift if dense.bias is None else dense.bias + shift)

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        x = self.standardize(x).resolve() * self.scale
        return x if self.bias is None else tf.nn.bias_add(x, self.bias)
