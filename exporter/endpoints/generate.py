"""The signatures of a language model."""

from typing import NamedTuple

import tensorflow as tf

from t2x.exporter.decode.continuer import Continuer
from t2x.exporter.model.chat_prompts import OneMessage, for_tokenizer
from t2x.exporter.model.model import Model
from t2x.exporter.model.options import Options
from t2x.exporter.model.source_reader import Source
from t2x.exporter.ops.ragged import keep_values, row_ids
from t2x.exporter.ops.row_errors import error_where, first_error
from t2x.exporter.ops.tracing import put_rows, row_lengths, take_rows, traced_once, true_indices
from t2x.exporter.ops.vectors import sum_before
from t2x.exporter.request.beam_options import settle_beam
from t2x.exporter.request.inputs import read_request
from t2x.exporter.request.memory_budget import PORTION_BYTES, PORTION_TOKENS, Tensors, run_in_portions
from t2x.exporter.request.options import OptionReader, ParsedOptions
from t2x.exporter.request.sharing import Allowance
from t2x.exporter.request.token_lists import read_token_lists, write_token_lists


class _Asked(NamedTuple):
    """What any of the signatures asks for. All are [rows]."""

    prompts: tf.Tensor
    is_chat: tf.Tensor  # whether the prompt is a chat template's work, and not a start string
    counts: tf.Tensor  # the most tokens in the whole answer
    may_shrink: tf.Tensor  # whether the count gives way to the model's limit on positions
    tokens: tf.Tensor  # those that earlier calls made
    steps: tf.Tensor  # the most tokens that this call adds
    errors: tf.Tensor

    @classmethod
    def start_strings(cls, prompts: tf.Tensor, counts: tf.Tensor, errors: tf.Tensor) -> "_Asked":
        no = tf.zeros_like(counts, tf.bool)
        return cls(prompts, no, counts, no, tf.fill(tf.shape(prompts), ""), counts, errors)


class Generation:
    def __init__(self, model: Model, options: OptionReader) -> None:
        self._model = model
        self._options = options
        self._continuer = Continuer(model)
        self._continue = traced_once(self._continue_rows)

    def continue_text(self, inputs: Tensors, allowance: Allowance) -> Tensors:
        return self.generate(
            inputs | {"num_generate": tf.constant(self._model.settings.num_generate)}, allowance
        )

    def generate(self, inputs: Tensors, allowance: Allowance) -> Tensors:
        columns, errors, _ = read_request(inputs, self._model.limits)
        asked = _Asked.start_strings(columns["start_string"], columns["num_generate"], errors)
        return self._continue(asked, self._options.defaults(tf.size(errors)).within(allowance))

    def sample(self, inputs: Tensors, allowance: Allowance) -> Tensors:
        columns, errors, queries = read_request(inputs, self._model.limits)
        options = self._options.parse(queries).within(allowance)
        twice = "num_generate is an input of this signature; leave it out of the options."
        errors = first_error(errors, error_where(options.given.num_generate, twice))
        return self._continue(
            _Asked.start_strings(columns["start_string"], columns["num_generate"], errors), options
        )

    def chat(self, template: OneMessage, inputs: Tensors, allowance: Allowance) -> Tensors:
        columns, errors, queries = read_request(inputs, self._model.limits)
        options = self._options.parse(queries).within(allowance)
        asked = _Asked.start_strings(
            template.prompts(columns["message"]), options.values.num_generate, errors
        )
        return self._continue(
            asked._replace(is_chat=~asked.is_chat, may_shrink=~options.given.num_generate), options
        )

    def resume(self, inputs: Tensors, allowance: Allowance) -> Tensors:
        columns, errors, queries = read_request(inputs, self._model.limits)
        options = self._options.parse(queries).within(allowance)
        is_chat, steps = columns["is_chat"] != 0, columns["steps"]
        asked = _Asked(
            prompts=columns["prompt"],
            is_chat=is_chat,
            counts=options.values.num_generate,
            may_shrink=is_chat & ~options.given.num_generate,
            tokens=columns["tokens"],
            steps=steps,
            errors=first_error(
                errors, error_where(steps < 1, "steps is ", steps, ", but must be at least 1; correct it.")
            ),
        )
        return self._continue(asked, options)

    def _continue_rows(self, asked: _Asked, options: ParsedOptions) -> Tensors:
        limits = self._model.limits
        options = settle_beam(options)
        errors = first_error(
            asked.errors,
            error_where(
                (asked.counts < 0) | (asked.counts > limits.max_num_generate),
                "num_generate is ",
                asked.counts,
                f", but must be from 0 to {limits.max_num_generate}; ask for a number in that range.",
            ),
            options.errors,
        )
        asked = asked._replace(counts=tf.where(errors == "", asked.counts, 0), errors=errors)

        def extend(rows: tf.Tensor, _: Tensors) -> Tensors:
            return self._continue_portion(take_rows(asked, rows), options.with_prefixes(rows))

        sizes = tf.strings.length(asked.prompts) + tf.strings.length(asked.tokens)
        loads = (
            tf.cast(sizes, tf.float32) / PORTION_BYTES + tf.cast(asked.counts, tf.float32) / PORTION_TOKENS
        )
        blank = dict.fromkeys(("text", "finish_reason", "tokens"), tf.fill(tf.shape(errors), ""))
        blank |= dict.fromkeys(("prompt_tokens", "completion_tokens"), tf.zeros_like(sizes))
        return run_in_portions(extend, loads, blank, limits, options.values.deadline)

    def _continue_portion(self, asked: _Asked, options: Options) -> Tensors:
        """The whole way from prompts to answers. One without a `finish_reason` has only paused."""
        prompts = self._read_prompts(asked, options)
        counts, size_errors = self._counts_that_fit(asked, row_lengths(prompts.ids))
        can_pause = (options.beam_size == 1) & self._continuer.can_pause  # a beam has no one answer so far
        so_far, token_errors = read_token_lists(
            asked.tokens, self._model.network.vocab_size, tf.where(can_pause, counts, 0)
        )
        errors = first_error(asked.errors, prompts.errors, size_errors, token_errors)
        left = counts - row_lengths(so_far)
        steps = tf.where(can_pause, tf.minimum(asked.steps, left), left)

        rows = true_indices((errors == "") & (steps > 0))
        answers = self._continuer.extend(*take_rows((prompts, so_far, steps, options), rows))
        errors = put_rows(errors, rows, answers.errors)
        empty, no = tf.fill(tf.shape(errors), ""), tf.zeros_like(can_pause)
        start = tf.where(asked.is_chat, "", asked.prompts + put_rows(empty, rows, answers.gaps))
        outputs = {
            "text": start + put_rows(empty, rows, answers.texts),
            "finish_reason": tf.where(
                put_rows(no, rows, answers.ended), "stop", tf.where(steps < left, "", "length")
            ),
            "prompt_tokens": row_lengths(prompts.ids),
            "completion_tokens": put_rows(tf.zeros_like(counts), rows, answers.token_counts),
            "tokens": put_rows(empty, rows, write_token_lists(answers.ids)),
        }
        served = {name: tf.where(errors == "", each, tf.zeros_like(each)) for name, each in outputs.items()}
        return served | {"error": errors}

    def _read_prompts(self, asked: _Asked, options: Options) -> Source:
        if not self._model.spec.chat:
            return self._model.reader(asked.prompts, options)
        source = self._model.reader(
            tf.where(asked.is_chat, for_tokenizer(asked.prompts), asked.prompts), options
        )
        # A template spells out any start token itself.
        rows = row_ids(source.ids)
        is_start = sum_before(tf.ones_like(rows), rows) < len(self._model.spec.source_start_ids)
        return source._replace(ids=keep_values(source.ids, ~(is_start & tf.gather(asked.is_chat, rows))))

    def _counts_that_fit(self, asked: _Asked, lengths: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The most tokens in each answer, given those in its prompt; and errors."""
        limit, positions = (
            self._model.limits.max_source_tokens,
            self._model.spec.max_positions or tf.int32.max,
        )
        room = positions - lengths
        counts = tf.where(asked.may_shrink & (room > 0), tf.minimum(asked.counts, room), asked.counts)
        has = tf.where(asked.is_chat, "The conversation has ", "start_string has ")
        shorten = tf.where(asked.is_chat, "shorten it.", "split it into shorter rows.")
        return counts, first_error(
            error_where(lengths > limit, has, lengths, f" tokens, but the limit is {limit}; ", shorten),
            error_where(
                counts > room,
                has,
                lengths,
                " tokens and num_generate is ",
                counts,
                f", but the model holds {positions} in all; shorten one of them.",
            ),
        )
