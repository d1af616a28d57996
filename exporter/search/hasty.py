"""The int8 mode's stop rule for Transformers' models, which does not wait for hypotheses that nobody reads."""

import tensorflow as tf

from t2x.exporter.search.finish import Transformers
from t2x.exporter.search.state import Goals

_FREE_TOKENS = 2


class HastyTransformers(Transformers):
    """Also stops once the best live hypothesis would trail the n_best finished ones even with two free tokens.

    Transformers goes on until a whole beam has finished. A length_norm above 1 rewards length too much to guess.
    """

    def is_done(
        self, best_live: tf.Tensor, finished: tf.Tensor, length: tf.Tensor, goals: Goals
    ) -> tf.Tensor:
        last_wanted = tf.gather(finished, goals.n_best - 1, batch_dims=1)
        hoped = best_live / self.divisor(length + _FREE_TOKENS, tf.shape(finished)[1], goals)
        hopeless = (hoped < last_wanted) & (goals.length_norm <= 1)
        return hopeless | super().is_done(best_live, finished, length, goals)
