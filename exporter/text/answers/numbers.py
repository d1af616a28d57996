"""Compares the numbers in an answer with those in its source, however each language writes them."""

from typing import NamedTuple

import tensorflow as tf

from t2x.exporter.ops.parts import fence, join, split_at, split_fenced
from t2x.exporter.ops.strings import find_last, matches, numbered, owned, remove
from t2x.exporter.ops.tracing import take_rows, true_indices
from t2x.exporter.ops.vectors import as_int, count_each, following, previous, stable_order
from t2x.exporter.text.characters import ANY_MARK, WORD
from t2x.exporter.text.segments import Segments
from t2x.exporter.text.spans.skeleton import Spans

_THOUSANDS = r"[,. '’\x{A0}\x{2009}\x{202F}]"
_NUMBER = rf"\d{{1,3}}(?:{_THOUSANDS}\d{{3}}\b)+(?:[.,]\d+)?|\d+[.,]\d+|\d+"
_DATE = r"\b(\d{1,4})\.(\d\d?)\.(\d{1,4})\b"
_PER_HUNDRED = r"p(?:\.|our|or)\pZ100\b"  # as French and Spanish may write a percentage
_TELLS_TIME = r".*\d(?::\d\d\b|\pZ?(?i:[ap]\.?m\b|o['’]clock|uhr\b|h\b|h ?\d\d|heures)).*"
_SHORTENS_YEARS = r".*(?:\d0['’]?(?:s|er)\b|\b(?:19|20)\d\d[-–/]\d\d\b).*"
_BEFORE_NEGATIVE = r".*[\s(](?:[-−–]|(?i:minus) )"
_SMALL = r"\d|1[012]"
# Other digits, and counting in tens of thousands, give other numbers for the same amount.
_NOT_COMPARABLE = r".*(?:[^\P{Nd}0-9]|[万萬亿億만억]).*"
_IDENTIFIER = r"\b[A-Za-z\d]*\d[A-Za-z]+\d[A-Za-z\d]*\b|\b[A-Z]+-?\d{3,}[A-Z\d]*\b"  # 7fK9, BX-120
# Words rightly become round numbers and small ones, but seldom one such as this.
_PRECISE = r"-?[1-9][\d.]+[1-9]\d*"
# What is hidden as one span: an amount with its sign, an identifier, or a series of digit groups.
_WHOLE_NUMBER = (
    _IDENTIFIER + r"|(?:\B[-−])?\p{Sc}?(?:\b[A-Z]+-?)?\d+(?:[ .,:/-]\d+|[A-Z]+\d+)*(?:%|[A-Za-z]{1,2}\b)?"
)


class Numbers(NamedTuple):
    """All are [numbers]."""

    texts: tf.Tensor
    owners: tf.Tensor


class _Read(NamedTuple):
    numbers: Numbers
    values: tf.Tensor  # one spelling for all ways to write it
    may_be_word: tf.Tensor


def changed_numbers(sources: tf.Tensor, answers: tf.Tensor, *, whole: bool = True) -> Numbers:
    """Those that an answer lacks, invents or repeats too often. Both are [answers].

    Unless the sources are `whole`, an answer may hold any further numbers.
    """
    both = sources + "\n" + answers
    is_comparable = (sources != "") & ~matches(both, _NOT_COMPARABLE)
    sources, answers = (tf.where(is_comparable, texts, "") for texts in (sources, answers))
    tells_time = matches(sources, _TELLS_TIME)
    forms = tells_time, matches(both, _SHORTENS_YEARS), matches(both, r".*\p{Sc}.*")
    given, written = (_read(texts, *forms) for texts in (sources, answers))
    given_keys, written_keys = (owned(each.numbers.owners, each.values) for each in (given, written))

    missing = find_last(numbered(written_keys), numbered(given_keys)) < 0
    surplus = find_last(numbered(given_keys), numbered(written_keys)) < 0
    is_new = find_last(given_keys, written_keys) < 0
    # A number that is gone may have become a word, unless another number has come in its place.
    has_new = count_each(tf.boolean_mask(written.numbers.owners, is_new), tf.size(answers)) > 0
    missing &= ~given.may_be_word | tf.gather(has_new, given.numbers.owners)
    repeated = surplus & ~is_new & (tf.strings.length(written.values) > 2)
    changed = [_chosen(given.numbers, missing), _chosen(written.numbers, repeated)]

    # A number that was changed is named once, as it stands in the source.
    is_right = count_each(_joined(*changed).owners, tf.size(answers)) == 0
    invented = (
        is_new & whole & matches(written.values, _PRECISE) & tf.gather(is_right, written.numbers.owners)
    )
    misspelled = _lost_identifiers(tf.where(is_right & ~tells_time, sources, ""), answers)
    return _joined(*changed, _chosen(written.numbers, invented), misspelled)


def _lost_identifiers(sources: tf.Tensor, answers: tf.Tensor) -> Numbers:
    given, written = (
        _chosen(Numbers(texts, owners), is_match)
        for texts, owners, is_match in (split_at(each, _IDENTIFIER) for each in (sources, answers))
    )
    wanted, found = (owned(each.owners, remove(each.texts, "-")) for each in (given, written))
    return _chosen(given, find_last(found, wanted) < 0)


def _chosen(numbers: Numbers, mask: tf.Tensor) -> Numbers:
    return take_rows(numbers, true_indices(mask))


def _joined(*numbers: Numbers) -> Numbers:
    return Numbers(*(tf.concat(parts, 0) for parts in zip(*numbers, strict=True)))


def _read(texts: tf.Tensor, tells_time: tf.Tensor, shortens_years: tf.Tensor, has_money: tf.Tensor) -> _Read:
    texts = tf.strings.regex_replace(" " + texts, _DATE, r"\1/\2/\3")
    texts = tf.strings.regex_replace(texts, rf"(\d\pZ){_PER_HUNDRED}", r"\1%")
    on_the_clock = tf.strings.regex_replace(texts, r"\b([012]?\d)\.([0-5]\d)(\D|$)", r"\1:\2\3")
    on_the_clock = tf.strings.regex_replace(on_the_clock, r"(\d)(?::| ?h ?)00\b", r"\1 ")
    texts, owners, is_number = split_at(tf.where(tells_time, on_the_clock, texts), _NUMBER)
    texts, owners, before, after = take_rows(
        (texts, owners, previous(texts), following(texts)), true_indices(is_number)
    )
    values = texts
    for pattern, rewrite in (
        (r"\D(\d{3})\b", r"\1"),
        (r"\D", "."),
        (r"\.0+$|^0(\d)$", r"\1"),
    ):
        values = tf.strings.regex_replace(values, pattern, rewrite)
    # $1.10 is $1.1, but version 1.10 is not version 1.1.
    values = tf.where(
        tf.gather(has_money, owners), tf.strings.regex_replace(values, r"(\.\d*[1-9])0+$", r"\1"), values
    )
    is_afternoon = tf.gather(tells_time, owners) & matches(values, "1[2-9]|2[0-4]")
    hours = tf.strings.as_string(tf.strings.to_number(tf.where(is_afternoon, values, "0"), tf.int32) % 12)
    is_year = tf.gather(shortens_years, owners) & matches(values, r"(?:19|20)\d\d")
    values = tf.where(is_afternoon, hours, tf.where(is_year, remove(values, r"^\d\d0?"), values))
    values = tf.where(matches(before, _BEFORE_NEGATIVE), "-", "") + values
    is_amount = matches(before, r".*(?:\p{Sc}|[A-Z])") | matches(after, r"\pZ?(?:[%‰°]|\p{Sc}).*")
    is_ordinal = matches(values, r"\d\d") & matches(after, r"(?:st|nd|rd|th)\b.*")  # or in Roman numerals
    return _Read(Numbers(texts, owners), values, is_ordinal | (matches(values, _SMALL) & ~is_amount))


def hide_changed_numbers(segments: Segments, answers: tf.Tensor, chosen: tf.Tensor) -> Segments:
    """In the chosen segments, each number that its answer got wrong becomes a span. All are [segments]."""
    skeletons = segments.skeletons
    fenced = tf.where(chosen, fence(skeletons, f"{ANY_MARK}|{_WHOLE_NUMBER}"), fence(skeletons, ANY_MARK))
    texts, owners, is_match = split_fenced(fenced)
    was_span = is_match & matches(texts, ANY_MARK)
    numbers = true_indices(is_match & ~was_span)
    # Taken alone, a number finds all the others in the answer new, so a small one is hidden if it is gone.
    changed = changed_numbers(
        tf.gather(texts, numbers), tf.gather(answers, tf.gather(owners, numbers)), whole=False
    )
    is_hidden = count_each(tf.gather(numbers, changed.owners), tf.size(texts)) > 0

    places = tf.concat([true_indices(was_span), true_indices(is_hidden)], 0)
    both = zip(segments.spans, Spans.of_words(tf.boolean_mask(texts, is_hidden)), strict=True)
    marks = tf.where(matches(following(texts), r"\pL.*"), WORD + " ", WORD)  # as in £12million
    return segments._replace(
        skeletons=join(tf.where(is_hidden, marks, texts), owners, tf.size(skeletons)),
        span_counts=tf.math.segment_sum(as_int(was_span | is_hidden), owners),
        spans=take_rows(Spans(*(tf.concat(pair, 0) for pair in both)), stable_order(places)),
    )
