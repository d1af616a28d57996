"""Steps on ragged tensors [batch, (values)], in few ops and in memory that follows the number of values.

TensorFlow's `value_rowids`, and what is built on it, first pads every row to the longest. One long word or
row among many short ones then takes gigabytes.
"""

from collections.abc import Sequence

import tensorflow as tf


def row_ids(ragged: tf.RaggedTensor) -> tf.Tensor:
    """The row of each value."""
    splits = ragged.row_splits
    rows_started = tf.math.unsorted_segment_sum(tf.ones_like(splits), splits, splits[-1] + 1)
    return tf.cumsum(rows_started)[:-1] - 1


def keep_values(ragged: tf.RaggedTensor, kept: tf.Tensor) -> tf.RaggedTensor:
    """The same rows, with only the values whose flag [values] is set."""
    kept_before = tf.pad(tf.cumsum(tf.cast(kept, tf.int64)), [[1, 0]])
    return tf.RaggedTensor.from_row_splits(
        tf.gather_nd(ragged.values, tf.where(kept)), tf.gather(kept_before, ragged.row_splits), validate=False
    )


def regrouped(inner: tf.RaggedTensor, outer: tf.RaggedTensor) -> tf.RaggedTensor:
    """`inner` has a row for each value of `outer`. The result has its values in the rows of `outer`."""
    splits = tf.gather(inner.row_splits, outer.row_splits)
    return tf.RaggedTensor.from_row_splits(inner.values, splits, validate=False)


def any_in_row(flags: tf.Tensor, ragged: tf.RaggedTensor) -> tf.Tensor:
    """[rows], from a flag for each of the ragged tensor's values."""
    return tf.math.unsorted_segment_sum(tf.cast(flags, tf.int32), row_ids(ragged), ragged.nrows()) > 0


def split_at_byte(texts: tf.Tensor, byte: str | bytes) -> tf.RaggedTensor:
    """Strings [batch] to their parts that are not empty, [batch, (parts)]."""
    indices, parts, _ = tf.raw_ops.StringSplit(input=texts, delimiter=byte, skip_empty=True)
    return tf.RaggedTensor.from_value_rowids(parts, indices[:, 0], tf.size(texts, tf.int64), validate=False)


def enclose(
    ids: tf.RaggedTensor, start: Sequence[int | tf.Tensor] = (), end: Sequence[int | tf.Tensor] = ()
) -> tf.RaggedTensor:
    """Each row between start and end ids, which are the same for all rows or one [batch] for each."""
    if not start and not end:
        return ids
    added = len(start) + len(end)
    lengths = ids.row_lengths() + added
    first = tf.cumsum(lengths, exclusive=True)
    rows = row_ids(ids)
    places = [tf.range(tf.size(rows, rows.dtype)) + rows * added + len(start)]
    places += [first + offset for offset in range(len(start))]
    places += [first + lengths + offset for offset in range(-len(end), 0)]
    values = [ids.values, *(tf.broadcast_to(token, tf.shape(lengths)) for token in (*start, *end))]
    joined = tf.dynamic_stitch([tf.cast(place, tf.int32) for place in places], values)
    return tf.RaggedTensor.from_row_lengths(joined, lengths, validate=False)


def joined_rows(first: tf.RaggedTensor, second: tf.RaggedTensor) -> tf.RaggedTensor:
    """Each row of `first`, and then the same row of `second`."""
    places = [
        tf.range(tf.size(part.values, tf.int64)) + tf.gather(shifts, row_ids(part))
        for part, shifts in ((first, second.row_starts()), (second, first.row_limits()))
    ]
    joined = tf.dynamic_stitch([tf.cast(place, tf.int32) for place in places], [first.values, second.values])
    return tf.RaggedTensor.from_row_splits(joined, first.row_splits + second.row_splits, validate=False)


def all_but_last(ids: tf.RaggedTensor) -> tf.RaggedTensor:
    places = tf.ragged.range(ids.row_starts(), tf.maximum(ids.row_starts(), ids.row_limits() - 1))
    return places.with_values(tf.gather(ids.values, places.values))


def padded_in_front(ids: tf.RaggedTensor, fill: int) -> tf.Tensor:
    padded = ids.to_tensor(fill)
    return tf.reverse(tf.reverse_sequence(padded, ids.row_lengths(), seq_axis=1), [1])
