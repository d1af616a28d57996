"""The tensors that the search works on. Scores are never negated: higher is better."""

from typing import NamedTuple

import tensorflow as tf

IMPOSSIBLE = float("-inf")
NO_TOKEN = -1  # pads token lists; id 0 is a real token in some vocabularies


class Goals(NamedTuple):
    """What each sentence asks of the search. All are [batch] unless noted."""

    first_token: tf.Tensor  # the first input
    history: tf.Tensor  # [batch, tokens]: the prompt or start token that counts as seen, after any NO_TOKEN
    forced_first: tf.Tensor  # the first output, or NO_TOKEN
    max_steps: tf.Tensor  # at least 1; the end token is a step
    min_steps: tf.Tensor  # steps before the end token is allowed
    length_norm: tf.Tensor
    n_best: tf.Tensor
    prefix: tf.Tensor  # [batch, tokens], padded with NO_TOKEN
    repetition_penalty: tf.Tensor
    no_repeat_ngram_size: tf.Tensor
    temperature: tf.Tensor
    top_k: tf.Tensor
    top_p: tf.Tensor
    seed: tf.Tensor  # any string
    stop: tf.Tensor


class Hypotheses(NamedTuple):
    """Best first. A place that holds nothing scores IMPOSSIBLE."""

    tokens: tf.Tensor  # [batch, count, steps], without the first token, padded with NO_TOKEN
    scores: tf.Tensor  # [batch, count]: log-probabilities while live, the toolkit's scores once finished


class Odds(NamedTuple):
    """The next token's log-probabilities are logits - normalizer; subtracting would be a pass over them all."""

    logits: tf.Tensor  # [batch, beam, vocab]
    normalizer: tf.Tensor  # [batch, beam, 1]


class Extensions(NamedTuple):
    """The best one-token extensions of the live hypotheses, best first. All are [batch, 2 * beam]."""

    log_probs: tf.Tensor  # of the whole hypothesis
    parents: tf.Tensor
    tokens: tf.Tensor
