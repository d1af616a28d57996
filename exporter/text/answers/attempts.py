"""Keeps the best answer for each segment, and plans further attempts for those that fail a check.

There are two rounds. In the first, each segment has one attempt. In the second, each that failed has one for
every remedy that suits its faults; they run side by side, since a round costs more than a few sentences do.
"""

from enum import IntEnum
from functools import partial
from typing import NamedTuple

import tensorflow as tf

from t2x.exporter.decode.translator import Candidates
from t2x.exporter.model.options import Options
from t2x.exporter.ops.parts import join
from t2x.exporter.ops.strings import matches
from t2x.exporter.ops.tracing import put_rows, take_rows, traced_once, true_indices
from t2x.exporter.ops.vectors import as_int, starts_run
from t2x.exporter.ops.words import UNSPACED
from t2x.exporter.search.rules import RETRY_BEAM
from t2x.exporter.search.state import IMPOSSIBLE
from t2x.exporter.text.answers.appearance import like_sources
from t2x.exporter.text.answers.checks import Faults, find_faults
from t2x.exporter.text.answers.joining import Answers, join_alternatives
from t2x.exporter.text.answers.numbers import hide_changed_numbers
from t2x.exporter.text.answers.placement import Placed, place_spans
from t2x.exporter.text.answers.seams import mend_seams
from t2x.exporter.text.answers.stand_ins import StandIns
from t2x.exporter.text.answers.wording import Wording, word_segments
from t2x.exporter.text.cutting.overlong import CLAUSE_END, halve
from t2x.exporter.text.segments import Segments
from t2x.signatures.limits import Limits

# A longer sentence is tried again in halves: what it lost was mostly left out with a clause, and a round
# lasts as long as its longest text. A shorter one is halved only between its clauses.
_LONG_CHARACTERS = 120


class Remedy(IntEnum):
    """Of two answers with equal faults, that of the earlier remedy is kept."""

    NONE = 0
    OTHER_STAND_INS = 1
    OTHER_HYPOTHESES = 2
    HALVES = 3
    HIDDEN_NUMBERS = 4


class Attempts(NamedTuple):
    """All are [attempts]."""

    owners: tf.Tensor  # the index of the segment
    remedies: tf.Tensor
    segments: Segments


class Revision(NamedTuple):
    waiting: Attempts
    best: Answers  # [segments]
    weights: tf.Tensor  # [segments]: of the best answer's faults

    def is_unfinished(self) -> tf.Tensor:
        return tf.size(self.waiting.owners) > 0


class Questions(NamedTuple):
    """What the model is to translate in one round: each attempt's text, or its two halves."""

    texts: tf.Tensor
    options: Options
    attempts: tf.Tensor  # the index of each one's attempt
    wording: Wording  # [attempts]


class Reviser:
    """From `start`, alternate `ask` and `judge` while the revision `is_unfinished`."""

    def __init__(self, stand_ins: StandIns, limits: Limits) -> None:
        self._slots = limits.max_n_best
        self._beam = min(RETRY_BEAM, limits.max_beam_size)
        self._has_other_style = len(stand_ins.styles) > 1
        self.word = traced_once(partial(word_segments, stand_ins))

    def start(self, segments: Segments) -> Revision:
        owners = tf.range(tf.size(segments.rows))
        waiting = Attempts(owners, tf.zeros_like(owners), segments)
        return Revision(
            waiting, Answers.blank(tf.size(owners), self._slots), tf.fill(tf.shape(owners), tf.int32.max)
        )

    def ask(self, now: Revision, segment_options: Options) -> Questions:
        owners, remedies, segments = now.waiting
        options, again = take_rows(segment_options, owners), remedies != Remedy.NONE
        # Every further attempt offers all its hypotheses.
        beam = tf.where(
            again & (options.temperature == 0), tf.maximum(options.beam_size, self._beam), options.beam_size
        )
        options = options.replace(
            beam_size=beam, n_best=tf.where(again, tf.minimum(beam, self._slots), options.n_best)
        )
        wording = self.word(segments, options, as_int(remedies == Remedy.OTHER_STAND_INS))

        is_halved = (remedies == Remedy.HALVES) | (again & _is_long(segments.skeletons))
        texts, attempts = tf.cond(
            tf.reduce_any(is_halved),
            lambda: halve(wording.texts, is_halved),
            lambda: (wording.texts, tf.range(tf.size(owners))),
        )
        texts = tf.where(tf.gather(is_halved, attempts), tf.strings.strip(texts), texts)
        options = take_rows(wording.options, attempts)
        options = options.replace(prefix=tf.where(starts_run(attempts), options.prefix, ""))
        return Questions(texts, options, attempts, wording)

    def judge(
        self, now: Revision, questions: Questions, candidates: Candidates, n_best: tf.Tensor
    ) -> Revision:
        """`n_best` is [segments]."""
        owners, remedies, segments = now.waiting
        answers, sources = _join_halves(candidates, questions, tf.size(owners))
        options = questions.wording.options

        # In the first round the model's own choice is judged, and its alternatives only follow it.
        places = tf.where((answers.scores > IMPOSSIBLE) & ~segments.untouched[:, None])
        attempts, slots = tf.unstack(tf.cast(places, tf.int32), axis=1)
        written, truncated = (tf.gather_nd(each, places) for each in (answers.texts, answers.truncated))
        placed = _finish(written, attempts, segments, questions.wording)
        given = take_rows((segments.skeletons, sources), attempts)
        faults = find_faults(*given, written, truncated, placed, options.of_rows(attempts))
        is_first = tf.gather(remedies == Remedy.NONE, attempts)
        # A hidden number that the model does not place is no better off than before.
        in_vain = tf.gather(remedies == Remedy.HIDDEN_NUMBERS, attempts) & (faults.lost_spans > 0)
        weights = tf.where(in_vain | (is_first & (slots > 0)), tf.int32.max, faults.weights())
        answers = answers._replace(texts=tf.tensor_scatter_nd_update(answers.texts, places, placed.texts))

        # An answer that is not checked, or that has an error, stands as it is.
        firsts = true_indices(remedies == Remedy.NONE)
        best = _put(now.best, firsts, take_rows(answers, firsts))
        chosen = _better(tf.gather(owners, attempts), weights, now.weights)
        attempts, slots, written, weights, faults = take_rows(
            (attempts, slots, written, weights, faults), chosen
        )
        improved = tf.gather(owners, attempts)
        kept = _from_slot(take_rows(answers, attempts), slots, tf.gather(n_best, improved))
        best = _put(best, improved, kept._replace(warnings=faults.warnings))

        failed = true_indices((weights > 0) & tf.gather(is_first, chosen))
        waiting = self._remedy(segments, *take_rows((attempts, written, faults), failed))
        return Revision(waiting, best, put_rows(now.weights, improved, weights))

    def _remedy(self, segments: Segments, failed: tf.Tensor, written: tf.Tensor, faults: Faults) -> Attempts:
        """`failed` holds the indices of segments, and the others hold each one's first answer."""
        skeletons = tf.gather(segments.skeletons, failed)
        is_long = _is_long(skeletons)
        has_clauses = matches(skeletons, f".{{15,}}(?:{CLAUSE_END}).{{15,}}")
        suits = {
            Remedy.OTHER_STAND_INS: (faults.lost_spans > 0) & self._has_other_style,
            Remedy.OTHER_HYPOTHESES: ~is_long,
            Remedy.HALVES: (has_clauses & (faults.is_short | faults.runs_away)) | is_long,
            Remedy.HIDDEN_NUMBERS: faults.changed_numbers > 0,
        }
        which, kinds = tf.unstack(tf.cast(tf.where(tf.stack(list(suits.values()), axis=1)), tf.int32), axis=1)
        owners, remedies = tf.gather(failed, which), tf.gather(list(suits), kinds)
        again, hides = segments.take(owners), remedies == Remedy.HIDDEN_NUMBERS
        hidden = tf.cond(
            tf.reduce_any(hides),
            lambda: hide_changed_numbers(again, tf.gather(written, which), hides),
            lambda: again,
        )
        return Attempts(owners, remedies, hidden)


def _is_long(skeletons: tf.Tensor) -> tf.Tensor:
    return tf.strings.length(skeletons, "UTF8_CHAR") > _LONG_CHARACTERS


def _join_halves(candidates: Candidates, questions: Questions, count: tf.Tensor) -> tuple[Answers, tf.Tensor]:
    """Each attempt's answers, and what the model read for them."""
    texts, scores, truncated, errors, sources = candidates
    attempts = questions.attempts
    spaced = ~starts_run(attempts) & ~matches(texts[:, 0], f"[{UNSPACED}].*")
    gaps = tf.where(spaced, " ", "")
    texts = mend_seams(texts, questions.texts, gaps, attempts)
    answers = Answers(texts, scores, truncated, tf.fill(tf.shape(errors), ""), errors)
    return join_alternatives(answers, gaps, attempts, count), join(gaps + sources, attempts, count)


def _finish(written: tf.Tensor, attempts: tf.Tensor, segments: Segments, wording: Wording) -> Placed:
    """What the model wrote for these attempts, with the looks and the spans of their segments."""
    skeletons, read, counts, recased, formats = take_rows(
        (
            segments.skeletons,
            wording.texts,
            segments.span_counts,
            wording.options.recased,
            wording.options.format,
        ),
        attempts,
    )
    texts, is_html = like_sources(written, skeletons, read, recased), formats == "html"
    needy = true_indices((counts > 0) | is_html)

    def place() -> Placed:
        chosen = take_rows((texts, attempts, is_html), needy)
        placed = place_spans(*chosen, segments, wording.naming, wording.setting)
        return Placed(
            put_rows(texts, needy, placed.texts), placed.guessed, tf.gather(needy, placed.guessed_in)
        )

    return tf.cond(tf.size(needy) > 0, place, lambda: Placed(texts, texts[:0], needy))


def _better(owners: tf.Tensor, weights: tf.Tensor, to_beat: tf.Tensor) -> tf.Tensor:
    """For each segment whose answers improve on `to_beat` [segments], the index of the first of the best."""
    count, indices = tf.size(to_beat), tf.range(tf.size(owners))
    lowest = tf.math.unsorted_segment_min(weights, owners, count)
    firsts = tf.math.unsorted_segment_min(
        indices, tf.where(weights == tf.gather(lowest, owners), owners, -1), count
    )
    return tf.boolean_mask(firsts, lowest < to_beat)


def _from_slot(answers: Answers, firsts: tf.Tensor, counts: tf.Tensor) -> Answers:
    """At most `counts` of each answer's alternatives, from the slot `firsts` on."""
    width = tf.shape(answers.scores)[1]
    slots = firsts[:, None] + tf.range(width)
    is_kept = (slots < width) & (tf.range(width) < counts[:, None])
    texts, scores, truncated = (
        tf.gather(each, slots % width, batch_dims=1)
        for each in (answers.texts, answers.scores, answers.truncated)
    )
    return answers._replace(
        texts=tf.where(is_kept, texts, ""),
        scores=tf.where(is_kept, scores, IMPOSSIBLE),
        truncated=truncated & is_kept,
    )


def _put(answers: Answers, rows: tf.Tensor, new: Answers) -> Answers:
    return Answers(*(put_rows(old, rows, part) for old, part in zip(answers, new, strict=True)))
