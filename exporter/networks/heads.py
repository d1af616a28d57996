"""Between packed activations [rows, heads * depth] and attention's [batch, heads, places, depth].

One gather does the splitting, the padding and the transposition, so the products see no padding at all.
A compiled function's sizes are fixed, so there the padding stays among the rows.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple, Protocol

import numpy as np
import tensorflow as tf

from t2x.exporter.ops.tracing import is_compiling, round_up, row_lengths, true_indices

HIDDEN = -1e30  # an attention bias that hides a place
# Sizes come in multiples of these, since oneDNN compiles a kernel for each new shape.
PLACE_MULTIPLE = 16
_ROW_MULTIPLE = 4
_FEW_ROWS = 8  # up to so many, each further row shows in a step's time
# oneDNN takes rows by sixes, at times in two halves, and rounds those that are left over in another way.
_QUERY_MULTIPLE = 12
_SWAP = [0, 2, 1, 3]  # heads and places


class Layout(Protocol):
    """Its heads are those of the keys. Queries that share such a head stand in it as further places."""

    def split(self, packed: tf.Tensor, groups: Sequence[int]) -> list[tf.Tensor]:
        """Parts [rows, heads * group * depth], side by side, to [batch, heads, places * group, depth]."""

    def merge(self, by_head: tf.Tensor, width: int) -> tf.Tensor:
        """The reverse for one part, whose group * depth is `width`."""


class _Padded(NamedTuple):
    """Every place has a row."""

    batch: tf.Tensor
    heads: int

    def split(self, packed: tf.Tensor, groups: Sequence[int]) -> list[tf.Tensor]:
        depth = packed.shape[1] // (sum(groups) * self.heads)
        parts = tf.split(packed, [self.heads * group * depth for group in groups], axis=1)
        by_place = [
            tf.reshape(part, [self.batch, -1, self.heads, part.shape[1] // self.heads]) for part in parts
        ]
        return [
            tf.reshape(tf.transpose(part, _SWAP), [self.batch, self.heads, -1, depth]) for part in by_place
        ]

    def merge(self, by_head: tf.Tensor, width: int) -> tf.Tensor:
        by_place = tf.transpose(tf.reshape(by_head, [self.batch, self.heads, -1, width]), _SWAP)
        return tf.reshape(by_place, [-1, self.heads * width])


class _Packed:
    """Which packed row stands at each of the [batch, places]; padding repeats some real row."""

    def __init__(
        self, rows: tf.Tensor, filled: tf.Tensor, heads: int, queries: tf.Tensor | None = None
    ) -> None:
        """`filled` [rows] is the flat place of each packed row. `queries` lists the first part's places."""
        self._heads = heads
        self._rows = rows
        self._query_rows = rows if queries is None else tf.gather(rows, queries, axis=1)
        places, query_places = tf.shape(rows)[1], tf.shape(self._query_rows)[1]
        self._merge = (filled[:, None] // places * heads + tf.range(heads)) * query_places + filled[
            :, None
        ] % places
        self._sources = cache(self._sources_of)  # every layer asks for the same

    def split(self, packed: tf.Tensor, groups: Sequence[int]) -> list[tf.Tensor]:
        slices = tf.reshape(packed, [-1, packed.shape[1] // (sum(groups) * self._heads)])
        return [tf.gather(slices, sources) for sources in self._sources(*groups)]

    def merge(self, by_head: tf.Tensor, width: int) -> tf.Tensor:
        return tf.reshape(tf.gather(tf.reshape(by_head, [-1, width]), self._merge), [-1, self._heads * width])

    def _sources_of(self, *groups: int) -> list[tf.Tensor]:
        """For each part, the slice that stands at each of its [batch, heads, places * group]."""
        in_row = np.arange(sum(groups) * self._heads, dtype=np.int32)
        parts = np.split(in_row, np.cumsum(groups[:-1], dtype=int) * self._heads)
        shape = [tf.shape(self._rows)[0], self._heads, -1]
        return [
            tf.reshape(rows[:, None, :, None] * len(in_row) + part.reshape(self._heads, 1, -1), shape)
            for rows, part in zip([self._query_rows, self._rows, self._rows], parts, strict=False)
        ]


class Beams:
    """The hypotheses [batch, beam] whose token is not negative, packed. They are their sentence's places."""

    def __init__(self, tokens: tf.Tensor, heads: int, queries: tf.Tensor | None = None) -> None:
        """`queries` lists a sentence's hypotheses in order, and may then repeat some."""
        flat = tf.reshape(tokens, [-1])
        if is_compiling():
            self.filled, self.ids = tf.range(tf.size(flat)), flat
            self.rows = tf.reshape(self.filled, tf.shape(tokens))
            self.layout: Layout = _Padded(tf.shape(tokens)[0], heads)
            return
        working = true_indices(flat >= 0)
        multiple = tf.where(tf.size(working) > _FEW_ROWS, _ROW_MULTIPLE, 1)
        count = tf.minimum(round_up(tf.size(working), multiple), tf.size(flat))
        self.filled = tf.gather(working, tf.minimum(tf.range(count), tf.size(working) - 1))  # [rows]
        self.ids = tf.gather(flat, self.filled)
        # [batch, beam]; an idle hypothesis borrows a neighbour's row.
        self.rows = tf.reshape(tf.maximum(tf.cumsum(tf.cast(flat >= 0, tf.int32)) - 1, 0), tf.shape(tokens))
        self.layout = _Packed(self.rows, self.filled, heads, queries)


class Sequences:
    """Sentences packed end to end, or ids [batch, places] that are padded with negative ones."""

    def __init__(self, ids: tf.RaggedTensor | tf.Tensor, heads: int) -> None:
        if isinstance(ids, tf.RaggedTensor):
            lengths = row_lengths(ids)
            places = tf.range(round_up(tf.reduce_max(lengths), PLACE_MULTIPLE))
            real = places < lengths[:, None]  # [batch, places]
            self.ids, filled = ids.values, true_indices(tf.reshape(real, [-1]))
            rows = tf.where(real, tf.cumsum(lengths, exclusive=True)[:, None] + places, 0)
            queries = tf.range(round_up(tf.size(places), _QUERY_MULTIPLE)) % tf.size(places)
            self.layout: Layout = _Packed(rows, filled, heads, queries)
            self.key_layout: Layout = _Packed(rows, filled, heads)  # for keys and values alone
        else:
            places, real = tf.range(tf.shape(ids)[1]), ids >= 0
            self.ids, filled = tf.reshape(tf.maximum(ids, 0), [-1]), tf.range(tf.size(ids))
            queries = places
            self.layout = self.key_layout = _Padded(tf.shape(ids)[0], heads)
        self.distances = (places - queries[:, None])[None]  # key - query, [1, queries, keys]
        self.positions = filled % tf.size(places)  # [rows]
        self.padding = tf.where(real, 0.0, HIDDEN)[:, None, None, :]  # [batch, 1, 1, places]
