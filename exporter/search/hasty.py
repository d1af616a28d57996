"""The int8 mode's plain search spends no time on hypotheses that are too far behind to win."""

import tensorflow as tf

from t2x.exporter.search.finish import Transformers, last_wanted
from t2x.exporter.search.state import Goals, Hypotheses

_FREE_TOKENS = 2
_WIDEST_GAP = 3.0  # in log-probability: 20 times less likely


def worth_a_step(live: Hypotheses, goals: Goals) -> tf.Tensor:
    """[batch, beam]. Whoever asks for alternatives gets the whole beam."""
    return (live.scores >= live.scores[:, :1] - _WIDEST_GAP) | (goals.n_best > 1)[:, None]


class HastyTransformers(Transformers):
    """Also stops once the best live hypothesis would trail the n_best even with two free tokens.

    Transformers waits for a whole beam. A length_norm above 1 rewards length too much for this guess.
    """

    def is_done(
        self, best_live: tf.Tensor, finished: tf.Tensor, length: tf.Tensor, goals: Goals
    ) -> tf.Tensor:
        hoped = best_live / self.divisor(length + _FREE_TOKENS, tf.shape(finished)[1], goals)
        hopeless = (hoped < last_wanted(finished, goals)) & (goals.length_norm <= 1)
        return hopeless | super().is_done(best_live, finished, length, goals)
