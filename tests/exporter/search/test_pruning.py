"""Which hypotheses the int8 search drops, and when it stops."""

from types import SimpleNamespace

import pytest
import tensorflow as tf

from t2x.exporter.search.pruning import PruningTransformers, worth_a_step
from t2x.exporter.search.rules import TransformersFinish
from t2x.exporter.search.state import Hypotheses


@pytest.mark.parametrize(
    ("tokens", "scores", "n_best", "kept"),
    [
        ([[1, 2, 3], [1, 2, 4], [1, 2, 5]], [-1, -1.9, -2.1], 1, [True, True, False]),
        ([[1, 2, 3], [1, 4, 3], [5, 2, 3]], [-1, -1.4, -1.4], 1, [True, True, False]),
        ([[1, 2, 3], [4, 5, 6], [7, 5, 6]], [-1, -1.1, -1.4], 1, [True, True, False]),
        ([[1, 2, 3], [4, 2, 3], [5, 2, 3]], [-1, -9, -99], 2, [True, True, True]),
    ],
    ids=["far behind", "ending as the best", "ending as another", "alternatives asked for"],
)
def test_the_allowed_gap_halves_with_each_shared_last_token(tokens, scores, n_best, kept):
    live = Hypotheses(tf.constant([tokens]), tf.constant([scores], tf.float32))
    assert worth_a_step(live, SimpleNamespace(n_best=tf.constant([n_best]))).numpy().tolist() == [kept]


@pytest.mark.parametrize(
    ("best_live", "n_best", "done"), [(-1.0, 1, False), (-21.0, 1, True), (-1.0, 2, True)]
)
def test_unlikely_endings_do_not_cut_off_a_likelier_hypothesis(best_live, n_best, done):
    params = SimpleNamespace(n_best=tf.constant([n_best]), length_norm=tf.constant([1.0]))
    finish = PruningTransformers(TransformersFinish(early_stopping=True))
    verdict = finish.is_done(tf.constant([best_live]), tf.constant([[-2.0, -3.0]]), tf.constant(10), params)
    assert verdict.numpy().tolist() == [done]
