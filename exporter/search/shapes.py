"""The few fixed sizes for which a GPU export's encoder and search are compiled."""

from typing import NamedTuple

import tensorflow as tf

from t2x.exporter.networks.transformer import Transformer

FEWEST_STEPS = 4  # a shape is taken only if it has room for this many more


class Shape(NamedTuple):
    """Whole numbers, or scalar tensors once a shape is chosen in the graph."""

    rows: tf.Tensor  # sentences
    places: tf.Tensor  # tokens of a source or a prompt
    slots: tf.Tensor  # in each sentence's cache: one for each token so far, and a few for the beam's branches


# The quickest come first. Each costs seconds to compile, at every start of a server that has not cached it.
_SHAPES = {
    "translation": [(1, 128, 256), (16, 128, 256), (16, 512, 1024), (128, 128, 256), (256, 64, 128)],
    "generation": [(1, 128, 512), (16, 512, 1024), (128, 128, 512)],
}
_USUAL_BEAM = 4  # a wider one gets more slots
_PRODUCT_ROWS = 8  # XLA pads a product of 2 to 7 rows to this many, with a kernel of its own for each
_MOST_BYTES = 2**31  # of a batch's keys, values and logits; a large model gets fewer rows


class Shapes:
    def __init__(self, network: Transformer, task: str, beam: int) -> None:
        self.beam = beam
        self.listed: list[Shape] = []
        for rows, places, usual_slots in _SHAPES[task]:
            if beam > 1 and _PRODUCT_ROWS % beam == 0:
                rows = max(rows, _PRODUCT_ROWS // beam)
            slots = usual_slots // min(beam, _USUAL_BEAM) * beam
            row_bytes = (places + slots) * network.bytes_per_place + beam * network.vocab_size * 4
            while rows > 1 and rows * row_bytes > _MOST_BYTES:
                rows //= 2
            if not any(shape.rows >= rows and shape.places >= places for shape in self.listed):
                self.listed.append(Shape(rows, places, slots))

    def first_fit(self, rows: tf.Tensor, places: tf.Tensor, slots: tf.Tensor) -> tuple[tf.Tensor, Shape]:
        """Whether any shape holds this much, and the first that does."""
        table = tf.constant(self.listed)
        fits = tf.reduce_all(table >= tf.stack([rows, places, slots + FEWEST_STEPS * self.beam]), axis=1)
        first = tf.reduce_min(tf.where(fits, tf.range(len(self.listed)), len(self.listed) - 1))
        return tf.reduce_any(fits), Shape(*tf.unstack(table[first]))

    def capacities(self, places: tf.Tensor, slots: tf.Tensor) -> tf.Tensor:
        """For each row [rows], how many like it fit in a shape; 0 if it fits in none."""
        table = Shape(*tf.unstack(tf.constant(self.listed), axis=1))
        fits = (table.places >= places[:, None]) & (table.slots >= slots[:, None] + FEWEST_STEPS * self.beam)
        return tf.reduce_max(tf.where(fits, table.rows, 0), axis=1)
