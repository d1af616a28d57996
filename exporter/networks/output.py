"""The product with the whole vocabulary, whose kernel may serve as the embedding too."""

import numpy as np
import tensorflow as tf

from t2x.exporter.networks.layers import Style
from t2x.exporter.networks.linear import Role, Scaled
from t2x.exporter.networks.spec import Array, Dense


class OutputLayer(tf.Module):
    """In int8 the kernel holds only each token's difference from the mean token.

    The mean adds the same to all of a row's logits, and so changes no probability. But it is large, and would
    take most of the 8 bits.
    """

    def __init__(self, style: Style, dense: Dense, norm_scale: Array) -> None:
        super().__init__()
        kernel, self._width, self._mean_token = dense.kernel, len(dense.kernel), None
        if style.arithmetic.rounds:
            self._mean_token = kernel.mean(axis=1, dtype=np.float64).astype(np.float32)
            kernel = kernel - self._mean_token[:, None]
        self._linear = style.linear(
            Dense(kernel, dense.bias), Role(balance=style.balance(kernel, norm_scale))
        )

    def relative_logits(self, x: tf.Tensor) -> Scaled:
        """For inputs [rows, width]. They may differ from the model's own by a constant in each row."""
        return self._linear(Scaled(tf.ensure_shape(x, [None, self._width])))

    def logits(self, x: tf.Tensor, relative: Scaled) -> tf.Tensor:
        """The model's own, which a penalty for repeats needs: it depends on their sign."""
        if self._mean_token is None:
            return relative.resolve()
        return relative.resolve() + tf.reduce_sum(x * self._mean_token, axis=1, keepdims=True)

    def columns(self, ids: tf.Tensor) -> tf.Tensor:
        stored = self._linear.columns(ids)
        return stored if self._mean_token is None else stored + self._mean_token
