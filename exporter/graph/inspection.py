"""The signature that shows how each row is translated."""

import tensorflow as tf

from t2x.exporter.graph import json_text
from t2x.exporter.graph.beam_options import settle_beam
from t2x.exporter.graph.details import Details
from t2x.exporter.graph.messages import error_where, first_error
from t2x.exporter.graph.request import read_request
from t2x.exporter.graph.translation import Tensors, Translation
from t2x.exporter.graph.words import or_blank
from t2x.exporter.tracing import take_rows, true_indices


class Inspection(Translation):
    def inspect(self, inputs: Tensors) -> Tensors:
        limits = self._model.limits
        columns, errors = read_request(inputs, limits)
        parsed = self._options.parse(columns["options"], inspecting=True)
        options, _, errors = settle_beam(parsed._replace(errors=first_error(errors, parsed.errors)))
        cut, batch = self.cutter.cut_rows(columns["sentence"], options, errors == ""), tf.size(errors)

        sentences = tf.math.unsorted_segment_sum(tf.ones_like(cut.rows), cut.rows, batch)
        too_many = error_where(
            tf.cumsum(sentences) > limits.max_rows,
            "The request has ",
            tf.size(cut.rows),
            f" sentences, but inspect takes {limits.max_rows}; send the rest in another request.",
        )
        errors = first_error(errors, too_many)
        segments = true_indices(tf.gather(errors == "", cut.rows))
        rows, texts = take_rows((cut.rows, self.cutter.sources(cut)), segments)
        asked = self.cutter.segment_options(cut, options, segments, texts)
        decoded = self._segments.decode(texts, asked)

        faulty = tf.where(decoded.errors != "", tf.range(tf.size(rows)), -1)
        last_fault = tf.maximum(tf.math.unsorted_segment_max(faulty, rows, batch), -1)
        errors = first_error(errors, or_blank(decoded.errors, last_fault))
        described = Details(self._model).describe(decoded, asked)
        listed = json_text.lists(*take_rows((described, rows), true_indices(described != "")), batch)
        return {"details": tf.where(errors == "", json_text.objects(sentences=listed), ""), "error": errors}
