"""What the search asks of a network."""

from typing import Any, Protocol

import tensorflow as tf


class Network(Protocol):
    """A `tf.Module` that predicts the next token. Its state is a structure of tensors that only it reads.

    Each of `batch` sentences has `beam` hypotheses.
    """

    def encode(self, source: tf.RaggedTensor, beam: tf.Tensor) -> Any:
        """The state before the first step, from ids [batch, (tokens)]: a sentence, or a prompt's context."""

    def keep(self, state: Any, rows: tf.Tensor, position: tf.Tensor, steps: tf.Tensor) -> Any:
        """The state of the chosen sentences, with room for `steps` steps from `position` on.

        It is called before the first step too.
        """

    def step(self, state: Any, tokens: tf.Tensor, position: tf.Tensor) -> tuple[tf.Tensor, Any]:
        """Logits [batch * beam, vocab] after the tokens [batch, beam], and the next state."""

    def reorder(self, state: Any, parents: tf.Tensor) -> Any:
        """The state in which each hypothesis continues its parent [batch, beam], an index into the beam."""

    def forced_logits(self, source: tf.RaggedTensor, inputs: tf.RaggedTensor) -> tf.Tensor:
        """Logits [all tokens, vocab] after each of the decoder inputs [batch, (tokens)]."""
