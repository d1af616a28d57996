"""The int8 mode's stop rule for Transformers' models, which waits for no hypothesis that nobody reads."""

import tensorflow as tf

from t2x.exporter.search.finish import Transformers
from t2x.exporter.search.state import Goals

_FREE_TOKENS = 2


class HastyTransformers(Transformers):
    """Also stops once the best live hypothesis would trail the n_best even with two free tokens.

    Transformers waits for a whole beam. A length_norm above 1 rewards length too much for this guess.
    """

    def is_done(
        self, best_live: tf.Tensor, finished: tf.Tensor, length: tf.Tensor, goals: Goals
    ) -> tf.Tensor:
        last_wanted = tf.gather(finished, goals.n_best - 1, batch_dims=1)
        hoped = best_live / self.divisor(length + _FREE_TOKENS, tf.shape(finished)[1], goals)
        hopeless = (hoped < last_wanted) & (goals.length_norm <= 1)
        return hopeless | super().is_done(best_live, finished, length, goals)
