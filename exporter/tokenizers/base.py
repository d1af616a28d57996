"""What the rest of the exporter asks of a tokenizer."""

from typing import Protocol

import tensorflow as tf


class Tokenizer(Protocol):
    """Text to ids and back, in stock ops. It is a `tf.Module`, so that its tables are saved with the export.

    Both methods take any batch, an empty one too, never fail, and need time and memory in proportion to it.
    """

    def tokenize(self, text: tf.Tensor) -> tf.RaggedTensor:
        """Valid UTF-8 strings [batch] to int32 ids [batch, (tokens)], without start or end ids."""

    def detokenize(self, ids: tf.RaggedTensor) -> tf.Tensor:
        """Any int32 ids [batch, (tokens)] to strings [batch]. The caller mends invalid UTF-8."""


class TokenizerSpec(Protocol):
    """A tokenizer's settings as plain data.

    It may also have `entries`, its vocabulary by id, and an `unknown_id`. Without `entries`, the text of
    each id on its own stands for its entry.
    """

    def build(self) -> Tokenizer: ...
