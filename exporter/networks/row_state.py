"""The part shared by networks whose state simply has one row for each hypothesis."""

from typing import Any, NamedTuple

import tensorflow as tf

from t2x.exporter.networks.steps import collect_steps
from t2x.exporter.ops.tracing import row_lengths, take_rows


class RowState(NamedTuple):
    tensors: Any  # a structure of tensors [batch * beam, ...]
    memory: Any  # a structure of tensors [batch, ...], which a sentence's hypotheses share
    beam: tf.Tensor


class RowStateNetwork(tf.Module):
    """Subclasses give `start` and `advance`, and know nothing of beams."""

    def start(self, source: tf.RaggedTensor) -> tuple[Any, Any]:
        """The tensors and the memory, all [batch, ...], from ids [batch, (tokens)]."""
        raise NotImplementedError

    def advance(
        self, tensors: Any, memory: Any, tokens: tf.Tensor, position: tf.Tensor
    ) -> tuple[tf.Tensor, Any]:
        """Logits [rows, vocab] after the tokens [rows], and the next tensors."""
        raise NotImplementedError

    def encode(self, source: tf.RaggedTensor, beam: tf.Tensor, deadline: tf.Tensor | None = None) -> RowState:
        tensors, memory = self.start(source)
        return RowState(take_rows(tensors, tf.range(source.nrows(tf.int32) * beam) // beam), memory, beam)

    def keep(self, state: RowState, rows: tf.Tensor, position: tf.Tensor, steps: tf.Tensor) -> RowState:
        return _take(state, rows, tf.range(state.beam))._replace(memory=take_rows(state.memory, rows))

    def step(self, state: RowState, tokens: tf.Tensor, position: tf.Tensor) -> tuple[tf.Tensor, RowState]:
        logits, tensors = self.advance(state.tensors, state.memory, tf.reshape(tokens, [-1]), position)
        return logits, state._replace(tensors=tensors)

    def reorder(self, state: RowState, parents: tf.Tensor) -> RowState:
        return _take(state, tf.range(tf.shape(parents)[0]), parents)

    def forced_logits(self, source: tf.RaggedTensor, inputs: tf.RaggedTensor) -> tf.Tensor:
        padded = inputs.to_tensor()
        first, memory = self.start(source)
        logits, _ = collect_steps(
            lambda tensors, position: self.advance(tensors, memory, padded[:, position], position),
            first,
            tf.shape(padded)[1],
        )
        return tf.gather_nd(logits, tf.where(tf.sequence_mask(row_lengths(inputs))))


def _take(state: RowState, sentences: tf.Tensor, hypotheses: tf.Tensor) -> RowState:
    rows = tf.reshape(sentences[:, None] * state.beam + hypotheses, [-1])
    return state._replace(tensors=take_rows(state.tensors, rows))
