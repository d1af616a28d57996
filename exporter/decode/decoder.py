"""Runs the search over the rows of a request, or of one portion of it."""

from functools import partial
from typing import Any, NamedTuple

import tensorflow as tf

from t2x.exporter.decode.batches import Plan, joined, run_in_batches
from t2x.exporter.decode.found import Flat, Found, Searched
from t2x.exporter.decode.phrase_check import holds_phrases
from t2x.exporter.decode.requirements import NO_PHRASE, Requirements, no_requirements
from t2x.exporter.model.model import Model
from t2x.exporter.model.options import Options
from t2x.exporter.ops.concurrency import is_past
from t2x.exporter.ops.row_errors import error_where
from t2x.exporter.ops.tracing import (
    put_rows,
    repeat_while,
    row_lengths,
    take_rows,
    traced_once,
    true_indices,
    widen,
)
from t2x.exporter.ops.vectors import as_int
from t2x.exporter.search.grid import WIDEST_GRID, notes_of
from t2x.exporter.search.loop import Search
from t2x.exporter.search.sampling import fill_in_seeds
from t2x.exporter.search.shapes import Shapes
from t2x.exporter.search.state import IMPOSSIBLE, NO_TOKEN, NOWHERE, DecodeParams, params_from
from t2x.exporter.search.trace import FIELDS
from t2x.exporter.search.variants import is_compilable, needs_full_search

# A batch is large enough for the products to outweigh reading the weights, and small enough to stay in cache.
_BATCH_HYPOTHESES = 256
_BATCH_TOKENS = 1536
# Greedy search and long rows put few hypotheses in a batch, so theirs may take twice the tokens.
_LONG_ROW = 128


class Job(NamedTuple):
    source: tf.RaggedTensor  # ids [rows, (tokens)]
    params: DecodeParams
    beam_size: tf.Tensor  # [rows]
    is_raw: tf.Tensor  # [rows]
    required: Requirements
    lanes: tf.Tensor  # how many searches may run side by side


class _Loop(NamedTuple):
    """The loop that each row needs. All are [rows]."""

    variant: tf.Tensor  # an index into `Decoder._variants`
    beam: tf.Tensor
    levels: tf.Tensor
    unsteered: tf.Tensor  # it has phrases, but is tried without the grid, which takes five times as long


class _Round(NamedTuple):
    waiting: tf.Tensor  # rows of the job
    unsteered: tf.Tensor  # [rows]: only in the first round
    flat: Flat  # of all rounds so far
    order: tf.Tensor  # [rows]: each one's place in `flat`


class Decoder:
    def __init__(self, model: Model, slots: int) -> None:
        self._model = model
        self._slots = slots
        self._rules = model.spec.rules
        self._takes_shortcuts = model.settings.quantize == "int8"
        variants = {
            "plain": partial(_search, model.searches.plain(approximate=self._takes_shortcuts)),
            "full": partial(_search, model.searches.full()),
        }
        self._compiled: dict[int, Shapes] = {}  # by variant
        for search in model.compiled_searches:
            self._compiled[len(variants)] = search.shapes
            variants[f"compiled_{search.shapes.beam}"] = partial(_search, search)
        self._facts = model.token_facts() if model.spec.task == "translation" else None
        if self._facts:
            variants["guided"] = partial(_search_grid, model.searches.guided(self._facts, model.aids.lm))
        # Not inlined, so that the server prepares a variant only when a request first needs it.
        self._variants = [traced_once(_named(name, run), inline=False) for name, run in variants.items()]

    def job(
        self,
        source: tf.RaggedTensor,
        options: Options,
        history: tf.Tensor,
        max_steps: tf.Tensor,
        required: Requirements | None = None,
        steps_before: tf.Tensor | int = 0,
    ) -> Job:
        """The search starts from the last token of each row's history [rows, tokens].

        The last `steps_before` [rows] of those are the start of the output, which earlier searches made.
        """
        forced_first = self._model.languages.forced_first_ids(options)
        prefix = self._model.target_tokenizer.tokenize(options.prefix)
        width = tf.minimum(prefix.bounding_shape(1, out_type=tf.int32), self._model.limits.max_output_tokens)
        prefix = prefix.to_tensor(NO_TOKEN, shape=tf.stack([-1, width]))
        if self._model.languages.forces_first:
            after_first = tf.pad(prefix, [[0, 0], [1, 0]], constant_values=NO_TOKEN)
            prefix = tf.where(
                forced_first[:, None] == NO_TOKEN, widen(prefix, width + 1, NO_TOKEN), after_first
            )
        required = required or no_requirements(tf.size(max_steps))
        # In a search of single tokens, a sentence that requires nothing may still invent a placeholder.
        exempt = options.raw & self._rules.constrains_tokens & (required.phrases.tokens[:, 0] == NO_TOKEN)
        known = {
            **options,
            **required._asdict(),
            "source_length": row_lengths(source),
            "bans_placeholders": options.placeholder_constraints & ~exempt,
            "first_token": tf.reduce_max(history[:, -1:], axis=1),
            "history": history,
            "forced_first": forced_first,
            "max_steps": tf.maximum(max_steps, 1),
            "min_steps": options.min_length - int(self._rules.length_counts_start) - steps_before,
            "steps_before": tf.zeros_like(max_steps) + steps_before,
            "prefix": prefix,
            "seed": fill_in_seeds(options.seed),
        }
        lanes = tf.maximum(tf.reduce_max(options.lanes), 1)
        return Job(source, params_from(known), options.beam_size, options.raw, required, lanes)

    def decode(self, job: Job) -> Found:
        rows = tf.range(tf.size(job.beam_size))
        first = _Round(rows, job.required.hinted, Flat.blank(self._slots), rows)
        *_, flat, order = repeat_while(lambda now: tf.size(now.waiting) > 0, partial(self._round, job), first)
        return flat.in_order(order, self._slots)

    def errors(self, job: Job, found: Found) -> tf.Tensor:
        """For each row without an output, why."""
        is_late = is_past(job.params.deadline, by=found.scores)
        impossible = "The model gave no output a probability above 0; check its weights and the options."
        return error_where(
            found.scores[:, 0] == IMPOSSIBLE, tf.where(is_late, self._model.limits.out_of_time, impossible)
        )

    def _round(self, job: Job, now: _Round) -> _Round:
        """Searches for the waiting rows. Those that lack a phrase, for want of steering, wait for another."""
        loop = self._loop(job, now.unsteered)
        flat, order = run_in_batches(
            self._search_batch,
            (job, loop, now.waiting),
            take_rows(self._plan(job, loop), now.waiting),
            Flat.blank(self._slots),
            self._model.cores,
            job.lanes,
            strict=bool(self._compiled),
        )
        has_output = tf.gather(flat.scores, order * self._slots) > IMPOSSIBLE
        failed = tf.gather(now.unsteered, now.waiting) & ~has_output
        return _Round(
            waiting=tf.gather(now.waiting, true_indices(failed)),
            unsteered=tf.zeros_like(now.unsteered),
            flat=joined(now.flat, flat),
            order=put_rows(now.order, now.waiting, tf.size(now.flat.trace_lengths) + order),
        )

    def _plan(self, job: Job, loop: _Loop) -> Plan:
        lengths, params = row_lengths(job.source), job.params
        forced_steps = tf.reduce_sum(tf.cast(params.prefix != NO_TOKEN, tf.int32), axis=1)
        sizes = tf.reduce_max([lengths, forced_steps, params.min_steps], axis=0)
        width, factor = loop.beam * loop.levels, self._model.batch_factor
        room = tf.where(
            (width == 1) | (sizes > _LONG_ROW), 2 * factor * _BATCH_TOKENS, factor * _BATCH_TOKENS
        )
        capacities = tf.minimum(factor * _BATCH_HYPOTHESES // width, room // tf.maximum(sizes, 1))
        if self._compiled and self._model.spec.continues_prompts:
            sizes = lengths + params.max_steps
        for variant, shapes in self._compiled.items():
            fitting = shapes.capacities(lengths, sizes)
            capacities = tf.where((loop.variant == variant) & (fitting > 0), fitting, capacities)
        groups = (loop.beam * WIDEST_GRID + loop.levels - 1) * len(self._variants) + loop.variant
        return Plan(groups, sizes, capacities, params.deadline)

    def _loop(self, job: Job, unsteered: tf.Tensor) -> _Loop:
        params = job.params
        # A raw row is promised the toolkit's own search, which the full one always is.
        variant = tf.cast(needs_full_search(params) | (job.is_raw & self._takes_shortcuts), tf.int32)
        for number, shapes in self._compiled.items():
            variant = tf.where(is_compilable(params) & (job.beam_size == shapes.beam), number, variant)
        if self._model.spec.task == "generation":
            return _Loop(variant, job.beam_size, tf.ones_like(variant), unsteered)
        guided = self._model.searches.needs_guided(params) | (self._model.aids.in_subdict is not None)
        required = (params.guidance.phrases.tokens != NO_TOKEN) & ~unsteered[:, None]
        levels = tf.reduce_sum(as_int(required), axis=1) + 1
        beam = tf.where(levels > 1, tf.minimum(job.beam_size, WIDEST_GRID // levels), job.beam_size)
        variant = tf.where(guided | (levels > 1), len(self._variants) - 1, variant)
        return _Loop(variant, beam, levels, unsteered)

    def _search_batch(self, shared: tuple[Job, _Loop, tf.Tensor], batch: tf.Tensor) -> Flat:
        job, loop, waiting = shared
        rows = tf.gather(waiting, batch)
        source, params, unsteered = take_rows((job.source, job.params, loop.unsteered), rows)
        variant, beam, levels, _ = take_rows(loop, rows[0])
        params = params._replace(n_best=tf.minimum(params.n_best, beam))

        def search(number: int) -> Searched:
            run = partial(self._variants[number], source, params, beam, levels)
            is_last = number == len(self._variants) - 1
            return run() if is_last else tf.cond(variant == number, run, partial(search, number + 1))

        found = search(0).best(params.n_best, self._slots)
        if facts := self._facts:

            def lacks_phrases() -> tf.Tensor:
                holds = holds_phrases(found.tokens, params.guidance.phrases, facts)
                # At the length limit, some toolkits cut the last token off.
                holds &= tf.reduce_sum(as_int(found.tokens != NO_TOKEN), axis=2) < params.max_steps[:, None]
                return unsteered & tf.reduce_any((found.scores > IMPOSSIBLE) & ~holds, axis=1)

            failed = tf.cond(tf.reduce_any(unsteered), lacks_phrases, lambda: unsteered)
            found = found._replace(scores=tf.where(failed[:, None], IMPOSSIBLE, found.scores))
        return Flat.of(found, self._rules, params.max_steps)


def _named(name: str, function: Any) -> Any:
    """The saved graph calls the function by this name."""
    function.__name__ = f"{name}_search"
    return function


def _search(
    search: Search, source: tf.RaggedTensor, params: DecodeParams, beam: tf.Tensor, levels: tf.Tensor
) -> Searched:
    tokens, scores, _ = search(source, params, beam).finished
    return Searched(
        tokens, scores, tf.fill(tf.shape(tokens), NOWHERE), tf.zeros([tf.shape(tokens)[0], len(FIELDS), 0])
    )


def _search_grid(
    search: Search, source: tf.RaggedTensor, params: DecodeParams, beam: tf.Tensor, levels: tf.Tensor
) -> Searched:
    phrases = tf.nest.map_structure(
        lambda table, spare: widen(table[:, : levels - 1], levels, spare), params.guidance.phrases, NO_PHRASE
    )
    params = params._replace(guidance=params.guidance._replace(phrases=phrases))
    finished, trace = search(source, params, beam, levels)
    tokens, scores, _ = finished
    met_here = notes_of(finished).met_at[:, :, None] == tf.range(tf.shape(tokens)[2])[:, None]
    return Searched(
        tokens, scores, tf.reduce_max(tf.where(met_here, tf.range(levels), NOWHERE), axis=3), trace
    )
