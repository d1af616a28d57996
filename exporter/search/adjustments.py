"""Small pieces that ban or force the next token. Most touch a few logits, not the whole vocabulary."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import tensorflow as tf

from t2x.exporter.ops.tracing import is_compiling
from t2x.exporter.search.state import IMPOSSIBLE, NO_TOKEN, DecodeParams, Distribution, Hypotheses

Adjustment = Callable[[Distribution, Hypotheses, DecodeParams], Distribution]
Adjusted = TypeVar("Adjusted")


def steps_taken(live: Hypotheses) -> tf.Tensor:
    if is_compiling():  # the tokens stand at the end of a window
        return tf.reduce_sum(tf.cast(live.tokens[0, 0] != NO_TOKEN, tf.int32))
    return tf.shape(live.tokens)[2]


def when_needed(rows: tf.Tensor, unchanged: Adjusted, adjust: Callable[[], Adjusted]) -> Adjusted:
    """Spares the work when none of the rows [batch] needs it. Compiled, asking would cost more."""
    if is_compiling():
        return adjust()
    return tf.cond(tf.reduce_any(rows), adjust, lambda: unchanged)


def places_of(tokens: tf.Tensor) -> tf.Tensor:
    """Indices [found, 3] into the logits for the tokens [batch, beam, any], other than NO_TOKEN."""
    found = tf.cast(tf.where(tokens != NO_TOKEN), tf.int32)
    return tf.concat([found[:, :2], tf.gather_nd(tokens, found)[:, None]], axis=1)


def ban(dist: Distribution, tokens: tf.Tensor, live: Hypotheses, params: DecodeParams) -> Distribution:
    """Bans the tokens, which broadcast to [batch, beam, any]. A prefix may hold any token, banned or not."""
    free = (_prefix_token(live, params) == NO_TOKEN)[:, None, None] & (live.scores > IMPOSSIBLE)[:, :, None]
    if is_compiling():
        is_banned = tf.reduce_any(tokens[..., None] == tf.range(dist.logits.shape[2]), axis=-2)
        return dist._replace(logits=tf.where(free & is_banned, IMPOSSIBLE, dist.logits))
    places = places_of(tf.where(free, tokens, NO_TOKEN))
    banned = tf.fill(tf.shape(places)[:1], IMPOSSIBLE)
    return dist._replace(logits=tf.tensor_scatter_nd_update(dist.logits, places, banned))


def force(dist: Distribution, tokens: tf.Tensor, *, certain: bool = False) -> Distribution:
    """Leaves each sentence only its token [batch]; NO_TOKEN leaves it all.

    The token keeps the model's log-probability, unless it is to be certain.
    """
    forced = (tokens != NO_TOKEN)[:, None, None]

    def leave_one() -> Distribution:
        is_token = tokens[:, None, None] == tf.range(dist.logits.shape[2])
        logits = tf.where(is_token, dist.normalizer, dist.logits) if certain else dist.logits
        return dist._replace(logits=logits + tf.where(forced & ~is_token, IMPOSSIBLE, 0.0))

    return when_needed(forced, dist, leave_one)


def _prefix_token(live: Hypotheses, params: DecodeParams) -> tf.Tensor:
    step = tf.minimum(steps_taken(live), tf.shape(params.prefix)[1])
    return tf.gather(tf.pad(params.prefix, [[0, 0], [0, 1]], constant_values=NO_TOKEN), step, axis=1)


def is_forced(live: Hypotheses, params: DecodeParams) -> tf.Tensor:
    """Whether the prefix or a forced first token settles each sentence's [batch] next token."""
    is_first = (steps_taken(live) == 0) & (params.forced_first != NO_TOKEN)
    return is_first | (_prefix_token(live, params) != NO_TOKEN)


def force_prefix(dist: Distribution, live: Hypotheses, params: DecodeParams) -> Distribution:
    # A prefix that reaches the length limit gives way to a forced end, which has left nothing else.
    tokens = _prefix_token(live, params)
    possible = tf.gather(dist.logits[:, 0], tf.maximum(tokens, 0), batch_dims=1) > IMPOSSIBLE
    return force(dist, tf.where(possible, tokens, NO_TOKEN))


def force_first_and_last(last_id: int | None) -> Adjustment:
    def adjust(dist: Distribution, live: Hypotheses, params: DecodeParams) -> Distribution:
        step = steps_taken(live)
        tokens = tf.where(step == 0, params.forced_first, NO_TOKEN)
        if last_id is not None:
            tokens = tf.where(step == params.max_steps - 1, last_id, tokens)
        return force(dist, tokens, certain=True)

    return adjust


def ban_tokens(ids: Sequence[int]) -> Adjustment:
    return lambda dist, live, params: ban(dist, tf.constant(ids, tf.int32), live, params)


def ban_early_end(end_ids: Sequence[int]) -> Adjustment:
    def adjust(dist: Distribution, live: Hypotheses, params: DecodeParams) -> Distribution:
        early = steps_taken(live) < params.min_steps
        return when_needed(
            early, dist, lambda: ban(dist, tf.where(early[:, None, None], end_ids, NO_TOKEN), live, params)
        )

    return adjust
