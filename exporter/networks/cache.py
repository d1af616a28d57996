"""The decoder's keys and values, which never move when the beam is reordered.

At each step every hypothesis of a sentence writes to a new slot of its own, and a small mask says which slots
each hypothesis descends from. Only that mask follows the beam. Between runs of steps, `compact` drops the
slots that no hypothesis sees any more, so a sentence keeps little more than one slot for each position.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import tensorflow as tf

from t2x.exporter.networks.heads import HIDDEN, PLACE_MULTIPLE
from t2x.exporter.networks.layers import KeysAndValues
from t2x.exporter.networks.xla import write_slice
from t2x.exporter.ops.tracing import is_compiling, resize, round_up

# oneDNN adds a longer product's terms in runs of this many, but evens out an uneven last two.
SLOT_RUN = 256
# With AVX-512 its runs are this long, but it takes up to two of them as one, so those sizes are skipped.
_WIDE_RUN = 512


def slots_for(groups: tf.Tensor, beam: tf.Tensor) -> tf.Tensor:
    """A size for a cache, in which padding changes no bit of a sum. A long one is seldom copied, too."""
    groups = tf.where(groups * beam > _WIDE_RUN, tf.maximum(groups, 2 * _WIDE_RUN // beam + 1), groups)
    multiple = tf.where(groups * beam > SLOT_RUN, SLOT_RUN, PLACE_MULTIPLE)
    return round_up(groups, tf.maximum(multiple // beam, 1)) * beam


class Cache(NamedTuple):
    layers: tuple[KeysAndValues, ...]  # each [batch, heads, slots, depth]
    ancestry: tf.Tensor  # an attention bias [batch, beam, slots]
    positions: tf.Tensor  # [batch, slots]
    # [batch]: the next step writes to the slots from free_group * beam on. Each sentence has its own, or a
    # long neighbour would push its slots into another SLOT_RUN, and change its sums.
    free_group: tf.Tensor

    @classmethod
    def empty(
        cls, batch: tf.Tensor, beam: tf.Tensor, heads: int, depths: Sequence[int], dtype: tf.DType
    ) -> Self:
        """A cache to be compacted before its first step. Its one slot gives `compact` something to copy."""
        # No two hold the same value: a session would merge equal copies, which are then written in place.
        layers = tuple(
            KeysAndValues(
                *(
                    tf.fill([batch, heads, 1, depth], tf.constant((2 * layer + part) * 1e-3, dtype))
                    for part in (0, 1)
                )
            )
            for layer, depth in enumerate(depths)
        )
        positions, free_group = tf.zeros([batch, 1], tf.int32), tf.ones([batch], tf.int32)
        return cls(layers, tf.fill([batch, beam, 1], HIDDEN), positions, free_group)

    @classmethod
    def of_prompts(cls, layers: tuple[KeysAndValues, ...], lengths: tf.Tensor, beam: tf.Tensor) -> Self:
        """A cache to be compacted, whose first `lengths` [batch] slots hold what came before position 0."""
        positions = tf.range(tf.shape(layers[0].keys)[2]) - lengths[:, None]
        ancestry = tf.tile(tf.where(positions < 0, 0.0, HIDDEN)[:, None], [1, beam, 1])
        return cls(layers, ancestry, positions, tf.fill(tf.shape(lengths), tf.shape(positions)[1]))

    @classmethod
    def for_chunk(
        cls, layers: tuple[KeysAndValues, ...], lengths: tf.Tensor, start: tf.Tensor, size: tf.Tensor
    ) -> Self:
        """With room to read `size` places of the prompts from `start` on, in one step.

        The places take the part of a beam's hypotheses, and each descends from those before it.
        """
        slots = tf.range(slots_for(start // size + 1, size))
        seen = tf.where(slots < slots[start : start + size, None], 0.0, HIDDEN)
        return cls(
            layers=tf.nest.map_structure(lambda tensor: resize(tensor, 2, tf.size(slots)), layers),
            ancestry=tf.tile(seen[None], [tf.size(lengths), 1, 1]),
            positions=slots - lengths[:, None],
            free_group=tf.fill(tf.shape(lengths), start // size),
        )

    def groups_in_use(self, rows: tf.Tensor) -> tf.Tensor:
        """How many groups, of a slot for each hypothesis, hold the live slots of each of these rows."""
        ancestry = tf.gather(self.ancestry, rows)
        beam = tf.shape(ancestry)[1]
        return (tf.reduce_sum(_live(ancestry), axis=1) + beam - 1) // beam

    def compact(self, rows: tf.Tensor, position: tf.Tensor, groups: tf.Tensor, size: tf.Tensor) -> "Cache":
        """A fresh copy of `size` slots, whose first `groups` [rows] hold the rows' live slots in their order.

        With a beam of 2, where x marks the slots that each hypothesis sees, and room for one more step:

            positions   0 0 1 1 2 2        0 1 2 2 3 3
            first       x . . x x .   ->   x x x . . .
            second      x . . x . x        x x . x . .
        """
        ancestry = tf.gather(self.ancestry, rows)
        beam = tf.shape(ancestry)[1]
        _, heads, old_slots, _ = tf.unstack(tf.shape(self.layers[0].keys))
        slots = tf.range(size)
        # Slot n copies the nth live slot. The rest copy the last one, and stay hidden.
        seen = tf.cumsum(_live(ancestry), axis=1)
        sources = tf.minimum(tf.searchsorted(seen, slots + tf.ones_like(rows)[:, None]), old_slots - 1)
        in_use = slots < seen[:, -1:]
        flat_sources = (rows[:, None] * heads + tf.range(heads))[:, :, None] * old_slots + sources[:, None, :]

        def copy(tensor: tf.Tensor) -> tf.Tensor:
            return tf.gather(tf.reshape(tensor, [-1, tf.shape(tensor)[3]]), flat_sources)

        old_positions = tf.gather(tf.gather(self.positions, rows), sources, batch_dims=1)
        return Cache(
            layers=tf.nest.map_structure(copy, self.layers),
            ancestry=tf.where(in_use[:, None, :], tf.gather(ancestry, sources, axis=2, batch_dims=1), HIDDEN),
            positions=tf.where(in_use, old_positions, position + slots // beam - groups[:, None]),
            free_group=groups,
        )

    def has_room(self, steps: tf.Tensor | int = 1) -> tf.Tensor:
        _, beam, slots = tf.unstack(tf.shape(self.ancestry))
        return (tf.reduce_max(self.free_group) + steps) * beam <= slots

    def reorder(self, parents: tf.Tensor) -> "Cache":
        return self._replace(ancestry=tf.gather(self.ancestry, parents, batch_dims=1))


def _live(ancestry: tf.Tensor) -> tf.Tensor:
    """[batch, slots]: 1 where some hypothesis sees the slot."""
    return tf.cast(tf.reduce_max(ancestry, axis=1) > HIDDEN, tf.int32)


class CacheWriter:
    """One step's writes, layer by layer."""

    def __init__(self, cache: Cache, heads: int) -> None:
        batch, beam, slots = tf.unstack(tf.shape(cache.ancestry))
        own_slot = tf.one_hot(cache.free_group[:, None] * beam + tf.range(beam), slots, 0.0, HIDDEN)
        self.ancestry = tf.maximum(cache.ancestry, own_slot)
        self._cache = cache
        self._layers = list(cache.layers)
        starts = tf.reshape(tf.range(batch * heads), [-1, heads]) * (slots // beam)
        self._targets = tf.reshape(starts + cache.free_group[:, None], [-1])
        self._shape = tf.shape(cache.layers[0].keys)
        self._by_group = tf.stack([-1, beam * self._shape[3]])

    def remember(self, layer: int, new: KeysAndValues) -> KeysAndValues:
        self._layers[layer] = tf.nest.map_structure(self._write, self._layers[layer], new)
        return self._layers[layer]

    def _write(self, stored: tf.Tensor, new: tf.Tensor) -> tf.Tensor:
        if is_compiling():  # where all sentences have the same free group
            return write_slice(stored, new, [0, 0, self._cache.free_group[0] * tf.shape(new)[2], 0])
        # A scatter would copy the whole cache. Writing in place is safe because `compact` gave each tensor a
        # buffer of its own, and nothing reads the tensor from before the write.
        written = tf.raw_ops.InplaceUpdate(
            x=tf.reshape(stored, self._by_group), i=self._targets, v=tf.reshape(new, self._by_group)
        )
        return tf.reshape(written, self._shape)

    def finish(self) -> Cache:
        return Cache(tuple(self._layers), self.ancestry, self._cache.positions, self._cache.free_group + 1)
