"""The part shared by networks whose state simply has one row for each hypothesis."""

from typing import Any, NamedTuple

import tensorflow as tf

from t2x.exporter.tracing import repeat_while, row_lengths, take_rows


class RowState(NamedTuple):
    tensors: Any  # a structure of tensors [batch * beam, ...]
    beam: tf.Tensor


class RowStateNetwork(tf.Module):
    """Subclasses give `start` and `advance`, and know nothing of beams."""

    def start(self, source: tf.RaggedTensor) -> Any:
        """Tensors [batch, ...] from ids [batch, (tokens)]."""
        raise NotImplementedError

    def advance(self, tensors: Any, tokens: tf.Tensor, position: tf.Tensor) -> tuple[tf.Tensor, Any]:
        """Logits [rows, vocab] after the tokens [rows], and the next tensors."""
        raise NotImplementedError

    def encode(self, source: tf.RaggedTensor, beam: tf.Tensor) -> RowState:
        sentence_of_row = tf.range(source.nrows(tf.int32) * beam) // beam
        return RowState(take_rows(self.start(source), sentence_of_row), beam)

    def keep(self, state: RowState, rows: tf.Tensor, position: tf.Tensor, steps: tf.Tensor) -> RowState:
        return _take(state, rows, tf.range(state.beam))

    def step(self, state: RowState, tokens: tf.Tensor, position: tf.Tensor) -> tuple[tf.Tensor, RowState]:
        logits, tensors = self.advance(state.tensors, tf.reshape(tokens, [-1]), position)
        return logits, state._replace(tensors=tensors)

    def reorder(self, state: RowState, parents: tf.Tensor) -> RowState:
        return _take(state, tf.range(tf.shape(parents)[0]), parents)

    def forced_logits(self, source: tf.RaggedTensor, inputs: tf.RaggedTensor) -> tf.Tensor:
        padded = inputs.to_tensor()
        steps = tf.shape(padded)[1]

        def step(position: tf.Tensor, tensors: Any, logits: tf.Tensor) -> tuple[tf.Tensor, Any, tf.Tensor]:
            new, tensors = self.advance(tensors, padded[:, position], position)
            return position + 1, tensors, tf.raw_ops.TensorListPushBack(input_handle=logits, tensor=new)

        none = tf.raw_ops.EmptyTensorList(
            element_shape=[-1, -1], max_num_elements=-1, element_dtype=tf.float32
        )
        first = (tf.constant(0), self.start(source), none)
        _, _, logits = repeat_while(lambda now: now[0] < steps, lambda now: step(*now), first)
        by_step = tf.raw_ops.TensorListStack(
            input_handle=logits, element_shape=[-1, -1], element_dtype=tf.float32
        )
        return tf.gather_nd(tf.transpose(by_step, [1, 0, 2]), tf.where(tf.sequence_mask(row_lengths(inputs))))


def _take(state: RowState, sentences: tf.Tensor, hypotheses: tf.Tensor) -> RowState:
    rows = tf.reshape(sentences[:, None] * state.beam + hypotheses, [-1])
    return state._replace(tensors=take_rows(state.tensors, rows))
