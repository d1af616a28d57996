"""The loop put together several times over one network, so that requests pay for no feature they leave off.

The plain search has the checkpoint's own rules. The full one adds prefixes, sampling, stop texts and
penalties for repeats. The guided one adds OpenNMT's decoding options, required phrases and the trace.
On a GPU, the compiled one is the plain one with prefixes and sampling.
"""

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
from t2x.exporter.search.compiled import CompiledSearch
from t2x.exporter.search.estimate import SMALLEST_VOCAB, select_estimating
from t2x.exporter.search.finish import Finish, Tensor2Tensor, Transformers
from t2x.exporter.search.grid import Grid, GridFinish, first_notes, levels_of, notes_of
from t2x.exporter.search.guided_network import GuidedNetwork, LanguageModel, Prediction
from t2x.exporter.search.loop import Search
from t2x.exporter.search.normalize import normalize
from t2x.exporter.search.opennmt import OpenNmtLua, OpenNmtTf, filter_as_lua
from t2x.exporter.search.packed import PackedSteps, every_hypothesis, select_packed
from t2x.exporter.search.pruning import PruningTransformers, worth_a_step
from t2x.exporter.search.repeats import ban_phrases, ban_repeated_ngrams, penalize_repeats
from t2x.exporter.search.rules import OpenNmtLuaFinish, OpenNmtTfFinish, SearchRules, TransformersFinish
from t2x.exporter.search.sampling import sample
from t2x.exporter.search.select import Select, select_best
from t2x.exporter.search.shapes import Shapes
from t2x.exporter.search.state import NO_TOKEN, DecodeParams, Distribution, Extensions, Hypotheses, is_among
from t2x.exporter.search.stop import reaches_stop
from t2x.exporter.tokenizers.base import Tokenizer


@dataclass(frozen=True)
class Variants:
    network: Network
    rules: SearchRules
    forces_first: bool
    tokenizer: Tokenizer
    unknown_id: int | None = None

    def plain(self, *, approximate: bool) -> Search:
        own, exact = self._own_adjustments(), self._exact_adjustments()
        if not isinstance(self.network, Transformer):
            return Search(self.network, self._filtered(select_best(exact)), self._finish(), self._is_end)
        steps, finish = PackedSteps(self.network), self._finish()
        if not approximate or self.network.vocab_size < SMALLEST_VOCAB:
            select = self._filtered(select_packed(exact))
            return Search(steps, select, finish, self._is_end, worth_a_step=every_hypothesis)
        estimating = select_estimating(own, None if self.rules.renormalizes else self.rules.end_id)
        if isinstance(self.rules.finish, TransformersFinish):
            finish = PruningTransformers(self.rules.finish)
        return Search(steps, estimating, finish, self._is_end, worth_a_step=worth_a_step)

    def compiled(self, shapes: Shapes) -> CompiledSearch:
        assert isinstance(self.network, Transformer)
        select = select_best(
            [*self._exact_adjustments(), force_prefix, *([sample] if shapes.beam == 1 else [])]
        )
        return CompiledSearch(self.network, self._filtered(select), self._finish(), self._is_end, shapes)

    def full(self) -> Search:
        select = select_best([normalize, *self._asked_adjustments()])
        return Search(self.network, self._filtered(select), self._finish(), self._is_end_or_stop)

    def guided(self, facts: guidance.TokenFacts, lm: LanguageModel | None) -> Search:
        finish, end_id = self._finish(), self.rules.end_id
        grid = Grid(facts, end_id)
        bans = [guidance.ban_placeholders(facts.is_placeholder)] if facts.is_placeholder.any() else []
        if self.unknown_id is not None:
            bans.append(guidance.ban_extra_unknowns(self.unknown_id, self.rules.filters_extensions))

        def select(prediction: Prediction, live: Hypotheses, params: DecodeParams) -> Extensions:
            width = tf.shape(live.scores)[1]
            logits = tf.reshape(prediction.logits, [-1, width, prediction.logits.shape[1]])
            if facts.in_subdict is not None:
                logits = guidance.cut_to_subdict(logits, facts.in_subdict, params)
            dist = normalize(Distribution(logits, None), live, params)
            if prediction.lm_log_probs is not None:
                dist = guidance.fuse(dist, prediction.lm_log_probs, params)
            if end_id is not None:
                dist = guidance.weigh_end(end_id)(dist, live, params)
            # A required token gives way to a forced one, but to no ban or penalty.
            unadjusted = _of_phrases(dist, params)
            for adjust in self._asked_adjustments(*bans):
                dist = adjust(dist, live, params)
            required = tf.where(is_forced(live, params)[:, None, None], _of_phrases(dist, params), unadjusted)

            coverage = guidance.coverage_term(prediction.attended, finish.attention_floor, params)
            weight = finish.coverage_weight(steps_taken(live) + 1, width // levels_of(params), params)
            live = live._replace(notes=notes_of(live)._replace(coverage=coverage))
            return grid.select(dist, required, live, params, coverage * weight[:, None])

        network = GuidedNetwork(self.network, lm)
        return Search(network, self._filtered(select), GridFinish(finish), self._is_end_or_stop, first_notes)

    def needs_guided(self, params: DecodeParams) -> tf.Tensor:
        """For each sentence [batch], whatever its phrases. With a sub-dictionary, all do."""
        asked = params.guidance
        weighs = (asked.coverage_norm > 0) | (asked.eos_norm > 0) | (asked.lm_weight > 0)
        bans = asked.bans_placeholders | guidance.bans_unknowns(params, self.rules.filters_extensions)
        return weighs | bans | asked.beam_trace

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
            adjustments.append(ban_early_end(rules.end_ids))
        if self.forces_first or rules.forces_end:
            adjustments.append(force_first_and_last(rules.end_id if rules.forces_end else None))
        return adjustments

    def _exact_adjustments(self) -> list[Adjustment]:
        own = self._own_adjustments()
        return [*own, normalize] if self.rules.renormalizes else [normalize, *own]

    def _asked_adjustments(self, *bans: Adjustment) -> list[Adjustment]:
        again = [normalize] if self.rules.renormalizes else []
        repeats = [penalize_repeats, ban_repeated_ngrams]
        return [*repeats, *bans, *self._own_adjustments(), *again, force_prefix, sample]

    def _filtered(self, select: Select) -> Select:
        def select_and_filter(prediction: Any, live: Hypotheses, params: DecodeParams) -> Extensions:
            beam = tf.shape(live.scores)[1] // (levels_of(params) if live.notes else 1)
            extensions = select(prediction, live, params)
            return filter_as_lua(
                extensions, live, params, beam, self._id(self.rules.end_id), self._id(self.unknown_id)
            )

        return select_and_filter if self.rules.filters_extensions else select

    @staticmethod
    def _id(token: int | None) -> int:
        return NO_TOKEN if token is None else token

    def _is_end(self, tokens: tf.Tensor, params: DecodeParams) -> tf.Tensor:
        return is_among(tokens[:, :, -1], self.rules.end_ids)

    def _is_end_or_stop(self, tokens: tf.Tensor, params: DecodeParams) -> tf.Tensor:
        return self._is_end(tokens, params) | reaches_stop(self.tokenizer, tokens, params)


def _of_phrases(dist: Distribution, params: DecodeParams) -> tf.Tensor:
    """The log-probabilities [batch, width, places] of the required tokens."""
    tokens = tf.maximum(params.guidance.phrases.tokens, 0)
    return tf.gather(dist.logits, tokens, axis=2, batch_dims=1) - dist.normalizer


def needs_full_search(params: DecodeParams) -> tf.Tensor:
    """For each sentence [batch]."""
    has_prefix = tf.reduce_any(params.prefix != NO_TOKEN, axis=1)
    return has_prefix | (params.temperature > 0) | ~is_compilable(params)


def is_compilable(params: DecodeParams) -> tf.Tensor:
    """For each sentence [batch] that needs no guided search."""
    return (params.repetition_penalty == 1) & (params.no_repeat_ngram_size == 0) & (params.stop == "")
