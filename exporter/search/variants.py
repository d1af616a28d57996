"""The loop put together twice over one network, so that plain requests pay for no feature they leave off."""

import tensorflow as tf

from t2x.exporter.networks.base import Network
from t2x.exporter.search.adjustments import (
    Adjustment,
    ban_early_end,
    ban_tokens,
    force_first_and_last,
    force_prefix,
)
from t2x.exporter.search.finish import finish_for
from t2x.exporter.search.loop import Search
from t2x.exporter.search.normalize import normalize
from t2x.exporter.search.repeats import ban_phrases, ban_repeated_ngrams, penalize_repeats
from t2x.exporter.search.rules import SearchRules
from t2x.exporter.search.sampling import sample
from t2x.exporter.search.select import select_best
from t2x.exporter.search.state import NO_TOKEN, Goals
from t2x.exporter.search.stop import reaches_stop
from t2x.exporter.tokenizers.base import Tokenizer


def _is_end(tokens: tf.Tensor, rules: SearchRules) -> tf.Tensor:
    return tokens[:, :, -1] == (NO_TOKEN if rules.end_id is None else rules.end_id)


def _own_adjustments(rules: SearchRules, forces_first: bool) -> list[Adjustment]:
    """What the checkpoint asks of every request, and min_length, which costs next to nothing."""
    adjustments = []
    if rules.banned_ids:
        adjustments.append(ban_tokens(rules.banned_ids))
    if rules.banned_phrases:
        adjustments.append(ban_phrases(rules.banned_phrases))
    if rules.end_id is not None:
        adjustments.append(ban_early_end(rules.end_id))
    if forces_first or rules.forces_end:
        adjustments.append(force_first_and_last(rules.end_id if rules.forces_end else None))
    return adjustments


def plain_search(network: Network, rules: SearchRules, forces_first: bool) -> Search:
    own = _own_adjustments(rules, forces_first)
    select = select_best([*own, normalize] if rules.renormalizes else [normalize, *own])
    return Search(network, select, finish_for(rules), lambda tokens, _: _is_end(tokens, rules))


def full_search(network: Network, rules: SearchRules, forces_first: bool, tokenizer: Tokenizer) -> Search:
    adjustments = [normalize, penalize_repeats, ban_repeated_ngrams, *_own_adjustments(rules, forces_first)]
    if rules.renormalizes:
        adjustments.append(normalize)
    return Search(
        network,
        select_best([*adjustments, force_prefix, sample]),
        finish_for(rules),
        lambda tokens, goals: _is_end(tokens, rules) | reaches_stop(tokenizer, tokens, goals.stop),
    )


def needs_full_search(goals: Goals) -> tf.Tensor:
    """For each sentence [batch]."""
    has_prefix = tf.reduce_any(goals.prefix != NO_TOKEN, axis=1)
    avoids_repeats = (goals.repetition_penalty != 1) | (goals.no_repeat_ngram_size > 0)
    return has_prefix | avoids_repeats | (goals.temperature > 0) | (goals.stop != "")
