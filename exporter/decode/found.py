"""What the searches found: from each batch's padded tensors, through flat vectors, to all rows in order."""

from functools import partial
from typing import NamedTuple, Self

import tensorflow as tf

from t2x.exporter.search.rules import SearchRules
from t2x.exporter.search.state import IMPOSSIBLE, NO_TOKEN, is_among
from t2x.exporter.search.trace import FIELDS


class Found(NamedTuple):
    """The best outputs of each row, best first, in `slots` places. An empty place scores IMPOSSIBLE."""

    ids: tf.RaggedTensor  # [rows * slots, (tokens)], without the end token
    scores: tf.Tensor  # [rows, slots]
    ended: tf.Tensor  # [rows, slots]: by the end token
    places: tf.Tensor  # [all tokens]: the place in the row's phrases that the grid met by it, or NOWHERE
    trace: tf.RaggedTensor  # [rows, (entries), fields], for the rows that ask for one


class Searched(NamedTuple):
    """What every variant of the search returns for a batch."""

    tokens: tf.Tensor  # [batch, outputs, steps]
    scores: tf.Tensor  # [batch, outputs]
    places: tf.Tensor  # [batch, outputs, steps]
    trace: tf.Tensor  # [batch, fields, entries]

    def best(self, counts: tf.Tensor, slots: int) -> "Searched":
        """Each row's first `counts` [batch] outputs, in `slots` places."""
        slot = tf.range(slots)
        within = tf.minimum(slot, tf.shape(self.scores)[1] - 1)
        tokens, scores, places = (tf.gather(each, within, axis=1) for each in self[:3])
        filled = (slot < counts[:, None]) & tf.math.is_finite(scores)
        return Searched(tokens, tf.where(filled, scores, IMPOSSIBLE), places, self.trace)


class Flat(NamedTuple):
    """A batch's part of `Found`, as vectors that are joined to those of the other batches."""

    tokens: tf.Tensor
    places: tf.Tensor
    lengths: tf.Tensor
    scores: tf.Tensor
    ended: tf.Tensor
    trace: tf.Tensor
    trace_lengths: tf.Tensor  # one for each row

    @classmethod
    def blank(cls, slots: int) -> Self:
        """A row without outputs."""
        none, lengths = tf.range(0), tf.zeros([slots], tf.int64)
        scores, ended = tf.fill([slots], IMPOSSIBLE), tf.zeros([slots], tf.bool)
        return cls(none, none, lengths, scores, ended, tf.zeros([0]), lengths[:1])

    @classmethod
    def of(cls, batch: Searched, rules: SearchRules, max_steps: tf.Tensor) -> Self:
        tokens, scores, places, trace = batch
        is_end = is_among(tokens, rules.end_ids)
        is_text = (scores > IMPOSSIBLE)[:, :, None] & (tokens != NO_TOKEN) & ~is_end
        if rules.scores_past_limit:
            is_text &= tf.range(tf.shape(tokens)[2]) < max_steps[:, None, None] - 1
        lengths = tf.math.count_nonzero(is_text, axis=2)
        ended = tf.reduce_any(is_end, axis=2)
        if rules.forces_end:
            ended &= tf.cast(lengths, tf.int32) + 1 < max_steps[:, None]
        text_places, is_entry = tf.where(is_text), trace[:, 0] > IMPOSSIBLE
        results = cls(
            tokens=tf.gather_nd(tokens, text_places),
            places=tf.gather_nd(places, text_places),
            lengths=lengths,
            scores=scores,
            ended=ended,
            trace=tf.gather_nd(tf.transpose(trace, [0, 2, 1]), tf.where(is_entry)),
            trace_lengths=tf.math.count_nonzero(is_entry, axis=1),
        )
        return cls(*(tf.reshape(result, [-1]) for result in results))

    def in_order(self, order: tf.Tensor, slots: int) -> Found:
        """`order` [rows] is each row's place here."""
        outputs = order[:, None] * slots + tf.range(slots)
        ragged = partial(tf.RaggedTensor.from_row_lengths, validate=False)
        both = ragged(tf.stack([self.tokens, self.places], 1), self.lengths)
        both = tf.gather(both, tf.reshape(outputs, [-1]))
        return Found(
            ids=both.with_values(both.values[:, 0]),
            scores=tf.gather(self.scores, outputs),
            ended=tf.gather(self.ended, outputs),
            places=both.values[:, 1],
            trace=tf.gather(ragged(tf.reshape(self.trace, [-1, len(FIELDS)]), self.trace_lengths), order),
        )
