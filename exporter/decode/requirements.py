"""The phrases that each output must hold."""

from typing import NamedTuple

import tensorflow as tf

from t2x.exporter.search.state import NO_TOKEN, NOWHERE, Phrases

NO_PHRASE = Phrases(tokens=NO_TOKEN, first=0, last=0, after=NOWHERE, final=False, limited=False)


class Requirements(NamedTuple):
    phrases: Phrases  # [rows, places]
    # [rows, places]: at the first place of a phrase whose tokens do not spell its term, the term.
    spellings: tf.Tensor
    lenient: tf.Tensor  # [rows]
    hinted: tf.Tensor  # [rows]: the source holds the phrases, so the model may well write them unasked
    errors: tf.Tensor  # [rows]


def no_requirements(batch: tf.Tensor) -> Requirements:
    phrases = Phrases(*(tf.fill([batch, 1], padding) for padding in NO_PHRASE))
    lenient = tf.fill([batch], True)
    return Requirements(phrases, tf.fill([batch, 1], ""), lenient, ~lenient, tf.fill([batch], ""))
