"""Small operations on lists of ids [batch, (tokens)], in fewer ops than `tf.concat` and slicing take."""

from collections.abc import Sequence

import tensorflow as tf


def enclose(
    ids: tf.RaggedTensor, start: Sequence[int | tf.Tensor] = (), end: Sequence[int | tf.Tensor] = ()
) -> tf.RaggedTensor:
    """Each row between start and end ids, which are the same for all rows or one [batch] for each."""
    if not start and not end:
        return ids
    added = len(start) + len(end)
    lengths = ids.row_lengths() + added
    first = tf.cumsum(lengths, exclusive=True)
    rows = ids.value_rowids()
    places = [tf.range(tf.size(rows, rows.dtype)) + rows * added + len(start)]
    places += [first + offset for offset in range(len(start))]
    places += [first + lengths + offset for offset in range(-len(end), 0)]
    values = [ids.values, *(tf.broadcast_to(token, tf.shape(lengths)) for token in (*start, *end))]
    joined = tf.dynamic_stitch([tf.cast(place, tf.int32) for place in places], values)
    return tf.RaggedTensor.from_row_lengths(joined, lengths, validate=False)


def all_but_last(ids: tf.RaggedTensor) -> tf.RaggedTensor:
    places = tf.ragged.range(ids.row_starts(), tf.maximum(ids.row_starts(), ids.row_limits() - 1))
    return places.with_values(tf.gather(ids.values, places.values))


def padded_in_front(ids: tf.RaggedTensor, fill: int) -> tf.Tensor:
    padded = ids.to_tensor(fill)
    return tf.reverse(tf.reverse_sequence(padded, ids.row_lengths(), seq_axis=1), [1])
