"""Whether outputs that were not steered hold their required phrases all the same.

The check asks more than the grid does, which is safe: the grid searches for whatever is turned down here.
"""

import numpy as np
import tensorflow as tf

from t2x.exporter.ops.tracing import repeat_while
from t2x.exporter.ops.vectors import as_int
from t2x.exporter.search.guidance import TokenFacts
from t2x.exporter.search.state import NO_TOKEN, Phrases


def cannot_overlap(phrases: Phrases) -> tf.Tensor:
    """[batch]: whether no phrase's first token stands anywhere else among them, as `holds_phrases` needs."""
    tokens = phrases.tokens
    rows = tf.range(tf.shape(tokens, tf.int64)[0])[:, None]
    _, kinds, counts = tf.unique_with_counts(tf.reshape(rows * 2**32 + tf.cast(tokens, tf.int64), [-1]))
    copies = tf.reshape(tf.gather(counts, kinds), tf.shape(tokens))
    is_first = (phrases.first == tf.range(tf.shape(tokens)[1])) & (tokens != NO_TOKEN)
    return ~tf.reduce_any(is_first & (copies > 1), axis=1)


def holds_phrases(outputs: tf.Tensor, phrases: Phrases, facts: TokenFacts) -> tf.Tensor:
    """Whether each output [batch, slots, steps] has every phrase of its row just once, as whole words."""

    def marked_in(mask: np.ndarray) -> tf.Tensor:
        return (outputs != NO_TOKEN) & tf.gather(mask, tf.maximum(outputs, 0))

    starts_word = ~_a_step_later(marked_in(facts.leaves_word_open))
    ends_word = ~tf.pad(marked_in(facts.continues_word), [[0, 0], [0, 0], [0, 1]])[:, :, 1:]

    def read(
        place: tf.Tensor, matches: tf.Tensor, holds: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """`matches` marks the steps at which a phrase's tokens before this place have just stood."""
        token, first, last = (
            tf.gather(table, place, axis=1)[:, None]
            for table in (phrases.tokens, phrases.first, phrases.last)
        )
        matches = tf.where((first == place)[:, None], starts_word, _a_step_later(matches))
        matches &= outputs == token[:, None]
        is_there_once = tf.reduce_sum(as_int(matches & ends_word), axis=2) == 1
        return place + 1, matches, holds & (is_there_once | (last != place) | (token == NO_TOKEN))

    start = tf.constant(0), starts_word, tf.fill(tf.shape(outputs)[:2], True)
    return repeat_while(lambda now: now[0] < tf.shape(phrases.tokens)[1], lambda now: read(*now), start)[2]


def _a_step_later(flags: tf.Tensor) -> tf.Tensor:
    return tf.pad(flags, [[0, 0], [0, 0], [1, 0]])[:, :, :-1]
