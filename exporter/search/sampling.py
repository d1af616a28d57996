"""Draws the next token of each row whose temperature is above 0. Such rows have a beam of one."""

import tensorflow as tf

from t2x.exporter.ops.tracing import is_compiling, round_up, widen
from t2x.exporter.ops.vectors import as_int
from t2x.exporter.search.adjustments import force, steps_taken
from t2x.exporter.search.state import NO_TOKEN, DecodeParams, Distribution, Hypotheses, pick

_DRAWS = 2**52
_COLDEST = 1e-6  # dividing by less could overflow
_LIKELIEST = 128  # so many tokens mostly hold all that top_p asks for
_BLOCK = 256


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

        def lightest_among(count: tf.Tensor | int) -> tuple[tf.Tensor, tf.Tensor]:
            """The lightest weight [batch, 1] that stays, and whether the `count` heaviest settle that."""
            ranked = tf.math.top_k(weights, count).values
            in_top_k = tf.range(count) < top_k[:, None]
            mass = tf.cumsum(tf.cast(tf.where(in_top_k, ranked, 0.0), tf.float64), axis=1)
            last = tf.searchsorted(mass, tf.where(by_top_p_alone[:, None], total, mass[:, -1:]) * top_p)
            settled = tf.where(by_top_p_alone, last[:, 0] < count, top_k <= count)
            return tf.gather(ranked, tf.minimum(last, count - 1), batch_dims=1), settled

        def among_enough() -> tf.Tensor:
            # All the tokens that are lighter than this cannot outweigh what top_p leaves out.
            lightest_needed = tf.cast((1 - top_p) * total / vocab, tf.float32)
            needed = tf.where(
                by_top_p_alone, tf.reduce_sum(as_int(weights >= lightest_needed), axis=1), top_k
            )
            count = vocab if is_compiling() else tf.reduce_max(tf.where(filtered, needed, 1))
            lightest, _ = lightest_among(count)
            return lightest

        guess, settled = lightest_among(min(_LIKELIEST, vocab))
        lightest = tf.cond(tf.reduce_any(filtered & ~settled), among_enough, lambda: guess)
        return tf.where(filtered[:, None] & (weights < lightest), 0.0, weights)

    kept = tf.cond(tf.reduce_any(filtered), keep_likeliest, lambda: weights)
    return tf.minimum(
        _index_at(tf.cast(widen(kept, round_up(vocab, _BLOCK), 0.0), tf.float64), numbers), vocab - 1
    )


def _index_at(weights: tf.Tensor, shares: tf.Tensor) -> tf.Tensor:
    """Where each row's running sum reaches its share of the total. Running sums are slow, hence blocks."""
    blocks = tf.reshape(weights, [tf.size(shares), -1, _BLOCK])
    sums = tf.reduce_sum(blocks, axis=2)
    ends = tf.cumsum(sums, axis=1)
    wanted = ends[:, -1:] * shares[:, None]
    block = tf.minimum(tf.searchsorted(ends, wanted)[:, 0], tf.shape(ends)[1] - 1)
    before, weights = pick((ends - sums, blocks), block)
    inside = tf.searchsorted(before[:, None] + tf.cumsum(weights, axis=1), wanted)[:, 0]
    return block * _BLOCK + tf.minimum(inside, _BLOCK - 1)
