"""Cuts a request's rows into batches of like rows, and runs them in several lanes side by side."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import tensorflow as tf

from t2x.exporter.tracing import repeat_while, traced_once

Shared = TypeVar("Shared")


class Plan(NamedTuple):
    groups: tf.Tensor  # [rows]: only rows of one group may share a batch
    sizes: tf.Tensor  # [rows]: rows of like size are put together
    capacities: tf.Tensor  # [rows]: how many rows fit in a batch of which this row is the largest


class _Lane(NamedTuple):
    waiting: tf.Tensor  # [rows]
    results: tuple[tf.Tensor, ...]


def run_in_batches(
    run: Callable[[Shared, tf.Tensor], tuple[tf.Tensor, ...]],
    shared: Shared,
    plan: Plan,
    dtypes: tuple[tf.DType, ...],
    lanes: int,
) -> tuple[tuple[tf.Tensor, ...], tf.Tensor]:
    """Calls `run(shared, rows)` for each batch; it returns vectors of the given types.

    Returns those vectors joined, and the place of each row in the order in which the rows ran.
    """

    def run_lane(rows: tf.Tensor, plan: Plan, shared: Any) -> tuple[tf.Tensor, ...]:
        def run_batch(lane: _Lane) -> _Lane:
            first = lane.waiting[0]
            alike = tf.gather(plan.groups, lane.waiting) == plan.groups[first]
            in_group = tf.reduce_sum(tf.cast(alike, tf.int32))
            # Shared out evenly, so that no batch is left with a few rows.
            count = _divide_up(in_group, _divide_up(in_group, tf.maximum(plan.capacities[first], 1)))
            return _Lane(lane.waiting[count:], _join(lane.results, run(shared, lane.waiting[:count])))

        nothing = tuple(tf.zeros([0], dtype) for dtype in dtypes)
        return repeat_while(lambda lane: tf.size(lane.waiting) > 0, run_batch, _Lane(rows, nothing)).results

    rank = tf.cast(plan.groups, tf.int64) * tf.int32.max + tf.cast(plan.sizes, tf.int64)
    order = tf.math.top_k(rank, tf.size(rank)).indices
    # Dealt out in turn, so that the lanes get equal work. Calls that share no output run at the same time.
    dealt = [order[lane::lanes] for lane in range(lanes)]
    traced_lane = traced_once(run_lane)
    results = _join(*(traced_lane(rows, plan, shared) for rows in dealt))
    return results, tf.math.invert_permutation(tf.concat(dealt, 0))


def _join(*results: tuple[tf.Tensor, ...]) -> tuple[tf.Tensor, ...]:
    return tuple(tf.concat(parts, 0) for parts in zip(*results, strict=True))


def _divide_up(count: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    return (count + size - 1) // size
