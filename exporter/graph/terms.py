"""Finds the terms of a glossary or a phrase table in texts, as whole words."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import tensorflow as tf

from t2x.exporter.errors import ExportError
from t2x.exporter.graph.messages import error_where, first_error, quoted
from t2x.exporter.graph.source import string_table
from t2x.exporter.graph.words import find_last, join_rows, or_blank, owned, split_at, split_words, tidy_spaces
from t2x.exporter.tracing import repeat_while, row_lengths, take_rows, true_indices

MOST_TERM_WORDS = 32


class Terms(NamedTuple):
    """What the outputs must hold, in the order of the rows and then of the text. All are [terms]."""

    rows: tf.Tensor
    texts: tf.Tensor
    starts: tf.Tensor  # the source term's first word, counted through all rows
    sizes: tf.Tensor  # its words


class TermTable(tf.Module):
    """Terms that are fixed at export."""

    def __init__(self, table: Mapping[str, str]) -> None:
        super().__init__()
        words = split_words(tf.constant(list(table)))
        self._longest = int(tf.reduce_max(words.row_lengths()))
        if self._longest > MOST_TERM_WORDS:
            raise ExportError(
                f"The phrase table has a source of {self._longest} words and signs, but the limit is "
                f"{MOST_TERM_WORDS}; shorten or remove it."
            )
        self._targets = string_table(
            dict(zip(join_rows(words, " ").numpy(), table.values(), strict=True)), ""
        )

    def find(self, texts: tf.Tensor) -> Terms:
        return _find(split_words(texts), lambda rows, runs: self._targets.lookup(runs), self._longest)


class Glossaries:
    """The glossaries [rows] of one request."""

    def __init__(self, glossaries: tf.Tensor) -> None:
        distinct, self._of_row = tf.unique(glossaries)
        lines = split_at(distinct, "\n")
        owners = lines.value_rowids()
        sources = tidy_spaces(tf.strings.regex_replace(lines.values, "\t.*", ""))
        targets = tidy_spaces(tf.strings.regex_replace(lines.values, "^[^\t]*\t", "", replace_global=False))
        words = split_words(sources)
        blank = (sources == "") & (targets == "")
        two_tabs = tf.strings.regex_full_match(lines.values, "(?:[^\t]*\t){2}.*")
        line_errors = first_error(
            error_where(
                ~blank & ((sources == "") | (targets == "") | two_tabs),
                "glossary has the line ",
                quoted(lines.values),
                ", but a line must be a term, or a term, a tab and its translation; mend or remove it.",
            ),
            error_where(
                row_lengths(words) > MOST_TERM_WORDS,
                "glossary has a term of ",
                row_lengths(words),
                f" words and signs, but the limit is {MOST_TERM_WORDS}; shorten it.",
            ),
        )
        faulty = tf.where(line_errors != "", tf.range(tf.size(owners)), -1)
        last_faults = tf.maximum(tf.math.unsorted_segment_max(faulty, owners, tf.size(distinct)), -1)
        self.errors = tf.gather(or_blank(line_errors, last_faults), self._of_row)
        self._keys, self._targets = owned(owners, join_rows(words, " ")), targets
        self._longest = tf.minimum(tf.reduce_max(row_lengths(words)), MOST_TERM_WORDS)

    def find(self, words: tf.RaggedTensor) -> Terms:
        def translate(rows: tf.Tensor, runs: tf.Tensor) -> tf.Tensor:
            return or_blank(self._targets, find_last(self._keys, owned(tf.gather(self._of_row, rows), runs)))

        return _find(words, translate, self._longest)


class _Matches(NamedTuple):
    """The longest term so far that starts at each word. All but the size are [words]."""

    size: tf.Tensor  # of the runs
    runs: tf.Tensor
    translations: tf.Tensor
    sizes: tf.Tensor  # 0 where no term starts


def _find(
    words: tf.RaggedTensor, translate: Callable[[tf.Tensor, tf.Tensor], tf.Tensor], longest: tf.Tensor | int
) -> Terms:
    """`translate(rows, runs of words)` gives the empty string for a run that is no term."""
    rows = tf.cast(words.value_rowids(), tf.int32)
    place = tf.range(tf.size(rows))
    row_ends = tf.gather(tf.cast(words.row_limits(), tf.int32), rows)

    def look(found: _Matches) -> _Matches:
        translations = translate(rows, found.runs)
        is_term = (translations != "") & (place + found.size <= row_ends)
        following = tf.gather(words.values, tf.minimum(place + found.size, row_ends - 1))
        return _Matches(
            found.size + 1,
            found.runs + " " + following,
            tf.where(is_term, translations, found.translations),
            tf.where(is_term, found.size, found.sizes),
        )

    first = _Matches(tf.constant(1), words.values, words.values, tf.zeros_like(place))
    found = repeat_while(lambda found: found.size <= longest, look, first)
    starts = true_indices(_leftmost(found.sizes))
    return Terms(*take_rows((rows, found.translations, place, found.sizes), starts))


def _leftmost(sizes: tf.Tensor) -> tf.Tensor:
    """Which terms [words] stay if, from the left, each that stays shuts out those that start in it."""
    place = tf.range(tf.size(sizes))

    def settle(kept: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        counted = tf.cast(kept, tf.int32)
        closed = tf.cumsum(tf.math.unsorted_segment_sum(counted, place + sizes, tf.size(sizes) + 1))[:-1]
        now_kept = (sizes > 0) & (tf.cumsum(counted, exclusive=True) == closed)
        return tf.reduce_any(now_kept != kept), now_kept

    return repeat_while(lambda now: now[0], lambda now: settle(now[1]), (tf.constant(True), sizes > 0))[1]
