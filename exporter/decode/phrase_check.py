"""Whether outputs that were not steered hold their required phrases all the same.

The check asks more than the grid does, which is safe: the grid searches for whatever is turned down here.
"""

import tensorflow as tf

from t2x.exporter.ops.tracing import widen
from t2x.exporter.ops.vectors import as_int
from t2x.exporter.search.guidance import TokenFacts
from t2x.exporter.search.state import NO_TOKEN, Phrases


def cannot_overlap(phrases: Phrases) -> tf.Tensor:
    """[batch]: whether no phrase's first token stands anywhere else among them, as `holds_phrases` needs."""
    tokens = phrases.tokens
    copies = tf.reduce_sum(as_int(tokens[:, :, None] == tokens[:, None]), axis=2)
    is_first = (phrases.first == tf.range(tf.shape(tokens)[1])) & (tokens != NO_TOKEN)
    return ~tf.reduce_any(is_first & (copies > 1), axis=1)


def holds_phrases(outputs: tf.Tensor, phrases: Phrases, facts: TokenFacts) -> tf.Tensor:
    """Whether each output [batch, slots, steps] has every phrase of its row just once, as whole words."""
    steps, place = tf.shape(outputs)[2], tf.range(tf.shape(phrases.tokens)[1])
    # With NO_TOKEN before the output, and after it as far as a phrase can reach.
    padded = tf.pad(outputs, [[0, 0], [0, 0], [1, 0]], constant_values=NO_TOKEN)
    padded = widen(padded, 1 + steps + tf.size(place), NO_TOKEN)

    def token_at(offsets: tf.Tensor) -> tf.Tensor:
        """[batch, slots, steps, places]: at each place's offset [batch, places] from each step."""
        return tf.gather(padded, 1 + tf.range(steps)[:, None] + offsets[:, None], axis=2, batch_dims=1)

    def is_among(mask: tf.Tensor, tokens: tf.Tensor) -> tf.Tensor:
        return (tokens != NO_TOKEN) & tf.gather(mask, tf.maximum(tokens, 0))

    # A step is where a phrase would start, and the verdict stands at the place of the phrase's last token.
    offsets = place - phrases.first
    wrong = as_int(token_at(offsets) != phrases.tokens[:, None, None])
    wrong_before = tf.gather(tf.cumsum(wrong, axis=3, exclusive=True), phrases.first, axis=3, batch_dims=1)
    is_glued = is_among(facts.leaves_word_open, padded[:, :, :steps, None])
    is_glued |= is_among(facts.continues_word, token_at(offsets + 1))
    counts = tf.reduce_sum(as_int((tf.cumsum(wrong, axis=3) == wrong_before) & ~is_glued), axis=2)
    is_last = (phrases.last == place) & (phrases.tokens != NO_TOKEN)
    return tf.reduce_all((counts == 1) | ~is_last[:, None], axis=2)
