"""Split patterns in the graph, against an engine that can look ahead."""

import random

import pytest
import regex
import tensorflow as tf

from t2x.exporter.tokenizers.byte_bpe import GPT2_WORDS
from t2x.exporter.tokenizers.splitting import read_split, split_words
from tests.awkward_text import AWKWARD_TEXT
from tests.language_model_tokenizers import PATTERNS

FRAGMENTS = [*" \n\r\t\xa0\u3000aB1٣./é中", "  ", "'LL", "'s", "2345", "e\u0301"]


@pytest.mark.parametrize("pattern", [GPT2_WORDS, *PATTERNS.values(), r"\d\S|[\sa]+"])
def test_words_are_the_matches_and_the_text_between_them(pattern):
    rng = random.Random(0)
    texts = [*AWKWARD_TEXT, *("".join(rng.choices(FRAGMENTS, k=8)) for _ in range(500))]
    found = split_words(tf.constant(texts), [read_split(pattern)]).to_list()
    assert found == [[word.encode() for word in regex.split(f"({pattern})", text) if word] for text in texts]


@pytest.mark.parametrize(
    "pattern", [r"\w+", r"a(?=b)", r"(?<!a)b", "a++", "a*", "[a-z&&[^b]]", r"[^\S\n]", "(", r"a |\s+(?!\S)"]
)
def test_a_pattern_that_would_match_otherwise_is_refused(pattern):
    with pytest.raises(ValueError, match=r"."):
        read_split(pattern)
