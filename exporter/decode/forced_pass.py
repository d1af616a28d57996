"""Runs the network along outputs that the search has found, to see their attention and word features.

Carrying those through the search would cost every hypothesis at every step; this costs only the outputs.
"""

from functools import partial
from typing import Any, NamedTuple

import tensorflow as tf

from t2x.exporter.decode.batches import Plan, run_in_batches
from t2x.exporter.model.model import Model
from t2x.exporter.networks.recurrent import Recurrent
from t2x.exporter.networks.steps import collect_steps
from t2x.exporter.ops.tracing import put_rows, row_lengths, take_rows, traced_once, true_indices

_BATCH_TOKENS = 2560


class ForcedOutputs(NamedTuple):
    ids: tf.RaggedTensor  # [outputs, (tokens)]
    rows: tf.Tensor  # [outputs]: the source of each
    first_tokens: tf.Tensor  # [outputs]
    keeps_attention: tf.Tensor  # [outputs]


class TokenDetails(NamedTuple):
    """For all tokens of all outputs, end to end; zeros for an output that was not run."""

    most_attended: tf.Tensor  # [tokens]: a place in the source
    features: tf.Tensor  # [tokens, features]
    attention: tf.RaggedTensor  # [outputs, (tokens * source tokens)], for those that keep it

    @classmethod
    def none(cls, ids: tf.RaggedTensor) -> "TokenDetails":
        """For a network that has neither."""
        attention = tf.RaggedTensor.from_row_splits(
            tf.zeros([0]), tf.zeros_like(ids.row_splits), validate=False
        )
        return cls(tf.zeros_like(ids.values), ids.values[:, None][:, :0], attention)


def forced_pass(
    model: Model, source: tf.RaggedTensor, outputs: ForcedOutputs, wanted: tf.Tensor
) -> TokenDetails:
    """`wanted` [outputs] says which to run."""
    tokens, features = tf.size(outputs.ids.values), len(model.spec.target_features)
    no_lengths = tf.zeros_like(outputs.rows, tf.int64)
    blank = (tf.zeros([tokens, 1 + features], tf.int32), tf.zeros([0]), no_lengths)
    chosen = true_indices(wanted & (row_lengths(outputs.ids) > 0))
    force = traced_once(partial(_force_batch, model), inline=False)

    def run() -> tuple[tf.Tensor, ...]:
        token_numbers = outputs.ids.with_values(tf.range(tokens))
        picked, numbers = take_rows((outputs, token_numbers), chosen)
        sizes = tf.maximum(row_lengths(picked.ids), tf.gather(row_lengths(source), picked.rows))
        (numbers, labels, attention, lengths), places = run_in_batches(
            lambda shared, rows: force(shared[0], *take_rows(shared[1:], rows)),
            (source, picked, numbers),
            Plan(tf.zeros_like(sizes), sizes, _BATCH_TOKENS // sizes),
            (tf.range(0), tf.range(0), tf.zeros([0]), tf.zeros([0], tf.int64)),
            model.cores,
        )
        attention = tf.gather(tf.RaggedTensor.from_row_lengths(attention, lengths, validate=False), places)
        return (
            put_rows(blank[0], numbers, tf.reshape(labels, [-1, 1 + features])),
            attention.values,
            put_rows(no_lengths, chosen, attention.row_lengths()),
        )

    labels, attention, lengths = tf.cond(tf.size(chosen) > 0, run, lambda: blank)
    return TokenDetails(
        labels[:, 0], labels[:, 1:], tf.RaggedTensor.from_row_lengths(attention, lengths, validate=False)
    )


def _force_batch(
    model: Model, sources: tf.RaggedTensor, outputs: ForcedOutputs, numbers: tf.RaggedTensor
) -> tuple[tf.Tensor, ...]:
    network, features = model.network, len(model.spec.target_features)
    source = tf.gather(sources, outputs.rows)
    inputs = tf.concat([outputs.first_tokens[:, None], outputs.ids.to_tensor()], axis=1)
    batch, longest = tf.shape(inputs)[0], tf.shape(inputs)[1] - 1
    # A word's features come from the step that reads it.
    steps = longest + int(features > 0)

    def step(state: Any, position: tf.Tensor) -> tuple[tf.Tensor, Any]:
        _, state = network.step(state, inputs[:, position][:, None], position)
        labels = network.features(state) if isinstance(network, Recurrent) else ()
        attention = model.attending.attention(state)[:, 0] if model.attending else tf.zeros([batch, 1])
        return tf.concat(
            [*(tf.cast(label, tf.float32)[:, None] for label in labels), attention], axis=1
        ), state

    first = network.keep(network.encode(source, tf.constant(1)), tf.range(batch), tf.constant(0), steps)
    seen, _ = collect_steps(step, first, steps)
    attention = seen[:, :longest, features:]  # [batch, tokens, source places]
    most_attended = tf.argmax(attention, axis=2, output_type=tf.int32)[:, :, None]
    labels = tf.concat([most_attended, tf.cast(seen[:, -longest:, :features], tf.int32)], axis=2)

    is_token = tf.sequence_mask(row_lengths(outputs.ids))
    in_source = (
        tf.sequence_mask(row_lengths(source), tf.shape(attention)[2]) & outputs.keeps_attention[:, None]
    )
    kept = is_token[:, :, None] & in_source[:, None]
    return (
        numbers.values,
        tf.reshape(tf.gather_nd(labels, tf.where(is_token)), [-1]),
        tf.gather_nd(attention, tf.where(kept)),
        tf.math.count_nonzero(kept, axis=[1, 2]),
    )
