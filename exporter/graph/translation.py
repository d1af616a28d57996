"""The signatures that translate."""

from collections.abc import Mapping

import tensorflow as tf

from t2x.exporter.graph.decoding import Decoder, Found
from t2x.exporter.graph.messages import error_where, first_error, refuse_call
from t2x.exporter.graph.model import Model
from t2x.exporter.graph.options import OptionReader, RowOptions
from t2x.exporter.graph.request import read_request, too_many_tokens
from t2x.exporter.search.state import IMPOSSIBLE
from t2x.exporter.tracing import put_rows, row_lengths, take_rows, traced_once, true_indices, widen

Tensors = dict[str, tf.Tensor]

_SPACE = r"[\s\p{Z}\x{0B}\x{85}\x{FEFF}]"
# Without `raw`, an output may run this long, even where the toolkit would have cut it.
_ROOM_BASE = 100
_ROOM_PER_SOURCE_TOKEN = 2


class Translation:
    def __init__(self, model: Model, options: OptionReader) -> None:
        self._model = model
        self._options = options
        self._decoder = Decoder(model, model.limits.max_n_best)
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
        options, _ = _settle_beam(self._options.defaults(source.nrows(tf.int32)))
        return self._decode(source, options | {"raw": tf.ones_like(options["raw"])})

    def _translate_rows(
        self, sentences: tf.Tensor, row_options: RowOptions, refuse_errors: tf.Tensor
    ) -> Tensors:
        options, errors = _settle_beam(row_options)
        # Without `raw` the space around a sentence is kept out of the model's way, and put back afterwards.
        raw = options["raw"]
        leading = tf.where(raw, "", tf.strings.regex_replace(sentences, f"(?s)^({_SPACE}*).*", r"\1"))
        rest = tf.strings.substr(sentences, tf.strings.length(leading), tf.strings.length(sentences))
        text = tf.where(raw, rest, tf.strings.regex_replace(rest, f"{_SPACE}+$", ""))
        trailing = tf.strings.substr(rest, tf.strings.length(text), tf.strings.length(rest))

        source = self._model.source_ids(tf.where(errors == "", text, ""))
        errors = first_error(
            errors, too_many_tokens("sentence", source, self._model.limits.max_source_tokens)
        )
        served = refuse_call(tf.where(refuse_errors, errors, ""), errors == "")
        rows = true_indices(served & (raw | (text != "")) & (row_lengths(source) > 0))
        found = self._decode(*take_rows((source, options), rows))

        # A blank row is its own, certain, translation.
        slots = self._model.limits.max_n_best
        scores = put_rows(
            widen(tf.where(served, 0.0, IMPOSSIBLE)[:, None], slots, IMPOSSIBLE), rows, found.scores
        )
        texts = put_rows(tf.fill(tf.shape(scores), ""), rows, found.texts)
        filled = scores > IMPOSSIBLE
        cut = tf.reduce_any((found.scores > IMPOSSIBLE) & ~found.ended, axis=1)
        nothing_found = error_where(
            ~filled[:, 0],
            "The model gave no output a probability above 0; check its weights and the options.",
        )
        return {
            "translations": tf.where(filled, leading[:, None] + texts + trailing[:, None], ""),
            "scores": tf.where(filled, scores, 0.0),
            "count": tf.reduce_sum(tf.cast(filled, tf.int32), axis=1),
            "truncated": put_rows(tf.zeros_like(served), rows, cut),
            "error": first_error(errors, nothing_found),
        }

    def _decode(self, source: tf.RaggedTensor, options: Mapping[str, tf.Tensor]) -> Found:
        rules, lengths = self._model.spec.rules, row_lengths(source)
        own_limit = rules.length_base + rules.length_per_source_token * lengths
        room = tf.maximum(_ROOM_BASE + _ROOM_PER_SOURCE_TOKEN * lengths, options["min_length"] + _ROOM_BASE)
        automatic = tf.where(options["raw"], own_limit, tf.maximum(own_limit, room))
        max_length = tf.where(options["max_length"] > 0, options["max_length"], automatic)
        max_steps = tf.minimum(max_length, self._model.limits.max_output_tokens) - int(
            rules.length_counts_start
        )
        first_token = tf.fill(tf.shape(lengths), rules.start_id)
        return self._decoder.decode(self._decoder.job(source, options, first_token, max_steps))


def _settle_beam(options: RowOptions) -> tuple[Tensors, tf.Tensor]:
    """Lets a default give way to what the row asks for, and reports what the row itself asks in vain."""
    values, given = options.values, options.given
    wide_beam_asked = given["beam_size"] & (values["beam_size"] > 1)
    # top_k and top_p mean nothing at temperature 0, so asking for one of them asks for sampling.
    narrowed = (given["top_k"] & (values["top_k"] > 0)) | (given["top_p"] & (values["top_p"] < 1))
    unset = ~given["temperature"] & (values["temperature"] == 0)
    temperature = tf.where(narrowed & unset, 1.0, values["temperature"])
    temperature = tf.where(wide_beam_asked & ~given["temperature"], 0.0, temperature)
    beam_size = tf.where(temperature > 0, 1, values["beam_size"])
    errors = first_error(
        options.errors,
        error_where(
            wide_beam_asked & ((temperature > 0) | (narrowed & unset)),
            "beam_size is ",
            values["beam_size"],
            ", but sampling follows a single hypothesis; leave out beam_size or the sampling options.",
        ),
        error_where(
            given["n_best"] & (values["n_best"] > beam_size),
            "n_best is ",
            values["n_best"],
            ", but the search keeps only ",
            beam_size,
            " (beam_size, or 1 when sampling); lower n_best or raise beam_size.",
        ),
    )
    settled = {
        "temperature": temperature,
        "beam_size": beam_size,
        "n_best": tf.minimum(values["n_best"], beam_size),
    }
    return values | settled, errors
