"""How likely the model finds a given output."""

import math
from typing import NamedTuple

import tensorflow as tf

from t2x.exporter.decode.batches import Plan, run_in_batches
from t2x.exporter.model.model import Model
from t2x.exporter.model.options import Options
from t2x.exporter.ops.ragged import enclose, keep_values, row_ids
from t2x.exporter.ops.tracing import put_rows, row_lengths, take_rows, traced_once
from t2x.exporter.search.normalize import log_sum_exp
from t2x.exporter.search.state import NO_TOKEN

# Each target token has logits for the whole vocabulary, which also bounds a GPU's larger batches.
_BATCH_TOKENS = 384
_MOST_LOGITS = 2**27


class Scored(NamedTuple):
    """All are [pairs]."""

    source: tf.RaggedTensor
    target: tf.RaggedTensor  # with any forced first token, and the end token if that counts
    start: tf.Tensor
    first_is_forced: tf.Tensor
    deadline: tf.Tensor


class Scorer:
    def __init__(self, model: Model) -> None:
        self._model = model
        self.log_probs = traced_once(self._log_probs)
        self._score = traced_once(self._score_batch, inline=False)

    def pair(self, source: tf.RaggedTensor, targets: tf.Tensor, options: Options, *, ends: bool) -> Scored:
        """Unless it `ends`, a target is the start of an output."""
        model, end_id = self._model, self._model.spec.rules.end_id
        forced_first = model.languages.forced_first_ids(options)
        end = [end_id] if ends and end_id is not None else []
        target = enclose(model.writer.text_ids(targets, options), [forced_first], end)
        target = keep_values(target, target.values != NO_TOKEN)
        source, start = model.languages.starts(source, options)
        return Scored(source, target, start, forced_first != NO_TOKEN, options.deadline)

    def _log_probs(self, pairs: Scored) -> tf.Tensor:
        """Each pair must have tokens on both sides. One that is not reached by its deadline gets NaN."""
        sizes = tf.maximum(row_lengths(pairs.source), row_lengths(pairs.target))
        fitting = max(_MOST_LOGITS // self._model.network.vocab_size, _BATCH_TOKENS)
        tokens = min(self._model.batch_factor * _BATCH_TOKENS, fitting)
        plan = Plan(tf.zeros_like(sizes), sizes, tokens // sizes, pairs.deadline)
        blank = (tf.constant([math.nan]),)
        (log_probs,), places = run_in_batches(self._score, pairs, plan, blank, self._model.cores)
        return tf.gather(log_probs, places)

    def _score_batch(self, pairs: Scored, rows: tf.Tensor) -> tuple[tf.Tensor]:
        source, target, starts, first_is_forced, _ = take_rows(pairs, rows)
        shifted = put_rows(tf.roll(target.values, 1, 0), target.row_starts(), starts)
        logits = self._model.network.forced_logits(source, target.with_values(shifted))
        log_probs = tf.gather(logits, target.values, batch_dims=1) - log_sum_exp(logits)[:, 0]
        # The search takes a forced first token as certain, so it costs nothing here either.
        forced = tf.where(first_is_forced, tf.gather(log_probs, target.row_starts()), 0.0)
        return (tf.math.segment_sum(log_probs, row_ids(target)) - forced,)
