"""Finds the terms of a glossary or a phrase table in texts, as whole words."""

from collections.abc import Callable
from typing import Any, NamedTuple
from unicodedata import normalize

import tensorflow as tf

from t2x.exporter.model.decoding_aids import MOST_TERM_WORDS, DecodingAids
from t2x.exporter.ops.ragged import row_ids, split_at_byte
from t2x.exporter.ops.row_errors import error_where, first_error, quoted
from t2x.exporter.ops.strings import find_last, join_rows, matches, or_blank, owned, recase_initial
from t2x.exporter.ops.tracing import repeat_while, row_lengths, take_rows, true_indices
from t2x.exporter.ops.vectors import as_int, first_of_each, sum_before
from t2x.exporter.ops.words import split_words, tidy_spaces
from t2x.exporter.tokenizers.subword_matcher import reachable


class Terms(NamedTuple):
    """What the outputs must hold, in the order of the rows and then of the text. All but one are [terms]."""

    rows: tf.Tensor
    texts: tf.Tensor  # each translation once, since a long one may be wanted at every word
    numbers: tf.Tensor  # an index into `texts`
    starts: tf.Tensor  # the source term's first word, counted through all rows
    sizes: tf.Tensor  # its words
    opens_text: tf.Tensor  # whether the model reads the translation first, and so writes it without a space


def row_totals(amounts: tf.Tensor, rows: tf.Tensor, batch: tf.Tensor) -> tf.Tensor:
    return tf.math.unsorted_segment_sum(tf.cast(amounts, tf.int64), rows, batch)


def find_in_phrase_table(aids: DecodingAids, texts: tf.Tensor) -> Terms:
    table = aids.terms
    assert table
    return _find(split_words(texts), lambda rows, runs: table.lookup(runs), "", aids.longest_term)


class Glossaries:
    """The glossaries of some rows, given by their numbers [rows] among `long_texts`."""

    def __init__(self, long_texts: tf.Tensor, numbers: tf.Tensor) -> None:
        used, self._of_row = tf.unique(numbers)
        distinct = tf.gather(long_texts, used)
        lines = split_at_byte(distinct, "\n")
        owners = row_ids(lines)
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
        self.errors = tf.gather(first_of_each(line_errors, owners, tf.size(distinct)), self._of_row)
        # No run of words matches a line without a translation.
        self._keys = tf.where(targets == "", "", owned(owners, _comparable(join_rows(words, " "))))
        self._targets = targets
        self._longest = tf.minimum(tf.reduce_max(row_lengths(words)), MOST_TERM_WORDS)

    def find(self, words: tf.RaggedTensor, any_case: tf.Tensor | None = None) -> Terms:
        """A row's first word may have gained a capital. Rows that take `any_case` match in any."""
        words = words.with_values(_comparable(words.values))
        has_letter = matches(words.values, r".*\pL.*")
        is_first = has_letter & (sum_before(as_int(has_letter), row_ids(words)) == 0)

        def find_line(rows: tf.Tensor, runs: tf.Tensor) -> tf.Tensor:
            def among(keys: tf.Tensor, spelled: tf.Tensor) -> tf.Tensor:
                return find_last(keys, owned(tf.gather(self._of_row, rows), spelled))

            other = among(self._keys, recase_initial(tf.where(is_first, runs, ""), tf.strings.lower))
            if any_case is not None:
                caseless = among(*(tf.strings.lower(each, "utf-8") for each in (self._keys, runs)))
                other = tf.where(tf.gather(any_case, rows), caseless, other)
            exact = among(self._keys, runs)
            return tf.where(exact >= 0, exact, other)

        terms = _find(words, find_line, -1, self._longest)
        return terms._replace(texts=tf.gather(self._targets, terms.texts))


def _comparable(texts: tf.Tensor) -> tf.Tensor:
    """One spelling for what looks the same: accents apart from their letters, and straight apostrophes."""
    spellings = {
        chr(point): apart
        for point in range(0xC0, 0x3100)
        if (apart := normalize("NFD", chr(point))) != chr(point)
    } | dict.fromkeys("’‘", "'")
    characters = tf.strings.unicode_split(texts, "UTF-8")
    found = find_last(tf.constant(list(spellings)), characters.values)
    spelled = tf.where(found < 0, characters.values, or_blank(tf.constant(list(spellings.values())), found))
    return join_rows(characters.with_values(spelled))


class _Matches(NamedTuple):
    """The longest term so far that starts at each word. All but the size are [words]."""

    size: tf.Tensor  # of the runs
    runs: tf.Tensor
    translations: tf.Tensor
    sizes: tf.Tensor  # 0 where no term starts


def _find(
    words: tf.RaggedTensor,
    translate: Callable[[tf.Tensor, tf.Tensor], tf.Tensor],
    absent: Any,
    longest: tf.Tensor | int,
) -> Terms:
    """`translate(rows, runs of words)` gives `absent` for a run that is no term."""
    rows = tf.cast(row_ids(words), tf.int32)
    place = tf.range(tf.size(rows))
    row_ends = tf.gather(tf.cast(words.row_limits(), tf.int32), rows)

    def look(found: _Matches) -> _Matches:
        translations = translate(rows, found.runs)
        ends = place + found.size
        is_term = (translations != absent) & (ends <= row_ends)
        following = or_blank(words.values, tf.where(ends < row_ends, ends, -1))
        return _Matches(
            found.size + 1,
            found.runs + " " + following,
            tf.where(is_term, translations, found.translations),
            tf.where(is_term, found.size, found.sizes),
        )

    first = _Matches(tf.constant(1), words.values, tf.fill(tf.shape(place), absent), tf.zeros_like(place))
    found = repeat_while(lambda found: found.size <= longest, look, first)
    starts = _leftmost(found.sizes)
    rows, translations, sizes = take_rows((rows, found.translations, found.sizes), starts)
    texts, numbers = tf.unique(translations)
    return Terms(rows, texts, numbers, starts, sizes, tf.zeros_like(starts, tf.bool))


def _leftmost(sizes: tf.Tensor) -> tf.Tensor:
    """The words whose terms stay if, from the left, each that stays shuts out those that start in it."""
    count = tf.size(sizes)
    following = tf.concat([tf.range(count) + tf.maximum(sizes, 1), [count]], 0)
    visited = reachable(tf.range(tf.minimum(count, 1)), following)
    return tf.gather(visited, true_indices(tf.gather(sizes, visited) > 0))
