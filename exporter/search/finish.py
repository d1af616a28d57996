"""Strategies that score finished hypotheses and say when a sentence is done, each as its toolkit does."""

from typing import Protocol

import tensorflow as tf

from t2x.exporter.search import rules
from t2x.exporter.search.state import IMPOSSIBLE, Goals


class Finish(Protocol):
    """`length` counts the tokens so far, the end token included. `finished` holds scores [batch, beam]."""

    def offers(
        self, log_probs: tf.Tensor, ended: tf.Tensor, finished: tf.Tensor, length: tf.Tensor, goals: Goals
    ) -> tf.Tensor:
        """The score with which each extension [batch, 2 * beam] may join the finished ones, or IMPOSSIBLE."""

    def is_done(
        self, best_live: tf.Tensor, finished: tf.Tensor, length: tf.Tensor, goals: Goals
    ) -> tf.Tensor:
        """Which sentences [batch] stop before their length limit."""


class Tensor2Tensor:
    def offers(
        self, log_probs: tf.Tensor, ended: tf.Tensor, finished: tf.Tensor, length: tf.Tensor, goals: Goals
    ) -> tf.Tensor:
        # Its greedy search is a loop of its own, which ends only on the likeliest token and has no penalty.
        greedy = tf.shape(finished)[1] == 1
        may_end = ended & (_within_beam(finished) | ~greedy)
        penalty = tf.where(greedy, 1.0, self._penalty(length, goals))
        scores = tf.where(may_end, log_probs / penalty[:, None], IMPOSSIBLE)
        # If nothing has ended by the limit, the live hypotheses stand in with their raw log-probabilities.
        nothing_ended = tf.maximum(finished[:, 0], tf.reduce_max(scores, axis=1)) == IMPOSSIBLE
        return tf.where((nothing_ended & (length >= goals.max_steps))[:, None] & ~ended, log_probs, scores)

    def is_done(
        self, best_live: tf.Tensor, finished: tf.Tensor, length: tf.Tensor, goals: Goals
    ) -> tf.Tensor:
        last_wanted = tf.gather(finished, goals.n_best - 1, batch_dims=1)
        best_possible = best_live / self._penalty(goals.max_steps, goals)
        return last_wanted > tf.where(tf.shape(finished)[1] == 1, IMPOSSIBLE, best_possible)

    @staticmethod
    def _penalty(length: tf.Tensor, goals: Goals) -> tf.Tensor:
        return ((5.0 + tf.cast(length, tf.float32)) / 6.0) ** goals.length_norm


class Transformers:
    def __init__(self, rule: rules.TransformersFinish) -> None:
        self._early_stopping = rule.early_stopping

    def offers(
        self, log_probs: tf.Tensor, ended: tf.Tensor, finished: tf.Tensor, length: tf.Tensor, goals: Goals
    ) -> tf.Tensor:
        may_end = (ended | (length >= goals.max_steps)[:, None]) & _within_beam(finished)
        return tf.where(may_end, log_probs / self._penalty(length, goals)[:, None], IMPOSSIBLE)

    def is_done(
        self, best_live: tf.Tensor, finished: tf.Tensor, length: tf.Tensor, goals: Goals
    ) -> tf.Tensor:
        worst = finished[:, -1]
        full = worst > IMPOSSIBLE
        if self._early_stopping is True:
            return full
        if self._early_stopping == "never":
            length = tf.where(goals.length_norm > 0, goals.max_steps, length)
        return full & ((best_live / self._penalty(length, goals) <= worst) | (tf.shape(finished)[1] == 1))

    @staticmethod
    def _penalty(length: tf.Tensor, goals: Goals) -> tf.Tensor:
        return tf.cast(length, tf.float32) ** goals.length_norm


def _within_beam(finished: tf.Tensor) -> tf.Tensor:
    """True for the better half of the extensions."""
    beam = tf.shape(finished)[1]
    return tf.range(2 * beam) < beam


def finish_for(search_rules: rules.SearchRules) -> Finish:
    rule = search_rules.finish
    return Transformers(rule) if isinstance(rule, rules.TransformersFinish) else Tensor2Tensor()
