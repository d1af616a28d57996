"""A segment's tokens, attention, beam and encoding, as JSON."""

import tensorflow as tf

from t2x.exporter.decode.batches import Plan, run_in_batches
from t2x.exporter.decode.translator import Decoded
from t2x.exporter.model.model import Model
from t2x.exporter.model.options import Options
from t2x.exporter.model.source_reader import Source
from t2x.exporter.ops import json_text
from t2x.exporter.ops.concurrency import Cores
from t2x.exporter.ops.ragged import row_ids
from t2x.exporter.ops.strings import join_rows
from t2x.exporter.ops.tracing import put_rows, row_lengths, take_rows, traced_once, true_indices
from t2x.exporter.search.state import IMPOSSIBLE
from t2x.exporter.search.trace import FIELDS

_BATCH_TOKENS = 2560


class Details:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._strings = traced_once(json_text.strings)

    def describe(self, decoded: Decoded, options: Options) -> tf.Tensor:
        """A JSON object for each segment, or the empty string for one without tokens."""
        source = decoded.source
        tokens, words = self._model.reader.spell(source)
        nothing = tf.fill(tf.shape(source.texts), "")
        searched = take_rows(options, decoded.rows)
        described = json_text.objects(
            source=self._strings(join_rows(tokens, " ")),
            source_tokens=json_text.lists(self._strings(words), row_ids(tokens), tokens.nrows()),
            hypotheses=put_rows(nothing + "[]", decoded.rows, self._hypotheses(decoded, searched)),
            beam=put_rows(
                nothing, decoded.rows, tf.where(searched.beam_trace, self._beams(decoded.found.trace), "")
            ),
            encoding=self._encodings(source, options.encoding & (decoded.errors == ""), options.deadline),
        )
        return tf.where(row_lengths(source.ids) > 0, described, "")

    def _hypotheses(self, decoded: Decoded, options: Options) -> tf.Tensor:
        """A list for each segment that was searched."""
        model, found, written = self._model, decoded.found, decoded.written
        owners, count = row_ids(found.ids), found.ids.nrows()
        rows = tf.range(tf.size(found.scores)) // model.limits.max_n_best
        tokens = tf.where(
            written.replacements == "", model.target.spell(found.ids.values), written.replacements
        )
        fields = {"tokens": json_text.lists(self._strings(tokens), owners, count)}
        if labels := model.writer.feature_labels(written.details.features):
            of_token = "[" + tf.strings.join([self._strings(label) for label in labels], ",") + "]"
            fields["features"] = json_text.lists(of_token, owners, count)

        shows_attention = tf.gather(options.attention, rows)
        source_lengths = tf.gather(row_lengths(decoded.source.ids), tf.gather(decoded.rows, rows))
        widths = tf.gather(tf.where(shows_attention, source_lengths, 0), owners)
        token_of_weight = row_ids(tf.ragged.range(widths))
        weights = json_text.lists(
            json_text.numbers(written.details.attention.values), token_of_weight, tf.size(widths)
        )
        scores = tf.reshape(found.scores, [-1])
        hypotheses = json_text.objects(
            text=self._strings(tf.reshape(written.texts, [-1])),
            score=json_text.numbers(scores),
            truncated=tf.strings.as_string(~tf.reshape(written.ended, [-1])),
            **fields,
            attention=tf.where(shows_attention, json_text.lists(weights, owners, count), ""),
        )
        return json_text.lists(
            *take_rows((hypotheses, rows), true_indices(scores > IMPOSSIBLE)), tf.size(decoded.rows)
        )

    def _beams(self, trace: tf.RaggedTensor) -> tf.Tensor:
        entries = dict(zip(FIELDS, tf.unstack(trace.values, len(FIELDS), axis=1), strict=True))
        step, token, parent = (tf.cast(entries[name], tf.int32) for name in ("step", "token", "parent"))
        steps, step_of_entry = tf.unique(row_ids(trace) * tf.int32.max + tf.cast(step, tf.int64))

        def table(items: tf.Tensor) -> tf.Tensor:
            return json_text.lists(
                json_text.lists(items, step_of_entry, tf.size(steps)), steps // tf.int32.max, trace.nrows()
            )

        return json_text.objects(
            tokens=table(self._strings(self._model.target.spell(token))),
            parents=table(tf.strings.as_string(parent)),
            scores=table(json_text.numbers(entries["score"])),
            ended=table(tf.strings.as_string(entries["ended"] > 0)),
        )

    def _encodings(self, source: Source, asked: tf.Tensor, deadlines: tf.Tensor) -> tf.Tensor:
        nothing, network = tf.fill(tf.shape(asked), ""), self._model.attending
        if not network:
            return nothing
        encoding = traced_once(network.encoding, inline=False)

        def encode(ids: tf.RaggedTensor, rows: tf.Tensor) -> tuple[tf.Tensor]:
            values = json_text.numbers(encoding(tf.gather(ids, rows)))
            return ("[" + tf.strings.reduce_join(values, axis=1, separator=",") + "]",)

        rows = true_indices(asked & (row_lengths(source.ids) > 0))
        ids = tf.gather(source.ids, rows)
        sizes = row_lengths(ids)
        plan = Plan(tf.zeros_like(rows), sizes, _BATCH_TOKENS // sizes, tf.gather(deadlines, rows))
        (encodings,), places = run_in_batches(encode, ids, plan, (tf.constant([""]),), Cores(1))
        return put_rows(nothing, rows, tf.gather(encodings, places))
