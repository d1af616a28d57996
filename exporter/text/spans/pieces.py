"""Rows as runs of text and spans, from which each step of the search for spans cuts some more."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import tensorflow as tf

from t2x.exporter.ops.parts import fence, join, split_fenced
from t2x.exporter.ops.strings import matches
from t2x.exporter.ops.tracing import put_rows, take_rows, true_indices
from t2x.exporter.ops.vectors import as_int, following, previous, stable_order, starts_run
from t2x.exporter.text.characters import Kind

# Two more kinds, which last only while spans are looked for.
KEPT_WHOLE = len(Kind)  # text in which no span is looked for
UNPAIRED = len(Kind) + 1  # markup, if it turns out to have a partner


class Pieces(NamedTuple):
    """In order. Every row starts and ends with a text, if an empty one, and a text parts any two spans."""

    texts: tf.Tensor
    kinds: tf.Tensor
    rows: tf.Tensor


def cut_at(pieces: Pieces, pattern: str, in_rows: tf.Tensor | None = None) -> tuple[Pieces, tf.Tensor]:
    """Each match in a text piece becomes a piece; also gives which are matches. `in_rows` is [batch]."""
    searched = pieces.kinds == Kind.TEXT
    if in_rows is not None:
        searched &= tf.gather(in_rows, pieces.rows)
    fenced = fence(tf.where(searched, pieces.texts, ""), pattern)  # searching a span could take long
    texts, owners, is_match = split_fenced(tf.where(searched, fenced, pieces.texts))
    return Pieces(texts, *take_rows((pieces.kinds, pieces.rows), owners)), is_match


def find_spans(pieces: Pieces, pattern: str, classify: Callable[[tf.Tensor], tf.Tensor]) -> Pieces:
    """Cuts the matches out of the text pieces. `classify` gives the kinds of matches [matches]."""
    pieces, is_match = cut_at(pieces, pattern)
    found = true_indices(is_match)
    return pieces._replace(kinds=put_rows(pieces.kinds, found, classify(tf.gather(pieces.texts, found))))


def rejoin_texts(pieces: Pieces) -> Pieces:
    """A match that turned out to be text joins its neighbours again."""
    is_text = pieces.kinds == Kind.TEXT
    starts = ~(is_text & previous(is_text)) | starts_run(pieces.rows)
    firsts = take_rows(pieces, true_indices(starts))
    return firsts._replace(texts=join(pieces.texts, tf.cumsum(as_int(starts)) - 1, tf.size(firsts.rows)))


def kinds_by_pattern(texts: tf.Tensor, patterns: Mapping[int, str], otherwise: int) -> tf.Tensor:
    """The first kind whose pattern matches the whole text."""
    kinds = tf.fill(tf.shape(texts), otherwise)
    for kind, pattern in reversed(list(patterns.items())):
        kinds = tf.where(matches(texts, pattern), kind, kinds)
    return kinds


def partners(names: tf.Tensor, steps: tf.Tensor) -> tf.Tensor:
    """For each mark that opens (a step of 1) or closes (-1), the index of its partner, or else -1."""
    # Marks that stand alone are put out of the way under names of their own.
    groups = tf.where(steps == 0, -1 - tf.range(tf.size(steps)), tf.unique(names).idx)
    order = stable_order(groups)
    sorted_steps = tf.gather(steps, order)
    depths = tf.cumsum(sorted_steps) + as_int(sorted_steps < 0)
    # Among the marks of one name and depth, one that opens is followed by its partner.
    order = tf.gather(order, stable_order(depths))
    groups, steps = tf.gather(groups, order), tf.gather(steps, order)
    closed = (steps > 0) & (following(steps) < 0) & (following(groups) == groups) & (following(order) > order)
    openers, closers = tf.boolean_mask(order, closed), tf.boolean_mask(following(order), closed)
    return put_rows(
        tf.fill(tf.shape(order), -1), tf.concat([openers, closers], 0), tf.concat([closers, openers], 0)
    )
