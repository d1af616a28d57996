"""What every tokenizer promises, on seeded random text and ids. OpenNMT's has such tests of its own."""

from dataclasses import replace

import pytest
import tensorflow as tf
from hypothesis import example, given, settings
from hypothesis import strategies as st

from t2x.exporter.importers.files import read_lines
from t2x.exporter.importers.huggingface.pipeline import read_pipeline
from t2x.exporter.importers.huggingface.repository import Repository
from t2x.exporter.importers.huggingface.tokenizer import read_tokenizers
from t2x.exporter.importers.tensor2tensor.vocabulary import read_vocabulary
from t2x.exporter.tokenizers.wordpiece import WordPieceSpec
from tests.awkward_text import AWKWARD_TEXT
from tests.checkpoints import T2T, T5
from tests.exporter.text.pipeline import ALPHABET
from tests.graphs import pads_rows
from tests.language_model_tokenizers import OLDER_STEPS, handmade
from tests.tiny_families import FAMILIES
from tests.tutorials import VOCABULARIES


def of_transformers(folder, kind):
    return lambda: read_tokenizers(Repository(str(folder)), kind, 2000, 2000).source


SPECS = {
    "unigram": of_transformers(T5 / "original", "T5Tokenizer"),
    "sentencepiece bpe": of_transformers(FAMILIES / "nllb", "NllbTokenizer"),
    "renumbered": of_transformers(FAMILIES / "marian", "MarianTokenizer"),
    "bytes": of_transformers(FAMILIES / "gpt2", "GPT2Tokenizer"),
    "byte fallback": lambda: read_pipeline(handmade(["▁ a"], with_bytes=True, **OLDER_STEPS)),
    "whole words": lambda: replace(SPECS["bytes"](), prefers_whole_words=True, composes=True),
    "subwords": lambda: read_vocabulary(next((T2T / "tiny-1.15.7" / "data").iterdir())),
    "word pieces": lambda: WordPieceSpec(tuple(read_lines(VOCABULARIES["vocab"]))),
    "characters": lambda: ALPHABET,
}
LOSSLESS = ("bytes", "subwords")
FRAGMENTS = st.sampled_from([*AWKWARD_TEXT, ">>fra<<", "\\", "_", "\0", "\U0010ffff", "##", " "])
TEXTS = st.lists(st.text(max_size=6) | FRAGMENTS, max_size=4).map("".join)
IDS = st.lists(st.integers(-2, 450) | st.integers(-(2**31), 2**31 - 1), max_size=8)


@pytest.mark.parametrize("name", SPECS)
def test_nothing_fails_and_no_row_depends_on_its_neighbours(name):
    tokenizer = SPECS[name]().build()
    encode = tf.function(tokenizer.tokenize, [tf.TensorSpec([None], tf.string)], autograph=False)
    decode = tf.function(tokenizer.detokenize, [tf.RaggedTensorSpec([None, None], tf.int32)], autograph=False)

    def tokenize(texts):
        return encode(tf.constant(texts, tf.string)).to_list()

    def detokenize(ids):
        return decode(tf.ragged.constant(ids, tf.int32, ragged_rank=1)).numpy().tolist()

    @settings(max_examples=25, derandomize=True, deadline=None, database=None)
    @given(st.lists(TEXTS, max_size=5), st.lists(IDS, max_size=5))
    @example([], [])
    def check(texts, any_ids):
        ids = tokenize(texts)
        assert ids == [tokenize([text])[0] for text in texts]
        assert all(id_ >= 0 for row in ids for id_ in row)
        assert detokenize(any_ids) == [detokenize([row])[0] for row in any_ids]
        if name in LOSSLESS:
            assert detokenize(ids) == [text.encode() for text in texts]

    check()
    assert not pads_rows(encode) and not pads_rows(decode)
