"""Llama 2's and Mistral's SentencePiece BPE. It keeps all whitespace, and spells in bytes what it lacks."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import tensorflow as tf
import tensorflow_text as tf_text
from sentencepiece.sentencepiece_model_pb2 import ModelProto  # type: ignore[attr-defined]

from t2x.exporter.ops.ragged import enclose, regrouped
from t2x.exporter.tokenizers.added_tokens import ABSENT, AddedTokenFinder, AddedTokens
from t2x.exporter.tokenizers.entries import join_entries
from t2x.exporter.tokenizers.sentencepiece import WORD_START, checked_processor
from t2x.exporter.tokenizers.splitting import Split, split_words, with_first_space

BYTE_PIECES = tuple(f"<0x{byte:02X}>" for byte in range(256))
ExtraSpace = Literal["never", "before a space", "always"]
Prefixed = Literal["never", "first", "always"]
_GETS_EXTRA_SPACE = {"before a space": "^ ", "always": "(?s)^."}


@dataclass(frozen=True, kw_only=True)
class ByteFallbackSpec:
    ids: Mapping[str, int]  # with all of BYTE_PIECES
    scores: Mapping[str, float]  # of the pieces that merges make; the highest is made first
    added: AddedTokens = field(default_factory=AddedTokens)
    # Transformers finds added tokens in two turns. After each, the stretches of text between them may get a
    # space in front: first an extra one, and then one for those that still lack it.
    extra_space: ExtraSpace = "never"
    late_tokens: frozenset[str] = frozenset()  # of the second turn; their own spelling gets the extra space
    prefixed: Prefixed = "first"
    cuts_at_spaces: bool = False  # whether a space can only start a piece
    drops_first_space: bool = True  # of decoded text

    @property
    def entries(self) -> tuple[str, ...]:
        return self.added.entries({id_: text for text, id_ in self.ids.items()})

    def build(self) -> "ByteFallbackTokenizer":
        return ByteFallbackTokenizer(self)


class ByteFallbackTokenizer(tf.Module):
    def __init__(self, spec: ByteFallbackSpec) -> None:
        super().__init__()
        self._prefixed, self._drops_first_space = spec.prefixed, spec.drops_first_space
        self._extra_space = _GETS_EXTRA_SPACE.get(spec.extra_space)
        early = {text: id_ for text, id_ in spec.added.ids.items() if text not in spec.late_tokens}
        late = {
            re.sub(self._extra_space, r" \g<0>", text) if self._extra_space else text: id_
            for text, id_ in spec.added.ids.items()
            if text in spec.late_tokens
        }
        self._early = AddedTokenFinder(replace(spec.added, ids=early))
        self._late = AddedTokenFinder(AddedTokens(ids=late))

        # tensorflow-text stops reading at a NUL, so each is a word of its own.
        self._splits = [Split(r"\x00| [^ \x00]*" if spec.cuts_at_spaces else r"\x00")]
        self._nul_id = spec.ids.get("\0", spec.ids[BYTE_PIECES[0]])
        self._pieces = tf_text.SentencepieceTokenizer(_serialised_model(spec))
        texts = dict(enumerate(spec.entries)) | {id_: text for text, id_ in late.items()}
        entries = [
            b"" if id_ in spec.added.hidden_ids else text.replace(WORD_START, " ").encode()
            for id_, text in texts.items()
        ]
        for byte, piece in enumerate(BYTE_PIECES):
            entries[spec.ids[piece]] = bytes([byte])
        self._entries = tf.constant(entries)

    def tokenize(self, text: tf.Tensor) -> tf.RaggedTensor:
        return self._early.around_tokens(text, self._tokenize_stretches)

    def detokenize(self, ids: tf.RaggedTensor) -> tf.Tensor:
        text = join_entries(self._entries, ids)
        return tf.strings.regex_replace(text, "^ ", "") if self._drops_first_space else text

    def _tokenize_stretches(self, text: tf.Tensor, opens_row: tf.Tensor) -> tf.RaggedTensor:
        text = tf.strings.regex_replace(text, WORD_START, " ")
        if self._extra_space:
            text = tf.strings.regex_replace(text, self._extra_space, r" \0")
        if self._prefixed == "first":
            text = tf.where(opens_row, with_first_space(text), text)
        return self._late.tokenize(text, self._tokenize_ordinary)

    def _tokenize_ordinary(self, text: tf.Tensor) -> tf.RaggedTensor:
        if self._prefixed == "always":
            text = with_first_space(text)
        words = split_words(text, self._splits)
        is_nul = words.values == "\0"
        ids = self._pieces.tokenize(tf.where(is_nul, "", words.values))
        return regrouped(enclose(ids, end=[tf.where(is_nul, self._nul_id, ABSENT)]), words)


def _serialised_model(spec: ByteFallbackSpec) -> bytes:
    model, kinds = ModelProto(), ModelProto.SentencePiece
    model.trainer_spec.model_type = model.trainer_spec.BPE
    model.trainer_spec.byte_fallback = True
    model.normalizer_spec.add_dummy_prefix = model.normalizer_spec.remove_extra_whitespaces = False
    texts, bytes_ = {id_: text for text, id_ in spec.ids.items()}, set(BYTE_PIECES)
    for id_ in range(max(texts) + 1):
        text = texts.get(id_, "")
        if text in bytes_:
            model.pieces.add(piece=text, type=kinds.BYTE)
        elif (len(text) == 1 or text in spec.scores) and "\0" not in text:
            model.pieces.add(piece=text, score=spec.scores.get(text, 0))
        else:  # no text leads to it, and no piece has a space
            model.pieces.add(piece=f"< {id_}>", type=kinds.CONTROL)
    model.pieces.add(piece="< unknown>", type=kinds.UNKNOWN)
    checked_processor(serialised := model.SerializeToString())
    return serialised
