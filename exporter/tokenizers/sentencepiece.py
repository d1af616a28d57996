"""A SentencePiece unigram vocabulary, applied as Transformers applies it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import tensorflow as tf
import tensorflow_text as tf_text
from sentencepiece import SentencePieceProcessor
from sentencepiece.sentencepiece_model_pb2 import ModelProto  # type: ignore[attr-defined]

from t2x.exporter.errors import ExportError

WORD_START = "▁"
# Unicode's White_Space property.
_WHITESPACE = (
    "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000"
    "\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
)
_TIDYING = ((r" ([.?!,])", r"\1"), (" ' ", "'"), (r" (n't|'m|'s|'ve|'re)", r"\1"))
# SentencePiece adds scores in float32 and Transformers in float64, so equally good splits ("00" "000" and
# "000" "00") would be settled by rounding. On this grid a word's sums are exact, and ties fall the same way.
_SCORE_GRID = 2.0**-16


@dataclass(frozen=True, kw_only=True)
class SentencePieceSpec:
    pieces: tuple[tuple[str, float], ...]  # text and score, in the order of their ids
    unknown_id: int
    charsmap: bytes = b""  # SentencePiece's compiled normalisation rules
    added: Mapping[str, int] = field(default_factory=dict)  # text that is one token wherever it stands
    hidden_ids: frozenset[int] = frozenset()  # left out of decoded text
    tidy_spaces: bool = False  # drops the space before punctuation and English clitics in decoded text

    @property
    def size(self) -> int:
        return max(len(self.pieces), max(self.added.values(), default=0) + 1)

    def build(self) -> "SentencePieceTokenizer":
        return SentencePieceTokenizer(self)


class SentencePieceTokenizer(tf.Module):
    def __init__(self, spec: SentencePieceSpec) -> None:
        super().__init__()
        model = _serialised_model(spec)
        separators = _word_separators(model)
        self._pieces = tf_text.SentencepieceTokenizer(model)
        # Longest first, because the first alternative that matches wins. The empty text is never a word.
        added = sorted(spec.added, key=len, reverse=True)
        self._added_pattern = "|".join(map(_literal, added))
        self._boundary_pattern = "|".join([*map(_literal, added), f"[{_literal(separators)}]+"])
        self._added_ids = tf.lookup.StaticHashTable(
            tf.lookup.KeyValueTensorInitializer(["", *spec.added], [-1, *spec.added.values()]), -1
        )
        self._surfaces = tf.constant(_surfaces(spec))
        self._size = spec.size
        self._tidy_spaces = spec.tidy_spaces

    def tokenize(self, text: tf.Tensor) -> tf.RaggedTensor:
        # tensorflow-text stops reading at a NUL; a noncharacter is just as unknown to the vocabulary.
        text = tf.strings.regex_replace(text, r"\x00", "\U0010ffff")
        words = tf_text.regex_split(text, self._boundary_pattern, self._added_pattern)  # [batch, (words)]
        added_ids = self._added_ids.lookup(words.values)  # [words], -1 for an ordinary word
        is_added = added_ids >= 0
        pieces = self._pieces.tokenize(tf.where(is_added, "", words.values))  # [words, (pieces)]

        # An added token has no pieces, so one stable sort by word puts both kinds of id in order.
        added_words = tf.where(is_added)[:, 0]
        word_of_id = tf.concat([pieces.value_rowids(), added_words], 0)
        ids = tf.concat([pieces.values, tf.gather(added_ids, added_words)], 0)
        ids = tf.gather(ids, tf.argsort(word_of_id, stable=True))
        word_splits = pieces.row_splits + tf.pad(tf.cumsum(tf.cast(is_added, tf.int64)), [[1, 0]])
        return tf.RaggedTensor.from_row_splits(ids, tf.gather(word_splits, words.row_splits), validate=False)

    def detokenize(self, ids: tf.RaggedTensor) -> tf.Tensor:
        known = tf.where((ids.values >= 0) & (ids.values < self._size), ids.values, self._size)
        text = tf.strings.unsorted_segment_join(
            tf.gather(self._surfaces, known), ids.value_rowids(), ids.nrows()
        )
        for pattern, rewrite in (("^ ", ""), *(_TIDYING if self._tidy_spaces else ())):
            text = tf.strings.regex_replace(text, pattern, rewrite)
        return text


def _serialised_model(spec: SentencePieceSpec) -> bytes:
    model = ModelProto()
    model.normalizer_spec.precompiled_charsmap = spec.charsmap
    for index, (text, score) in enumerate(spec.pieces):
        kind = (
            ModelProto.SentencePiece.UNKNOWN if index == spec.unknown_id else ModelProto.SentencePiece.NORMAL
        )
        model.pieces.add(piece=text, score=round(score / _SCORE_GRID) * _SCORE_GRID, type=kind)
    return model.SerializeToString()


def _word_separators(model: bytes) -> str:
    """The whitespace that parts words: all of it but what the normaliser deletes."""
    try:
        processor = SentencePieceProcessor(model_proto=model)
    except (RuntimeError, ValueError) as error:
        raise ExportError(
            f"The tokenizer is not a valid SentencePiece vocabulary ({str(error).strip()}); "
            "copy its files again."
        ) from error
    return "".join(space for space in _WHITESPACE if processor.normalize(f"a{space}a") != f"{WORD_START}aa")


def _surfaces(spec: SentencePieceSpec) -> list[str]:
    """The decoded text of each id, and an empty one after them for ids out of range."""
    texts = dict(enumerate(text for text, _ in spec.pieces)) | {id_: text for text, id_ in spec.added.items()}
    return [
        "" if id_ in spec.hidden_ids else texts.get(id_, "").replace(WORD_START, " ")
        for id_ in range(spec.size + 1)
    ]


def _literal(text: str) -> str:
    """An RE2 pattern that matches exactly `text`."""
    return re.sub(r"[^0-9A-Za-z_<>]", lambda match: f"\\x{{{ord(match[0]):x}}}", text)
