"""The check of unsteered outputs, beside a plain count in Python."""

import random

import numpy as np
import tensorflow as tf

from t2x.exporter.decode.phrase_check import cannot_overlap, holds_phrases
from t2x.exporter.search.guidance import TokenFacts
from t2x.exporter.search.state import NO_TOKEN, Phrases

VOCAB, STEPS, PLACES = 5, 6, 7
CONTINUES, LEAVES_OPEN = 0, 4
FACTS = TokenFacts(
    in_subdict=None,
    is_placeholder=np.zeros(VOCAB, bool),
    continues_word=np.arange(VOCAB) == CONTINUES,
    leaves_word_open=np.arange(VOCAB) == LEAVES_OPEN,
)


def laid_out(rows):
    tables = np.zeros((3, len(rows), PLACES), np.int32)
    tables[0] = NO_TOKEN
    for row, phrases in enumerate(rows):
        start = 0
        for phrase in phrases:
            end = start + len(phrase)
            tables[:, row, start:end] = phrase, [start] * len(phrase), [end - 1] * len(phrase)
            start = end
    return Phrases(*map(tf.constant, tables), (), (), ())


def count(phrase, output):
    return sum(
        output[start : start + len(phrase)] == phrase
        and output[:start][-1:] != [LEAVES_OPEN]
        and output[start + len(phrase) :][:1] != [CONTINUES]
        for start in range(len(output))
    )


def test_each_phrase_must_stand_once_as_whole_words():
    chance = random.Random(0)

    def tokens(fewest, most):
        return chance.choices(range(VOCAB), k=chance.randint(fewest, most))

    rows = [[tokens(1, 3) for _ in range(chance.randint(1, 2))] for _ in range(500)]
    outputs = [[tokens(0, STEPS) for _ in range(3)] for _ in rows]
    padded = [[output + [NO_TOKEN] * (STEPS - len(output)) for output in slots] for slots in outputs]
    expected = [
        [all(count(phrase, output) == 1 for phrase in phrases) for output in slots]
        for phrases, slots in zip(rows, outputs, strict=True)
    ]
    assert 50 < np.sum(expected) < 1000
    assert holds_phrases(tf.constant(padded), laid_out(rows), FACTS).numpy().tolist() == expected


def test_phrases_that_could_share_tokens_are_told_apart():
    rows = [[[1, 2], [3, 2]], [[1, 2], [2, 3]], [[1], [1]], [[3, 1], [1]], []]
    assert cannot_overlap(laid_out(rows)).numpy().tolist() == [True, False, False, False, True]
