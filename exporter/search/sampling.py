"""Draws the next token of each row whose temperature is above 0. Such rows have a beam of one."""

import tensorflow as tf

from t2x.exporter.ops.tracing import is_compiling
from t2x.exporter.ops.vectors import as_int
from t2x.exporter.search.adjustments import force, steps_taken
from t2x.exporter.search.state import NO_TOKEN, DecodeParams, Distribution, Hypotheses

_DRAWS = 2**52
_COLDEST = 1e-6  # dividing by less could overflow


def sample(dist: Distribution, live: Hypotheses, params: DecodeParams) -> Distribution:
    sampling = params.temperature > 0

    def draw() -> tf.Tensor:
        step = steps_taken(live)
        # XLA has no strings, so it is handed each step's number in place of the seed.
        if is_compiling():
            numbers = tf.gather(params.seed, step, axis=1)
        else:
            numbers = uniform(params.seed, params.steps_before + step)
        return tf.where(sampling, _draw(dist.logits[:, 0], params, numbers), NO_TOKEN)

    return force(dist, tf.cond(tf.reduce_any(sampling), draw, lambda: tf.fill(tf.shape(sampling), NO_TOKEN)))


def fill_in_seeds(seeds: tf.Tensor) -> tf.Tensor:
    """Gives each empty seed [batch] a value of its own."""
    # The raw op ignores any global seed in the exporting process, and so differs after a restart too.
    fresh = tf.raw_ops.RandomUniformInt(
        shape=tf.shape(seeds), minval=tf.constant(0, tf.int64), maxval=tf.constant(_DRAWS, tf.int64)
    )
    return tf.where(seeds == "", tf.strings.as_string(fresh), seeds)


def uniform(seeds: tf.Tensor, step: tf.Tensor) -> tf.Tensor:
    """A number in (0, 1) that depends on nothing but the row's seed and the step."""
    hashed = tf.strings.to_hash_bucket_strong(seeds + ":" + tf.strings.as_string(step), _DRAWS, key=[1, 2])
    return (tf.cast(hashed, tf.float64) + 0.5) / _DRAWS


def _draw(logits: tf.Tensor, params: DecodeParams, numbers: tf.Tensor) -> tf.Tensor:
    """One token [batch] from logits [batch, vocab], by inverting the cumulative weights."""
    vocab = logits.shape[1]
    gaps = logits - tf.reduce_max(logits, axis=1, keepdims=True)
    weights = tf.exp(gaps / tf.maximum(params.temperature, _COLDEST)[:, None])
    top_k = tf.where(params.top_k > 0, tf.minimum(params.top_k, vocab), vocab)
    filtered = (params.temperature > 0) & ((top_k < vocab) | (params.top_p < 1))

    def keep_likeliest() -> tf.Tensor:
        top_p, by_top_p_alone = tf.cast(params.top_p[:, None], tf.float64), top_k == vocab
        total = tf.reduce_sum(tf.cast(weights, tf.float64), axis=1, keepdims=True)
        # Sorting is slow, and all tokens that are lighter than this cannot outweigh what top_p leaves out.
        lightest_needed = tf.cast((1 - top_p) * total / vocab, tf.float32)
        needed = tf.where(by_top_p_alone, tf.reduce_sum(as_int(weights >= lightest_needed), axis=1), top_k)
        count = vocab if is_compiling() else tf.reduce_max(tf.where(filtered, needed, 1))
        ranked = tf.math.top_k(weights, count).values
        in_top_k = tf.range(tf.shape(ranked)[1]) < top_k[:, None]
        mass = tf.cumsum(tf.cast(tf.where(in_top_k, ranked, 0.0), tf.float64), axis=1)
        wanted = tf.where(by_top_p_alone[:, None], total, mass[:, -1:]) * top_p
        last = tf.minimum(tf.searchsorted(mass, wanted), tf.shape(ranked)[1] - 1)
        lightest = tf.gather(ranked, last, batch_dims=1)
        return tf.where(filtered[:, None] & (weights < lightest), 0.0, weights)

    kept = tf.cond(tf.reduce_any(filtered), keep_likeliest, lambda: weights)
    mass = tf.cumsum(tf.cast(kept, tf.float64), axis=1)
    return tf.minimum(tf.searchsorted(mass, mass[:, -1:] * numbers[:, None])[:, 0], vocab - 1)
