"""Cuts a request's rows into segments, for one model and each row's options."""

from collections.abc import Iterator, Mapping

import tensorflow as tf

from t2x.exporter.graph.languages import Options
from t2x.exporter.graph.model import Model
from t2x.exporter.text.cutting import Cut, Cutter
from t2x.exporter.tracing import row_lengths


class _ChosenRows(Mapping[str, tf.Tensor]):
    """The options of some rows. Only those that are read get copied, since a glossary may be large."""

    def __init__(self, options: Options, rows: tf.Tensor) -> None:
        self._options = options
        self._rows = rows

    def __getitem__(self, name: str) -> tf.Tensor:
        return tf.gather(self._options[name], self._rows)

    def __iter__(self) -> Iterator[str]:
        return iter(self._options)

    def __len__(self) -> int:
        return len(self._options)


class RowCutter(Cutter):
    """For `cut = cutter.cut_rows(...)`, `cutter.sources(cut)` is what the model reads in each segment, and
    `segment_options(cut, options, segments)` what it is asked. `cut.rows` gives each segment's row.
    """

    def __init__(self, model: Model) -> None:
        super().__init__(
            model.source_tokenizer, model.target_tokenizer, splits_sentences=model.spec.splits_sentences
        )
        self._model = model

    def cut_rows(self, texts: tf.Tensor, options: Options, served: tf.Tensor) -> Cut:
        """All inputs are [batch]. A row that is not served gets no segments."""

        def has_too_many_tokens(chunks: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
            ids = self._model.source_ids(chunks, _ChosenRows(options, rows))
            return row_lengths(ids) > self._model.limits.max_source_tokens

        texts = tf.where(served, texts, "")
        # Tokens that the caller made are not text to be cut up.
        untouched = options["raw"] | options["pretokenized"]
        return self.cut(texts, untouched & served, is_html(options), has_too_many_tokens)


def is_html(options: Options) -> tf.Tensor:
    return (options["format"] == "html") & ~options["raw"]


def segment_options(cut: Cut, options: Options, segments: tf.Tensor) -> dict[str, tf.Tensor]:
    """The options of the segments with these indices: their rows', but a prefix binds only a row's first."""
    rows = tf.gather(cut.rows, segments)
    is_first = rows != tf.gather(tf.concat([[-1], cut.rows], 0), segments)
    chosen = dict(_ChosenRows(options, rows))
    return chosen | {"prefix": tf.where(is_first, chosen["prefix"], "")}
