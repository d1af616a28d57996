"""A tokenizer.json's split patterns, which are written for Oniguruma, as the graph's RE2 runs them."""

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

import regex
import tensorflow as tf

from t2x.exporter.ops.ragged import regrouped, split_at_byte
from t2x.exporter.tokenizers.added_tokens import CUT, WHITESPACE, literal

_SPACE = literal(WHITESPACE)
# The usual patterns look ahead, to leave a run's last space to the next word. RE2 cannot, so that cut is made
# first. Some of them keep line breaks together, and then it comes only before other whitespace.
_LOOK_AHEAD = r"\s+(?!\S)"
_LAST_SPACES = (WHITESPACE, WHITESPACE.replace("\r", "").replace("\n", ""))
_PROBES = ["".join(probe) for probe in itertools.product("aA1. \t\n", repeat=4)]
_PART = re.compile(r"\[(?:\\.|[^\\\[\]])+\]|\\.|\(\?(?:i?:)?|.", re.DOTALL)  # a class, an escape, and so on
_ESCAPES = {r"\s": _SPACE, r"\d": r"\p{Nd}"}


class Split(NamedTuple):
    """Each match of `pattern` is a word, and so is the text between two."""

    pattern: str  # for RE2
    last_spaces: str = ""  # where one of these ends a run of whitespace before a word, a cut comes first


def read_split(pattern: str) -> Split:
    """Raises ValueError for a pattern that RE2 would not match in the same way."""
    plain = pattern.replace(_LOOK_AHEAD, r"\s+")
    for_re2 = "(?m)" + "".join(map(_for_re2, _PART.findall(plain)))
    try:
        matches_nothing = tf.strings.regex_full_match("", for_re2).numpy()
    except tf.errors.InvalidArgumentError as error:
        raise ValueError(pattern) from error
    if not matches_nothing:
        if plain == pattern:
            return Split(for_re2)
        for spaces in _LAST_SPACES:
            if _splits_alike(pattern, plain, spaces):
                return Split(for_re2, spaces)
    raise ValueError(pattern)


def split_words(texts: tf.Tensor, splits: Sequence[Split]) -> tf.RaggedTensor:
    """Strings [batch] to [batch, (words)]. Each split cuts up the words that the one before has made."""
    words = tf.RaggedTensor.from_row_splits(texts, tf.range(tf.size(texts, tf.int64) + 1), validate=False)
    for pattern, last_spaces in splits:
        marked = words.values
        if last_spaces:
            marked = tf.strings.regex_replace(marked, f"[{literal(last_spaces)}][^{_SPACE}]", CUT + rb"\0")
        marked = tf.strings.regex_replace(marked, pattern, CUT + rb"\0" + CUT)
        words = regrouped(split_at_byte(marked, CUT), words)
    return words


def with_first_space(texts: tf.Tensor) -> tf.Tensor:
    """So that a text's first word has a space before it, like the others."""
    return tf.strings.regex_replace(texts, "^[^ ]", r" \0")


def _for_re2(part: str) -> str:
    if part == r"\S":
        return f"[^{_SPACE}]"
    if part in ("(?", "[") or (part.startswith("[") and "&&" in part):
        raise ValueError(part)
    spelled = re.sub(r"\\[A-Za-z]|\\.", _escape, part)
    return f"[{spelled}]" if part in _ESCAPES else spelled


def _escape(match: re.Match[str]) -> str:
    """Oniguruma's classes hold all of Unicode, and RE2's only ASCII."""
    escape = match[0]
    if escape[1].isalnum() and escape[1] not in "sdpPfnrtvx":
        raise ValueError(escape)
    return _ESCAPES.get(escape, escape)


def _splits_alike(pattern: str, plain: str, last_spaces: str) -> bool:
    """Whether the early cut does all that looking ahead does, and no more."""
    looking, blind, cut = map(regex.compile, (pattern, plain, rf"(?=[{last_spaces}]\S)"))

    def words(splitter: regex.Pattern[str], texts: list[str]) -> list[str]:
        return [word for text in texts for word in splitter.sub(r"|\g<0>|", text).split("|") if word]

    return all(words(looking, [probe]) == words(blind, cut.split(probe)) for probe in _PROBES)
