"""Strategies that pick the extensions of the live hypotheses.

They pick twice the beam: each hypothesis ends in at most one way, so a full beam is left to go on. Greedy
search is a beam of one, and sampling is a beam of one in which an adjustment leaves a single token possible.
"""

from collections.abc import Callable, Sequence

import tensorflow as tf

from t2x.exporter.search.adjustments import Adjustment
from t2x.exporter.search.state import IMPOSSIBLE, Extensions, Goals, Hypotheses, Odds

Select = Callable[[tf.Tensor, Hypotheses, Goals], Extensions]

_BLOCK = 128


def select_best(adjustments: Sequence[Adjustment]) -> Select:
    def select(logits: tf.Tensor, live: Hypotheses, goals: Goals) -> Extensions:
        beam = tf.shape(live.scores)[1]
        odds = Odds(tf.reshape(logits, [-1, beam, logits.shape[1]]), tf.zeros_like(live.scores)[:, :, None])
        for adjust in adjustments:
            odds = adjust(odds, live, goals)
        return best_extensions(odds, live.scores, 2 * beam)

    return select


def best_extensions(odds: Odds, so_far: tf.Tensor, count: tf.Tensor) -> Extensions:
    """The `count` best sums of a hypothesis's score [batch, beam] and a token's log-probability.

    The best k entries lie in the k blocks with the highest maxima, and a maximum costs far less than a top-k.
    """
    batch, beam = tf.unstack(tf.shape(so_far))
    logits, vocab = odds.logits, odds.logits.shape[2]
    block = min(_BLOCK, vocab)
    blocks = -(-vocab // block)
    if vocab % block:
        logits = tf.concat([logits, tf.fill([batch, beam, blocks * block - vocab], IMPOSSIBLE)], axis=2)
    logits = tf.reshape(logits, [batch, beam * blocks, block])
    # A dead hypothesis may have no possible token, and then no normalizer.
    offsets = tf.where(so_far > IMPOSSIBLE, so_far - odds.normalizer[:, :, 0], IMPOSSIBLE)

    maxima = tf.reshape(tf.reduce_max(logits, axis=2), [batch, beam, blocks]) + offsets[:, :, None]
    chosen = tf.math.top_k(tf.reshape(maxima, [batch, -1]), tf.minimum(count, beam * blocks)).indices
    inside = (
        tf.gather(logits, chosen, batch_dims=1)
        + tf.gather(offsets, chosen // blocks, batch_dims=1)[:, :, None]
    )
    log_probs, places = tf.math.top_k(tf.reshape(inside, [batch, -1]), count)

    best_blocks = tf.gather(chosen, places // block, batch_dims=1)
    # Padding is picked only when too few tokens are possible, and must still be a valid id.
    tokens = tf.minimum(best_blocks % blocks * block + places % block, vocab - 1)
    return Extensions(log_probs, best_blocks // blocks, tokens)
