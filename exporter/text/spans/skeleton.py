"""A row's skeleton: its text with one mark in place of each span. The spans are listed beside it."""

import re
from typing import NamedTuple

import tensorflow as tf

from t2x.exporter.model.options import Options
from t2x.exporter.ops.parts import join, split_at
from t2x.exporter.ops.strings import matches
from t2x.exporter.ops.tracing import put_rows, take_rows, true_indices
from t2x.exporter.ops.vectors import as_int, following, previous, starts_run
from t2x.exporter.text.characters import ALPHABETIC, ANY_MARK, CLOSE, MARKS, OPEN, OPENNMT_PLACEHOLDER, Kind
from t2x.exporter.text.spans.attributes import take_out_values
from t2x.exporter.text.spans.entities import escape, read_letters
from t2x.exporter.text.spans.glossary_terms import settle_hidden_terms
from t2x.exporter.text.spans.markdown import pair_delimiters
from t2x.exporter.text.spans.patterns import find_patterns
from t2x.exporter.text.spans.pieces import KEPT_WHOLE, Pieces, cut_at
from t2x.exporter.text.spans.tags import find_tags
from t2x.exporter.text.spans.vocabulary_gaps import VocabularyGaps, mend_words
from t2x.exporter.tokenizers.added_tokens import AddedTokens
from t2x.exporter.tokenizers.base import Tokenizer

# Text in which no span can start: it has only these characters, and none of these runs.
_PLAIN = r"""(?:[A-Za-z\d\s.,;!?'"()“”‘’–—-]|:\s)*"""
_NOT_PLAIN = r".*(?:\.[a-z]|(?i:www)\.|--|[.,;:!?–—]{3}).*"
_LETTERS = f"[{ALPHABETIC}]+"


class Spans(NamedTuple):
    """Spans that touch are one span, so it may hold several tags. Depths count the open inline elements."""

    texts: tf.Tensor
    kinds: tf.Tensor
    has_tags: tf.Tensor
    depth_before: tf.Tensor
    lowest_depth: tf.Tensor
    depth_after: tf.Tensor

    @classmethod
    def of_words(cls, texts: tf.Tensor) -> "Spans":
        zeros = tf.zeros_like(texts, tf.int32)
        return cls(texts, zeros + Kind.WORD, zeros > 0, zeros, zeros, zeros)


class Skeletons(NamedTuple):
    texts: tf.Tensor  # [batch]
    spans: Spans  # of all rows, in order
    errors: tf.Tensor  # [batch]; a row with one is left empty


class SpanFinder:
    """Build it outside any traced function: it tries the tokenizers out."""

    def __init__(
        self, source: Tokenizer, target: Tokenizer, added: AddedTokens, reads_placeholders: bool
    ) -> None:
        self._gaps = VocabularyGaps(source, target)
        self._reads_placeholders = reads_placeholders
        # Others, such as a plain word, need no help to reach the model, and may be part of an address.
        marked = {text: id_ for text, id_ in added.ids.items() if re.fullmatch(r"\W.*\w.*\W|\w*_\w*", text)}
        self._control_tokens = [text for text, id_ in marked.items() if id_ in added.control_ids]
        self._added_tokens = [text for text, id_ in marked.items() if id_ not in added.control_ids]

    def __call__(self, texts: tf.Tensor, options: Options, long_texts: tf.Tensor) -> Skeletons:
        # Most requests hold nothing that could start a span, and are spared the search.
        return tf.cond(
            tf.reduce_all(matches(texts, _PLAIN) & ~matches(texts, _NOT_PLAIN)),
            lambda: Skeletons(texts, Spans.of_words(tf.zeros([0], tf.string)), tf.fill(tf.shape(texts), "")),
            lambda: self._find(texts, options, long_texts),
        )

    def _find(self, texts: tf.Tensor, options: Options, long_texts: tf.Tensor) -> Skeletons:
        is_html, glossaries = options.format == "html", options.glossary_number
        pieces = take_out_values(find_tags(texts, is_html, self._added_tokens), is_html)
        pieces = _spell_words_out(pieces, is_html)
        go_to_model = options.placeholder_constraints | self._reads_placeholders
        pieces = _find_placeholders(pieces, is_html, go_to_model)
        pieces = pair_delimiters(find_patterns(pieces, self._control_tokens), is_html)
        pieces = self._gaps.find(_escape_strays(pieces, is_html))
        pieces = pieces._replace(kinds=tf.where(pieces.kinds == KEPT_WHOLE, Kind.TEXT, pieces.kinds))
        settled, errors = tf.cond(
            tf.reduce_any(glossaries > 0),
            lambda: settle_hidden_terms(pieces, is_html, glossaries, long_texts),
            lambda: (pieces, tf.fill(tf.shape(texts), "")),
        )
        skeletons, spans = _merge(settled, tf.size(texts))
        # A tag inside a word moves to the word's edge, or the model would be handed two halves.
        skeletons = tf.strings.regex_replace(skeletons, f"({_LETTERS}){OPEN}({_LETTERS})", rf"{OPEN}\1\2")
        skeletons = tf.strings.regex_replace(skeletons, f"({_LETTERS}){CLOSE}({_LETTERS})", rf"\1\2{CLOSE}")
        return Skeletons(skeletons, spans, errors)


def put_in_spans(skeletons: tf.Tensor, span_texts: tf.Tensor) -> tf.Tensor:
    """The texts, with the spans in place of the marks, one after another."""
    parts = split_at(skeletons, ANY_MARK)
    texts = tf.tensor_scatter_nd_update(parts.texts, tf.where(parts.is_match), span_texts)
    return join(texts, parts.owners, tf.size(skeletons))


def _spell_words_out(pieces: Pieces, is_html: tf.Tensor) -> Pieces:
    is_text = pieces.kinds == Kind.TEXT
    in_html = tf.gather(is_html, pieces.rows) & is_text
    texts = tf.where(in_html, read_letters(tf.where(in_html, pieces.texts, "")), pieces.texts)
    return pieces._replace(texts=tf.where(is_text, mend_words(texts), texts))


def _find_placeholders(pieces: Pieces, is_html: tf.Tensor, go_to_model: tf.Tensor) -> Pieces:
    """Each of OpenNMT's placeholders either reaches the model whole, or is a span."""
    (texts, kinds, rows), found = cut_at(pieces, OPENNMT_PLACEHOLDER)
    html, taken = take_rows((is_html, go_to_model), rows)
    found &= ~(html & matches(texts, ".*[<>&].*"))  # what has to be escaped is left to the later steps
    return Pieces(texts, tf.where(found, tf.where(taken, KEPT_WHOLE, Kind.WORD), kinds), rows)


def _escape_strays(pieces: Pieces, is_html: tf.Tensor) -> Pieces:
    """In HTML, a bare <, > or & is treated as its entity. Next to a translation it could turn into markup."""
    (texts, kinds, rows), is_stray = cut_at(pieces, "[<>&]+", in_rows=is_html)
    texts = tf.where(is_stray, escape(tf.where(is_stray, texts, "")), texts)
    return Pieces(texts, tf.where(is_stray, Kind.ASIDE, kinds), rows)


def _merge(pieces: Pieces, batch: tf.Tensor) -> tuple[tf.Tensor, Spans]:
    """Joins spans that touch, since a model copies one stand-in more surely than several."""
    texts, kinds, rows = take_rows(pieces, true_indices(pieces.texts != ""))
    # So are a run of emoji and a phrase in another script, with the spaces in them.
    foreign = (kinds != Kind.TEXT) & matches(texts, r"[^\x00-\x7F]+")
    bridges = (texts == " ") & previous(foreign) & following(foreign) & (previous(kinds) == following(kinds))
    bridges &= ~starts_run(rows) & ~following(starts_run(rows))
    kinds = tf.where(bridges, previous(kinds), kinds)

    is_text = kinds == Kind.TEXT
    sorts = tf.where(kinds >= Kind.BLANK, kinds - Kind.BLANK + 2, as_int(~is_text))
    starts = starts_run(4 * rows + sorts) & ~is_text
    # Text belongs to no span: a negative number leaves it out.
    owners, count = tf.where(is_text, -1, tf.cumsum(as_int(starts)) - 1), tf.reduce_sum(as_int(starts))

    steps = as_int(kinds == Kind.OPEN) - as_int(kinds == Kind.CLOSE)
    depths = tf.cumsum(steps)
    firsts = true_indices(starts)
    before, first_kinds = tf.gather(depths - steps, firsts), tf.gather(kinds, firsts)
    change = tf.math.unsorted_segment_sum(steps, owners, count)
    has_word = tf.math.unsorted_segment_min(kinds, owners, count) == Kind.WORD
    span_kinds = tf.gather([Kind.CLOSE, Kind.ASIDE, Kind.OPEN], tf.sign(change) + 1)
    span_kinds = tf.where(first_kinds >= Kind.BLANK, first_kinds, tf.where(has_word, Kind.WORD, span_kinds))
    in_span = true_indices(~is_text)
    spans = Spans(
        texts=join(tf.gather(texts, in_span), tf.gather(owners, in_span), count),
        kinds=span_kinds,
        has_tags=tf.math.unsorted_segment_max(tf.abs(steps), owners, count) > 0,
        depth_before=before,
        lowest_depth=tf.math.unsorted_segment_min(depths, owners, count),
        depth_after=before + change,
    )
    marked = put_rows(tf.where(is_text, texts, ""), firsts, tf.gather(list(MARKS), span_kinds))
    return join(marked, rows, batch), spans
