"""Tiny models, most of which follow an export's contract, with answers that a test can work out."""

from pathlib import Path

import tensorflow as tf

from t2x.signatures import contract
from t2x.signatures.description import Description
from t2x.signatures.limits import OUT_OF_TIME, Limits

LIMITS = Limits(max_row_bytes=2000, max_rows=50, max_request_bytes=6000, max_n_best=3, max_num_generate=40)


def save(base_path, description, functions):
    """`functions` pairs each contract.Signature with its body."""

    def describe(request):
        return [tf.fill(tf.shape(request), description.to_json())]

    def trace(signature, body):
        specs = [tf.TensorSpec([None], dtype, name) for name, dtype in signature.inputs.items()]
        named = tf.function(
            lambda *inputs: dict(zip(signature.outputs, body(*inputs), strict=True)), autograph=False
        )
        return named.get_concrete_function(*specs)

    signatures = {each.name: trace(each, body) for each, body in [*functions, (contract.DESCRIBE, describe)]}
    tf.saved_model.save(tf.Module(), str(Path(base_path) / "1"), signatures)


def save_translator(base_path, limits=LIMITS, layers=0):
    """Upper-cases ASCII. Alternative k adds k stars. Some words make it fail, cut, warn, echo or wrap.

    Each of the `layers` is a matrix product that adds nothing to the scores, and only takes time.
    """

    def translate(sentence, options):
        text = tf.strings.regex_replace(tf.strings.upper(sentence), "<BR>", "\n")
        text = tf.where(sentence == "options", options, text)
        translations = tf.stack([text + "*" * k for k in range(limits.max_n_best)], axis=1)
        size = tf.strings.length(sentence)
        scores = -tf.cast(size[:, None] + tf.range(limits.max_n_best), tf.float32)
        if layers:
            state, weights = tf.tile(scores[:, :1], [1, 512]), tf.eye(512)
            for _ in range(layers):
                state = tf.nn.relu(state @ weights)
            scores += state[:, :1]
        count = tf.where(tf.strings.regex_full_match(options, ".*n_best=2.*"), 2, 1)
        error = tf.where(sentence == "bad", "The row is bad.", "")
        error = tf.where(options == "beam_size=1&n_best=2", "n_best is above beam_size.", error)
        # A request has time for two slow rows, and never for an endless one.
        slow = tf.strings.regex_full_match(sentence, "slow.*")
        late = (slow & (tf.cumsum(tf.cast(slow, tf.int32)) > 2)) | (sentence == "endless")
        error = tf.where(late, f"{OUT_OF_TIME}.", error)
        over = (tf.size(sentence) > limits.max_rows) | (tf.reduce_sum(size) > limits.max_request_bytes)
        error = tf.where(over, "The request is over the limit.", error)
        warnings = tf.where(sentence == "odd", "A number changed.\nA span was moved.", "")
        return translations, scores, tf.where(error == "", count, 0), sentence == "cut", warnings, error

    def score(sentence, target, options):
        log_prob = -tf.cast(tf.strings.length(sentence), tf.float32)
        return log_prob, tf.strings.length(target), tf.where(target == "bad", "The row is bad.", "")

    functions = [(contract.TRANSLATE, translate), (contract.SCORE, score)]
    save(base_path, Description("translation", "toy", "upper", "en", "de", limits=limits), functions)


def save_language_model(base_path):
    """Adds a line with `num_generate` and the options. Its signature is that of the first release."""

    def sample(start_string, num_generate, options):
        text = start_string + "\n" + tf.strings.as_string(num_generate) + " " + options
        return text, tf.where(start_string == "bad", "The row is bad.", "")

    description = Description("generation", "toy", "echo", defaults={"num_generate": 7}, limits=LIMITS)
    save(base_path, description, [(contract.SAMPLE._replace(outputs=("text", "error")), sample)])


def save_identities(base_path, dtype_names):
    """One signature for each type, which returns an `x` of any shape as `y`."""
    identity = tf.function(lambda x: {"y": tf.identity(x)}, autograph=False)
    signatures = {
        name: identity.get_concrete_function(tf.TensorSpec(None, name, "x")) for name in dtype_names
    }
    tf.saved_model.save(tf.Module(), str(Path(base_path) / "1"), signatures)
