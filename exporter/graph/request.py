"""A call's inputs as vectors of one length, checked against the size limits.

No message here quotes a row's text: under server batching, strangers may receive it.
"""

from collections.abc import Mapping
from typing import NamedTuple

import tensorflow as tf

from t2x.exporter.graph.messages import error_where, first_error, valid_utf8
from t2x.exporter.tracing import row_lengths
from t2x.signatures.limits import Limits


class Request(NamedTuple):
    columns: dict[str, tf.Tensor]  # each [batch]; text is valid UTF-8, and blank in a row with an error
    errors: tf.Tensor  # [batch]


def read_request(inputs: Mapping[str, tf.Tensor], limits: Limits) -> Request:
    """The first input sets the number of rows. Any other may be a single value, which then holds for all."""
    # The server does not check shapes, so a scalar gets this far.
    columns = {name: tf.reshape(tensor, [-1]) for name, tensor in inputs.items()}
    leader = next(iter(columns))
    batch = tf.size(columns[leader])
    row = tf.range(batch)
    errors = []
    for name, column in list(columns.items())[1:]:
        size = tf.size(column)
        advice = f" values but {leader} has ", batch, f"; send one for each {leader}."
        errors.append(error_where((size != batch) & (size != 1), f"{name} has ", size, *advice))
        spare = tf.zeros([1], column.dtype)
        columns[name] = tf.gather(tf.concat([column, spare], 0), tf.minimum(row, tf.maximum(size - 1, 0)))

    strings = {name: column for name, column in columns.items() if column.dtype == tf.string}
    error = first_error(*errors, size_errors(strings, limits))
    cleaned = {name: valid_utf8(tf.where(error == "", column, "")) for name, column in strings.items()}
    return Request(columns | cleaned, error)


def size_errors(strings: Mapping[str, tf.Tensor], limits: Limits) -> tf.Tensor:
    """Errors [batch] for the rows that are too large, or that come after the request has grown too large."""
    errors = []
    text_bytes = tf.constant(0, tf.int64)
    for name, column in strings.items():
        size = tf.strings.length(column)
        limit = limits.max_options_bytes if name == "options" else limits.max_row_bytes
        errors.append(
            error_where(
                size > limit, f"{name} has ", size, f" bytes, but the limit is {limit}; send less in a row."
            )
        )
        if name != "options":
            text_bytes += tf.cast(size, tf.int64)

    counted = first_error(*errors) == ""
    too_many = tf.cumsum(tf.cast(counted, tf.int32)) > limits.max_rows
    too_much = tf.cumsum(tf.where(counted, text_bytes, 0)) > limits.max_request_bytes
    advice_to_split = "; send the rest in another request."
    return first_error(
        *errors,
        error_where(
            too_many,
            "The request has ",
            tf.size(counted),
            f" rows, but the limit is {limits.max_rows}{advice_to_split}",
        ),
        error_where(
            too_much,
            "The request has ",
            tf.reduce_sum(text_bytes),
            f" bytes of text, but the limit is {limits.max_request_bytes}{advice_to_split}",
        ),
    )


def too_many_tokens(name: str, ids: tf.RaggedTensor, limit: int) -> tf.Tensor:
    """Errors [batch]."""
    lengths = row_lengths(ids)
    advice = f" tokens, but the limit is {limit}; split it into shorter rows."
    return error_where(lengths > limit, f"{name} has ", lengths, advice)
