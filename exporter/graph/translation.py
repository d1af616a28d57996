"""The signatures that translate."""

import tensorflow as tf

from t2x.exporter.graph.beam_options import settle_beam
from t2x.exporter.graph.decoding import Found
from t2x.exporter.graph.messages import first_error, refuse_call
from t2x.exporter.graph.model import Model
from t2x.exporter.graph.options import OptionReader, RowOptions
from t2x.exporter.graph.request import read_request
from t2x.exporter.graph.segments import Segments
from t2x.exporter.search.state import IMPOSSIBLE
from t2x.exporter.tracing import put_rows, take_rows, traced_once, true_indices, widen

Tensors = dict[str, tf.Tensor]

_SPACE = r"[\s\p{Z}\x{0B}\x{85}\x{FEFF}]"


class Translation:
    def __init__(self, model: Model, options: OptionReader) -> None:
        self._model = model
        self._options = options
        self._segments = Segments(model)
        self._translate = traced_once(self._translate_rows)

    def translate_text(self, inputs: Tensors) -> Tensors:
        columns, errors = read_request(inputs, self._model.limits)
        sentences = refuse_call(errors, columns["sentence"])
        outputs = self._translate(sentences, self._options.defaults(tf.size(errors)), tf.constant(True))
        return {"translation": outputs["translations"][:, 0]}

    def translate(self, inputs: Tensors) -> Tensors:
        columns, errors = read_request(inputs, self._model.limits)
        options = self._options.parse(columns["options"])
        options = options._replace(errors=first_error(errors, options.errors))
        return self._translate(columns["sentence"], options, tf.constant(False))

    def translate_ids(self, source: tf.RaggedTensor) -> Found:
        """As the toolkit would, with the export's default options."""
        options = settle_beam(self._options.defaults(source.nrows(tf.int32))).values
        return self._segments.translate_ids(source, options | {"raw": tf.ones_like(options["raw"])})

    def _translate_rows(
        self, sentences: tf.Tensor, row_options: RowOptions, refuse_errors: tf.Tensor
    ) -> Tensors:
        options, _, errors = settle_beam(row_options)
        # Without `raw` the space around a sentence is kept out of the model's way, and put back afterwards.
        raw = options["raw"]
        leading = tf.where(raw, "", tf.strings.regex_replace(sentences, f"(?s)^({_SPACE}*).*", r"\1"))
        rest = tf.strings.substr(sentences, tf.strings.length(leading), tf.strings.length(sentences))
        text = tf.where(raw, rest, tf.strings.regex_replace(rest, f"{_SPACE}+$", ""))
        trailing = tf.strings.substr(rest, tf.strings.length(text), tf.strings.length(rest))

        rows = true_indices((errors == "") & (raw | (text != "")))
        translated = self._segments.translate(*take_rows((text, options), rows), refuse_errors)

        # A blank row is its own, certain, translation.
        blank = widen(
            tf.where(errors == "", 0.0, IMPOSSIBLE)[:, None], self._model.limits.max_n_best, IMPOSSIBLE
        )
        scores = put_rows(blank, rows, translated.scores)
        texts = put_rows(tf.fill(tf.shape(scores), ""), rows, translated.texts)
        filled = scores > IMPOSSIBLE
        return {
            "translations": tf.where(filled, leading[:, None] + texts + trailing[:, None], ""),
            "scores": tf.where(filled, scores, 0.0),
            "count": tf.reduce_sum(tf.cast(filled, tf.int32), axis=1),
            "truncated": put_rows(tf.zeros_like(raw), rows, translated.truncated),
            "error": put_rows(errors, rows, translated.errors),
        }
