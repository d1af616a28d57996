"""A language model writes more freely than a translation model, so its answer is kept to one line."""

import tensorflow as tf

from t2x.exporter.model.options import Options
from t2x.exporter.spec import ModelSpec
from t2x.exporter.tokenizers.added_tokens import CUT


def with_line_end(spec: ModelSpec, options: Options) -> Options:
    """With a line break among the stop texts, if the model would go on to write the next sentence itself."""
    if not spec.answers_in_a_line:
        return options
    return options.replace(stop=tf.where(options.untouched, options.stop, options.stop + CUT + b"\n"))


def on_one_line(spec: ModelSpec, texts: tf.Tensor, options: Options) -> tf.Tensor:
    """The texts [segments, slots], without line breaks in them or spaces around them."""
    if not spec.continues_prompts:
        return texts
    joined = tf.strings.regex_replace(tf.strings.strip(texts), r"\s*[\n\r]\s*", " ")
    return tf.where(options.untouched[:, None], texts, joined)
