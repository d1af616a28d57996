"""Cuts rows into the segments that the model translates, and the gaps between them that it never sees."""

from typing import NamedTuple

import tensorflow as tf

from t2x.exporter.model.options import Options
from t2x.exporter.ops.parts import join
from t2x.exporter.ops.strings import matches, or_blank, remove, rest_after, start_like
from t2x.exporter.ops.tracing import take_rows, traced_once, true_indices
from t2x.exporter.ops.vectors import as_int, ranges, starts_run
from t2x.exporter.ops.words import SPACE
from t2x.exporter.text.characters import ANY_MARK, ASIDE, BLANK, BREAK, CLOSE, MARKS, OPEN
from t2x.exporter.text.cutting.overlong import split_overlong
from t2x.exporter.text.cutting.sentences import split_sentences
from t2x.exporter.text.segments import Segments
from t2x.exporter.text.spans.skeleton import SpanFinder, put_in_spans
from t2x.exporter.tokenizers.base import Tokenizer

# What is at a sentence's edge and no part of it stays where it is.
_EDGE = f"[{SPACE}{ASIDE}{OPEN}{CLOSE}{BLANK}{BREAK}]"
_LIST_MARKER = r"(?:[-*+•◦▪‣·>]|#{1,6}|\d{1,2}\)|\[[ xX]\])[ \t]"
# All that the cutting reads of a row's options.
_OPTIONS = ("raw", "format", "target_lang", "glossary_number", "placeholder_constraints")


class Cut(NamedTuple):
    segments: Segments  # of all rows, in order; a row without words has none
    # [segments + batch]: for each row, the text before each of its segments and then the text after the last.
    gaps: tf.Tensor
    errors: tf.Tensor  # [batch]; a row with one has no segments

    def gaps_before(self) -> tf.Tensor:
        """[segments]"""
        return tf.gather(self.gaps, tf.range(tf.size(self.segments.rows)) + self.segments.rows)

    def take(
        self, chosen: tf.Tensor, row_options: Options, long_texts: tf.Tensor
    ) -> tuple[Segments, Options]:
        """The chosen segments, each with its row's options; but a `prefix` binds only a row's first."""
        segments = self.segments.take(chosen)
        options = take_rows(row_options, segments.rows)
        is_first, gaps = take_rows((starts_run(self.segments.rows), self.gaps_before()), chosen)
        prefixes = tf.gather(long_texts, tf.where(is_first, options.prefix_number, 0))
        # What precedes the sentence, such as a tag or a list marker, is in the output anyway.
        agrees = start_like(prefixes, gaps) == start_like(gaps, prefixes)
        return segments, options.replace(prefix=tf.where(agrees, rest_after(prefixes, gaps), prefixes))


class Cutter:
    def __init__(
        self, spans: SpanFinder, tokenizer: Tokenizer, most_tokens: int, *, translates: bool
    ) -> None:
        """A model that `translates` gets sentences of at most `most_tokens`; any other, rows untouched."""
        self._find_spans = spans
        self._tokenizer = tokenizer
        self._most_tokens = most_tokens
        self._translates = translates
        self._cut_once = traced_once(self._cut)

    def cut(
        self,
        texts: tf.Tensor,
        served: tf.Tensor,
        options: Options,
        long_texts: tf.Tensor,
        *,
        halves: bool = True,
    ) -> Cut:
        """A row [batch] that is not served gets no segments. Without `halves`, long sentences stay whole."""
        needed = Options({name: options[name] for name in _OPTIONS})
        return self._cut_once(tf.where(served, texts, ""), served, needed, long_texts, tf.constant(halves))

    def _cut(
        self, texts: tf.Tensor, served: tf.Tensor, options: Options, long_texts: tf.Tensor, halves: tf.Tensor
    ) -> Cut:
        untouched = options.raw & served
        if not self._translates:
            untouched |= (options.target_lang == "") & (tf.strings.strip(texts) != "")
        is_html = options.format == "html"
        skeletons, spans, errors = self._find_spans(tf.where(untouched, "", texts), options, long_texts)
        sentences = split_sentences(skeletons, is_html)
        chunks, rows = tf.cond(
            halves, lambda: split_overlong(*sentences, self._tokenizer, self._most_tokens), lambda: sentences
        )

        thirds = tf.stack(_trim(chunks), axis=1)  # [chunks, 3]: before the segment, itself, and after it
        flat = tf.reshape(thirds, [-1])
        mark_bytes = tf.strings.length(flat) - tf.strings.length(remove(flat, ANY_MARK))
        marks = mark_bytes // len(MARKS[0].encode())
        before, _, after = tf.unstack(tf.reshape(put_in_spans(flat, spans.texts), [-1, 3]), axis=1)

        whole, html = take_rows((untouched, is_html), rows)
        cores = tf.where(html, tf.strings.regex_replace(thirds[:, 1], r"\s+", " "), thirds[:, 1])
        is_segment = whole | (cores != "")
        chosen = true_indices(is_segment)
        next_gaps = tf.cumsum(as_int(is_segment)) + rows
        gaps = join(
            tf.stack([before, after], axis=1),
            tf.stack([next_gaps - as_int(is_segment), next_gaps], axis=1),
            tf.size(chosen) + tf.size(texts),
        )
        # Only an untouched row's one chunk fetches the row's text.
        cores += or_blank(texts, tf.where(whole, rows, -1))
        first_spans, counts = take_rows((tf.cumsum(marks, exclusive=True)[1::3], marks[1::3]), chosen)
        own_spans = take_rows(spans, ranges(first_spans, counts)[0])
        return Cut(Segments(*take_rows((rows, cores, whole), chosen), counts, own_spans), gaps, errors)


def _trim(chunks: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """What precedes each chunk's sentence, the sentence, and what follows. Without words, all precedes."""
    rest = remove(chunks, f"^(?:{_EDGE}|{_LIST_MARKER})+")
    rest = tf.where(matches(rest, r".*\pL.*"), rest, "")
    sentences = remove(rest, f"{_EDGE}+$")
    sizes = tf.strings.length(chunks) - tf.strings.length(rest)
    return tf.strings.substr(chunks, tf.zeros_like(sizes), sizes), sentences, rest_after(rest, sentences)
