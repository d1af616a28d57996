"""Llama's, Mistral's and Qwen's tokenizers. tests/parity holds them to Transformers on real text."""

import pytest
import tensorflow as tf
from sentencepiece import SentencePieceProcessor

from t2x.exporter.errors import ExportError
from t2x.exporter.importers.huggingface.repository import Repository
from t2x.exporter.importers.huggingface.tokenizer import read_tokenizers
from t2x.exporter.tokenizers.added_tokens import PLAIN
from tests.awkward_text import AWKWARD_TEXT
from tests.language_model_tokenizers import (
    BYTE_LEVEL,
    OLDER_STEPS,
    PATTERNS,
    handmade,
    metaspace,
    split_by,
    train_llama_model,
    write_files,
)

PIECES = ["▁ a", "a ▁"]
BYTES = ["Ġ 1", "1 2", "12 3", "123 4", "Ã ©"]
DIGITS = {"type": "Digits", "individual_digits": True}


def read(folder):
    return read_tokenizers(Repository(str(folder)), "TokenizersBackend", 1000, 1000)


def spelled(folder, text):
    spec = read(folder).source
    return " ".join(spec.entries[id_] for id_ in spec.build().tokenize(tf.constant([text])).to_list()[0])


def test_a_tokenizer_model_alone_gives_the_ids_of_sentencepiece(tmp_path):
    model = train_llama_model(["the cat  sat on    the mat", "a hot dog is here"] * 9, 300)
    (write_files(tmp_path, "mistral") / "tokenizer.model").write_bytes(model)
    ours, theirs = read(tmp_path), SentencePieceProcessor(model_proto=model)
    texts = [text for text in AWKWARD_TEXT if "<" not in text]
    tokenizer = ours.source.build()
    ids = tokenizer.tokenize(tf.constant(texts))
    assert ids.to_list() == theirs.encode(texts)
    assert [text.decode() for text in tokenizer.detokenize(ids).numpy()] == theirs.decode(ids.to_list())
    assert ours.start_ids == (theirs.bos_id(),)


@pytest.mark.parametrize(
    ("steps", "settings", "text", "expected"),
    [
        (metaspace("first"), {}, "a</s>a\n", "▁a </s> a <0x0A>"),
        (metaspace("first"), {}, "<s>a", "<s> a"),
        (metaspace("always"), {}, " a</s>a", "▁a </s> ▁a"),
        (metaspace("never"), {}, "a ", "a▁"),
        (metaspace("never", split=True), {}, "a ", "a ▁"),
        (OLDER_STEPS, {}, " a</s>a", "▁ ▁a </s> ▁a"),
        (OLDER_STEPS, {"tokenizer_class": "LlamaTokenizerFast"}, " a</s>a", "▁a </s> a"),
        (OLDER_STEPS, {"tokenizer_class": "LlamaTokenizer", "legacy": True}, " a</s>a", "▁a </s> ▁a"),
        (OLDER_STEPS, {"tokenizer_class": "LlamaTokenizer", "add_prefix_space": False}, "a", "a"),
        (OLDER_STEPS, {}, b"<" + PLAIN + b"s>", "▁ <0x3C> <0x73> <0x3E>"),
    ],
)
def test_where_a_space_is_put_before_text(steps, settings, text, expected, tmp_path):
    write_files(tmp_path, file=handmade(PIECES, with_bytes=True, **steps), **settings)
    assert spelled(tmp_path, text) == expected


@pytest.mark.parametrize(
    ("steps", "settings", "expected"),
    [
        (split_by(PATTERNS["llama3"]), {}, "Ġ 123 4"),
        (split_by(PATTERNS["llama3"]), {"tokenizer_class": "LlamaTokenizerFast"}, "Ġ 123 4"),
        (split_by(PATTERNS["llama3"]), {"tokenizer_class": "Qwen2Tokenizer"}, "Ã© Ġ 1 2 3 4"),
        ({"normalizer": {"type": "NFC"}, "pre_tokenizer": BYTE_LEVEL}, {}, "Ã© Ġ1 2 3 4"),
        ({"pre_tokenizer": {"type": "Sequence", "pretokenizers": [DIGITS, BYTE_LEVEL]}}, {}, "Ġ 1 2 3 4"),
    ],
)
def test_how_bytes_are_parted_into_words(steps, settings, expected, tmp_path):
    """The vocabulary has é only in its composed form."""
    write_files(tmp_path, file=handmade(BYTES, with_bytes=False, **steps), **settings)
    assert spelled(tmp_path, "e\u0301 1234") == expected


def test_a_whole_word_needs_no_merges_and_the_template_gives_the_start(tmp_path):
    template = {
        "type": "TemplateProcessing",
        "single": [{"SpecialToken": {"id": "<s>"}}, {"Sequence": {"id": "A"}}],
        "special_tokens": {"<s>": {"ids": [0]}},
    }
    processors = {"type": "Sequence", "processors": [BYTE_LEVEL, template]}
    file = handmade(BYTES, with_bytes=False, post_processor=processors, **split_by(PATTERNS["llama3"]))
    file["model"] |= {"ignore_merges": True, "vocab": file["model"]["vocab"] | {"321": 99}}
    assert spelled(write_files(tmp_path, file=file), "321 32 123") == "321 Ġ 3 2 Ġ 123"
    assert (read(tmp_path).start_ids, read(tmp_path).end_ids) == ((0,), ())


@pytest.mark.parametrize(
    ("steps", "named"),
    [
        ({"normalizer": {"type": "Lowercase"}, "pre_tokenizer": BYTE_LEVEL}, "Lowercase"),
        (metaspace("first") | {"normalizer": {"type": "NFKC"}}, "NFKC"),
        ({"pre_tokenizer": {"type": "Whitespace"}}, "Whitespace"),
        ({}, "pre_tokenizer"),
        (split_by(r"\b"), "pattern"),
        (split_by("a", behavior="Removed"), "Removed"),
        (metaspace("sometimes"), "prepend_scheme"),
        (metaspace("first") | {"post_processor": {"type": "BertProcessing"}}, "BertProcessing"),
        (metaspace("first") | {"model": {"type": "WordPiece"}}, "WordPiece"),
        (metaspace("first") | {"model": {"vocab": {"a": 0}}}, "byte_fallback"),
        ({"pre_tokenizer": []} | {"model": 7}, "not a whole"),
    ],
)
def test_what_the_graph_cannot_do_is_refused_by_name(steps, named, tmp_path):
    with pytest.raises(ExportError, match=named):
        read(write_files(tmp_path, file=handmade(PIECES, with_bytes=True) | steps))


def test_a_tokenizer_model_of_another_kind_is_refused_by_name(tmp_path):
    model = train_llama_model(["the cat sat"] * 9, 300, byte_fallback=False)
    (write_files(tmp_path) / "tokenizer.model").write_bytes(model)
    with pytest.raises(ExportError, match="byte_fallback"):
        read(tmp_path)
