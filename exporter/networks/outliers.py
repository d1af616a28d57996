"""Rewrites a language model so that it computes the same, but loses little when it is rounded to int8.

A few of these models' activations are a hundred times the size of the others, and rounding errs by a share of
the largest. A rotation spreads them over all the entries of their row. An RMS norm does not notice it, so
the residual stream can stay rotated from the embedding to the logits, at no cost. The idea is QuaRot's
(Ashkboos and others, 2024).
"""

import math
from dataclasses import replace

import numpy as np

from t2x.exporter.networks.spec import (
    Array,
    Attention,
    Dense,
    FeedForward,
    Layer,
    Norm,
    Rotary,
    TransformerSpec,
)

# A feed-forward block's activations must be rotated as it runs, so only this many are rotated together.
_BLOCK = 32


def spread_outliers(spec: TransformerSpec) -> TransformerSpec:
    """Other networks than Llama's kind, whose stream holds only the embedding at first, stay as they are."""
    stack = spec.decoder
    if not (isinstance(stack.positions, Rotary) and spec.norm_kind == "rms" and stack.final_norm):
        return spec
    embedding = _rotated(stack.embedding)
    is_tied = spec.output_embedding is stack.embedding
    decoder = replace(
        stack,
        embedding=embedding,
        layers=tuple(
            Layer(_attention(each.self_attention), _feed_forward(each.feed_forward)) for each in stack.layers
        ),
        final_norm=_unscaled(stack.final_norm),
    )
    return replace(
        spec,
        decoder=decoder,
        output_embedding=embedding if is_tied else _rotated(spec.output_embedding),
        # The last norm's scale, as it acts on rotated rows. Folding it into the table would untie that.
        output_mixing=_rotated(_rotated(np.diag(stack.final_norm.scale)).T),
    )


def _attention(block: Attention) -> Attention:
    query, key, value = (_reading(each, block.norm) for each in (block.query, block.key, block.value))
    return replace(
        block, norm=_unscaled(block.norm), query=query, key=key, value=value, output=_writing(block.output)
    )


def _feed_forward(block: FeedForward) -> FeedForward:
    kernel = block.outer.kernel
    size = math.gcd(len(kernel), _BLOCK)
    mixing = _rotated(np.eye(size, dtype=np.float32))
    unmixing = (mixing @ kernel.reshape(size, -1)).reshape(kernel.shape)
    return FeedForward(
        norm=_unscaled(block.norm),
        inner=_reading(block.inner, block.norm),
        multiplier=block.multiplier and _reading(block.multiplier, block.norm),
        outer=_writing(Dense(unmixing, block.outer.bias)),
        mixing=mixing,
    )


def _reading(dense: Dense, norm: Norm) -> Dense:
    """For a product that reads the stream. It takes over the norm's scale."""
    return Dense(_rotated(dense.kernel.T * norm.scale).T, dense.bias)


def _writing(dense: Dense) -> Dense:
    return Dense(_rotated(dense.kernel), None if dense.bias is None else _rotated(dense.bias))


def _unscaled(norm: Norm) -> Norm:
    return Norm(np.ones_like(norm.scale))


def _rotated(rows: Array) -> Array:
    """Fixed random signs and then a Hartley transform, which is quick at any width and spreads evenly."""
    signs = np.random.RandomState(0).choice(np.array([-1, 1], np.float32), rows.shape[-1])
    waves = np.fft.fft(rows * signs, norm="ortho")
    return (waves.real - waves.imag).astype(np.float32, copy=False)
