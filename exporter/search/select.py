"""Strategies that pick the extensions of the live hypotheses.

They pick twice the beam: each hypothesis ends in at most one way, so a full beam is left to go on. Greedy
search is a beam of one, and sampling is a beam of one in which an adjustment leaves a single token possible.
"""

from collections.abc import Callable, Sequence

import tensorflow as tf

from t2x.exporter.search.adjustments import Adjustment
from t2x.exporter.search.state import IMPOSSIBLE, Extensions, Goals, Hypotheses

Select = Callable[[tf.Tensor, Hypotheses, Goals], Extensions]

_BLOCK = 128


def select_plain(logits: tf.Tensor, live: Hypotheses, goals: Goals) -> Extensions:
    # Softmax has a kernel three times as fast as log-softmax's, and few of the logarithms are needed.
    return _best(tf.nn.softmax(logits), live.scores, tf.math.log, padding=0.0)


def select_adjusted(adjustments: Sequence[Adjustment]) -> Select:
    def select(logits: tf.Tensor, live: Hypotheses, goals: Goals) -> Extensions:
        vocab = logits.shape[1]
        log_probs = tf.reshape(tf.nn.log_softmax(logits), [-1, tf.shape(live.scores)[1], vocab])
        for adjust in adjustments:
            log_probs = adjust(log_probs, live, goals)
        return _best(tf.reshape(log_probs, [-1, vocab]), live.scores, tf.identity, padding=IMPOSSIBLE)

    return select


def _best(
    values: tf.Tensor, so_far: tf.Tensor, to_log_prob: Callable[[tf.Tensor], tf.Tensor], padding: float
) -> Extensions:
    """Top-k over values [batch * beam, vocab] added to so_far [batch, beam], in two stages.

    The best k entries lie in the k blocks with the highest maxima, and a maximum costs far less than a top-k.
    """
    batch, beam = tf.unstack(tf.shape(so_far))
    vocab = values.shape[1]
    block = min(_BLOCK, vocab)
    blocks = -(-vocab // block)
    if vocab % block:
        values = tf.concat([values, tf.fill([batch * beam, blocks * block - vocab], padding)], axis=1)
    values = tf.reshape(values, [batch, beam * blocks, block])

    maxima = (
        to_log_prob(tf.reshape(tf.reduce_max(values, axis=2), [batch, beam, blocks])) + so_far[:, :, None]
    )
    chosen = tf.math.top_k(tf.reshape(maxima, [batch, -1]), beam * min(2, blocks)).indices
    offsets = tf.gather(so_far, chosen // blocks, batch_dims=1)
    inside = to_log_prob(tf.gather(values, chosen, batch_dims=1)) + offsets[:, :, None]
    log_probs, places = tf.math.top_k(tf.reshape(inside, [batch, -1]), 2 * beam)

    best_blocks = tf.gather(chosen, places // block, batch_dims=1)
    # Padding is picked only when too few tokens are possible, and must still be a valid id.
    tokens = tf.minimum(best_blocks % blocks * block + places % block, vocab - 1)
    return Extensions(log_probs, best_blocks // blocks, tokens)
