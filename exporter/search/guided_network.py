"""A network together with what the guided search needs beside its logits: attention and a language model."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from t2x.exporter.networks.base import Attending, Network
from t2x.exporter.networks.recurrent import Recurrent
from t2x.exporter.ops.tracing import row_lengths
from t2x.exporter.search.normalize import log_sum_exp
from t2x.exporter.search.state import pick


class LanguageModel(NamedTuple):
    network: Recurrent
    ids: np.ndarray  # its own id for each of the target's


class Prediction(NamedTuple):
    logits: tf.Tensor  # [batch * beam, vocab]
    attended: tf.Tensor  # [batch, beam, source places]: the attention so far, this step's included
    lm_log_probs: tf.Tensor | None  # [batch * beam, vocab]


class _State(NamedTuple):
    own: Any
    attended: tf.Tensor
    lm: Any


class GuidedNetwork:
    def __init__(self, network: Network, lm: LanguageModel | None) -> None:
        self._network = network
        self._lm = lm

    def encode(self, source: tf.RaggedTensor, beam: tf.Tensor, deadline: tf.Tensor | None = None) -> _State:
        lengths = row_lengths(source)
        # Padding counts as fully attended, so that it costs no coverage.
        padding = tf.cast(~tf.sequence_mask(lengths), tf.float32)
        return _State(
            self._network.encode(source, beam, deadline),
            tf.tile(padding[:, None], [1, beam, 1]),
            self._lm.network.encode(self._lm.network.no_prompts(tf.size(lengths)), beam) if self._lm else (),
        )

    def keep(self, state: _State, rows: tf.Tensor, position: tf.Tensor, steps: tf.Tensor) -> _State:
        return _State(
            self._network.keep(state.own, rows, position, steps),
            tf.gather(state.attended, rows),
            self._lm.network.keep(state.lm, rows, position, steps) if self._lm else (),
        )

    def step(self, state: _State, tokens: tf.Tensor, position: tf.Tensor) -> tuple[Prediction, _State]:
        logits, own = self._network.step(state.own, tokens, position)
        attended, lm_state, lm_log_probs = state.attended, state.lm, None
        if isinstance(self._network, Attending):
            attended += self._network.attention(own)[:, :, : tf.shape(attended)[2]]
        if self._lm:
            lm, ids = self._lm
            if isinstance(self._network, Recurrent):
                lm_state = lm.with_features(lm_state, self._network.features(state.own))
            lm_logits, lm_state = lm.step(lm_state, tf.gather(ids, tokens), position)
            lm_log_probs = lm_logits - log_sum_exp(lm_logits)
            if not np.array_equal(ids, np.arange(lm_logits.shape[1])):
                lm_log_probs = tf.gather(lm_log_probs, ids, axis=1)
        return Prediction(logits, attended, lm_log_probs), _State(own, attended, lm_state)

    def reorder(self, state: _State, parents: tf.Tensor) -> _State:
        return _State(
            self._network.reorder(state.own, parents),
            pick(state.attended, parents),
            self._lm.network.reorder(state.lm, parents) if self._lm else (),
        )
