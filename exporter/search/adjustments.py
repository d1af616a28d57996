"""Small pieces that change the log-probabilities [batch, beam, vocab] of the next token."""

from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from t2x.exporter.search.state import IMPOSSIBLE, NO_TOKEN, Goals, Hypotheses
from t2x.exporter.tracing import widen

Adjustment = Callable[[tf.Tensor, Hypotheses, Goals], tf.Tensor]


def steps_taken(live: Hypotheses) -> tf.Tensor:
    return tf.shape(live.tokens)[2]


def when_needed(rows: tf.Tensor, log_probs: tf.Tensor, adjust: Callable[[], tf.Tensor]) -> tf.Tensor:
    """Spares the passes over the vocabulary when none of the rows [batch] needs them."""
    return tf.cond(tf.reduce_any(rows), adjust, lambda: log_probs)


def force(log_probs: tf.Tensor, tokens: tf.Tensor) -> tf.Tensor:
    """Leaves each sentence only its token [batch], at the model's own log-probability; NO_TOKEN leaves all."""
    others = (tokens[:, None] != tf.range(log_probs.shape[2])) & (tokens[:, None] != NO_TOKEN)
    return log_probs + tf.where(others, IMPOSSIBLE, 0.0)[:, None, :]


def _prefix_token(live: Hypotheses, goals: Goals) -> tf.Tensor:
    step = steps_taken(live)
    return widen(goals.prefix[:, step : step + 1], 1, NO_TOKEN)[:, 0]


def _ban(log_probs: tf.Tensor, ids: Sequence[int], rows: tf.Tensor) -> tf.Tensor:
    banned = np.isin(np.arange(log_probs.shape[2]), ids)
    return when_needed(
        rows, log_probs, lambda: log_probs + tf.where(rows[:, None, None] & banned, IMPOSSIBLE, 0.0)
    )


def force_prefix(log_probs: tf.Tensor, live: Hypotheses, goals: Goals) -> tf.Tensor:
    tokens = _prefix_token(live, goals)
    return when_needed(tokens != NO_TOKEN, log_probs, lambda: force(log_probs, tokens))


def ban_tokens(ids: Sequence[int]) -> Adjustment:
    """Bans hold after the prefix, which may hold any token."""
    return lambda log_probs, live, goals: _ban(log_probs, ids, _prefix_token(live, goals) == NO_TOKEN)


def ban_early_end(end_id: int) -> Adjustment:
    def adjust(log_probs: tf.Tensor, live: Hypotheses, goals: Goals) -> tf.Tensor:
        too_short = (steps_taken(live) < goals.min_steps) & (_prefix_token(live, goals) == NO_TOKEN)
        return _ban(log_probs, [end_id], too_short)

    return adjust
