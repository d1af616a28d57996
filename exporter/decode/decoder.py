"""Runs the search over the rows of a request, or of one portion of it."""

from functools import partial
from typing import Any, NamedTuple

import tensorflow as tf

from t2x.exporter.decode.batches import Plan, run_in_batches
from t2x.exporter.decode.phrase_check import holds_phrases
from t2x.exporter.decode.requirements import Requirements, no_requirements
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
from t2x.exporter.search.grid import WIDEST_GRID, notes_of
from t2x.exporter.search.loop import Search
from t2x.exporter.search.sampling import fill_in_seeds
from t2x.exporter.search.shapes import Shapes
from t2x.exporter.search.state import IMPOSSIBLE, NO_TOKEN, NOWHERE, DecodeParams, is_among, params_from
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
    spellings: tf.Tensor  # those of the `Requirements`
    hinted: tf.Tensor  # likewise
    lanes: tf.Tensor  # how many searches may run side by side


class Found(NamedTuple):
    """The best outputs of each row, best first, in `slots` places. An empty place scores IMPOSSIBLE."""

    ids: tf.RaggedTensor  # [rows * slots, (tokens)], without the end token
    scores: tf.Tensor  # [rows, slots]
    ended: tf.Tensor  # [rows, slots]: by the end token
    places: tf.Tensor  # [all tokens]: the place in the row's phrases that each one met, or NOWHERE
    trace: tf.RaggedTensor  # [rows, (entries), fields], for the rows that ask for one


class _Loop(NamedTuple):
    """The loop that each row needs. All are [rows]."""

    variant: tf.Tensor  # an index into `Decoder._variants`
    beam: tf.Tensor
    levels: tf.Tensor
    unsteered: tf.Tensor  # it has phrases, but is tried without the grid, which takes five times as long


class _Searched(NamedTuple):
    """What every variant returns."""

    tokens: tf.Tensor  # [batch, beam, steps]
    scores: tf.Tensor  # [batch, beam]
    places: tf.Tensor  # [batch, beam, steps]
    trace: tf.Tensor  # [batch, fields, entries]


class _Flat(NamedTuple):
    """A batch's part of `Found`, as vectors that are joined to those of the other batches."""

    tokens: tf.Tensor
    places: tf.Tensor
    lengths: tf.Tensor
    scores: tf.Tensor
    ended: tf.Tensor
    trace: tf.Tensor
    trace_lengths: tf.Tensor

    @classmethod
    def blank(cls, slots: int) -> "_Flat":
        """A row without outputs."""
        none, lengths = tf.range(0), tf.zeros([slots], tf.int64)
        scores, ended = tf.fill([slots], IMPOSSIBLE), tf.zeros([slots], tf.bool)
        return cls(none, none, lengths, scores, ended, tf.zeros([0]), lengths[:1])


class _Round(NamedTuple):
    waiting: tf.Tensor  # rows of the job
    hinted: tf.Tensor  # [rows]: as in the job, but only for the first round
    flat: _Flat  # of all rounds so far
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
        return Job(
            source,
            params_from(known),
            options.beam_size,
            options.raw,
            required.spellings,
            required.hinted,
            lanes,
        )

    def decode(self, job: Job) -> Found:
        rows = tf.range(tf.size(job.beam_size))
        first = _Round(rows, job.hinted, _Flat.blank(self._slots), rows)
        *_, flat, order = repeat_while(lambda now: tf.size(now.waiting) > 0, partial(self._round, job), first)
        slots = order[:, None] * self._slots + tf.range(self._slots)
        ragged = partial(tf.RaggedTensor.from_row_lengths, validate=False)
        both = tf.gather(
            ragged(tf.stack([flat.tokens, flat.places], 1), flat.lengths), tf.reshape(slots, [-1])
        )
        return Found(
            ids=both.with_values(both.values[:, 0]),
            scores=tf.gather(flat.scores, slots),
            ended=tf.gather(flat.ended, slots),
            places=both.values[:, 1],
            trace=tf.gather(ragged(tf.reshape(flat.trace, [-1, len(FIELDS)]), flat.trace_lengths), order),
        )

    def errors(self, job: Job, found: Found) -> tf.Tensor:
        """For each row without an output, why."""
        is_late = is_past(job.params.deadline, by=found.scores)
        impossible = "The model gave no output a probability above 0; check its weights and the options."
        return error_where(
            found.scores[:, 0] == IMPOSSIBLE, tf.where(is_late, self._model.limits.out_of_time, impossible)
        )

    def _round(self, job: Job, now: _Round) -> _Round:
        """Searches for the waiting rows. Those that lack a phrase, for want of steering, wait for another."""
        loop = self._loop(job, now.hinted)
        flat, order = run_in_batches(
            lambda shared, batch: self._search_batch(*shared[:2], tf.gather(shared[2], batch)),
            (job, loop, now.waiting),
            take_rows(self._plan(job, loop), now.waiting),
            _Flat.blank(self._slots),
            self._model.cores,
            job.lanes,
            strict=bool(self._compiled),
        )
        failed = tf.gather(loop.unsteered, now.waiting) & (
            tf.gather(flat.scores, order * self._slots) == IMPOSSIBLE
        )
        return _Round(
            waiting=tf.gather(now.waiting, true_indices(failed)),
            hinted=tf.zeros_like(now.hinted),
            flat=_Flat(*(tf.concat(parts, 0) for parts in zip(now.flat, flat, strict=True))),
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

    def _loop(self, job: Job, hinted: tf.Tensor) -> _Loop:
        params = job.params
        # A raw row is promised the toolkit's own search, which the full one always is.
        variant = tf.cast(needs_full_search(params) | (job.is_raw & self._takes_shortcuts), tf.int32)
        for number, shapes in self._compiled.items():
            variant = tf.where(is_compilable(params) & (job.beam_size == shapes.beam), number, variant)
        if self._model.spec.task == "generation":
            return _Loop(variant, job.beam_size, tf.ones_like(variant), hinted)
        guided = self._model.searches.needs_guided(params) | (self._model.aids.in_subdict is not None)
        unsteered = hinted & ~guided
        required = (params.guidance.phrases.tokens != NO_TOKEN) & ~unsteered[:, None]
        levels = tf.reduce_sum(tf.cast(required, tf.int32), axis=1) + 1
        beam = tf.where(levels > 1, tf.minimum(job.beam_size, WIDEST_GRID // levels), job.beam_size)
        return _Loop(
            tf.where(guided | (levels > 1), len(self._variants) - 1, variant), beam, levels, unsteered
        )

    def _search_batch(self, job: Job, loop: _Loop, rows: tf.Tensor) -> _Flat:
        source, params, unsteered = take_rows((job.source, job.params, loop.unsteered), rows)
        variant, beam, levels, _ = take_rows(loop, rows[0])
        params = params._replace(n_best=tf.minimum(params.n_best, beam))

        def search(number: int) -> _Searched:
            run = partial(self._variants[number], source, params, beam, levels)
            is_last = number == len(self._variants) - 1
            return run() if is_last else tf.cond(variant == number, run, partial(search, number + 1))

        found = search(0)
        slot = tf.range(self._slots)
        scores = widen(found.scores, self._slots, IMPOSSIBLE)[:, : self._slots]
        filled = (slot < params.n_best[:, None]) & tf.math.is_finite(scores)
        tokens, places = (
            tf.gather(each, tf.minimum(slot, beam - 1), axis=1) for each in (found.tokens, found.places)
        )
        if facts := self._facts:

            def lacking() -> tf.Tensor:
                holds = holds_phrases(tokens, params.guidance.phrases, facts)
                return unsteered & tf.reduce_any(filled & ~holds, axis=1)

            filled &= ~tf.cond(tf.reduce_any(unsteered), lacking, lambda: unsteered)[:, None]
        is_end = is_among(tokens, self._rules.end_ids)
        is_text = filled[:, :, None] & (tokens != NO_TOKEN) & ~is_end
        if self._rules.scores_past_limit:
            is_text &= tf.range(tf.shape(tokens)[2]) < params.max_steps[:, None, None] - 1
        lengths = tf.math.count_nonzero(is_text, axis=2)
        ended = tf.reduce_any(is_end, axis=2)
        if self._rules.forces_end:
            ended &= tf.cast(lengths, tf.int32) + 1 < params.max_steps[:, None]
        text_places, is_entry = tf.where(is_text), found.trace[:, 0] > IMPOSSIBLE
        results = _Flat(
            tokens=tf.gather_nd(tokens, text_places),
            places=tf.gather_nd(places, text_places),
            lengths=lengths,
            scores=tf.where(filled, scores, IMPOSSIBLE),
            ended=ended,
            trace=tf.gather_nd(tf.transpose(found.trace, [0, 2, 1]), tf.where(is_entry)),
            trace_lengths=tf.math.count_nonzero(is_entry, axis=1),
        )
        return _Flat(*(tf.reshape(result, [-1]) for result in results))


def _named(name: str, function: Any) -> Any:
    """The saved graph calls the function by this name."""
    function.__name__ = f"{name}_search"
    return function


def _search(
    search: Search, source: tf.RaggedTensor, params: DecodeParams, beam: tf.Tensor, levels: tf.Tensor
) -> _Searched:
    tokens, scores, _ = search(source, params, beam).finished
    return _Searched(
        tokens, scores, tf.fill(tf.shape(tokens), NOWHERE), tf.zeros([tf.shape(tokens)[0], len(FIELDS), 0])
    )


def _search_grid(
    search: Search, source: tf.RaggedTensor, params: DecodeParams, beam: tf.Tensor, levels: tf.Tensor
) -> _Searched:
    phrases = tf.nest.map_structure(lambda table: table[:, :levels], params.guidance.phrases)
    params = params._replace(guidance=params.guidance._replace(phrases=phrases))
    finished, trace = search(source, params, beam, levels)
    tokens, scores, _ = finished
    met_here = notes_of(finished).met_at[:, :, None] == tf.range(tf.shape(tokens)[2])[:, None]
    return _Searched(
        tokens, scores, tf.reduce_max(tf.where(met_here, tf.range(levels), NOWHERE), axis=3), trace
    )
