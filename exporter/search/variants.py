"""The loop put together twice over one network, so that plain requests pay for no feature they leave off."""

import tensorflow as tf

from t2x.exporter.networks.base import Network
from t2x.exporter.search.adjustments import ban_early_end, ban_tokens, force_prefix
from t2x.exporter.search.finish import finish_for
from t2x.exporter.search.loop import Search
from t2x.exporter.search.rules import SearchRules
from t2x.exporter.search.sampling import sample
from t2x.exporter.search.select import select_adjusted, select_plain
from t2x.exporter.search.state import NO_TOKEN, Goals
from t2x.exporter.search.stop import reaches_stop
from t2x.exporter.tokenizers.base import Tokenizer


def _is_end(tokens: tf.Tensor, rules: SearchRules) -> tf.Tensor:
    return tokens[:, :, -1] == (NO_TOKEN if rules.end_id is None else rules.end_id)


def plain_search(network: Network, rules: SearchRules) -> Search:
    return Search(network, select_plain, finish_for(rules), lambda tokens, _: _is_end(tokens, rules))


def full_search(network: Network, rules: SearchRules, tokenizer: Tokenizer) -> Search:
    bans = [ban_tokens(rules.banned_ids)] if rules.banned_ids else []
    if rules.end_id is not None:
        bans.append(ban_early_end(rules.end_id))
    return Search(
        network,
        select_adjusted([*bans, force_prefix, sample]),
        finish_for(rules),
        lambda tokens, goals: _is_end(tokens, rules) | reaches_stop(tokenizer, tokens, goals.stop),
    )


def needs_full_search(goals: Goals, rules: SearchRules) -> tf.Tensor:
    """For each sentence [batch]."""
    has_prefix = tf.reduce_any(goals.prefix != NO_TOKEN, axis=1)
    asked = has_prefix | (goals.min_steps > 0) | (goals.temperature > 0) | (goals.stop != "")
    return asked | bool(rules.banned_ids)
