"""--enable_batching: concurrent requests are joined along their first axis and run together.

There are no batch threads. The request that opens a batch waits for it to fill and for a free slot, runs it,
and hands the others their rows.
"""

import threading
import time
from collections.abc import Hashable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
from grpc import StatusCode

from t2x.server.config_files import BatchingParameters, read_text_proto
from t2x.server.errors import RequestError, SetupError
from t2x.server.model.session import Session
from t2x.server.settings import CPU_COUNT

Feeds = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class BatchingRules:
    max_batch_size: int = 1000  # rows in one request
    max_execution_batch_size: int = 1000  # rows in one run
    batch_timeout_micros: int = 0
    max_enqueued_batches: int = 10
    num_batch_threads: int = CPU_COUNT
    allowed_batch_sizes: tuple[int, ...] = ()

    @classmethod
    def read(cls, path: str | Path) -> Self:
        given = read_text_proto(path, BatchingParameters)

        def number(name: str, default: int, minimum: int = 1) -> int:
            value = getattr(given, name).value if given.HasField(name) else default
            if value < minimum:
                raise SetupError(f"{name} in {path} is {value}, but must be at least {minimum}")
            return value

        per_request = number("max_batch_size", cls.max_batch_size)
        splitting = given.enable_large_batch_splitting.value
        per_run = number("max_execution_batch_size", per_request) if splitting else per_request
        allowed = tuple(sorted(given.allowed_batch_sizes))
        if allowed and allowed[-1] != per_run:
            raise SetupError(
                f"allowed_batch_sizes in {path} ends at {allowed[-1]}, but must end at {per_run}"
            )
        return cls(
            per_request,
            per_run,
            number("batch_timeout_micros", cls.batch_timeout_micros, minimum=0),
            number("max_enqueued_batches", cls.max_enqueued_batches),
            number("num_batch_threads", cls.num_batch_threads),
            allowed,
        )


@dataclass(eq=False)
class _Batch:
    requests: list[Feeds] = field(default_factory=list)
    rows: int = 0
    deadline: float = 0.0  # the latest of its requests'
    full: threading.Event = field(default_factory=threading.Event)
    outputs: Future[list[np.ndarray]] = field(default_factory=Future)


class BatchingSession:
    """Stands in for a `Session`. `slots` bounds the batches that run at once, across models."""

    def __init__(self, session: Session, rules: BatchingRules, slots: threading.Semaphore) -> None:
        self._session = session
        self._rules = rules
        self._slots = slots
        self._lock = threading.Lock()
        self._waiting: dict[Hashable, list[_Batch]] = {}

    def run(self, feeds: Feeds, fetches: Sequence[str], deadline: float) -> list[np.ndarray]:
        rows = _count_rows(feeds)
        if rows > self._rules.max_batch_size:
            raise RequestError(
                f"Task size {rows} is larger than maximum input batch size {self._rules.max_batch_size}"
            )
        if rows == 0:
            return self._session.run(feeds, fetches, deadline)
        size = self._rules.max_execution_batch_size
        parts = [
            self._run_with_others(_cut(feeds, start, start + size), fetches, deadline)
            for start in range(0, rows, size)
        ]
        try:
            return [np.concatenate(pieces) for pieces in zip(*parts, strict=True)]
        except ValueError:
            raise RequestError(
                f"The request was split into runs of {size} rows, whose outputs differ in width"
            ) from None

    def _run_with_others(self, feeds: Feeds, fetches: Sequence[str], deadline: float) -> list[np.ndarray]:
        # Only requests that fit together share a queue, so none is padded and none fails for another's shape.
        kinds = frozenset((name, value.dtype, value.shape[1:]) for name, value in feeds.items())
        key = (kinds, tuple(fetches))
        rows = _count_rows(feeds)
        with self._lock:
            batch = self._batch_with_room(key, rows)
            start = batch.rows
            batch.requests.append(feeds)
            batch.rows += rows
            batch.deadline = max(deadline, batch.deadline)
            if batch.rows == self._rules.max_execution_batch_size:
                batch.full.set()
        if start == 0:
            self._lead(key, batch, fetches)
        return [output[start : start + rows] for output in batch.outputs.result()]

    def _batch_with_room(self, key: Hashable, rows: int) -> _Batch:
        queue = self._waiting.setdefault(key, [])
        if queue and queue[-1].rows + rows <= self._rules.max_execution_batch_size:
            return queue[-1]
        if len(queue) >= self._rules.max_enqueued_batches:
            message = "The batch scheduling queue to which this task was submitted is full"
            raise RequestError(message, StatusCode.UNAVAILABLE)
        if queue:
            queue[-1].full.set()
        queue.append(_Batch())
        return queue[-1]

    def _lead(self, key: Hashable, batch: _Batch, fetches: Sequence[str]) -> None:
        batch.full.wait(self._rules.batch_timeout_micros / 1e6)
        with self._slots:
            with self._lock:
                self._waiting[key].remove(batch)
                if not self._waiting[key]:
                    del self._waiting[key]
            try:
                batch.outputs.set_result(self._run_batch(batch, fetches))
            except Exception as error:  # whatever it is, the batch's other requests are waiting for it
                batch.outputs.set_exception(error)

    def _run_batch(self, batch: _Batch, fetches: Sequence[str]) -> list[np.ndarray]:
        if time.monotonic() >= batch.deadline:
            message = "Run() timeout exceeded while waiting in batching queue"
            raise RequestError(message, StatusCode.RESOURCE_EXHAUSTED)
        rows = next((size for size in self._rules.allowed_batch_sizes if size >= batch.rows), batch.rows)
        requests = batch.requests + [_cut(batch.requests[-1], 0, 1)] * (rows - batch.rows)
        feeds = {name: np.concatenate([request[name] for request in requests]) for name in requests[0]}
        outputs = self._session.run(feeds, fetches, batch.deadline)
        if any(output.ndim == 0 for output in outputs):
            raise RequestError("Batched output tensor has 0 dimensions", StatusCode.FAILED_PRECONDITION)
        if any(len(output) != rows for output in outputs):
            raise RequestError(
                "Batched output tensor's 0th dimension does not equal the sum of the 0th dimension sizes "
                "of the input tensors",
                StatusCode.FAILED_PRECONDITION,
            )
        return outputs


def _count_rows(feeds: Feeds) -> int:
    if not feeds or any(value.ndim == 0 for value in feeds.values()):
        raise RequestError("Batching Run() input tensors must have at least one dimension")
    counts = {len(value) for value in feeds.values()}
    if len(counts) > 1:
        raise RequestError("Batching Run() input tensors must have equal 0th-dimension size")
    return counts.pop()


def _cut(feeds: Feeds, start: int, stop: int) -> Feeds:
    return {name: value[start:stop] for name, value in feeds.items()}
