"""Puts a glossary's translations into the source, so that the model writes each in its source term's place.

A constraint alone lets the model translate the term in its own way, and add the required one somewhere else.
"""

from typing import NamedTuple

import tensorflow as tf

from t2x.exporter.glossary.terms import Glossaries, Terms
from t2x.exporter.model.options import Options
from t2x.exporter.model.vocabulary import Vocabulary
from t2x.exporter.ops.parts import join
from t2x.exporter.ops.tracing import put_rows, take_rows, true_indices
from t2x.exporter.ops.vectors import ranges, starts_run
from t2x.exporter.ops.words import locate_words

_LONGEST_BYTES = 256


class Glossed(NamedTuple):
    texts: tf.Tensor  # [rows]
    terms: Terms
    errors: tf.Tensor  # [rows]

    @classmethod
    def without_terms(cls, texts: tf.Tensor) -> "Glossed":
        none = tf.zeros([0], tf.int32)
        return cls(texts, Terms(none, texts[:0], none, none, none, none > 0), tf.fill(tf.shape(texts), ""))


def put_terms_in(
    vocabulary: Vocabulary, texts: tf.Tensor, options: Options, long_texts: tf.Tensor
) -> Glossed:
    """A translation that the `vocabulary` cannot read stays out."""
    numbers = options.glossary_number
    glossaries = Glossaries(long_texts, numbers)
    parts, words = locate_words(tf.where(numbers > 0, texts, ""))
    terms = glossaries.find(words, any_case=options.recased)

    is_readable = vocabulary.knows(terms.texts) & (tf.strings.length(terms.texts) <= _LONGEST_BYTES)
    chosen = true_indices(tf.gather(is_readable, terms.numbers) & ~tf.gather(options.untouched, terms.rows))
    starts, sizes, translations = take_rows((terms.starts, terms.sizes, terms.numbers), chosen)
    firsts, lasts = (tf.gather(true_indices(parts.is_match), word) for word in (starts, starts + sizes - 1))
    spelled = put_in_stretches(parts.texts, firsts, lasts, tf.gather(terms.texts, translations))
    glossed = tf.where(numbers > 0, join(spelled, parts.owners, tf.size(texts)), texts)
    opens_text = put_rows(terms.opens_text, chosen, tf.gather(starts_run(parts.owners), firsts - 1))
    return Glossed(glossed, terms._replace(opens_text=opens_text), glossaries.errors)


def put_in_stretches(texts: tf.Tensor, firsts: tf.Tensor, lasts: tf.Tensor, new: tf.Tensor) -> tf.Tensor:
    """The first text of each stretch becomes a new one, and its others become empty."""
    rest, _ = ranges(firsts + 1, lasts - firsts)
    return put_rows(put_rows(texts, rest, tf.fill(tf.shape(rest), "")), firsts, new)
