"""The loop put together three times over one network, so that requests pay for no feature they leave off.

The plain search has the checkpoint's own rules. The full one adds prefixes, sampling, stop texts and
penalties for repeats. The guided one adds OpenNMT's decoding options, required phrases and the trace.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from t2x.exporter.networks.base import Network
from t2x.exporter.networks.transformer import Transformer
from t2x.exporter.search import guidance
from t2x.exporter.search.adjustments import (
    Adjustment,
    ban_early_end,
    ban_tokens,
    force_first_and_last,
    force_prefix,
    is_forced,
    steps_taken,
)
from t2x.exporter.search.estimate import SMALLEST_VOCAB, select_estimating
from t2x.exporter.search.finish import Finish, Tensor2Tensor, Transformers
from t2x.exporter.search.grid import Grid, GridFinish, first_notes, levels_of
from t2x.exporter.search.hasty import HastyTransformers, worth_a_step
from t2x.exporter.search.loop import Search
from t2x.exporter.search.normalize import normalize
from t2x.exporter.search.opennmt import OpenNmtLua, OpenNmtTf, filter_as_lua
from t2x.exporter.search.packed import PackedSteps, every_hypothesis, select_packed
from t2x.exporter.search.repeats import ban_phrases, ban_repeated_ngrams, penalize_repeats
from t2x.exporter.search.rules import OpenNmtLuaFinish, OpenNmtTfFinish, SearchRules, TransformersFinish
from t2x.exporter.search.sampling import sample
from t2x.exporter.search.select import select_best
from t2x.exporter.search.state import NO_TOKEN, Extensions, Goals, Hypotheses, Odds
from t2x.exporter.search.stop import reaches_stop
from t2x.exporter.search.watched import LanguageModel, Prediction, Watched
from t2x.exporter.tokenizers.base import Tokenizer

_Select = Callable[[Any, Hypotheses, Goals], Extensions]


@dataclass(frozen=True)
class Variants:
    network: Network
    rules: SearchRules
    forces_first: bool
    tokenizer: Tokenizer
    unknown_id: int | None = None

    def plain(self, *, approximate: bool) -> Search:
        own = self._own_adjustments()
        exact = [*own, normalize] if self.rules.renormalizes else [normalize, *own]
        if not isinstance(self.network, Transformer):
            return Search(self.network, self._filtered(select_best(exact)), self._finish(), self._is_end)
        steps, finish = PackedSteps(self.network), self._finish()
        if not approximate or self.network.vocab < SMALLEST_VOCAB:
            select = self._filtered(select_packed(exact))
            return Search(steps, select, finish, self._is_end, worth_a_step=every_hypothesis)
        estimating = select_estimating(own, None if self.rules.renormalizes else self.rules.end_id)
        if isinstance(self.rules.finish, TransformersFinish):
            finish = HastyTransformers(self.rules.finish)
        return Search(steps, estimating, finish, self._is_end, worth_a_step=worth_a_step)

    def full(self) -> Search:
        select = select_best([normalize, *self._asked_adjustments()])
        return Search(self.network, self._filtered(select), self._finish(), self._is_end_or_stop)

    def guided(self, facts: guidance.TokenFacts, lm: LanguageModel | None) -> Search:
        finish, end_id = self._finish(), self.rules.end_id
        grid = Grid(facts, end_id)
        bans = [guidance.ban_placeholders(facts.is_placeholder)] if facts.is_placeholder.any() else []
        if self.unknown_id is not None:
            bans.append(guidance.ban_extra_unknowns(self.unknown_id, self.rules.is_lua))

        def select(prediction: Prediction, live: Hypotheses, goals: Goals) -> Extensions:
            width = tf.shape(live.scores)[1]
            logits = tf.reshape(prediction.logits, [-1, width, prediction.logits.shape[1]])
            if facts.in_subdict is not None:
                logits = guidance.cut_to_subdict(logits, facts.in_subdict, goals)
            odds = normalize(Odds(logits, None), live, goals)
            if prediction.lm_log_probs is not None:
                odds = guidance.fuse(odds, prediction.lm_log_probs, goals)
            if end_id is not None:
                odds = guidance.weigh_end(end_id)(odds, live, goals)
            # A required token gives way to a forced one, but to no ban or penalty.
            unadjusted = _of_phrases(odds, goals)
            for adjust in self._asked_adjustments(*bans):
                odds = adjust(odds, live, goals)
            required = tf.where(is_forced(live, goals)[:, None, None], _of_phrases(odds, goals), unadjusted)

            coverage = guidance.coverage_term(prediction.attended, finish.attention_floor, goals)
            weight = finish.coverage_weight(steps_taken(live) + 1, width // levels_of(goals), goals)
            live = live._replace(notes=live.notes._replace(coverage=coverage))
            return grid.select(odds, required, live, goals, coverage * weight[:, None])

        network = Watched(self.network, lm)
        return Search(network, self._filtered(select), GridFinish(finish), self._is_end_or_stop, first_notes)

    def needs_guided(self, goals: Goals) -> tf.Tensor:
        """For each sentence [batch], if the export has no sub-dictionary; with one, all do."""
        asked = goals.guidance
        weighs = (asked.coverage_norm > 0) | (asked.eos_norm > 0) | (asked.lm_weight > 0)
        requires = (asked.phrases.tokens[:, 0] != NO_TOKEN) | asked.bans_placeholders
        return weighs | requires | asked.beam_trace | guidance.bans_unknowns(goals, self.rules.is_lua)

    def _finish(self) -> Finish:
        match self.rules.finish:
            case TransformersFinish() as rule:
                return Transformers(rule)
            case OpenNmtLuaFinish():
                return OpenNmtLua()
            case OpenNmtTfFinish():
                return OpenNmtTf()
        return Tensor2Tensor()

    def _own_adjustments(self) -> list[Adjustment]:
        """What the checkpoint asks of every request, and min_length, which costs next to nothing."""
        rules, adjustments = self.rules, []
        if rules.banned_ids:
            adjustments.append(ban_tokens(rules.banned_ids))
        if rules.banned_phrases:
            adjustments.append(ban_phrases(rules.banned_phrases))
        if rules.end_id is not None:
            adjustments.append(ban_early_end(rules.end_id))
        if self.forces_first or rules.forces_end:
            adjustments.append(force_first_and_last(rules.end_id if rules.forces_end else None))
        return adjustments

    def _asked_adjustments(self, *bans: Adjustment) -> list[Adjustment]:
        again = [normalize] if self.rules.renormalizes else []
        repeats = [penalize_repeats, ban_repeated_ngrams]
        return [*repeats, *bans, *self._own_adjustments(), *again, force_prefix, sample]

    def _filtered(self, select: _Select) -> _Select:
        def select_and_filter(prediction: Any, live: Hypotheses, goals: Goals) -> Extensions:
            beam = tf.shape(live.scores)[1] // (levels_of(goals) if live.notes else 1)
            extensions = select(prediction, live, goals)
            return filter_as_lua(
                extensions, live, goals, beam, self._id(self.rules.end_id), self._id(self.unknown_id)
            )

        return select_and_filter if self.rules.is_lua else select

    @staticmethod
    def _id(token: int | None) -> int:
        return NO_TOKEN if token is None else token

    def _is_end(self, tokens: tf.Tensor, goals: Goals) -> tf.Tensor:
        return tokens[:, :, -1] == self._id(self.rules.end_id)

    def _is_end_or_stop(self, tokens: tf.Tensor, goals: Goals) -> tf.Tensor:
        return self._is_end(tokens, goals) | reaches_stop(self.tokenizer, tokens, goals.stop)


def _of_phrases(odds: Odds, goals: Goals) -> tf.Tensor:
    """The log-probabilities [batch, width, places] of the required tokens."""
    tokens = tf.maximum(goals.guidance.phrases.tokens, 0)
    return tf.gather(odds.logits, tokens, axis=2, batch_dims=1) - odds.normalizer


def needs_full_search(goals: Goals) -> tf.Tensor:
    """For each sentence [batch]."""
    has_prefix = tf.reduce_any(goals.prefix != NO_TOKEN, axis=1)
    avoids_repeats = (goals.repetition_penalty != 1) | (goals.no_repeat_ngram_size > 0)
    return has_prefix | avoids_repeats | (goals.temperature > 0) | (goals.stop != "")
