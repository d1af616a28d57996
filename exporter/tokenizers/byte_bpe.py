"""GPT-2's byte-level BPE. BART, Llama 3 and Qwen use it too, with their own ways to find the words."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import tensorflow as tf
import tensorflow_text as tf_text

from t2x.exporter.ops.ragged import enclose, keep_values, regrouped, row_ids
from t2x.exporter.ops.strings import join_rows, lookup_table
from t2x.exporter.tokenizers.added_tokens import ABSENT, AddedTokenFinder, AddedTokens
from t2x.exporter.tokenizers.bpe import PairMerger
from t2x.exporter.tokenizers.entries import join_entries
from t2x.exporter.tokenizers.splitting import Split, read_split, split_words, with_first_space

GPT2_WORDS = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"

# Vocabularies spell each byte as one visible character: itself in Latin-1, or the next free one from U+0100.
_INVISIBLE = [byte for byte in range(256) if byte <= 0x20 or 0x7F <= byte <= 0xA0 or byte == 0xAD]
_CHARACTERS = [chr(0x100 + _INVISIBLE.index(byte) if byte in _INVISIBLE else byte) for byte in range(256)]
_BYTES = {character: byte for byte, character in enumerate(_CHARACTERS)}


@dataclass(frozen=True, kw_only=True)
class ByteBpeSpec:
    ids: Mapping[str, int]  # spelled as in vocab.json
    merges: tuple[tuple[str, str], ...]  # the best first
    added: AddedTokens = field(default_factory=AddedTokens)
    adds_space: bool = False  # whether a text's first word gets a space before it, like the others
    composes: bool = False  # whether text is first put in Unicode's composed form, NFC
    splits: tuple[Split, ...] = field(default_factory=lambda: (read_split(GPT2_WORDS),))
    prefers_whole_words: bool = False  # whether a word in the vocabulary is one token, whatever the merges

    @property
    def entries(self) -> tuple[str, ...]:
        return self.added.entries({id_: text for text, id_ in self.ids.items()})

    def build(self) -> "ByteBpeTokenizer":
        return ByteBpeTokenizer(self)


class ByteBpeTokenizer(tf.Module):
    def __init__(self, spec: ByteBpeSpec) -> None:
        super().__init__()
        self._added = AddedTokenFinder(spec.added)
        self._adds_space, self._composes, self._splits = spec.adds_space, spec.composes, list(spec.splits)
        self._prefers_whole_words = spec.prefers_whole_words
        self._symbols = [character if character in spec.ids else "" for character in _CHARACTERS]
        self._merger = PairMerger(list(dict.fromkeys(spec.merges))) if spec.merges else None
        self._ids = lookup_table(spec.ids, ABSENT)
        self._entries = tf.constant(spec.added.decoded({id_: _bytes(text) for text, id_ in spec.ids.items()}))

    def tokenize(self, text: tf.Tensor) -> tf.RaggedTensor:
        return self._added.tokenize(text, self._tokenize_ordinary)

    def detokenize(self, ids: tf.RaggedTensor) -> tf.Tensor:
        return join_entries(self._entries, ids)

    def _tokenize_ordinary(self, text: tf.Tensor) -> tf.RaggedTensor:
        if self._composes:
            text = tf_text.normalize_utf8(text, "NFC")
        if self._adds_space:
            text = with_first_space(text)
        words = split_words(text, self._splits)
        all_bytes = tf.io.decode_raw(tf.strings.reduce_join(words.values), tf.uint8)
        symbols = tf.RaggedTensor.from_row_lengths(
            tf.gather(self._symbols, tf.cast(all_bytes, tf.int32)),
            tf.cast(tf.strings.length(words.values), tf.int64),
            validate=False,
        )
        if not all(
            self._symbols
        ):  # a byte that the vocabulary lacks is dropped, and its neighbours may merge
            symbols = keep_values(symbols, symbols.values != "")
        if not self._prefers_whole_words:
            return regrouped(self._merged_ids(symbols), words)
        whole_ids = self._ids.lookup(join_rows(symbols))
        rest = keep_values(symbols, tf.gather(whole_ids == ABSENT, row_ids(symbols)))
        return regrouped(enclose(self._merged_ids(rest), end=[whole_ids]), words)

    def _merged_ids(self, symbols: tf.RaggedTensor) -> tf.RaggedTensor:
        tokens = self._merger.merge(symbols) if self._merger else symbols
        return tokens.with_values(self._ids.lookup(tokens.values))


def _bytes(token: str) -> bytes:
    if all(character in _BYTES for character in token):
        return bytes(_BYTES[character] for character in token)
    return token.encode()
