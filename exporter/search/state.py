"""The tensors that the search works on. Scores are never negated: higher is better."""

from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

import tensorflow as tf

from t2x.exporter.ops.tracing import Absent

IMPOSSIBLE = float("-inf")
NO_TOKEN = -1  # pads token lists; id 0 is a real token in some vocabularies
NOWHERE = -1  # in place of a step or an index


class Phrases(NamedTuple):
    """The phrases that each output must hold, end to end. All are [batch, places], with a place to spare.

    Equal phrases are met in order, or they would fill the beam with copies. For "a b", "c" and "a b" again:

        place    0  1  2  3  4
        tokens   a  b  c  a  b
        first    0  0  2  3  3
        after    -  0  -  1  3    the second "a b" may start only once the first has ended
    """

    tokens: tf.Tensor  # padded with NO_TOKEN
    first: tf.Tensor  # the place where this token's phrase starts
    last: tf.Tensor  # the place where it ends
    after: tf.Tensor  # the place to be met before this one, or NOWHERE
    final: tf.Tensor  # whether no equal phrase follows
    limited: tf.Tensor  # whether the phrase may not be produced again once it is met


class Guidance(NamedTuple):
    """What each sentence asks of the guided search. All but the phrases are [batch]."""

    source_length: tf.Tensor
    coverage_norm: tf.Tensor
    eos_norm: tf.Tensor
    lm_weight: tf.Tensor
    max_num_unks: tf.Tensor  # 0 for no limit
    pre_filter_factor: tf.Tensor
    bans_placeholders: tf.Tensor
    beam_trace: tf.Tensor
    lenient: tf.Tensor  # whether the grid is OpenNMT's (Lua) own, which may give its phrases up
    phrases: Phrases


class DecodeParams(NamedTuple):
    """What each sentence asks of the search. All are [batch] unless noted."""

    first_token: tf.Tensor  # the first input
    history: tf.Tensor  # [batch, tokens]: the prompt or start token that counts as seen, after any NO_TOKEN
    steps_before: tf.Tensor  # how many of those, at their end, are the output of earlier searches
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
    stop: tf.Tensor  # see stop.py
    deadline: tf.Tensor  # a `tf.timestamp`; a sentence that is not done by then has no output
    guidance: Guidance


class Notes(NamedTuple):
    """What the guided search knows of each hypothesis. All are [batch, count] unless noted."""

    coverage: tf.Tensor  # the coverage term of its score
    met_at: tf.Tensor  # [batch, count, places]: the step that met each token of the phrases, or NOWHERE
    next_token: tf.Tensor  # whether that token is free, must start a new word or must continue this one
    natural_end: tf.Tensor  # the step at which the sentence's likeliest hypothesis first wanted to end


class Hypotheses(NamedTuple):
    """Best first. A place that holds nothing scores IMPOSSIBLE."""

    tokens: tf.Tensor  # [batch, count, steps], without the first token, padded with NO_TOKEN
    scores: tf.Tensor  # [batch, count]: log-probabilities while live, the toolkit's scores once finished
    notes: Notes | Absent = ()  # only in the guided search


class Distribution(NamedTuple):
    """The next token's log-probabilities are logits - normalizer; subtracting would take a pass."""

    logits: tf.Tensor  # [batch, beam, vocab]
    normalizer: tf.Tensor  # [batch, beam, 1]


class Extensions(NamedTuple):
    """The best one-token extensions of the live hypotheses, best first. All are [batch, 2 * beam]."""

    log_probs: tf.Tensor  # of the whole hypothesis
    parents: tf.Tensor
    tokens: tf.Tensor
    notes: Notes | Absent = ()  # only in the guided search


def is_among(tokens: tf.Tensor, ids: Sequence[int]) -> tf.Tensor:
    """For each token, whether it is one of a few ids."""
    return reduce(or_, [tokens == id_ for id_ in ids]) if ids else tf.zeros_like(tokens, tf.bool)


def pick(per_sentence: Any, indices: tf.Tensor) -> Any:
    """Each tensor [batch, count, ...] of a structure, at indices [batch, picks]."""
    return tf.nest.map_structure(lambda tensor: tf.gather(tensor, indices, batch_dims=1), per_sentence)


def params_from(known: dict[str, Any]) -> DecodeParams:
    """With the fields that `known` names, those of the guidance too. Any other is left out."""
    known = known | {"guidance": Guidance(*(known.get(name, ()) for name in Guidance._fields))}
    return DecodeParams(*(known.get(name, ()) for name in DecodeParams._fields))
