"""The signature of t2t-exporter's models, for clients that send ids in `tf.train.Example`s."""

import tensorflow as tf

from t2x.exporter.graph.messages import error_where, first_error, refuse_call
from t2x.exporter.graph.model import Model
from t2x.exporter.graph.request import size_errors, too_many_tokens
from t2x.exporter.graph.translation import Tensors, Translation
from t2x.exporter.networks.spec import TransformerSpec
from t2x.exporter.tracing import put_rows, row_lengths, take_rows, true_indices

_FEATURES_TAG = "\n"  # the first byte of every serialised Example that is not empty


def translate_examples(model: Model, translation: Translation, n_best: int, inputs: Tensors) -> Tensors:
    """With `n_best` above 1, `outputs` and `scores` gain an axis, as with return_beams."""
    slots, width = model.limits.max_n_best, model.limits.max_output_tokens
    ids, keys = _read_examples(model, tf.reshape(inputs["input"], [-1]))
    # An Example without ids gets an output without ids.
    rows, batch = true_indices(row_lengths(ids) > 0), ids.nrows(tf.int32)
    found = translation.translate_ids(take_rows(ids, rows))

    kept = tf.gather(found.ids, tf.reshape(tf.range(tf.size(rows))[:, None] * slots + tf.range(n_best), [-1]))
    ends = tf.one_hot(row_lengths(kept), width, model.spec.rules.end_id, 0)
    ended = tf.reshape(found.ended[:, :n_best], [-1, 1])
    tokens = tf.reshape(kept.to_tensor(shape=[None, width]) + tf.where(ended, ends, 0), [-1, n_best, width])
    outputs = put_rows(tf.zeros([batch, n_best, width], tf.int32), rows, tokens)
    scores = put_rows(tf.zeros([batch, n_best]), rows, tf.maximum(found.scores[:, :n_best], tf.float32.min))
    return {
        "outputs": outputs if n_best > 1 else outputs[:, 0],
        "scores": scores if n_best > 1 else scores[:, 0],
        "batch_prediction_key": tf.cast(keys, tf.int32),
    }


def _read_examples(model: Model, examples: tf.Tensor) -> tuple[tf.RaggedTensor, tf.Tensor]:
    """The ids [batch, (tokens)] and the keys [batch, 1]."""
    network, limits = model.spec.network, model.limits
    assert isinstance(network, TransformerSpec) and network.encoder
    vocab = len(network.encoder.embedding)
    # The parser's own error would quote the text, to every caller in a server's batch.
    is_text = (examples != "") & (tf.strings.substr(examples, 0, 1) != _FEATURES_TAG)
    errors = first_error(
        size_errors({"input": examples}, limits),
        error_where(is_text, "input is not a serialised Example; send text to the signature translate."),
    )
    features = tf.io.parse_example(
        refuse_call(errors, examples),
        {
            "inputs": tf.io.RaggedFeature(tf.int64),
            "batch_prediction_key": tf.io.FixedLenFeature([1], tf.int64, [0]),
        },
    )
    # Id 0 is padding, which the original hides from attention.
    ids = tf.ragged.boolean_mask(features["inputs"], features["inputs"] != 0).with_row_splits_dtype(tf.int64)
    errors = first_error(
        error_where(
            tf.reduce_any((ids < 0) | (ids >= vocab), axis=1),
            f"An Example has an id outside 0 to {vocab - 1}; encode the text with this model's vocabulary.",
        ),
        too_many_tokens("An Example", ids, limits.max_source_tokens),
    )
    checked = ids.with_values(tf.cast(refuse_call(errors, ids.values), tf.int32))
    return checked, features["batch_prediction_key"]
