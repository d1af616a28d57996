"""Draws from a vocabulary of several blocks, beside a plain sort and running sum."""

import numpy as np
import pytest
import tensorflow as tf

from t2x.exporter.search.sampling import sample, uniform
from t2x.exporter.search.state import Distribution, Hypotheses, params_from

ROWS, VOCAB = 200, 1000


def drawn(logits, top_k, top_p, number):
    weights = np.exp(logits - logits.max()).astype(np.float64)
    ranked = np.sort(weights)[::-1][: top_k or VOCAB]
    lightest = ranked[min(np.searchsorted(ranked.cumsum(), ranked.sum() * top_p), len(ranked) - 1)]
    mass = np.where(weights < lightest, 0, weights).cumsum()
    return np.searchsorted(mass, mass[-1] * number)


@pytest.mark.parametrize("spread", [0.5, 5])  # top_p needs most of the tokens, or only a few
@pytest.mark.parametrize(("top_k", "top_p"), [(0, 1), (0, 0.875), (5, 1), (300, 1), (300, 0.5)])
def test_the_token_is_that_of_a_plain_draw(spread, top_k, top_p):
    logits = np.random.default_rng(0).standard_normal((ROWS, VOCAB), np.float32) * spread
    seeds = tf.strings.as_string(tf.range(ROWS))
    asked = {"temperature": 1.0, "top_k": top_k, "top_p": float(top_p), "steps_before": 0}
    params = params_from({name: tf.fill([ROWS], value) for name, value in asked.items()} | {"seed": seeds})
    live = Hypotheses(tf.zeros([ROWS, 1, 0], tf.int32), tf.zeros([ROWS, 1]))
    left = sample(Distribution(tf.constant(logits[:, None]), tf.zeros([ROWS, 1, 1])), live, params).logits
    numbers = uniform(seeds, tf.constant(0)).numpy()
    expected = [drawn(row, top_k, top_p, number) for row, number in zip(logits, numbers, strict=True)]
    assert np.isfinite(left[:, 0]).nonzero()[1].tolist() == expected
