"""What lets calls that run at the same time in one server know of each other, and share its threads.

Tables and locks are found by name. They belong to the loaded model, start empty, and are never saved.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import tensorflow as tf

from t2x.exporter.ops.tracing import take_rows, true_indices

Result = TypeVar("Result")

MOST_CORES = 32


class Entries(NamedTuple):
    keys: tf.Tensor  # [entries], int64
    expires: tf.Tensor  # [entries]: a `tf.timestamp`
    values: tf.Tensor  # [entries, width], strings


@dataclass(frozen=True)
class SharedTable:
    """Each method acts at one instant. Entries expire, since a call that is cancelled cannot clear up."""

    name: str
    width: int = 0

    def put(self, entries: Entries) -> tf.Operation:
        expires = tf.strings.as_string(entries.expires, precision=6)
        values = tf.concat([expires[:, None], entries.values], axis=1)
        return tf.raw_ops.LookupTableInsertV2(table_handle=self._handle(), keys=entries.keys, values=values)

    def remove(self, keys: tf.Tensor) -> tf.Operation:
        return tf.raw_ops.LookupTableRemoveV2(table_handle=self._handle(), keys=keys)

    def entries(self) -> Entries:
        """Those that have not expired, in no order. The others go."""
        keys, values = tf.raw_ops.LookupTableExportV2(
            table_handle=self._handle(), Tkeys=tf.int64, Tvalues=tf.string
        )
        keys, values = tf.reshape(keys, [-1]), tf.reshape(values, [-1, 1 + self.width])
        found = Entries(keys, tf.strings.to_number(values[:, 0], tf.float64), values[:, 1:])
        is_current = found.expires > tf.timestamp()
        swept = self.remove(tf.gather(keys, true_indices(~is_current)))
        return take_rows(found, true_indices(once([swept], is_current)))

    def _handle(self) -> tf.Tensor:
        return tf.raw_ops.MutableHashTableOfTensorsV2(
            key_dtype=tf.int64, value_dtype=tf.string, value_shape=[1 + self.width], shared_name=self.name
        )


def new_keys(count: tf.Tensor) -> tf.Tensor:
    """Keys that no other call has, whatever seed the exporting program has set."""
    return tf.raw_ops.RandomUniformInt(
        shape=[count], minval=tf.constant(0, tf.int64), maxval=tf.constant(tf.int64.max, tf.int64)
    )


def take_lock(name: str, number: tf.Tensor, count: int) -> tf.Tensor:
    """Waits, without holding a thread, for one of `count` locks. It is free again however its call ends.

    A call that is cancelled while it waits may let the next one in early, so no answer may depend on a lock.
    """
    mutexes = tf.stack([tf.raw_ops.MutexV2(shared_name=f"{name}/{each}") for each in range(count)])
    return tf.raw_ops.MutexLock(mutex=tf.raw_ops.GatherV2(params=mutexes, indices=number, axis=0))


def no_lock() -> tf.Tensor:
    """Stands in for a lock in the other branch of a `tf.cond`."""
    return tf.raw_ops.OptionalNone()


def release(lock: tf.Tensor) -> tf.Operation:
    return tf.raw_ops.ConsumeMutexLock(mutex_lock=lock)


def give_way(tensor: tf.Tensor, when: tf.Tensor | None = None) -> tf.Tensor:
    """`tensor`, once the calls that were waiting for a thread have had this one.

    A thread stays with a call for as long as that has an op ready. A lock is handed over by a thread of its
    own, so what follows it joins the back of the queue. Nothing reads this lock, which frees it at once.
    """
    if when is not None:
        return tf.cond(when, lambda: give_way(tensor), lambda: tensor)
    lock = after([tensor], lambda: tf.raw_ops.MutexLock(mutex=tf.raw_ops.MutexV2(shared_name="give_way")))
    return once([lock], tensor)


def is_past(deadlines: tf.Tensor, *, by: tf.Tensor) -> tf.Tensor:
    """Reads the clock when `by` has been computed."""
    return after([by], tf.timestamp) > deadlines


def after(done: Iterable[tf.Tensor | tf.Operation], then: Callable[[], Result]) -> Result:
    """The ops that `then` makes run only when all of `done` have."""
    with tf.control_dependencies(list(done)):
        return then()


def once(done: Iterable[tf.Tensor | tf.Operation], tensors: Result) -> Result:
    """The tensors, for ops that must wait for all of `done`."""
    return after(done, lambda: tf.nest.map_structure(tf.identity, tensors))


@dataclass(frozen=True)
class Cores:
    """Those of the machine that runs the graph, up to MOST_CORES, unless their number is fixed."""

    fixed: int | None = None

    @property
    def most(self) -> int:
        return self.fixed or MOST_CORES

    def count(self) -> tf.Tensor:
        return tf.constant(self.fixed) if self.fixed else _machine_cores()


def _machine_cores() -> tf.Tensor:
    table = SharedTable("core_count")

    def count() -> tf.Tensor:
        # No op reports them, but `interleave` takes turns among one dataset for each core: 0 1 2 0 1 2 3
        twice = tf.data.Dataset.range(MOST_CORES).interleave(
            lambda number: tf.data.Dataset.from_tensors(number).repeat(2), cycle_length=tf.data.AUTOTUNE
        )
        turns = twice.skip(1).batch(MOST_CORES).take(1).get_single_element()
        cores = tf.argmin(turns)[None] + 1
        kept = table.put(Entries(cores, tf.constant([math.inf], tf.float64), tf.fill([1, 0], "")))
        return once([kept], cores)

    known = table.entries().keys
    return tf.cast(tf.cond(tf.size(known) > 0, lambda: known, count)[0], tf.int32)
