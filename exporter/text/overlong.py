"""Splits a sentence that is too long for the model, again and again, at the best place near its middle."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from t2x.exporter.text.characters import SPACE
from t2x.exporter.text.pieces import matches, remove, rest_after
from t2x.exporter.text.vectors import as_int, ranges
from t2x.exporter.tracing import put_rows, repeat_while, true_indices

# About 100 words. Models are trained on shorter sentences, and leave out parts of longer ones.
_LONGEST_CHARACTERS = 600
# The pieces of such a sentence are made shorter still, since they need not be kept whole.
_LONGEST_PIECE_CHARACTERS = 300


class _Chunks(NamedTuple):
    texts: tf.Tensor
    rows: tf.Tensor
    unchecked: tf.Tensor
    longest: tf.Tensor  # a scalar


def split_overlong(
    texts: tf.Tensor, rows: tf.Tensor, has_too_many_tokens: Callable[[tf.Tensor, tf.Tensor], tf.Tensor]
) -> tuple[tf.Tensor, tf.Tensor]:
    """Chunks that add up to the given ones, and their rows. The callback takes chunks and their rows too."""

    def halve(now: _Chunks) -> _Chunks:
        places = true_indices(now.unchecked)
        texts = tf.gather(now.texts, places)
        sizes = tf.strings.length(texts, "UTF8_CHAR")
        too_long = tf.strings.length(remove(texts, f"^[{SPACE}]+|[{SPACE}]+$"), "UTF8_CHAR") > now.longest
        too_long |= has_too_many_tokens(tf.where(too_long, "", texts), tf.gather(now.rows, places))
        too_long &= (sizes > 1) & matches(texts, r".*\pL.*")
        heads = tf.where(too_long, _first_half(texts, sizes), texts)

        halved = put_rows(now.unchecked, places, too_long)
        halves = tf.stack(
            [
                put_rows(now.texts, places, heads),
                put_rows(now.texts, places, rest_after(texts, heads)),
            ],
            axis=1,
        )
        picks, owners = ranges(2 * tf.range(tf.size(halved)), 1 + as_int(halved))
        return _Chunks(
            tf.gather(tf.reshape(halves, [-1]), picks),
            tf.gather(now.rows, owners),
            tf.gather(halved, owners),
            tf.constant(_LONGEST_PIECE_CHARACTERS),
        )

    first = _Chunks(texts, rows, texts != "", tf.constant(_LONGEST_CHARACTERS))
    last = repeat_while(lambda now: tf.reduce_any(now.unchecked), halve, first)
    return last.texts, last.rows


def _first_half(texts: tf.Tensor, sizes: tf.Tensor) -> tf.Tensor:
    """Up to the end of a clause in the middle half, or else of a word near the middle, or else the middle."""

    def start(count: tf.Tensor) -> tf.Tensor:
        return tf.strings.substr(texts, tf.zeros_like(count), count, unit="UTF8_CHAR")

    def up_to_last(text: tf.Tensor, boundary: str) -> tf.Tensor:
        return tf.strings.regex_replace(text, f"(?s)^(.*(?:{boundary}))?.*", r"\1")

    half = start(sizes // 2)
    first_word_after = half + remove(rest_after(texts, half), f"[{SPACE}].*")
    best = tf.where(first_word_after != texts, first_word_after, half)
    word = up_to_last(half, f"[{SPACE}]")
    best = tf.where(word != "", word, best)
    clause = up_to_last(start(sizes - sizes // 4 - 1), f"[,;:.!?–—][{SPACE}]|[，、；：]")
    return tf.where(tf.strings.length(clause, "UTF8_CHAR") > sizes // 4, clause, best)
