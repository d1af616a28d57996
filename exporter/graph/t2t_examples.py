"""The signature of t2t-exporter's models, for clients that send ids in `tf.train.Example`s."""

import tensorflow as tf

from t2x.exporter.graph.messages import error_where, first_error, refuse_call
from t2x.exporter.graph.model import Model
from t2x.exporter.graph.request import size_errors, too_many_tokens
from t2x.exporter.graph.translation import Tensors, Translation
from t2x.exporter.networks.spec import TransformerSpec
from t2x.exporter.tracing import row_lengths


def translate_examples(model: Model, translation: Translation, inputs: Tensors) -> Tensors:
    network, limits = model.spec.network, model.limits
    assert isinstance(network, TransformerSpec) and network.encoder
    vocab = len(network.encoder.embedding)
    examples = tf.reshape(inputs["input"], [-1])
    features = tf.io.parse_example(
        refuse_call(size_errors({"input": examples}, limits), examples),
        {
            "inputs": tf.io.RaggedFeature(tf.int64),
            "batch_prediction_key": tf.io.FixedLenFeature([1], tf.int64, [0]),
        },
    )
    # Id 0 is padding, which the original hides from attention.
    ids = tf.ragged.boolean_mask(features["inputs"], features["inputs"] != 0).with_row_splits_dtype(tf.int64)
    errors = first_error(
        error_where(row_lengths(ids) == 0, "An Example has no ids; put them in its int64 feature 'inputs'."),
        error_where(
            tf.reduce_any((ids < 0) | (ids >= vocab), axis=1),
            f"An Example has an id outside 0 to {vocab - 1}; encode the text with this model's vocabulary.",
        ),
        too_many_tokens("An Example", ids, limits.max_source_tokens),
    )
    found = translation.translate_ids(ids.with_values(tf.cast(refuse_call(errors, ids.values), tf.int32)))

    best = tf.gather(found.ids, tf.range(tf.size(examples)) * limits.max_n_best)
    ends = tf.one_hot(row_lengths(best), limits.max_output_tokens, model.spec.rules.end_id, 0)
    outputs = best.to_tensor(shape=[None, limits.max_output_tokens]) + tf.where(found.ended[:, :1], ends, 0)
    return {
        "outputs": outputs,
        "scores": tf.maximum(found.scores[:, 0], tf.float32.min),
        "batch_prediction_key": tf.cast(features["batch_prediction_key"], tf.int32),
    }
