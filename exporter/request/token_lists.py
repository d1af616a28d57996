"""The tokens of an unfinished answer, as the text that a caller brings back: ids, parted by spaces."""

import tensorflow as tf

from t2x.exporter.ops.ragged import any_in_row, split_at_byte
from t2x.exporter.ops.row_errors import error_where
from t2x.exporter.ops.strings import join_rows
from t2x.exporter.ops.tracing import row_lengths


def write_token_lists(ids: tf.RaggedTensor) -> tf.Tensor:
    return join_rows(ids.with_values(tf.strings.as_string(ids.values)), " ")


def read_token_lists(
    texts: tf.Tensor, vocab_size: int, counts: tf.Tensor
) -> tuple[tf.RaggedTensor, tf.Tensor]:
    """The ids, and errors. An answer that has tokens must have fewer than its `counts` [rows]."""
    well_formed = tf.strings.regex_full_match(texts, r"(?:\d{1,9}(?: |$))*")
    words = split_at_byte(tf.where(well_formed, texts, ""), " ")
    ids = words.with_values(tf.strings.to_number(words.values, tf.int32))
    fits = (row_lengths(ids) < tf.maximum(counts, 1)) & ~any_in_row(ids.values >= vocab_size, ids)
    return ids, error_where(
        ~(well_formed & fits),
        "tokens is not the start of an answer by this model with these options; "
        "send what the last call returned, or nothing at first.",
    )
