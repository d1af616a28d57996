"""Translates a flat batch of sources, each as one piece."""

import math
from typing import NamedTuple

import tensorflow as tf

from t2x.exporter.decode.decoder import Decoder, Job
from t2x.exporter.decode.found import Found
from t2x.exporter.decode.output_text import Writer, Written
from t2x.exporter.decode.prompted import on_one_line, with_line_end
from t2x.exporter.decode.requirements import Requirements
from t2x.exporter.decode.scorer import Scorer
from t2x.exporter.decode.unknown_letters import UnknownLetters
from t2x.exporter.model.model import Model
from t2x.exporter.model.options import Options
from t2x.exporter.model.source_reader import Source
from t2x.exporter.model.target_writer import UNKNOWN_CHARACTER
from t2x.exporter.ops.row_errors import first_error, too_many_tokens
from t2x.exporter.ops.strings import matches
from t2x.exporter.ops.tracing import put_rows, row_lengths, take_rows, true_indices, widen
from t2x.exporter.search.state import IMPOSSIBLE

# Without `raw`, an output may run this long, even where the toolkit would have cut it.
_ROOM_BASE = 100
_ROOM_PER_SOURCE_TOKEN = 2


class Candidates(NamedTuple):
    texts: tf.Tensor  # [segments, slots], best first
    scores: tf.Tensor  # [segments, slots]; IMPOSSIBLE in an empty slot
    truncated: tf.Tensor  # [segments, slots]
    errors: tf.Tensor  # [segments]
    sources: tf.Tensor  # [segments]: the text that the model read


class Decoded(NamedTuple):
    source: Source  # of all segments
    errors: tf.Tensor  # [segments]
    rows: tf.Tensor  # the segments that were searched
    found: Found  # of those
    written: Written


class SegmentTranslator:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._decoder = Decoder(model, model.limits.max_n_best)
        self.scorer = Scorer(model)
        self._letters = UnknownLetters(model, self.scorer) if model.target.hides_unknown else None

    def decode(self, source: Source, required: Requirements, options: Options) -> Decoded:
        """`options` holds each segment's settled values."""
        model = self._model
        errors = first_error(
            model.languages.errors(source.texts, options),
            source.errors,
            too_many_tokens("sentence", source.ids, model.limits.max_source_tokens),
            required.errors,
        )
        rows = true_indices((errors == "") & options.search & (row_lengths(source.ids) > 0))

        searched, options, required = take_rows((source, options, required), rows)
        options = with_line_end(model.spec, options)
        job = self._job(searched.ids, options, required)
        found = self._decoder.decode(job)
        written = Writer(model, searched, options, job, found).write(shows_unknown=~options.untouched)
        written = written._replace(
            texts=self._with_letters(on_one_line(model.spec, written.texts, options), searched.ids, options)
        )
        errors = put_rows(errors, rows, self._decoder.errors(job, found))
        return Decoded(source, errors, rows, found, written)

    def candidates(self, decoded: Decoded) -> Candidates:
        source, errors, rows, found, written = decoded
        # A source without tokens has one certain, empty, translation.
        blank = widen(
            tf.where(errors == "", 0.0, IMPOSSIBLE)[:, None], self._model.limits.max_n_best, IMPOSSIBLE
        )
        return Candidates(
            texts=put_rows(tf.fill(tf.shape(blank), ""), rows, written.texts),
            scores=put_rows(blank, rows, found.scores),
            truncated=put_rows(
                tf.zeros_like(blank, tf.bool), rows, (found.scores > IMPOSSIBLE) & ~written.ended
            ),
            errors=errors,
            sources=source.texts,
        )

    def translate_ids(self, source: tf.RaggedTensor, options: Options) -> Found:
        return self._decoder.decode(self._job(source, options))

    def most_tokens(self, texts: tf.Tensor, options: Options) -> tuple[tf.Tensor, tf.Tensor]:
        """Estimates, from the texts' bytes, of the most tokens in each source and in one of its outputs."""
        lengths = tf.minimum(tf.strings.length(texts), self._model.limits.max_source_tokens)
        return tf.cast(lengths, tf.float32), tf.cast(self._max_length(lengths, options), tf.float32)

    def _with_letters(self, texts: tf.Tensor, sources: tf.RaggedTensor, options: Options) -> tf.Tensor:
        """The texts [segments, slots], with a letter for each unknown token that stands for one."""
        if not (letters := self._letters):
            return texts
        places = tf.where(matches(texts, f".*{UNKNOWN_CHARACTER}.*") & ~options.untouched[:, None])
        # An output that was found in time gets its letters, however late.
        patient = options.replace(deadline=options.deadline + math.inf)

        def restored() -> tf.Tensor:
            rows = places[:, 0]
            mended = letters.restore(
                tf.gather_nd(texts, places), tf.gather(sources, rows), patient.of_rows(rows)
            )
            return tf.tensor_scatter_nd_update(texts, places, mended)

        return tf.cond(tf.size(places) > 0, restored, lambda: texts)

    def _max_length(self, lengths: tf.Tensor, options: Options) -> tf.Tensor:
        rules = self._model.spec.rules
        own_limit = rules.length_base + rules.length_per_source_token * lengths
        room = _ROOM_BASE + tf.maximum(_ROOM_PER_SOURCE_TOKEN * lengths, options.min_length)
        # A summariser's own limit is what it is meant to write, whatever the length of its input.
        roomy = ~options.raw & (self._model.spec.splits_sentences or not rules.forces_end)
        automatic = tf.where(roomy, tf.maximum(own_limit, room), own_limit)
        max_length = tf.where(options.max_length > 0, options.max_length, automatic)
        return tf.minimum(max_length, self._model.limits.max_output_tokens)

    def _job(self, source: tf.RaggedTensor, options: Options, required: Requirements | None = None) -> Job:
        rules = self._model.spec.rules
        max_length = self._max_length(row_lengths(source), options)
        max_steps = max_length - int(rules.length_counts_start) + int(rules.scores_past_limit)
        source, starts = self._model.languages.starts(source, options)
        return self._decoder.job(source, options, starts[:, None], max_steps, required)
