"""Steps on ragged tensors whose memory follows the number of values.

TensorFlow's `value_rowids`, and what is built on it, first pads every row to the longest. One long word or
row among many short ones then takes gigabytes.
"""

import tensorflow as tf


def row_ids(ragged: tf.RaggedTensor) -> tf.Tensor:
    """The row of each value."""
    splits = ragged.row_splits
    rows_started = tf.math.unsorted_segment_sum(tf.ones_like(splits), splits, splits[-1] + 1)
    return tf.cumsum(rows_started)[:-1] - 1


def with_row_ids(ragged: tf.RaggedTensor) -> tf.RaggedTensor:
    """The same rows, for a function that will ask them for `value_rowids`."""
    return tf.RaggedTensor.from_value_rowids(ragged.values, row_ids(ragged), ragged.nrows(), validate=False)


def keep_values(ragged: tf.RaggedTensor, kept: tf.Tensor) -> tf.RaggedTensor:
    """The same rows, with only the values whose flag [values] is set."""
    kept_before = tf.pad(tf.cumsum(tf.cast(kept, tf.int64)), [[1, 0]])
    return tf.RaggedTensor.from_row_splits(
        tf.gather_nd(ragged.values, tf.where(kept)), tf.gather(kept_before, ragged.row_splits), validate=False
    )


def any_in_row(flags: tf.Tensor, ragged: tf.RaggedTensor) -> tf.Tensor:
    """[rows], from a flag for each of the ragged tensor's values."""
    return tf.math.unsorted_segment_sum(tf.cast(flags, tf.int32), row_ids(ragged), ragged.nrows()) > 0


def split_at_byte(texts: tf.Tensor, byte: str | bytes) -> tf.RaggedTensor:
    """Strings [batch] to their parts that are not empty, [batch, (parts)]."""
    indices, parts, _ = tf.raw_ops.StringSplit(input=texts, delimiter=byte, skip_empty=True)
    return tf.RaggedTensor.from_value_rowids(parts, indices[:, 0], tf.size(texts, tf.int64), validate=False)
