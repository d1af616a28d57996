"""Which requests are so small and ordinary that they cannot hold up the others in a batch."""

import tensorflow as tf

from t2x.exporter.ops.text_rows import Tensors
from t2x.signatures.limits import Limits

MOST_ROWS = 4
_MOST_BYTES = 512  # in each input
_LONGER_INPUTS = {"prompt": 2048, "tokens": 4096}  # a conversation, and an answer so far
_MOST_GENERATED = 512
_COUNTS = ("num_generate", "steps")  # inputs that say how many tokens to make
_MOST_BREAKS = 12  # each may start another sentence, with a search of its own
_NO_BREAK = r"[^\n\r\v\f\x{85}\x{2028}\x{2029}<.!?…。！？؟।]+"
_TOKEN_BYTES = 32  # far more than the tokens of an output average
_ANY_VALUE = (
    *("source_lang", "target_lang", "raw", "format", "n_best", "length_norm", "pretokenized", "feats"),
    *("temperature", "top_k", "top_p", "seed", "stop", "repetition_penalty", "no_repeat_ngram_size"),
)
# Any other option, a wider beam or a longer output may multiply the work.
_SMALL_VALUES = r"beam_size=[1-5]|max_length=[12]?\d?\d|num_generate=(?:[1-4]?\d?\d|50\d|51[0-2])"
_ORDINARY_OPTIONS = rf"(?:(?:(?:{'|'.join(_ANY_VALUE)})=[^&]*|{_SMALL_VALUES})(?:&|$))*"
_FIRST_COUNT = r"(?s).*?num_generate=(\d{1,3}).*"


def is_ordinary(columns: Tensors) -> tf.Tensor:
    """`columns` are a request's inputs as vectors, not yet checked. The first sets the number of rows."""
    rows = tf.size(next(iter(columns.values())))
    checks = [rows > 0, rows <= MOST_ROWS]
    for name, column in columns.items():
        checks.append((tf.size(column) == rows) | (tf.size(column) == 1))
        first = column[:MOST_ROWS]
        if column.dtype != tf.string:
            checks.append(tf.reduce_all(first <= _MOST_GENERATED))
            continue
        checks.append(tf.reduce_sum(tf.cast(tf.strings.length(first), tf.int64)) <= _most_bytes(name))
        starts = tf.strings.substr(first, 0, _MOST_BYTES)
        if name == "options":
            checks.append(tf.reduce_all(tf.strings.regex_full_match(starts, _ORDINARY_OPTIONS)))
        if name == "sentence":
            breaks = tf.strings.length(tf.strings.regex_replace(starts, _NO_BREAK, ""), "UTF8_CHAR")
            checks.append(tf.reduce_sum(breaks) <= _MOST_BREAKS)
    return tf.reduce_all(checks)


def _most_bytes(name: str) -> int:
    return _LONGER_INPUTS.get(name, _MOST_BYTES)


def cost_class(columns: Tensors) -> tf.Tensor:
    """A caller that asks for a few tokens should not wait for one that asks for hundreds."""
    counts = [columns[name] for name in _COUNTS if name in columns]
    if "message" in columns:
        named = tf.strings.regex_replace(columns["options"] + "&num_generate=999", _FIRST_COUNT, r"\1")
        counts.append(tf.strings.to_number(named, tf.int32))
    if not counts:
        return tf.constant(0)
    return tf.reduce_sum(tf.cast(tf.reduce_max(counts[0]) > [8, 32, 128], tf.int32))


def merged_rows(limits: Limits, columns: Tensors, wanted: int) -> int:
    """At most `wanted` rows, and so few that together they stay within the limits of one request."""
    answer_bytes = limits.max_n_best * limits.max_output_tokens * _TOKEN_BYTES
    return min(
        wanted,
        limits.max_rows,
        limits.max_request_bytes // max(_MOST_BYTES, sum(_LONGER_INPUTS.get(name, 0) for name in columns)),
        limits.max_answer_bytes // answer_bytes,
    )
