"""Translates a flat batch of texts, each as one piece, just as the toolkit would."""

from typing import NamedTuple

import tensorflow as tf

from t2x.exporter.graph.decoding import Decoder, Found
from t2x.exporter.graph.languages import Options
from t2x.exporter.graph.messages import error_where, first_error, refuse_call
from t2x.exporter.graph.model import Model
from t2x.exporter.graph.request import too_many_tokens
from t2x.exporter.search.state import IMPOSSIBLE
from t2x.exporter.tracing import put_rows, row_lengths, take_rows, true_indices, widen

# Without `raw`, an output may run this long, even where the toolkit would have cut it.
_ROOM_BASE = 100
_ROOM_PER_SOURCE_TOKEN = 2


class Translated(NamedTuple):
    texts: tf.Tensor  # [segments, max_n_best], best first
    scores: tf.Tensor  # [segments, max_n_best]; IMPOSSIBLE in an empty slot
    truncated: tf.Tensor  # [segments]
    errors: tf.Tensor  # [segments]


class Segments:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._decoder = Decoder(model, model.limits.max_n_best)

    def translate(
        self, texts: tf.Tensor, options: Options, refuse_errors: tf.Tensor | bool = False
    ) -> Translated:
        """`options` holds each segment's settled values. `refuse_errors` fails the call before any search."""
        source = self._model.source_ids(texts, options)
        errors = too_many_tokens("sentence", source, self._model.limits.max_source_tokens)
        served = refuse_call(tf.where(refuse_errors, errors, ""), errors == "")
        rows = true_indices(served & (row_lengths(source) > 0))
        found = self.translate_ids(*take_rows((source, options), rows))

        # A source without tokens has one certain, empty, translation.
        blank = widen(tf.where(served, 0.0, IMPOSSIBLE)[:, None], self._model.limits.max_n_best, IMPOSSIBLE)
        scores = put_rows(blank, rows, found.scores)
        cut = tf.reduce_any((found.scores > IMPOSSIBLE) & ~found.ended, axis=1)
        nothing_found = error_where(
            scores[:, 0] == IMPOSSIBLE,
            "The model gave no output a probability above 0; check its weights and the options.",
        )
        return Translated(
            texts=put_rows(tf.fill(tf.shape(scores), ""), rows, found.texts),
            scores=scores,
            truncated=put_rows(tf.zeros_like(served), rows, cut),
            errors=first_error(errors, nothing_found),
        )

    def translate_ids(self, source: tf.RaggedTensor, options: Options) -> Found:
        rules, lengths = self._model.spec.rules, row_lengths(source)
        own_limit = rules.length_base + rules.length_per_source_token * lengths
        room = _ROOM_BASE + tf.maximum(_ROOM_PER_SOURCE_TOKEN * lengths, options["min_length"])
        # A summariser's own limit is what it is meant to write, whatever the length of its input.
        roomy = ~options["raw"] & (self._model.spec.splits_sentences or not rules.forces_end)
        automatic = tf.where(roomy, tf.maximum(own_limit, room), own_limit)
        max_length = tf.where(options["max_length"] > 0, options["max_length"], automatic)
        max_length = tf.minimum(max_length, self._model.limits.max_output_tokens)
        history = self._model.languages.start_ids(options)[:, None]
        job = self._decoder.job(source, options, history, max_length - int(rules.length_counts_start))
        return self._decoder.decode(job)
