"""The `stop` option: text that ends the output, wherever the token boundaries fall."""

import tensorflow as tf

from t2x.exporter.tokenizers.base import Tokenizer

# The search ends with the token that completes the stop text, so only this much more can follow it.
_LONGEST_TOKEN_BYTES = 128
# A character may take several tokens, as an escape or as bytes.
_TOKENS_PER_BYTE = 4


def find_stop(texts: tf.Tensor, stops: tf.Tensor) -> tf.Tensor:
    """The byte at which each stop [rows] first starts near the end of its text [rows], or else -1."""
    sizes, stop_sizes = tf.strings.length(texts), tf.strings.length(stops)
    window_starts = tf.maximum(sizes - stop_sizes - _LONGEST_TOKEN_BYTES, 0)
    windows = tf.strings.substr(texts, window_starts, sizes)[:, None]
    offsets = tf.minimum(tf.range(_LONGEST_TOKEN_BYTES + 1), (sizes - window_starts)[:, None])
    found = (
        tf.strings.substr(windows, offsets, stop_sizes[:, None] + tf.zeros_like(offsets)) == stops[:, None]
    )
    first = window_starts + tf.reduce_min(tf.where(found, offsets, sizes[:, None]), axis=1)
    return tf.where(tf.reduce_any(found, axis=1) & (stop_sizes > 0), first, -1)


def reaches_stop(tokenizer: Tokenizer, tokens: tf.Tensor, stops: tf.Tensor) -> tf.Tensor:
    """Which hypotheses [batch, count, steps] now hold their sentence's stop text [batch]."""
    batch, count, _ = tf.unstack(tf.shape(tokens))

    def look() -> tf.Tensor:
        recent = tokens[:, :, -_TOKENS_PER_BYTE * (tf.reduce_max(tf.strings.length(stops)) + 1) :]
        texts = tokenizer.detokenize(tf.RaggedTensor.from_tensor(tf.reshape(recent, [batch * count, -1])))
        return tf.reshape(
            find_stop(texts, tf.gather(stops, tf.range(batch * count) // count)) >= 0, [batch, count]
        )

    return tf.cond(tf.reduce_any(stops != ""), look, lambda: tf.zeros([batch, count], tf.bool))
