"""Runs the search over all the rows of a request, and turns what it finds into text."""

import os
from collections.abc import Mapping
from typing import NamedTuple

import tensorflow as tf

from t2x.exporter.graph.batches import Plan, run_in_batches
from t2x.exporter.graph.messages import valid_utf8
from t2x.exporter.graph.model import Model
from t2x.exporter.search.sampling import fill_in_seeds
from t2x.exporter.search.state import IMPOSSIBLE, NO_TOKEN, Goals
from t2x.exporter.search.stop import find_stop
from t2x.exporter.search.variants import full_search, needs_full_search, plain_search
from t2x.exporter.tracing import row_lengths, take_rows, traced_once, widen

# A batch is large enough for the products to outweigh reading the weights, and small enough to stay in cache.
_BATCH_HYPOTHESES = int(os.environ.get("BH", 128))
_BATCH_TOKENS = int(os.environ.get("BT", 2560))


class Job(NamedTuple):
    source: tf.RaggedTensor  # ids [rows, (tokens)]
    goals: Goals
    beam_size: tf.Tensor  # [rows]


class Found(NamedTuple):
    """The best outputs of each row, best first, in `slots` places. An empty place scores IMPOSSIBLE."""

    ids: tf.RaggedTensor  # [rows * slots, (tokens)], without the end token
    texts: tf.Tensor  # [rows, slots]
    scores: tf.Tensor  # [rows, slots]
    ended: tf.Tensor  # [rows, slots]: by the end token or the stop text, not by the length limit


class Decoder:
    def __init__(self, model: Model, slots: int) -> None:
        self._model = model
        self._slots = slots
        self._rules = model.spec.rules
        forces_first = model.languages.forces_first
        # Not inlined, so that the server prepares a variant only when a request first needs it.
        self._plain = traced_once(plain_search(model.network, self._rules, forces_first), inline=False)
        full = full_search(model.network, self._rules, forces_first, model.target_tokenizer)
        self._full = traced_once(full, inline=False)
        self.decode = traced_once(self._decode)

    def job(
        self,
        source: tf.RaggedTensor,
        options: Mapping[str, tf.Tensor],
        history: tf.Tensor,
        max_steps: tf.Tensor,
    ) -> Job:
        """The search starts from the last token of each row's history [rows, tokens]."""
        forced_first = self._model.languages.forced_first_ids(options)
        prefix = self._model.target_tokenizer.tokenize(options["prefix"])
        width = tf.minimum(prefix.bounding_shape(1, out_type=tf.int32), self._model.limits.max_output_tokens)
        prefix = prefix.to_tensor(NO_TOKEN, shape=tf.stack([-1, width]))
        if self._model.languages.forces_first:
            after_first = tf.pad(prefix, [[0, 0], [1, 0]], constant_values=NO_TOKEN)
            prefix = tf.where(
                forced_first[:, None] == NO_TOKEN, widen(prefix, width + 1, NO_TOKEN), after_first
            )
        derived = {
            "first_token": tf.reduce_max(history[:, -1:], axis=1),
            "history": history,
            "forced_first": forced_first,
            "max_steps": tf.maximum(max_steps, 1),
            "min_steps": options["min_length"] - int(self._rules.length_counts_start),
            "prefix": prefix,
            "seed": fill_in_seeds(options["seed"]),
        }
        known = {**options, **derived}
        return Job(source, Goals(*(known[name] for name in Goals._fields)), options["beam_size"])

    def _decode(self, job: Job) -> Found:
        full = needs_full_search(job.goals)
        forced_steps = tf.reduce_sum(tf.cast(job.goals.prefix != NO_TOKEN, tf.int32), axis=1)
        sizes = tf.reduce_max([row_lengths(job.source), forced_steps, job.goals.min_steps], axis=0)
        capacities = tf.minimum(_BATCH_HYPOTHESES // job.beam_size, _BATCH_TOKENS // tf.maximum(sizes, 1))
        plan = Plan(2 * job.beam_size + tf.cast(full, tf.int32), sizes, capacities)
        (tokens, lengths, scores, ended), places = run_in_batches(
            self._search_batch,
            (job, full),
            plan,
            (tf.int32, tf.int32, tf.float32, tf.bool),
            self._model.settings.parallel_batches,
        )
        slots = places[:, None] * self._slots + tf.range(self._slots)
        ids = tf.RaggedTensor.from_row_lengths(tokens, tf.cast(lengths, tf.int64), validate=False)
        ids = tf.gather(ids, tf.reshape(slots, [-1]))
        texts = tf.reshape(self._model.target_tokenizer.detokenize(ids), [-1, self._slots])
        texts, stopped = self._cut_at_stop(texts, job.goals.stop)
        return Found(ids, valid_utf8(texts), tf.gather(scores, slots), tf.gather(ended, slots) | stopped)

    def _search_batch(self, shared: tuple[Job, tf.Tensor], rows: tf.Tensor) -> tuple[tf.Tensor, ...]:
        (source, goals, beam_size), full = take_rows(shared, rows)
        beam = beam_size[0]
        found = tf.cond(
            full[0], lambda: self._full(source, goals, beam), lambda: self._plain(source, goals, beam)
        )
        slot = tf.range(self._slots)
        scores = widen(found.scores, self._slots, IMPOSSIBLE)[:, : self._slots]
        filled = (slot < goals.n_best[:, None]) & tf.math.is_finite(scores)
        tokens = tf.gather(found.tokens, tf.minimum(slot, beam - 1), axis=1)
        is_end = (
            tf.zeros_like(tokens, tf.bool) if self._rules.end_id is None else tokens == self._rules.end_id
        )
        is_text = filled[:, :, None] & (tokens != NO_TOKEN) & ~is_end
        lengths = tf.reduce_sum(tf.cast(is_text, tf.int32), axis=2)
        ended = tf.reduce_any(is_end, axis=2)
        if self._rules.forces_end:
            ended &= lengths + 1 < goals.max_steps[:, None]
        results = (
            tf.gather_nd(tokens, tf.where(is_text)),
            lengths,
            tf.where(filled, scores, IMPOSSIBLE),
            ended,
        )
        return tuple(tf.reshape(result, [-1]) for result in results)

    def _cut_at_stop(self, texts: tf.Tensor, stops: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        def find() -> tf.Tensor:
            each = tf.broadcast_to(stops[:, None], tf.shape(texts))
            return tf.reshape(find_stop(tf.reshape(texts, [-1]), tf.reshape(each, [-1])), tf.shape(texts))

        ends = tf.cond(tf.reduce_any(stops != ""), find, lambda: tf.fill(tf.shape(texts), -1))
        # A negative length keeps the whole text.
        return tf.strings.substr(texts, tf.zeros_like(ends), ends), ends >= 0
