"""The int8 mode's plain search spends no time on hypotheses that are too far behind to win."""

import tensorflow as tf

from t2x.exporter.search.finish import Transformers, last_wanted
from t2x.exporter.search.state import DecodeParams, Hypotheses

_FREE_TOKENS = 2
_WIDEST_GAP = 1.0  # in log-probability; 1.5 is a sixth slower for the same BLEU, and 0.6 loses 0.4 of it
_COMPARED_TOKENS = 8


def worth_a_step(live: Hypotheses, params: DecodeParams) -> tf.Tensor:
    """[batch, beam]. Whoever asks for alternatives gets the whole beam.

    Two hypotheses that end alike mostly go on alike, and then the one behind stays behind. So each last token
    that they share halves the gap that is allowed between them.
    """
    latest = live.tokens[:, :, -_COMPARED_TOKENS:]
    same = tf.cast(latest[:, :, None] == latest[:, None], tf.float32)  # [batch, beam, rival, tokens]
    shared = tf.reduce_sum(tf.math.cumprod(same, axis=3, reverse=True), axis=3)
    needed = tf.reduce_max(live.scores[:, None] - _WIDEST_GAP * 0.5**shared, axis=2)
    return (live.scores >= needed) | (params.n_best > 1)[:, None]


class PruningTransformers(Transformers):
    """Also stops once the best live hypothesis would trail the n_best even with two free tokens.

    Transformers waits for a whole beam. A length_norm above 1 rewards length too much for this guess.
    """

    def is_done(
        self, best_live: tf.Tensor, finished: tf.Tensor, length: tf.Tensor, params: DecodeParams
    ) -> tf.Tensor:
        beam = tf.shape(finished)[1]
        hoped = best_live / self.divisor(length + _FREE_TOKENS, beam, params)
        hopeless = (hoped < last_wanted(finished, params)) & (params.length_norm <= 1)
        # With their rivals dropped, unlikely endings can fill the beam while the best hypothesis is live.
        leads = (best_live / self.divisor(length, beam, params) > finished[:, 0]) & (params.n_best == 1)
        return hopeless | (super().is_done(best_live, finished, length, params) & ~leads)
