"""A product with a whole vocabulary, in two halves that an idle core can share."""

from collections.abc import Callable, Sequence

import tensorflow as tf

from t2x.exporter.networks.linear import Linear, Scaled
from t2x.exporter.networks.spec import Dense
from t2x.exporter.ops.vectors import as_int

FEWEST_WEIGHTS = 2**22  # a smaller product is over before another thread has woken


class Halves(tf.Module):
    """A `Linear` that is made of one for each half of the columns."""

    def __init__(self, dense: Dense, linear: Callable[[Dense], Linear]) -> None:
        super().__init__()
        self._middle = dense.kernel.shape[1] // 2
        self.parts = [
            linear(Dense(dense.kernel[:, half], None if dense.bias is None else dense.bias[half]))
            for half in (slice(self._middle), slice(self._middle, None))
        ]

    def __call__(self, inputs: Scaled) -> Scaled:
        return joined([part(inputs) for part in self.parts])

    def columns(self, ids: tf.Tensor) -> tf.Tensor:
        halves = as_int(ids >= self._middle)
        rows, within = (
            tf.dynamic_partition(each, halves, 2)
            for each in (tf.range(tf.size(ids)), ids - halves * self._middle)
        )
        return tf.dynamic_stitch(
            rows, [part.columns(own) for part, own in zip(self.parts, within, strict=True)]
        )


def joined(outputs: Sequence[Scaled]) -> Scaled:
    """Products of one input in one role leave the same factor."""
    return outputs[0]._replace(values=tf.concat([each.values for each in outputs], axis=1))
