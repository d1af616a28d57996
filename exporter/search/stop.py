"""The `stop` option: texts that end the output, wherever the token boundaries fall.

A row's stop texts are one string, parted by CUT.
"""

import tensorflow as tf

from t2x.exporter.ops.ragged import keep_values, row_ids, split_at_byte
from t2x.exporter.search.state import NO_TOKEN, DecodeParams
from t2x.exporter.tokenizers.added_tokens import CUT
from t2x.exporter.tokenizers.base import Tokenizer

# The search ends with the token that completes a stop text, so only this much more can follow it.
_LONGEST_TOKEN_BYTES = 128
# A character may take several tokens, as an escape or as bytes.
_TOKENS_PER_BYTE = 4


def find_stop(texts: tf.Tensor, stops: tf.Tensor) -> tf.Tensor:
    """The byte at which any of a row's stops [rows] first starts near the end of its text [rows], or -1."""
    parted = split_at_byte(stops, CUT)
    rows, stops = row_ids(parted), parted.values
    own_texts = tf.gather(texts, rows)
    sizes, stop_sizes = tf.strings.length(own_texts), tf.strings.length(stops)
    window_starts = tf.maximum(sizes - stop_sizes - _LONGEST_TOKEN_BYTES, 0)
    windows = tf.strings.substr(own_texts, window_starts, sizes)[:, None]
    offsets = tf.minimum(tf.range(_LONGEST_TOKEN_BYTES + 1), (sizes - window_starts)[:, None])
    found = (
        tf.strings.substr(windows, offsets, stop_sizes[:, None] + tf.zeros_like(offsets)) == stops[:, None]
    )
    starts = tf.reduce_min(tf.where(found, window_starts[:, None] + offsets, tf.int32.max), axis=1)
    first = tf.math.unsorted_segment_min(starts, rows, tf.size(texts))
    return tf.where(first < tf.int32.max, first, -1)


def reaches_stop(tokenizer: Tokenizer, tokens: tf.Tensor, params: DecodeParams) -> tf.Tensor:
    """Which hypotheses [batch, count, steps] now hold one of their sentence's stop texts."""
    batch, count, _ = tf.unstack(tf.shape(tokens))

    def look() -> tf.Tensor:
        longest = tf.reduce_max(tf.strings.length(split_at_byte(params.stop, CUT).values))
        reach, sentences = _TOKENS_PER_BYTE * (longest + 1), tf.range(batch * count) // count
        # A stop text may have begun in an earlier call, but not in the prompt.
        earlier = params.history[:, -reach:]
        is_output = tf.range(tf.shape(earlier)[1], 0, -1) <= params.steps_before[:, None]
        earlier = tf.gather(tf.where(is_output, earlier, NO_TOKEN), sentences)
        recent = tf.concat([earlier, tf.reshape(tokens, [batch * count, -1])], axis=1)[:, -reach:]
        ids = tf.RaggedTensor.from_tensor(recent)
        texts = tokenizer.detokenize(keep_values(ids, ids.values != NO_TOKEN))
        return tf.reshape(find_stop(texts, tf.gather(params.stop, sentences)) >= 0, [batch, count])

    return tf.cond(tf.reduce_any(params.stop != ""), look, lambda: tf.zeros([batch, count], tf.bool))
