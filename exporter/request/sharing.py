"""Shares a server among its callers: says when a request's work starts, on how many cores, and until when."""

import uuid
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import tensorflow as tf

from t2x.exporter.ops.concurrency import MOST_CORES, Cores, after, once
from t2x.exporter.ops.row_errors import refuse_call
from t2x.exporter.ops.text_rows import Tensors
from t2x.exporter.request.crowd import Crowd, Place
from t2x.exporter.request.inputs import refuse_past_limits
from t2x.exporter.request.merging import Desks
from t2x.exporter.request.ordinary import MOST_ROWS, cost_class, is_ordinary, merged_rows
from t2x.signatures import contract
from t2x.signatures.limits import Limits

_MERGED = (
    contract.TRANSLATE_TEXT,
    contract.TRANSLATE,
    contract.CONTINUE_TEXT,
    contract.GENERATE,
    contract.SAMPLE,
    contract.CHAT,
    contract.RESUME,
)
# A signature's first call also prepares its search, and a warm-up request that fails stops the load.
_WARMUP_SECONDS = 600


class Allowance(NamedTuple):
    """What the work on some rows may use."""

    deadline: tf.Tensor  # a `tf.timestamp`, at which it stops
    lanes: tf.Tensor  # searches side by side


Compute = Callable[[Tensors, Allowance], Tensors]
Warmup = Mapping[str, list[Any]]  # one row of each input


class Sharing:
    def __init__(self, limits: Limits, cores: Cores, batch_rows: int) -> None:
        """`batch_rows` is the most rows of different callers that are worth answering together."""
        self._limits = limits
        self._cores = cores
        self._batch_rows = batch_rows
        self._crowd = Crowd(_unique_name())

    def serve(
        self, signature: contract.Signature, compute: Compute, warmup: Warmup, inputs: Tensors
    ) -> Tensors:
        """Where a signature is merged, `compute` must give each row's `error` and never fail its call."""
        # The server does not check shapes, so a scalar or a matrix gets this far.
        inputs = {name: tf.reshape(tensor, [-1]) for name, tensor in inputs.items()}
        seconds = self._seconds(inputs, warmup)
        if signature not in _MERGED:
            return self.run_alone(compute, inputs, seconds)
        if "error" in signature.outputs:
            return self.run_merged(compute, inputs, seconds)
        outputs = self.run_merged(compute, refuse_past_limits(inputs, self._limits), seconds)
        return {name: refuse_call(outputs["error"], outputs[name]) for name in signature.outputs}

    def run_alone(self, compute: Compute, inputs: Tensors, seconds: tf.Tensor) -> Tensors:
        """Computes the request in its own call, which its caller's deadline can cancel."""
        deadline, cores = tf.timestamp() + seconds, self._cores.count()
        place = self._crowd.enter(deadline, cores)
        return self._leave(place, compute(once([place.key], inputs), Allowance(deadline, cores)))

    def run_merged(self, compute: Compute, inputs: Tensors, seconds: tf.Tensor) -> Tensors:
        """As `run_alone`, but a small, ordinary request is computed along with others like it."""
        batch_rows = merged_rows(self._limits, inputs, self._batch_rows)
        if batch_rows < 2 * MOST_ROWS:
            return self.run_alone(compute, inputs, seconds)
        deadline, cores = tf.timestamp() + seconds, self._cores.count()
        scalars = Allowance(tf.TensorSpec([], tf.float64), tf.TensorSpec([], tf.int32))
        traced = tf.function(compute, autograph=False).get_concrete_function(_specs(inputs), scalars)
        specs = _specs(inputs), _specs(traced.structured_outputs)
        desks = Desks(_unique_name(), *specs, max(self._cores.most, MOST_CORES), batch_rows)

        merges = is_ordinary(inputs)
        turn, place = tf.cond(
            merges,
            lambda: (desks.join(_broadcast(inputs), cores, cost_class(inputs)), Place.none()),
            lambda: (desks.pass_by(inputs), self._crowd.enter(deadline, cores)),
        )
        # A batch's time runs from its start, so that no row has less of it than it would have alone.
        deadline = tf.where(merges, turn.started + seconds, deadline)
        outputs = traced(
            once([place.key], turn.inputs), Allowance(deadline, tf.maximum(cores // turn.busy_desks, 1))
        )
        return tf.cond(merges, lambda: desks.hand_out(turn, outputs), lambda: self._leave(place, outputs))

    def _leave(self, place: Place, outputs: Tensors) -> Tensors:
        return once([after(outputs.values(), lambda: self._crowd.leave(place))], outputs)

    def _seconds(self, inputs: Tensors, warmup: Warmup) -> tf.Tensor:
        is_warmup = tf.reduce_all(
            [
                (tf.size(given) == 1) & tf.reduce_all(given == warmup[name][0])
                for name, given in inputs.items()
            ]
        )
        seconds = self._limits.max_seconds
        return tf.cast(tf.where(is_warmup, max(seconds, _WARMUP_SECONDS), seconds), tf.float64)


def _unique_name() -> str:
    return uuid.uuid4().hex  # models that one Python process runs eagerly would share equal names


def _specs(tensors: Tensors) -> dict[str, tf.TensorSpec]:
    return {name: tf.TensorSpec([None, *tensor.shape[1:]], tensor.dtype) for name, tensor in tensors.items()}


def _broadcast(columns: Tensors) -> Tensors:
    rows = tf.shape(next(iter(columns.values())))
    return {name: tf.broadcast_to(column, rows) for name, column in columns.items()}
