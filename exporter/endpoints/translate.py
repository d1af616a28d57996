"""The signatures that translate."""

import tensorflow as tf

from t2x.exporter.decode.found import Found
from t2x.exporter.decode.translator import Decoded, SegmentTranslator
from t2x.exporter.glossary.constraints import read_with_requirements
from t2x.exporter.model.model import Model
from t2x.exporter.model.options import Options
from t2x.exporter.ops.concurrency import is_past
from t2x.exporter.ops.row_errors import error_where, first_error
from t2x.exporter.ops.tracing import repeat_while, take_rows, traced_once
from t2x.exporter.ops.vectors import as_int, starts_run
from t2x.exporter.request.beam_options import settle_beam
from t2x.exporter.request.inputs import read_request
from t2x.exporter.request.memory_budget import PORTION_BYTES, PORTION_TOKENS, Tensors, run_in_portions
from t2x.exporter.request.options import OptionReader, ParsedOptions
from t2x.exporter.request.sharing import Allowance
from t2x.exporter.search.state import IMPOSSIBLE
from t2x.exporter.text.answers.attempts import Reviser, Revision
from t2x.exporter.text.answers.joining import Answers, answer_rows
from t2x.exporter.text.answers.stand_ins import StandIns
from t2x.exporter.text.cutting.cutter import Cutter
from t2x.exporter.text.segments import Segments
from t2x.exporter.text.spans.skeleton import SpanFinder

# Several tensors pad each segment under way to the largest.
_SEGMENTS_AT_ONCE = 4096


class Translation:
    def __init__(self, model: Model, options: OptionReader) -> None:
        self.model = model
        self.options = options
        source, target = model.source_tokenizer, model.target_tokenizer
        spans = SpanFinder(source, target, model.source.added, model.reader.has_placeholders)
        self.cutter = Cutter(spans, source, model.room_for_text(), translates=model.spec.splits_sentences)
        self.stand_ins = StandIns(source, target)
        self.reviser = Reviser(self.stand_ins, model.limits)
        self.translator = SegmentTranslator(model)
        self.decode = traced_once(self._decode)
        self._translate = traced_once(self._translate_rows)

    def translate_text(self, inputs: Tensors, allowance: Allowance) -> Tensors:
        columns, errors, _ = read_request(inputs, self.model.limits)
        options = self.options.defaults(tf.size(errors)).within(allowance)
        outputs = self._translate(columns["sentence"], options._replace(errors=errors))
        return {"translation": outputs["translations"][:, 0], "error": outputs["error"]}

    def translate(self, inputs: Tensors, allowance: Allowance) -> Tensors:
        columns, errors, queries = read_request(inputs, self.model.limits)
        options = self.options.parse(queries).within(allowance)
        return self._translate(
            columns["sentence"], options._replace(errors=first_error(errors, options.errors))
        )

    def translate_ids(self, source: tf.RaggedTensor, allowance: Allowance) -> Found:
        """As the toolkit would, with the export's default options."""
        batch = source.nrows(tf.int32)
        options = settle_beam(self.options.defaults(batch).within(allowance)).with_prefixes(tf.range(batch))
        return self.translator.translate_ids(source, options.replace(raw=tf.ones_like(options.raw)))

    def _translate_rows(self, sentences: tf.Tensor, row_options: ParsedOptions) -> Tensors:
        limits, options = self.model.limits, settle_beam(row_options)

        def translate(rows: tf.Tensor, _: Tensors) -> Tensors:
            chosen = take_rows((sentences, options.values, options.errors), rows)
            return self._translate_portion(*chosen, options.long_texts)._asdict()

        blank = Answers.blank(tf.size(sentences), limits.max_n_best)._asdict()
        loads = row_loads(sentences, options)
        answers = Answers(**run_in_portions(translate, loads, blank, limits, options.values.deadline))
        filled = answers.scores > IMPOSSIBLE
        return {
            "translations": answers.texts,
            "scores": tf.where(filled, answers.scores, 0.0),
            "count": tf.reduce_sum(as_int(filled), axis=1),
            "truncated": tf.reduce_any(answers.truncated & filled, axis=1),
            "warnings": answers.warnings,
            "error": answers.error,
        }

    def _translate_portion(
        self, sentences: tf.Tensor, options: Options, errors: tf.Tensor, long_texts: tf.Tensor
    ) -> Answers:
        """The whole way from rows to their answers: cut them, translate each segment, and join those."""
        limits = self.model.limits
        cut = self.cutter.cut(sentences, errors == "", options, long_texts)

        def translate(chosen: tf.Tensor, _: Tensors) -> Tensors:
            segments, asked = cut.take(chosen, options, long_texts)
            return self._translate_segments(segments, asked, long_texts)._asdict()

        blank = Answers.blank(tf.size(cut.segments.rows), limits.max_n_best)._asdict()
        loads = self._loads(cut.segments, options)
        answers = Answers(**run_in_portions(translate, loads, blank, limits, options.deadline))
        return answer_rows(
            cut._replace(errors=first_error(errors, cut.errors)), answers, options.format == "html"
        )

    def _translate_segments(self, segments: Segments, options: Options, long_texts: tf.Tensor) -> Answers:
        def attempt(now: Revision) -> Revision:
            questions = self.reviser.ask(now, options)
            decoded = self.decode(questions.texts, questions.options, long_texts)
            return self.reviser.judge(now, questions, self.translator.candidates(decoded), options.n_best)

        best = repeat_while(Revision.is_unfinished, attempt, self.reviser.start(segments)).best
        # With more time, another attempt might have repaired it.
        unfinished = (best.warnings != "") & is_past(options.deadline, by=best.warnings)
        return best._replace(
            error=first_error(best.error, error_where(unfinished, self.model.limits.out_of_time))
        )

    def _decode(self, texts: tf.Tensor, options: Options, long_texts: tf.Tensor) -> Decoded:
        source, required = read_with_requirements(self.model, texts, options, long_texts)
        return self.translator.decode(source, required, options)

    def _loads(self, segments: Segments, row_options: Options) -> tf.Tensor:
        options = row_options.of_rows(segments.rows)
        _, tokens = self.translator.most_tokens(segments.skeletons, options)
        return tf.maximum(
            tf.cast(options.n_best, tf.float32) * tokens / PORTION_TOKENS, 1 / _SEGMENTS_AT_ONCE
        )


def row_loads(sentences: tf.Tensor, options: ParsedOptions) -> tf.Tensor:
    """Each row's share of a portion. A prefix is read for each row, a glossary once for a run of rows."""
    sizes, glossaries = tf.strings.length(options.long_texts), options.values.glossary_number
    glossaries = tf.where(starts_run(glossaries), glossaries, 0)
    own = tf.gather(sizes, options.values.prefix_number) + tf.gather(sizes, glossaries)
    return tf.cast(tf.strings.length(sentences) + own, tf.float32) / PORTION_BYTES
