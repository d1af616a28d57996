"""Turns what the search found into text, with features, unknown tokens, placeholders and terms in place."""

from functools import partial
from typing import NamedTuple

import tensorflow as tf

from t2x.exporter.decode.decoder import Job
from t2x.exporter.decode.forced_pass import ForcedOutputs, TokenDetails, forced_pass
from t2x.exporter.decode.found import Found
from t2x.exporter.model.model import Model
from t2x.exporter.model.options import Options
from t2x.exporter.model.source_reader import Source
from t2x.exporter.model.target_writer import UNKNOWN_CHARACTER, Draft
from t2x.exporter.ops.ragged import any_in_row, row_ids
from t2x.exporter.ops.row_errors import valid_utf8
from t2x.exporter.ops.strings import or_blank, rest_after, start_like
from t2x.exporter.ops.tracing import row_lengths, take_rows
from t2x.exporter.ops.vectors import as_int, sum_before
from t2x.exporter.search.state import NO_TOKEN, NOWHERE
from t2x.exporter.search.stop import find_stop
from t2x.exporter.tokenizers.opennmt.settings import PLACEHOLDER_CLOSE, PLACEHOLDER_OPEN

# A model may copy one huge source token at every step. An output's copies come to no more than twice what
# its source has to copy, and this much for each of its tokens.
_COPIED_BYTES_PER_TOKEN = 64


class Written(NamedTuple):
    texts: tf.Tensor  # [rows, slots]
    ended: tf.Tensor  # [rows, slots]: by the end token or the stop text, not by the length limit
    replacements: tf.Tensor  # [all tokens]: what stands in a token's place, or the empty string
    details: TokenDetails


class Writer:
    """Writes the outputs of one search. Tensors named for tokens are [all tokens of all outputs]."""

    def __init__(self, model: Model, source: Source, options: Options, job: Job, found: Found) -> None:
        self._model = model
        self._source = source
        self._options = options
        self._job = job
        self._found = found
        self._output_rows = tf.range(tf.size(found.scores)) // tf.shape(found.scores)[1]
        self._token_rows = tf.gather(self._output_rows, row_ids(found.ids))

    def write(self, shows_unknown: tf.Tensor | None = None) -> Written:
        """Where `shows_unknown` [rows], an unknown token that would vanish is UNKNOWN_CHARACTER."""
        model, ids = self._model, self._found.ids
        spans, terms, in_term = self._terms()
        unknown, blank = tf.zeros_like(in_term), tf.fill(tf.shape(in_term), "")
        replaces_unknown = model.attending and model.target.unknown_id is not None
        if replaces_unknown:
            asked = self._options.replace_unk | self._options.replace_unk_tagged
            unknown = (ids.values == model.target.unknown_id) & tf.gather(asked, self._token_rows) & ~in_term
        details = self._details(any_in_row(unknown, ids))
        draft = Draft(ids, self._token_rows, blank, details.features, spans, terms)
        if replaces_unknown:
            copies = partial(self._replace_unknown, unknown, details.most_attended)
            draft = draft._replace(replacements=tf.cond(tf.reduce_any(unknown), copies, lambda: blank))
        if shows_unknown is not None and model.target.hides_unknown:
            vanishes = self._is_unknown_and_free(shows_unknown) & ~in_term & (draft.replacements == "")
            draft = draft._replace(replacements=tf.where(vanishes, UNKNOWN_CHARACTER, draft.replacements))
        draft = model.writer.fill_placeholders(draft, self._source, self._copy)
        texts = self._with_prefixes_spelled(model.writer.write(draft))
        texts, stopped = _cut_at_stop(texts, tf.gather(self._options.stop, self._output_rows))
        texts, stopped = (
            tf.reshape(flat, tf.shape(self._found.scores)) for flat in (valid_utf8(texts), stopped)
        )
        return Written(texts, self._found.ended | stopped, draft.replacements, details)

    def _is_unknown_and_free(self, asked: tf.Tensor) -> tf.Tensor:
        """Unknown tokens of the rows that are `asked`, apart from those that a prefix forced."""
        ids = self._found.ids
        forced = tf.reduce_sum(as_int(self._job.params.prefix != NO_TOKEN), axis=1)
        asked, forced = take_rows((asked, forced), self._token_rows)
        steps = sum_before(tf.ones_like(ids.values), row_ids(ids))
        return (ids.values == self._model.target.unknown_id) & asked & (steps >= forced)

    def _with_prefixes_spelled(self, texts: tf.Tensor) -> tf.Tensor:
        """Unknown characters and case are lost on a prefix's way through the vocabulary."""
        asked = (self._options.prefix != "") & ~self._options.raw

        def spell() -> tf.Tensor:
            ids = self._job.params.prefix
            forced = self._model.target_tokenizer.detokenize(tf.ragged.boolean_mask(ids, ids != NO_TOKEN))
            forced, given = (tf.strings.strip(each) for each in (forced, self._options.prefix))
            forced, given, wanted = take_rows((forced, given, asked), self._output_rows)
            # A model with the case feature writes the forced words in a case of its own.
            starts = valid_utf8(start_like(texts, forced))
            begun = tf.strings.lower(starts, "utf-8") == tf.strings.lower(valid_utf8(forced), "utf-8")
            return tf.where(wanted & begun, given + rest_after(texts, forced), texts)

        return tf.cond(tf.reduce_any(asked), spell, lambda: texts)

    def _terms(self) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Of the terms to spell out: the length and text at each first token, and the tokens covered."""
        places = self._found.places
        phrases, rows = self._job.params.guidance.phrases, self._token_rows
        first, last = (
            tf.gather_nd(table, tf.stack([rows, tf.maximum(places, 0)], 1))
            for table in (phrases.first, phrases.last)
        )
        terms = tf.gather_nd(self._job.required.spellings, tf.stack([rows, first], 1))
        in_term = (places != NOWHERE) & (terms != "")
        starts = in_term & (places == first)
        # The length limit may have cut the phrase short.
        ids = self._found.ids
        room = tf.gather(tf.cast(ids.row_limits(), tf.int32), row_ids(ids)) - tf.range(tf.size(places))
        return tf.where(starts, tf.minimum(last - first + 1, room), 0), tf.where(starts, terms, ""), in_term

    def _details(self, has_unknown: tf.Tensor) -> TokenDetails:
        if not (self._model.attending or self._model.spec.target_features):
            return TokenDetails.none(self._found.ids)
        first_tokens, keeps_attention = take_rows(
            (self._job.params.first_token, self._options.attention), self._output_rows
        )
        outputs = ForcedOutputs(self._found.ids, self._output_rows, first_tokens, keeps_attention)
        wanted = has_unknown | keeps_attention | bool(self._model.spec.target_features)
        return forced_pass(self._model, self._job.source, outputs, wanted)

    def _replace_unknown(self, unknown: tf.Tensor, most_attended: tf.Tensor) -> tf.Tensor:
        """What each unknown token becomes, and the empty string for the others."""
        model, source = self._model, self._source
        words = model.reader.surfaces(source)
        row_starts = tf.gather(tf.cast(source.ids.row_starts(), tf.int32), self._token_rows)
        places = self._allowed(words, tf.where(unknown, row_starts + most_attended, -1))
        words = or_blank(words, places)
        tagged = f"{PLACEHOLDER_OPEN}unk:" + words + PLACEHOLDER_CLOSE
        copies = tf.where(tf.gather(self._options.replace_unk, self._token_rows), words, tagged)
        if model.aids.phrase_table:
            entries = model.aids.phrase_table.lookup(words)
            copies = tf.where(entries == "", copies, entries)
        return tf.where(places >= 0, copies, "")

    def _copy(self, texts: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
        return or_blank(texts, self._allowed(texts, places))

    def _allowed(self, texts: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
        """The place in `texts` [source tokens] that each token copies; -1 for none, or for lack of room."""
        ids, source, sizes = self._found.ids, self._source.ids, tf.strings.length(texts)
        # Not the bytes of the source's text: a placeholder's value is longer than that while it is escaped.
        offered = tf.math.unsorted_segment_sum(sizes, row_ids(source), source.nrows())
        sizes = tf.gather(tf.pad(sizes, [[1, 0]]), places + 1)
        before = tf.pad(tf.cumsum(tf.cast(sizes, tf.int64)), [[1, 0]])
        room = 2 * tf.gather(offered, self._output_rows) + _COPIED_BYTES_PER_TOKEN * row_lengths(ids)
        limits = tf.gather(before, ids.row_starts()) + tf.cast(room, tf.int64)
        return tf.where(before[1:] <= tf.gather(limits, row_ids(ids)), places, -1)


def _cut_at_stop(texts: tf.Tensor, stops: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    ends = tf.cond(
        tf.reduce_any(stops != ""), lambda: find_stop(texts, stops), lambda: tf.fill(tf.shape(texts), -1)
    )
    # A negative length keeps the whole text.
    return tf.strings.substr(texts, tf.zeros_like(ends), ends), ends >= 0
