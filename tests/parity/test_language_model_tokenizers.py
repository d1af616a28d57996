"""Language models' tokenizers against the one that AutoTokenizer picks, on news, code and awkward text."""

import argparse
import json
import random
from functools import cache
from pathlib import Path

import pytest
import tensorflow as tf
from huggingface_hub import hf_hub_download

from t2x.exporter.importers.huggingface.repository import Repository
from t2x.exporter.importers.huggingface.tokenizer import read_tokenizers
from tests.awkward_text import AWKWARD_TEXT
from tests.language_model_tokenizers import (
    OLDER_STEPS,
    PATTERNS,
    metaspace,
    split_by,
    train_llama_model,
    write_files,
)
from tests.parity.reference import news

pytestmark = pytest.mark.parity

CODE = Path(argparse.__file__).read_text().split("\n\n")
FRAGMENTS = [
    *" \n\t1.é中😀\0▁\x04",
    "  ",
    "\r\n",
    "the",
    "'LL",
    "e\u0301",
    "<s>",
    "</s>",
    "<|im_end|>",
    "Zorb",
]


@cache
def texts():
    rng = random.Random(0)
    mixed = ["".join(rng.choices(FRAGMENTS, k=6)) for _ in range(1000)]
    return [*AWKWARD_TEXT, *CODE, *mixed, *news("en")[::4], *news("de")[::4]]


@cache
def llama_model():
    return train_llama_model([*news("en"), *CODE], 3000)


def assert_equal_both_ways(folder):
    from transformers import AutoTokenizer

    ours = read_tokenizers(Repository(str(folder)), "TokenizersBackend", 10**6, 10**6)
    theirs, tokenizer = AutoTokenizer.from_pretrained(folder), ours.source.build()
    expected = theirs(texts()).input_ids
    found = tokenizer.tokenize(tf.constant(texts())).to_list()
    assert [[*ours.start_ids, *ids] for ids in found] == expected
    decoded = tokenizer.detokenize(tf.ragged.constant(expected, tf.int32)).numpy()
    assert [text.decode(errors="replace") for text in decoded] == theirs.batch_decode(
        expected, skip_special_tokens=True
    )


@pytest.mark.parametrize(
    ("model_type", "kind", "steps"),
    [
        ("llama", "GPT2Tokenizer", {}),  # SmolLM2 as it is published
        ("llama", "PreTrainedTokenizerFast", {}),
        ("llama", "PreTrainedTokenizerFast", split_by(PATTERNS["llama3"])),
        ("mistral", "LlamaTokenizer", split_by(PATTERNS["tekken"])),
        ("qwen2", "LlamaTokenizerFast", {}),
        ("qwen3", "Qwen2Tokenizer", {}),
    ],
)
def test_byte_level(model_type, kind, steps, tmp_path):
    path = Path(hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", "tokenizer.json"))
    write_files(tmp_path, model_type, json.loads(path.read_bytes()) | steps, tokenizer_class=kind)
    assert_equal_both_ways(tmp_path)


@pytest.mark.parametrize("legacy", [True, False])
@pytest.mark.parametrize("model_type", ["llama", "mistral"])
@pytest.mark.parametrize(
    "steps", [None, {}, OLDER_STEPS, metaspace("first"), metaspace("always", split=True)]
)
def test_byte_fallback(steps, model_type, legacy, tmp_path):
    """From tokenizer.model alone, and from tokenizer.json alone with a fine-tune's added word."""
    from tokenizers import Tokenizer
    from transformers import AutoTokenizer

    settings = {"tokenizer_class": "LlamaTokenizer", "legacy": legacy, "add_bos_token": True}
    model = write_files(tmp_path, model_type, **settings) / "tokenizer.model"
    model.write_bytes(llama_model())
    if steps is not None:
        file = json.loads(AutoTokenizer.from_pretrained(tmp_path).backend_tokenizer.to_str())
        saved = Tokenizer.from_str(json.dumps(file | steps))
        saved.add_tokens(["Zorb"])
        saved.save(str(tmp_path / "tokenizer.json"))
        model.unlink()
    assert_equal_both_ways(tmp_path)
