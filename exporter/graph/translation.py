"""The signatures that translate."""

import tensorflow as tf

from t2x.exporter.graph.beam_options import settle_beam
from t2x.exporter.graph.decoding import Found
from t2x.exporter.graph.messages import first_error, refuse_call
from t2x.exporter.graph.model import Model
from t2x.exporter.graph.options import OptionReader, RowOptions
from t2x.exporter.graph.request import read_request
from t2x.exporter.graph.row_cutter import RowCutter, is_html
from t2x.exporter.graph.segments import Segments
from t2x.exporter.search.state import IMPOSSIBLE
from t2x.exporter.text.attempts import Answers, translate_segments
from t2x.exporter.text.joining import join_rows
from t2x.exporter.tracing import traced_once

Tensors = dict[str, tf.Tensor]


class Translation:
    def __init__(self, model: Model, options: OptionReader) -> None:
        self._model = model
        self._options = options
        self._segments = Segments(model)
        self.cutter = RowCutter(model)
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
        slots = self._model.limits.max_n_best
        cut = self.cutter.cut_rows(sentences, options, errors == "")

        def translate(texts: tf.Tensor, segments: tf.Tensor) -> Answers:
            chosen = self.cutter.segment_options(cut, options, segments, texts)
            return self._segments.translate(texts, chosen, refuse_errors)

        answers, _ = translate_segments(self.cutter, cut, is_html(options), translate, slots)
        joined = join_rows(cut, answers, slots)
        filled = (joined.scores > IMPOSSIBLE) & (errors == "")[:, None]
        return {
            "translations": joined.texts,
            "scores": tf.where(filled, joined.scores, 0.0),
            "count": tf.reduce_sum(tf.cast(filled, tf.int32), axis=1),
            "truncated": joined.truncated,
            "error": first_error(errors, joined.errors),
        }
