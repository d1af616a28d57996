"""A network as plain data: settings and float32 NumPy weights. Importers fill these in."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]
Activation = Literal["relu", "gelu", "gelu_tanh", "swish"]


@dataclass(frozen=True)
class Dense:
    kernel: Array  # [inputs, outputs]
    bias: Array | None = None  # [outputs]


@dataclass(frozen=True)
class Norm:
    scale: Array  # [width]
    bias: Array | None = None  # [width]


@dataclass(frozen=True)
class Attention:
    """Heads are contiguous slices of the projections; their depth need not be width / heads."""

    norm: Norm
    query: Dense
    key: Dense
    value: Dense
    output: Dense
    # Both [2 * reach + 1, depth], indexed by clip(key position - query position) + reach.
    relative_keys: Array | None = None
    relative_values: Array | None = None
    # Both or neither: scales [depth] of a norm over each head, before any rotation.
    query_norm: Norm | None = None
    key_norm: Norm | None = None
    window: int | None = None  # a query sees only this many positions, its own included


@dataclass(frozen=True)
class FeedForward:
    """outer(activation(inner(x))), or with `multiplier`, outer(activation(inner(x)) * multiplier(x))."""

    norm: Norm
    inner: Dense
    outer: Dense
    multiplier: Dense | None = None
    mixing: Array | None = None  # [n, n]; times the activations, as n rows, on their way to `outer`


@dataclass(frozen=True)
class Layer:
    self_attention: Attention
    feed_forward: FeedForward
    cross_attention: Attention | None = None


@dataclass(frozen=True)
class Sinusoids:
    """A position signal: the sines of position * frequency, then the cosines."""

    frequencies: Array  # [width / 2]
    first_position: int = 0
    unplaced_id: int | None = None  # an id that gets no signal


@dataclass(frozen=True)
class PositionTable:
    table: Array  # [positions, width], from position 0 on


@dataclass(frozen=True)
class Rotary:
    """Adds no signal, but turns each query and key by position * frequency."""

    frequencies: Array  # [depth / 2]


@dataclass(frozen=True)
class Stack:
    """An encoder or a decoder. Its input is embedding * embedding_scale + offset + positions."""

    embedding: Array  # [vocab, width]; pass the same array wherever it is tied, and it is stored once
    layers: tuple[Layer, ...]
    embedding_scale: float = 1.0
    zero_id: int | None = None  # an id that embeds to zeros, whatever its row holds
    offset: Array | None = None  # [width]
    positions: Sinusoids | PositionTable | Rotary | None = None
    embedding_norm: Norm | None = None  # applied to that input
    # Added to self-attention logits: [2 * reach + 1, heads], indexed like Attention.relative_keys.
    position_bias: Array | None = None
    final_norm: Norm | None = None


@dataclass(frozen=True)
class TransformerSpec:
    encoder: Stack | None  # None for a language model, whose layers have no cross-attention
    decoder: Stack
    output_embedding: Array  # [vocab, width]
    heads: int
    query_scale: float
    norm_kind: Literal["layer", "rms"]
    norm_place: Literal["before", "after"]  # x + f(norm(x)), or norm(x + f(x))
    norm_epsilon: float
    activation: Activation
    query_heads_per_key: int = 1  # in a language model, so many neighbouring heads share keys and values
    output_scale: float = 1.0  # multiplies the decoder's output
    output_mixing: Array | None = None  # [width, width]; multiplies it next
    output_bias: Array | None = None  # [vocab]
    attention_head: int | None = None  # the last layer's head that is reported; None is the mean of them


@dataclass(frozen=True)
class RecurrentLayer:
    """Gates in Keras's order: update, reset, candidate for a GRU; input, forget, cell, output for an LSTM.

    A GRU applies its reset gate after the recurrent product, bias included.
    """

    kind: Literal["gru", "lstm"]
    input: Dense  # [inputs, gates * units]
    recurrent: Dense  # [units, gates * units]


@dataclass(frozen=True)
class CustomNetwork:
    """A user's own network, as two functions in TensorFlow ops.

    `encode(ids, mask)` takes int32 ids [batch, tokens], padded with 0, and a mask that is true at the real
    ones. It returns the state: any structure of tensors that lead with the batch axis.

    `step(state, tokens, position)` takes that state, the last tokens [batch] and the int32 step number. It
    returns logits [batch, vocab] and the next state, whose tensors may have grown along other axes.
    """

    encode: Callable[[Any, Any], Any]
    step: Callable[[Any, Any, Any], tuple[Any, Any]]
