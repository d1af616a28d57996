"""What the search asks of a network."""

from typing import Any, Protocol, runtime_checkable

import tensorflow as tf


class Stepper(Protocol):
    """Predicts the next token. Its state is a structure of tensors that only it reads.

    Each of `batch` sentences has `beam` hypotheses.
    """

    def encode(self, source: tf.RaggedTensor, beam: tf.Tensor, deadline: tf.Tensor | None = None) -> Any:
        """The state before the first step, from ids [batch, (tokens)]: a sentence, or a prompt's context.

        Past the `deadline`, a `tf.timestamp`, it may stop and return a state that is of no use.
        """

    def keep(self, state: Any, rows: tf.Tensor, position: tf.Tensor, steps: tf.Tensor) -> Any:
        """The state of the chosen sentences, with room for `steps` steps from `position` on.

        It is called before the first step too.
        """

    def step(self, state: Any, tokens: tf.Tensor, position: tf.Tensor) -> tuple[Any, Any]:
        """A prediction after the tokens [batch, beam], and the next state."""

    def reorder(self, state: Any, parents: tf.Tensor) -> Any:
        """The state in which each hypothesis continues its parent [batch, beam], an index into the beam."""


class Network(Stepper, Protocol):
    """A `tf.Module` whose predictions are logits [batch * beam, vocab].

    A source with word features has a further axis: each token's id, then those of its features.
    """

    vocab_size: int

    def forced_logits(self, source: tf.RaggedTensor, inputs: tf.RaggedTensor) -> tf.Tensor:
        """Logits [all tokens, vocab] after each of the decoder inputs [batch, (tokens)]."""


@runtime_checkable
class Attending(Protocol):
    """A network that shows how it reads a source."""

    def attention(self, state: Any) -> tf.Tensor:
        """[batch, beam, source places] at the last step, before `reorder`. Places past the source hold 0."""

    def encoding(self, source: tf.RaggedTensor) -> tf.Tensor:
        """[batch, width]."""
