"""What can be seen to be wrong with an answer, without knowing either language."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from t2x.exporter.model.options import Options
from t2x.exporter.ops.parts import join
from t2x.exporter.ops.ragged import row_ids
from t2x.exporter.ops.row_errors import valid_utf8
from t2x.exporter.ops.strings import matches
from t2x.exporter.ops.vectors import as_int, count_each
from t2x.exporter.ops.words import tidy_spaces
from t2x.exporter.text.answers.numbers import changed_numbers
from t2x.exporter.text.answers.placement import Placed
from t2x.exporter.text.answers.stand_ins import without_names

# Lengths are in letters of an alphabet, of which a character in these scripts is worth about three.
_DENSE = r"[\x{3040}-\x{30FF}\x{3400}-\x{9FFF}\x{AC00}-\x{D7AF}]"
# Wide enough for any pair of languages. The slack is for short texts, whose lengths vary most.
_SHORTEST_SHARE, _SHORT_SLACK = 0.6, 12
_LONGEST_SHARE, _LONG_SLACK = 2.2, 25
# A model that has never written so much just stops. Shorter sentences rightly end without a stop at times.
_MAY_BREAK_OFF = 200
# An answer runs away if it has this many more repeated runs of characters than twice its source's.
_RUN_CHARACTERS, _MOST_REPEATS = 10, 40
_QUOTED_CHARACTERS = 40
_WHOLE_SENTENCE_WEIGHT = 3  # against 1 for a number or a span


class Faults(NamedTuple):
    """All are [answers]."""

    lost_spans: tf.Tensor  # how many
    changed_numbers: tf.Tensor  # how many
    has_unknown: tf.Tensor
    is_short: tf.Tensor
    runs_away: tf.Tensor
    warnings: tf.Tensor  # a line, with its line end, for each fault

    def weights(self) -> tf.Tensor:
        whole = _WHOLE_SENTENCE_WEIGHT * (as_int(self.is_short) + as_int(self.runs_away))
        return self.lost_spans + self.changed_numbers + as_int(self.has_unknown) + whole


def find_faults(
    skeletons: tf.Tensor,
    sources: tf.Tensor,
    answers: tf.Tensor,
    truncated: tf.Tensor,
    placed: Placed,
    options: Options,
) -> Faults:
    """The model read `sources` and wrote `answers`; all are [answers]. What the options ask is no fault."""
    count, where = tf.size(answers), "translation of " + _quoted(sources)
    sources, answers = (without_names(texts, skeletons) for texts in (sources, answers))
    given, written = (
        tf.cast(tf.strings.length(tf.strings.regex_replace(texts, _DENSE, "..."), "UTF8_CHAR"), tf.float32)
        for texts in (sources, answers)
    )
    is_whole = ~(truncated & (options.max_length > 0)) & (options.stop == "")

    numbers = changed_numbers(tf.where(is_whole, sources, ""), answers)
    has_unknown = matches(answers, r".*\x{FFFD}.*") & ~matches(sources, r".*\x{FFFD}.*")
    breaks_off = matches(sources, r""".*[.!?]["'”’)]*""") & matches(answers, r".*[\p{Ll}\p{Lu},-]")
    is_short = is_whole & (
        (written + _SHORT_SLACK < _SHORTEST_SHARE * given)
        | ~matches(answers, r".*[\pL\pN].*")
        | (breaks_off & (given > _MAY_BREAK_OFF))
    )
    asked = tf.cast(tf.strings.length(options.prefix), tf.float32)
    runs_away = (options.min_length <= 1) & (
        (written - asked > _LONGEST_SHARE * given + _LONG_SLACK)
        | (_repeats(answers) > 2 * _repeats(sources) + _MOST_REPEATS)
    )

    def lines(owners: tf.Tensor, what: tf.Tensor) -> tf.Tensor:
        return join(what + " in the " + tf.gather(where, owners) + ".\n", owners, count)

    warnings = [
        lines(placed.guessed_in, _quoted(placed.guessed) + " was placed by position"),
        lines(numbers.owners, "The number " + _quoted(numbers.texts) + " is missing, changed or added"),
        tf.where(
            has_unknown, "A character that the model cannot write is \ufffd in the " + where + ".\n", ""
        ),
        tf.where(is_short, "The " + where + " seems to leave something out.\n", ""),
        tf.where(runs_away, "The " + where + " repeats itself or is far too long.\n", ""),
    ]
    lost, changed = (count_each(owners, count) for owners in (placed.guessed_in, numbers.owners))
    return Faults(lost, changed, has_unknown, is_short, runs_away, tf.strings.join(warnings))


def _quoted(texts: tf.Tensor) -> tf.Tensor:
    """On one line."""
    texts = tidy_spaces(valid_utf8(texts))
    return "'" + tf.strings.regex_replace(texts, f"^(.{{{_QUOTED_CHARACTERS}}}).+", r"\1…") + "'"


def _repeats(texts: tf.Tensor) -> tf.Tensor:
    """How many of each text's runs of characters have occurred in it before."""
    codes = tf.strings.unicode_decode(texts, "UTF-8")
    owners, values = row_ids(codes), tf.cast(codes.values, tf.int64)
    starts = tf.range(tf.size(values, tf.int64))
    starts = tf.boolean_mask(starts, starts + _RUN_CHARACTERS <= tf.gather(codes.row_limits(), owners))
    owners, runs = tf.gather(owners, starts), tf.gather(values, starts[:, None] + np.arange(_RUN_CHARACTERS))
    factors = np.random.default_rng(0).integers(2**32, size=_RUN_CHARACTERS + 1)
    hashes = tf.reduce_sum(runs * factors[1:], axis=1) + owners * factors[0]
    distinct, which = tf.unique(hashes)
    first_owners = tf.math.unsorted_segment_min(owners, which, tf.size(distinct))
    return tf.cast(count_each(owners, tf.size(texts)) - count_each(first_owners, tf.size(texts)), tf.int32)
