"""Puts each row together again from its gaps and the answers for its segments."""

from typing import NamedTuple

import tensorflow as tf

from t2x.exporter.ops.parts import join
from t2x.exporter.ops.strings import matches
from t2x.exporter.ops.vectors import as_int, count_each, first_of_each, following, starts_run
from t2x.exporter.search.state import IMPOSSIBLE
from t2x.exporter.text.answers.seams import mend_seams
from t2x.exporter.text.cutting.cutter import Cut
from t2x.exporter.text.spans.attributes import put_in_values


class Answers(NamedTuple):
    """For some segments, or some rows."""

    texts: tf.Tensor  # [count, slots], best first
    scores: tf.Tensor  # [count, slots]; IMPOSSIBLE in an empty slot
    truncated: tf.Tensor  # [count, slots]
    warnings: tf.Tensor  # [count]: about the best text, each with its line end
    error: tf.Tensor  # [count]

    @classmethod
    def blank(cls, count: tf.Tensor, slots: int) -> "Answers":
        shape, empty = [count, slots], tf.fill([count], "")
        return cls(tf.fill(shape, ""), tf.fill(shape, IMPOSSIBLE), tf.fill(shape, False), empty, empty)


def answer_rows(cut: Cut, answers: Answers, is_html: tf.Tensor) -> Answers:
    """A row [batch] without segments is its own, certain, translation."""
    rows, batch = cut.segments.rows, tf.size(cut.errors)
    gaps = cut.gaps_before()
    # Chinese and Japanese put no space between sentences, but a translation into English needs one.
    touches_next = (following(gaps) == "") & ~following(starts_run(rows))
    touches_next &= matches(cut.segments.skeletons, r".*[\x{3000}-\x{FFEF}][”’]?")
    spaces = tf.where(touches_next[:, None] & matches(answers.texts, r".*[!-~][”’“»]?"), " ", "")

    mended = mend_seams(answers.texts, cut.segments.skeletons, gaps, rows)
    joined = join_alternatives(answers._replace(texts=mended + spaces), gaps, rows, batch)
    errors = cut.errors + joined.error
    scores = tf.where(errors[:, None] == "", joined.scores, IMPOSSIBLE)
    last_gaps = tf.gather(cut.gaps, tf.cumsum(count_each(rows, batch)) + tf.range(batch))
    texts = tf.where(scores > IMPOSSIBLE, joined.texts + last_gaps[:, None], "")
    whole = tf.cond(
        tf.reduce_any(is_html),
        lambda: tf.reshape(put_in_values(tf.reshape(texts, [-1])), tf.shape(texts)),
        lambda: texts,
    )
    warnings = tf.where(errors == "", tf.strings.strip(joined.warnings), "")
    return Answers(whole, scores, joined.truncated, warnings, errors)


def join_alternatives(answers: Answers, gaps: tf.Tensor, owners: tf.Tensor, count: tf.Tensor) -> Answers:
    """Joins the answers of each of `count` owners, each after its gap.

    Alternative k takes every answer's k-th best, or its best where it has fewer, and the scores add up.
    """
    slots = tf.shape(answers.scores)[1]
    filled, errors = answers.scores > IMPOSSIBLE, first_of_each(answers.error, owners, count)
    offered = (tf.math.unsorted_segment_max(as_int(filled), owners, count) > 0) | (tf.range(slots) == 0)
    offered &= (errors == "")[:, None]
    texts, scores, truncated = (
        tf.where(tf.gather(offered, owners) & ~filled, each[:, :1], each)
        for each in (answers.texts, answers.scores, answers.truncated)
    )
    texts = join(gaps[:, None] + texts, owners[:, None] * slots + tf.range(slots), count * slots)
    return Answers(
        texts=tf.where(offered, tf.reshape(texts, [count, slots]), ""),
        scores=tf.where(offered, tf.math.unsorted_segment_sum(scores, owners, count), IMPOSSIBLE),
        truncated=tf.math.unsorted_segment_max(as_int(truncated), owners, count) > 0,
        warnings=join(answers.warnings, owners, count),
        error=errors,
    )
