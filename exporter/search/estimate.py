"""The int8 mode's plain selection, which reads a large vocabulary's logits once instead of five times.

Which tokens are best is exact. The normalizer is estimated, about as closely as int8 gives the logits.
"""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from t2x.exporter.networks.base import Network
from t2x.exporter.networks.linear import Scaled
from t2x.exporter.networks.transformer import Transformer
from t2x.exporter.search.adjustments import Adjustment
from t2x.exporter.search.select import Blocks, adjusted
from t2x.exporter.search.state import IMPOSSIBLE, Extensions, Goals, Hypotheses

_SMALLEST_VOCAB = 4096  # below this, the exact sum is cheap

# Vocabularies list their commonest tokens first, so likely tokens often share one of the first blocks.
_HEAD_BLOCKS = 8
# A sampled token stands for a whole block, so one that is likelier than this share counts as no more.
_LARGEST_SAMPLE = 1e-4


class ScaledSteps:
    """A Transformer's steps, whose predictions are `Scaled` logits."""

    def __init__(self, network: Transformer) -> None:
        self.encode, self.keep, self.reorder = network.encode, network.keep, network.reorder
        self.step = network.scaled_step


def scaled_steps(network: Network) -> Any:
    """The `Stepper` for `select_estimating`, or None if an estimate would gain this network nothing."""
    return (
        ScaledSteps(network)
        if isinstance(network, Transformer) and network.vocab >= _SMALLEST_VOCAB
        else None
    )


def select_estimating(
    adjustments: Sequence[Adjustment], end_id: int | None
) -> Callable[[Scaled, Hypotheses, Goals], Extensions]:
    """The adjustments may only ban and force. If `end_id` is given, it keeps its share when it is banned."""

    def select(prediction: Scaled, live: Hypotheses, goals: Goals) -> Extensions:
        shape = tf.concat([tf.shape(live.scores), [1]], 0)
        factor = None if prediction.factor is None else tf.reshape(prediction.factor, shape)
        ends = None if end_id is None else tf.gather(prediction.values, end_id, axis=1)
        # Read first, so that a ban can write into the logits without copying them.
        with tf.control_dependencies([] if ends is None else [ends]):
            logits = adjusted(prediction.values, adjustments, live, goals).logits
        blocks = Blocks(logits, factor)
        unseen = []
        if ends is not None:
            is_banned = tf.gather(logits, [end_id], axis=2) == IMPOSSIBLE
            unseen.append(tf.where(is_banned, tf.reshape(ends, shape), IMPOSSIBLE))
        normalizer = _estimate_normalizer(logits, blocks, factor, unseen)
        return blocks.best(normalizer, live.scores, 2 * shape[1])

    return select


def _estimate_normalizer(
    logits: tf.Tensor, blocks: Blocks, factor: tf.Tensor | None, unseen: list[tf.Tensor]
) -> tf.Tensor:
    """Sums the first blocks whole. For each other block, adds its maximum and a sample of the rest."""
    top = tf.reduce_max(blocks.maxima, axis=2, keepdims=True)

    def weights(some: tf.Tensor) -> tf.Tensor:
        return tf.exp((some if factor is None else some * factor) - top)

    head = _HEAD_BLOCKS * blocks.size
    maxima = tf.exp(blocks.maxima[:, :, _HEAD_BLOCKS:] - top)
    counted = tf.concat([weights(tf.concat([logits[:, :, :head], *unseen], axis=2)), maxima], axis=2)
    total = tf.reduce_sum(counted, axis=2, keepdims=True)
    ceiling = tf.maximum(total * _LARGEST_SAMPLE, tf.reduce_min(maxima, axis=2, keepdims=True))
    sample = tf.minimum(weights(logits[:, :, head :: blocks.size]), ceiling)
    return top + tf.math.log(total + (blocks.size - 1) * tf.reduce_sum(sample, axis=2, keepdims=True))
