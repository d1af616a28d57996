"""Applies the glossary terms that hold a span, since the model, and so the search, never meets those."""

import tensorflow as tf

from t2x.exporter.glossary.in_source import put_in_stretches
from t2x.exporter.glossary.terms import Glossaries, row_totals
from t2x.exporter.ops.row_errors import error_where, valid_utf8
from t2x.exporter.ops.strings import join_rows, matches, or_blank
from t2x.exporter.ops.tracing import put_rows, take_rows, true_indices
from t2x.exporter.ops.vectors import as_int
from t2x.exporter.ops.words import LINE_END, SPACE, UNSPACED, split_words
from t2x.exporter.text.characters import Kind
from t2x.exporter.text.spans.entities import escape
from t2x.exporter.text.spans.pieces import Pieces, cut_at

_BETWEEN_WORDS = rf"[{SPACE}]+|[^\pL\pN\pM]|[{UNSPACED}]"
_IN_NO_TERM = "\n"
_LONGEST_SPAN_BYTES = 256
# A row's terms may come to this many times its own bytes, and to the allowance besides.
_MOST_GROWTH = 16
_ALLOWANCE_BYTES = 1024


def settle_hidden_terms(
    pieces: Pieces, is_html: tf.Tensor, glossaries: tf.Tensor, long_texts: tf.Tensor
) -> tuple[Pieces, tf.Tensor]:
    """Each such term becomes one span, which holds its translation. A row with an error is left empty.

    `is_html`, the numbers of the `glossaries` among `long_texts`, and the errors returned are [batch].
    """
    batch = tf.size(glossaries)
    has_spans = tf.math.unsorted_segment_max(pieces.kinds, pieces.rows, batch) > Kind.TEXT
    searched = has_spans & (glossaries > 0)
    (texts, kinds, rows), _ = cut_at(pieces, _BETWEEN_WORDS, in_rows=searched)
    html = tf.gather(is_html, rows)

    # A term may hold whole spans, but no part of one, no tag and no line end.
    read = tf.where(tf.gather(searched, rows), tf.where(html & (texts == "&amp;"), "&", texts), "")
    is_barrier = (kinds > Kind.ASIDE) | (tf.strings.length(read) > _LONGEST_SPAN_BYTES)
    is_barrier |= ~html & matches(read, rf".*[\t{LINE_END}].*")
    spelled = join_rows(split_words(valid_utf8(tf.where(is_barrier, "", read))), " ")
    spelled = tf.where(is_barrier, _IN_NO_TERM, spelled)
    places = true_indices(spelled != "")
    words = tf.RaggedTensor.from_value_rowids(
        tf.gather(spelled, places),
        tf.cast(tf.gather(rows, places), tf.int64),
        tf.size(glossaries, tf.int64),
        validate=False,
    )
    terms = Glossaries(long_texts, tf.where(searched, glossaries, 0)).find(words)

    firsts, lasts = tf.gather(places, terms.starts), tf.gather(places, terms.starts + terms.sizes - 1)
    spans_before = tf.pad(tf.cumsum(as_int(kinds != Kind.TEXT)), [[1, 0]])
    hidden = true_indices(tf.gather(spans_before, lasts + 1) > tf.gather(spans_before, firsts))
    firsts, lasts, numbers, term_rows = take_rows((firsts, lasts, terms.numbers, terms.rows), hidden)
    added = row_totals(tf.gather(tf.strings.length(terms.texts), numbers), term_rows, batch)
    limit = _MOST_GROWTH * row_totals(tf.strings.length(texts), rows, batch) + _ALLOWANCE_BYTES
    too_much = added > limit
    errors = error_where(
        too_much,
        "The glossary terms that hold a protected span come to ",
        added,
        " bytes, but the limit for this row is ",
        limit,
        "; shorten their translations.",
    )
    targets = or_blank(terms.texts, tf.where(tf.gather(too_much, term_rows), -1, numbers))
    targets = tf.where(tf.gather(html, firsts), escape(targets), targets)
    texts = put_in_stretches(texts, firsts, lasts, targets)
    kinds = put_rows(kinds, firsts, tf.fill(tf.shape(firsts), Kind.WORD))
    return Pieces(tf.where(tf.gather(too_much, rows), "", texts), kinds, rows), errors
