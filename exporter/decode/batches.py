"""Cuts rows into batches of like rows, and runs them in several lanes side by side."""

from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

import tensorflow as tf

from t2x.exporter.ops.concurrency import Cores, give_way, is_past, once
from t2x.exporter.ops.tracing import Absent, put_rows, repeat_while, take_rows, traced_once

Shared = TypeVar("Shared")
Results = TypeVar("Results")

_MOST_PADDING = 2  # a batch padded to its largest row holds at most this many times what fits
_USUAL_LANES = 2  # only a server with more cores prepares the others, or calls them


class Plan(NamedTuple):
    groups: tf.Tensor  # [rows]: only rows of one group may share a batch
    sizes: tf.Tensor  # [rows]: rows of like size are put together
    capacities: tf.Tensor  # [rows]: how many rows like this one fit in a batch
    deadlines: tf.Tensor | Absent = ()  # [rows]: a lane stops at a row whose time is up


class _Lane(NamedTuple, Generic[Results]):
    ran: tf.Tensor  # rows
    results: Results


def run_in_batches(
    run: Callable[[Shared, tf.Tensor], Results],
    shared: Shared,
    plan: Plan,
    blank: Results,
    cores: Cores,
    lanes: tf.Tensor | None = None,
    *,
    strict: bool = False,
) -> tuple[Results, tf.Tensor]:
    """Calls `run(shared, rows)` for each batch; it returns vectors, such as `blank` holds for one row.

    Returns those vectors joined, and the place of each row in the order in which the rows ran. `blank` comes
    last, and stands for each row that time ran out for. There is a lane for each core, or else `lanes`.
    A `strict` plan's batches are not evened out: each takes just as many rows as its first one allows.
    """

    def nothing() -> _Lane[Results]:
        empty = tf.nest.map_structure(lambda vector: tf.zeros([0], vector.dtype), blank)
        return _Lane(tf.zeros([0], tf.int32), empty)

    def run_lane(rows: tf.Tensor, plan: Plan, shared: Shared) -> _Lane[Results]:
        def goes_on(lane: _Lane[Results]) -> tf.Tensor:
            first = rows[tf.size(lane.ran) :][:1]
            if isinstance(plan.deadlines, tuple):
                return tf.size(first) > 0
            return ~tf.reduce_all(is_past(tf.gather(plan.deadlines, first), by=first))

        def run_batch(lane: _Lane[Results]) -> _Lane[Results]:
            waiting = rows[tf.size(lane.ran) :]
            first = waiting[0]
            alike = tf.reduce_sum(tf.cast(tf.gather(plan.groups, waiting) == plan.groups[first], tf.int32))
            count = tf.clip_by_value((1 if strict else _MOST_PADDING) * plan.capacities[first], 1, alike)
            results = run(shared, waiting[:count])
            ran = once(tf.nest.flatten(results), waiting[:count])
            return joined(lane, _Lane(give_way(ran, when=count < tf.size(waiting)), results))

        return repeat_while(goes_on, run_batch, nothing())

    lanes = cores.count() if lanes is None else lanes
    rank = tf.cast(plan.groups, tf.int64) * tf.int32.max + tf.cast(plan.sizes, tf.int64)
    order = tf.math.top_k(rank, tf.size(rank)).indices
    shares = (
        tf.zeros_like(order) if strict else _shares(*take_rows((plan.capacities, plan.sizes), order), lanes)
    )
    row_shares = tf.gather(shares, tf.math.invert_permutation(order))
    plan = plan._replace(groups=tf.cast(plan.groups, tf.int64) * tf.int32.max + tf.cast(row_shares, tf.int64))
    # Dealt out to and fro, so that the lanes' work evens out.
    turn = shares % (2 * lanes)
    dealt = tf.dynamic_partition(order, tf.minimum(turn, 2 * lanes - 1 - turn), cores.most)
    ran, results = _side_by_side(traced_once(run_lane), dealt, (plan, shared), lanes, nothing)
    places = put_rows(tf.fill(tf.shape(order), tf.size(ran)), ran, tf.range(tf.size(ran)))
    return joined(results, blank), places


def _side_by_side(
    lane: Callable[..., Results],
    dealt: list[tf.Tensor],
    shared: tuple[object, ...],
    count: tf.Tensor,
    nothing: Callable[[], Results],
) -> Results:
    """Calls `lane(rows, *shared)` for the first `count` in `dealt`. Calls that share no output overlap."""
    first, further = dealt[:_USUAL_LANES], dealt[_USUAL_LANES:]
    results = [lane(rows, *shared) for rows in first]
    if further:
        results.append(
            tf.cond(count > _USUAL_LANES, lambda: joined(*(lane(rows, *shared) for rows in further)), nothing)
        )
    return joined(*results)


def _shares(capacities: tf.Tensor, sizes: tf.Tensor, lanes: tf.Tensor) -> tf.Tensor:
    """Cuts the sorted rows into equal shares of work, each about a batch, and as many for every lane.

    Rows of one size with capacities 2 2 4 4 4 4 4 4 are loads of 2.5 batches in all. Two lanes take four
    shares of 0.625, and each row goes where its middle lies: 0 1 1 2 2 3 3 3.
    """
    loads = 1 / tf.cast(tf.maximum(capacities, 1), tf.float64)
    count = tf.cast(lanes, tf.float64)
    count *= tf.math.ceil(tf.reduce_sum(loads) / count)
    # A batch of longer rows takes more steps, and attends to more at each.
    work = loads * tf.sqrt(tf.cast(tf.maximum(sizes, 1), tf.float64))
    return tf.cast((tf.cumsum(work) - work / 2) / tf.reduce_sum(work) * count, tf.int32)


def joined(*results: Results) -> Results:
    return tf.nest.map_structure(lambda *parts: tf.concat(parts, 0), *results)
