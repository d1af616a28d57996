"""SentencePiece vocabularies, applied as Transformers applies them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import tensorflow as tf
import tensorflow_text as tf_text
from sentencepiece import SentencePieceProcessor
from sentencepiece.sentencepiece_model_pb2 import ModelProto  # type: ignore[attr-defined]

from t2x.exporter.errors import ExportError
from t2x.exporter.ops.ragged import enclose
from t2x.exporter.ops.strings import lookup_table
from t2x.exporter.tokenizers.added_tokens import ABSENT, WHITESPACE, AddedTokenFinder, AddedTokens, literal
from t2x.exporter.tokenizers.entries import join_entries

WORD_START = "▁"
_TIDYING = ((r" ([.?!,])", r"\1"), (" ' ", "'"), (r" (n't|'m|'s|'ve|'re)", r"\1"))
# SentencePiece adds scores in float32 and Transformers in float64, so equally good splits ("00" "000" and
# "000" "00") would be settled by rounding. On this grid a word's sums are exact, and ties fall the same way.
_SCORE_GRID = 2.0**-16
_SENTENCE_SCORE_GRID = 2.0**-14  # the same for a whole sentence's larger sums
# The usual normalisation rules turn these into spaces too.
_LIKE_SPACES = f"\u200b\u200c\u200d\u200e\u200f\ufeff\ufffd{WORD_START}"
_LANGUAGE_TAG = ">>.*?<<"


@dataclass(frozen=True, kw_only=True)
class SentencePieceSpec:
    """A list of pieces, as the `tokenizers` library keeps it."""

    pieces: tuple[tuple[str, float], ...]  # text and score, in the order of their ids
    unknown_id: int
    algorithm: Literal["unigram", "bpe"] = "unigram"
    charsmap: bytes = b""  # SentencePiece's compiled normalisation rules
    added: AddedTokens = field(default_factory=AddedTokens)
    any_whitespace_parts_words: bool = True  # otherwise, only what the normaliser turns into a space
    keeps_last_space: bool = False  # whether a space before an added token, or at the end, is a piece
    tidy_spaces: bool = False  # drops the space before punctuation and English clitics in decoded text

    @property
    def entries(self) -> tuple[str, ...]:
        return self.added.entries(dict(enumerate(text for text, _ in self.pieces)))

    def build(self) -> "SentencePieceTokenizer":
        return SentencePieceTokenizer(self)


@dataclass(frozen=True, kw_only=True)
class RenumberedSentencePieceSpec:
    """A SentencePiece model that only cuts the text; a vocabulary of its own gives each piece's id."""

    model: bytes
    ids: Mapping[str, int]
    unknown_id: int
    added: AddedTokens = field(default_factory=AddedTokens)
    reads_language_tags: bool = False  # whether a leading >>fra<< is one piece
    tidy_spaces: bool = False

    @property
    def entries(self) -> tuple[str, ...]:
        return self.added.entries({id_: text for text, id_ in self.ids.items()})

    def build(self) -> "RenumberedSentencePieceTokenizer":
        return RenumberedSentencePieceTokenizer(self)


class _PieceTokenizer(tf.Module):
    def __init__(
        self,
        spec: SentencePieceSpec | RenumberedSentencePieceSpec,
        separators: str,
        trimmed: str,
    ) -> None:
        super().__init__()
        self._added = AddedTokenFinder(spec.added, separators)
        entries = spec.added.decoded(dict(enumerate(text.encode() for text in spec.entries)))
        self._entries = tf.constant([entry.replace(WORD_START.encode(), b" ") for entry in entries])
        self._rewrites = ((trimmed, ""), *(_TIDYING if spec.tidy_spaces else ()))

    def tokenize(self, text: tf.Tensor) -> tf.RaggedTensor:
        # tensorflow-text stops reading at a NUL; a noncharacter is just as unknown to the vocabulary.
        text = tf.strings.regex_replace(text, r"\x00", "\U0010ffff")
        return self._added.tokenize(text, self._tokenize_ordinary)

    def detokenize(self, ids: tf.RaggedTensor) -> tf.Tensor:
        text = join_entries(self._entries, ids)
        for pattern, rewrite in self._rewrites:
            text = tf.strings.regex_replace(text, pattern, rewrite)
        return text

    def _tokenize_ordinary(self, text: tf.Tensor) -> tf.RaggedTensor:
        raise NotImplementedError


class SentencePieceTokenizer(_PieceTokenizer):
    def __init__(self, spec: SentencePieceSpec) -> None:
        model = _serialised_model(spec)
        processor = checked_processor(model)
        between = {space: processor.normalize(f"a{space}a")[2:-1] for space in WHITESPACE + _LIKE_SPACES}
        spaces = [space for space, normal in between.items() if normal == WORD_START]
        if spec.any_whitespace_parts_words:
            spaces = [space for space in WHITESPACE if between[space]]
        super().__init__(spec, "" if spec.keeps_last_space else "".join(spaces), trimmed="^ ")
        self._pieces = tf_text.SentencepieceTokenizer(model)
        self._ends_in_space = f"(?s).*[{literal(spaces)}]"
        self._last_space_id = processor.piece_to_id(WORD_START) if spec.keeps_last_space else None

    def _tokenize_ordinary(self, text: tf.Tensor) -> tf.RaggedTensor:
        ids = self._pieces.tokenize(text)
        if self._last_space_id is None:
            return ids
        ends_in_space = tf.strings.regex_full_match(text, self._ends_in_space)
        return enclose(ids, end=[tf.where(ends_in_space, self._last_space_id, ABSENT)])


class RenumberedSentencePieceTokenizer(_PieceTokenizer):
    def __init__(self, spec: RenumberedSentencePieceSpec) -> None:
        checked_processor(spec.model)
        model = ModelProto.FromString(spec.model)
        for piece in model.pieces:
            piece.score = round(piece.score / _SENTENCE_SCORE_GRID) * _SENTENCE_SCORE_GRID
        space = f"[{literal(WHITESPACE)}]+"
        super().__init__(spec, "", f"^{space}|{space}$")
        # As text, because a character that the model lacks may still be in the vocabulary.
        self._pieces = tf_text.SentencepieceTokenizer(model.SerializeToString(), out_type=tf.string)
        self._ids = lookup_table({**spec.ids, "": ABSENT}, spec.unknown_id)
        self._reads_language_tags = spec.reads_language_tags

    def _tokenize_ordinary(self, text: tf.Tensor) -> tf.RaggedTensor:
        tags = []
        if self._reads_language_tags:
            tags = [self._ids.lookup(tf.strings.regex_replace(text, f"(?s)^({_LANGUAGE_TAG})?.*", r"\1"))]
            text = tf.strings.regex_replace(text, f"(?s)^{_LANGUAGE_TAG}", "")
        pieces = self._pieces.tokenize(text)
        ids = pieces.with_values(self._ids.lookup(pieces.values))
        return enclose(ids, start=tags) if tags else ids


def _serialised_model(spec: SentencePieceSpec) -> bytes:
    model = ModelProto()
    model.trainer_spec.model_type = model.trainer_spec.ModelType.Value(spec.algorithm.upper())
    model.normalizer_spec.precompiled_charsmap = spec.charsmap
    for index, (text, score) in enumerate(spec.pieces):
        kind = (
            ModelProto.SentencePiece.UNKNOWN if index == spec.unknown_id else ModelProto.SentencePiece.NORMAL
        )
        model.pieces.add(piece=text, score=round(score / _SCORE_GRID) * _SCORE_GRID, type=kind)
    return model.SerializeToString()


def checked_processor(model: bytes) -> SentencePieceProcessor:
    try:
        return SentencePieceProcessor(model_proto=model)
    except (RuntimeError, ValueError) as error:
        raise ExportError(
            f"The tokenizer is not a valid SentencePiece vocabulary ({str(error).strip()}); "
            "copy its files again."
        ) from error
