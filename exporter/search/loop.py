"""The one search loop.

An inner loop takes steps. The outer one hands in the finished sentences, drops them so that they stop costing
time, and lets the network make room for the next run of steps.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import tensorflow as tf

from t2x.exporter.networks.base import Stepper
from t2x.exporter.ops.concurrency import give_way, is_past, once
from t2x.exporter.ops.tracing import Absent, put_rows, repeat_while, take_rows, true_indices, widen
from t2x.exporter.search.finish import Finish, Step
from t2x.exporter.search.select import Select
from t2x.exporter.search.state import IMPOSSIBLE, NO_TOKEN, DecodeParams, Hypotheses, Notes, pick
from t2x.exporter.search.trace import Trace

# Dropping sentences copies the cache, so a run goes on for this many steps, or until a share of them is done:
# one in this many more than the beam's width, since an idle sentence costs more in a wider beam.
_STEPS_PER_RUN = 8
_DONE_SHARE = 2
# Other requests get the thread after this many steps of one hypothesis, or after one step of as many.
_WORK_PER_TURN = 128


class Sentences(NamedTuple):
    """The sentences still in the loop."""

    live: Hypotheses  # [batch, width]
    last_tokens: tf.Tensor  # [batch, width]
    finished: Hypotheses  # [batch, beam]
    done: tf.Tensor  # [batch]
    trace: Trace | Absent  # only in the guided search


class Outcome(NamedTuple):
    finished: Hypotheses  # [sentences, beam]
    trace: tf.Tensor | Absent  # the entries of a `Trace`


class Run(NamedTuple):
    position: tf.Tensor
    beams: Sentences
    network_state: Any


class _Progress(NamedTuple):
    run: Run
    rows: tf.Tensor  # [batch]: each sentence's place in the results
    results: Outcome


@dataclass
class Search:
    network: Stepper
    select: Select
    finish: Finish
    # Which of the extended hypotheses [batch, 2 * beam, steps] have ended.
    has_ended: Callable[[tf.Tensor, DecodeParams], tf.Tensor]
    # Given for the guided search: the notes of `count` hypotheses that have no tokens yet.
    first_notes: Callable[[DecodeParams, tf.Tensor], Notes] | None = None
    # Given for a network that passes over NO_TOKEN: which live hypotheses [batch, beam] go on.
    worth_a_step: Callable[[Hypotheses, DecodeParams], tf.Tensor] | None = None

    def __call__(
        self, source: tf.RaggedTensor, params: DecodeParams, beam: tf.Tensor, levels: tf.Tensor | None = None
    ) -> Outcome:
        """A grid keeps a beam on each of its `levels`, side by side."""
        batch = tf.size(params.first_token)
        width = beam if levels is None else beam * levels

        def blank(scores: tf.Tensor, count: tf.Tensor) -> Hypotheses:
            notes = self.first_notes(params, count) if self.first_notes else ()
            return Hypotheses(tf.zeros([batch, count, 0], tf.int32), scores, notes)

        nothing = blank(tf.fill([batch, beam], IMPOSSIBLE), beam)
        # Only one hypothesis lives at first, or the beam would fill with copies.
        live = blank(tf.one_hot(tf.zeros([batch], tf.int32), width, 0.0, IMPOSSIBLE), width)
        last_tokens = tf.broadcast_to(params.first_token[:, None], [batch, width])
        trace = Trace.empty(batch, width) if self.first_notes else ()
        beams = Sentences(live, last_tokens, nothing, tf.zeros([batch], tf.bool), trace)
        state = self._encode(source, width, tf.reduce_max(params.deadline))
        beams = beams._replace(done=once(tf.nest.flatten(state), beams.done))
        first = _Progress(
            _given_up_if_late(Run(tf.constant(0), beams, state), params.deadline),
            tf.range(batch),
            Outcome(nothing, trace.entries if trace else ()),
        )
        last = repeat_while(
            lambda now: ~tf.reduce_all(now.run.beams.done), lambda now: self._run(now, params), first
        )
        return last.results

    def _encode(self, source: tf.RaggedTensor, width: tf.Tensor, deadline: tf.Tensor) -> object:
        return self.network.encode(source, width, deadline)

    def _run(self, progress: _Progress, all_params: DecodeParams) -> _Progress:
        staying = true_indices(~progress.run.beams.done)
        rows = tf.gather(progress.rows, staying)
        run = self._take_steps(progress.run, staying, take_rows(all_params, rows))
        run = _given_up_if_late(run, tf.gather(all_params.deadline, rows))
        finished, entries = progress.results
        finished = finished._replace(tokens=widen(finished.tokens, run.position, NO_TOKEN))
        latest = Outcome(run.beams.finished, run.beams.trace.entries if run.beams.trace else ())
        if run.beams.trace:
            entries = widen(entries, tf.shape(latest.trace)[-1], IMPOSSIBLE)
        results = tf.nest.map_structure(
            lambda old, new: put_rows(old, rows, new), Outcome(finished, entries), latest
        )
        return _Progress(run, rows, results)

    def _take_steps(self, run: Run, staying: tf.Tensor, params: DecodeParams) -> Run:
        """One run of the sentences that stay, whose `params` these are."""
        position, beams, network_state = run
        network_state = self.network.keep(network_state, staying, position, tf.constant(_STEPS_PER_RUN))
        one_in = _DONE_SHARE + tf.shape(beams.last_tokens)[1]

        def goes_on(run: Run) -> tf.Tensor:
            done = tf.reduce_sum(tf.cast(run.beams.done, tf.int32))
            return (run.position < position + _STEPS_PER_RUN) & (done * one_in < tf.size(staying))

        first = Run(position, take_rows(beams, staying), network_state)
        return repeat_while(goes_on, lambda now: _giving_way(self._step(now, params)), first)

    def _step(self, run: Run, params: DecodeParams) -> Run:
        beams = run.beams
        if self.worth_a_step:
            going = (
                self.worth_a_step(beams.live, params)
                & (beams.live.scores > IMPOSSIBLE)
                & ~beams.done[:, None]
            )
            live = beams.live._replace(scores=tf.where(going, beams.live.scores, IMPOSSIBLE))
            beams = beams._replace(live=live, last_tokens=tf.where(going, beams.last_tokens, NO_TOKEN))
        prediction, network_state = self.network.step(run.network_state, beams.last_tokens, run.position)
        extensions = self.select(prediction, beams.live, params)
        tokens = tf.concat(
            [pick(beams.live.tokens, extensions.parents), extensions.tokens[:, :, None]], axis=2
        )
        step = Step(
            beam=tf.shape(beams.finished.scores)[1],
            length=run.position + 1,
            extended=Hypotheses(tokens, extensions.log_probs, extensions.notes),
            ended=self.has_ended(tokens, params),
            finished=beams.finished,
            done=beams.done,
        )
        verdict = self.finish(step, params)
        tokens, notes, last_tokens, parents = pick(
            (tokens, extensions.notes, extensions.tokens, extensions.parents), verdict.going_on
        )
        live = Hypotheses(tokens, verdict.log_probs, notes)
        trace = beams.trace.after(step, extensions, verdict, params) if beams.trace else ()
        return Run(
            step.length,
            Sentences(live, last_tokens, verdict.finished, verdict.done, trace),
            self.network.reorder(network_state, parents),
        )


def _giving_way(run: Run) -> Run:
    steps_per_turn = tf.maximum(_WORK_PER_TURN // tf.size(run.beams.last_tokens), 1)
    done = give_way(run.beams.done, when=run.position % steps_per_turn == 0)
    return run._replace(beams=run.beams._replace(done=done))


def _given_up_if_late(run: Run, deadlines: tf.Tensor) -> Run:
    beams = run.beams
    late = ~beams.done & is_past(deadlines, by=beams.done)
    finished = beams.finished._replace(scores=tf.where(late[:, None], IMPOSSIBLE, beams.finished.scores))
    return run._replace(beams=beams._replace(finished=finished, done=beams.done | late))
