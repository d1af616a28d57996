"""The one search loop.

An inner loop takes steps. The outer one hands in the finished sentences, drops them so that they stop costing
time, and lets the network make room for the next run of steps.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import tensorflow as tf

from t2x.exporter.networks.base import Network
from t2x.exporter.search.finish import Finish
from t2x.exporter.search.select import Select
from t2x.exporter.search.state import IMPOSSIBLE, NO_TOKEN, Goals, Hypotheses
from t2x.exporter.tracing import put_rows, repeat_while, take_rows, true_indices, widen

# Dropping sentences copies the cache, so a run goes on for this many steps, or until this share is done.
_STEPS_PER_RUN = 8
_DONE_SHARE = 8


class _Beams(NamedTuple):
    """The sentences still in the loop."""

    live: Hypotheses  # [batch, beam]
    last_tokens: tf.Tensor  # [batch, beam]
    finished: Hypotheses  # [batch, beam]
    done: tf.Tensor  # [batch]


class _Run(NamedTuple):
    position: tf.Tensor
    beams: _Beams
    network_state: Any


class _Progress(NamedTuple):
    run: _Run
    rows: tf.Tensor  # [batch]: each sentence's place in the results
    results: Hypotheses  # [all sentences, beam]


@dataclass(frozen=True)
class Search:
    network: Network
    select: Select
    finish: Finish
    # Which of the extended hypotheses [batch, 2 * beam, steps] have ended.
    has_ended: Callable[[tf.Tensor, Goals], tf.Tensor]

    def __call__(self, source: tf.RaggedTensor, goals: Goals, beam: tf.Tensor) -> Hypotheses:
        """The finished hypotheses [batch, beam] of each sentence."""
        batch = tf.size(goals.first_token)
        nothing = Hypotheses(tf.zeros([batch, beam, 0], tf.int32), tf.fill([batch, beam], IMPOSSIBLE))
        # Only one hypothesis lives at first, or the beam would fill with copies.
        live = nothing._replace(scores=tf.one_hot(tf.zeros([batch], tf.int32), beam, 0.0, IMPOSSIBLE))
        last_tokens = tf.broadcast_to(goals.first_token[:, None], [batch, beam])
        beams = _Beams(live, last_tokens, nothing, done=tf.zeros([batch], tf.bool))
        first = _Progress(
            _Run(tf.constant(0), beams, self.network.encode(source, beam)), tf.range(batch), nothing
        )
        last = repeat_while(
            lambda now: ~tf.reduce_all(now.run.beams.done), lambda now: self._run(now, goals), first
        )
        return last.results

    def _run(self, progress: _Progress, all_goals: Goals) -> _Progress:
        position, beams, network_state = progress.run
        staying = true_indices(~beams.done)
        rows = tf.gather(progress.rows, staying)
        goals = take_rows(all_goals, rows)
        network_state = self.network.keep(network_state, staying, position, tf.constant(_STEPS_PER_RUN))

        def goes_on(run: _Run) -> tf.Tensor:
            done = tf.reduce_sum(tf.cast(run.beams.done, tf.int32))
            return (run.position < position + _STEPS_PER_RUN) & (done * _DONE_SHARE < tf.size(rows))

        first = _Run(position, take_rows(beams, staying), network_state)
        run = repeat_while(goes_on, lambda now: self._step(now, goals), first)
        results = progress.results._replace(tokens=widen(progress.results.tokens, run.position, NO_TOKEN))
        results = tf.nest.map_structure(
            lambda old, new: put_rows(old, rows, new), results, run.beams.finished
        )
        return _Progress(run, rows, results)

    def _step(self, run: _Run, goals: Goals) -> _Run:
        beams, length = run.beams, run.position + 1
        beam = tf.shape(beams.last_tokens)[1]
        logits, network_state = self.network.step(run.network_state, beams.last_tokens, run.position)
        extensions = self.select(logits, beams.live, goals)
        tokens = tf.concat(
            [_pick(beams.live.tokens, extensions.parents), extensions.tokens[:, :, None]], axis=2
        )
        ended = self.has_ended(tokens, goals)

        offers = self.finish.offers(extensions.log_probs, ended, beams.finished.scores, length, goals)
        # A sentence that is done only waits for the run to end, and its answer must not depend on how long.
        offers = tf.where(beams.done[:, None], IMPOSSIBLE, offers)
        scores, best = tf.math.top_k(tf.concat([beams.finished.scores, offers], axis=1), beam)
        earlier = tf.pad(beams.finished.tokens, [[0, 0], [0, 0], [0, 1]], constant_values=NO_TOKEN)
        finished = Hypotheses(_pick(tf.concat([earlier, tokens], axis=1), best), scores)

        log_probs, going_on = tf.math.top_k(tf.where(ended, IMPOSSIBLE, extensions.log_probs), beam)
        best_live = log_probs[:, 0]
        exhausted = (length >= goals.max_steps) | ~(best_live > IMPOSSIBLE)
        done = beams.done | exhausted | self.finish.is_done(best_live, scores, length, goals)
        live = Hypotheses(_pick(tokens, going_on), log_probs)
        return _Run(
            length,
            _Beams(live, _pick(extensions.tokens, going_on), finished, done),
            self.network.reorder(network_state, _pick(extensions.parents, going_on)),
        )


def _pick(per_sentence: tf.Tensor, indices: tf.Tensor) -> tf.Tensor:
    """[batch, count, ...] at indices [batch, picks] to [batch, picks, ...]."""
    return tf.gather(per_sentence, indices, batch_dims=1)
