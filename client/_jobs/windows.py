"""Jobs of any length, as steps: windows of rows, sorted by length and cut into requests."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Generic, TypeVar

from t2x.client._advice import advice_for
from t2x.client._calls.operations import Operations, logger
from t2x.client._calls.steps import Steps
from t2x.client._endpoint import Settings
from t2x.client._errors import (
    ClientError,
    DeadlineError,
    InputError,
    InvalidRequestError,
    ReplyError,
    TooLargeError,
)
from t2x.client._jobs.request_size import RequestSize
from t2x.client._jobs.sender import Sender, SilenceError
from t2x.client._jobs.tasks import Options, R, Task
from t2x.client._wire.metadata import Metadata
from t2x.signatures.description import Description
from t2x.signatures.limits import OUT_OF_TIME

MakeTask = Callable[[Options, Metadata, Description | None], Task[R]]
Started = TypeVar("Started")  # a request under way: a thread's future or an asyncio task
END = object()  # follows a job's last row

# Seconds that a request should stay well within, whatever the timeout.
_LONGEST_REST_REQUEST = 30.0  # the default of --rest_api_timeout_in_ms
_LONGEST_GRPC_REQUEST = 60.0
_REQUESTS_IN_WINDOW = 4  # more would sort better, and hold the first results back longer


class JobSettings(Settings, total=False):
    """The keywords of Translator and Generator, beside those of Client."""

    batch_size: int | None  # the most rows in a request; default: adapts to the model's speed
    max_in_flight: int  # requests under way at once for one job; default 2
    patience: float  # seconds to wait for a server that goes away during a job; default 0
    transport: Any  # as Client or AsyncClient takes it


class Planner:
    """Starts the jobs of one Translator or Generator, which share what is learned of the server's speed."""

    def __init__(
        self,
        operations: Operations,
        batch_size: int | None = None,
        max_in_flight: int = 2,
        patience: float = 0,
    ) -> None:
        for name, value in (
            ("batch_size", 1 if batch_size is None else batch_size),
            ("max_in_flight", max_in_flight),
        ):
            if not isinstance(value, int) or value < 1:
                raise InputError(f"{name} is {value!r}; expected a whole number from 1.")
        endpoint = operations.endpoint
        time_limit = min(
            endpoint.timeout, _LONGEST_GRPC_REQUEST if endpoint.is_grpc else _LONGEST_REST_REQUEST
        )
        self.operations, self.max_in_flight, self.patience = operations, max_in_flight, patience
        self.request_size = RequestSize(time_limit, batch_size)

    def start(self, make_task: MakeTask[R], rows: object, options: Options) -> Steps["Window[R]"]:
        """Checks the job against the model, and gives its first, empty window."""
        _check_rows(rows)
        sender, metadata, description = yield from self.meet_model()
        return Window(self, sender, make_task(options, metadata, description))

    def meet_model(self) -> Steps[tuple[Sender, Metadata, Description | None]]:
        """A way to the version that answers now, and what that says of itself."""
        sender = Sender(self.operations, self.patience)
        yield from sender.choose_version()
        description = yield from self.operations.description()
        return sender, (yield from self.operations.known_metadata()), description


def _check_rows(rows: object) -> None:
    """Refuses what cannot be iterated, and what would give letters, keys or column names in place of rows."""
    if isinstance(rows, str | bytes | bytearray):
        raise InputError("Got one string; expected a list or other iterable of them, so pass [text].")
    if isinstance(rows, Mapping):
        fix = ", so pass its .values()"
    elif hasattr(rows, "columns"):  # a data frame
        fix = ", so pass one of its columns"
    elif any(hasattr(rows, method) for method in ("__iter__", "__aiter__", "__getitem__")):
        return
    else:
        fix = ""
    raise InputError(f"Got a {type(rows).__name__}; expected a list or other iterable of texts{fix}.")


class Window(Generic[R]):
    """Neighbouring rows of a job. `results` is in their order, and whole once all `requests` have run."""

    def __init__(self, planner: Planner, sender: Sender, task: Task[R]) -> None:
        self._planner, self._sender, self._task = planner, sender, task
        self._rows: list[Any] = []
        self._weights: list[int] = []
        self.results: list[Any] = []
        requests = max(_REQUESTS_IN_WINDOW, planner.max_in_flight)
        self._rows_left, self._weight_left = (
            requests * most for most in planner.request_size.capacity(task.limits)
        )

    def following(self) -> "Window[R]":
        return Window(self._planner, self._sender, self._task)

    def add(self, row: Any) -> bool:
        """Whether the window is now full."""
        try:
            (values, weight), result = self._task.prepare(row), None
        except InputError as error:
            values, weight, result = (), 0, self._task.failure(str(error))
        self._rows.append(values)
        self._weights.append(weight)
        self.results.append(result)
        self._weight_left -= weight
        self._rows_left -= 1
        return self._weight_left <= 0 or self._rows_left <= 0

    def requests(self) -> list[Steps[None]]:
        """Independent pieces of work. The longest rows go first, so that no slow request is left for last."""
        waiting = [place for place, result in enumerate(self.results) if result is None]
        waiting.sort(key=self._weights.__getitem__, reverse=True)
        return [self._fill(batch) for batch in self._cut(waiting)]

    def _cut(self, places: list[int]) -> Iterable[list[int]]:
        while places:
            count = self._planner.request_size.rows_that_fit(
                map(self._weights.__getitem__, places), self._task.limits
            )
            yield places[:count]
            places = places[count:]

    def _fill(self, places: list[int]) -> Steps[None]:
        for batch in self._cut(places):  # again, as the size may have dropped since these were cut
            started = time.monotonic()
            try:
                results = yield from self._ask(batch)
            except (DeadlineError, TooLargeError, InvalidRequestError) as error:
                yield from self._recover(batch, error)
                continue
            seconds, unfinished = time.monotonic() - started, []
            for place, result in zip(batch, results, strict=True):
                self.results[place] = result
                if result.error and result.error.startswith(OUT_OF_TIME):
                    unfinished.append(place)
            if not unfinished:
                self._planner.request_size.note_success(self._weight(batch), seconds)
            elif len(batch) > 1:
                self._planner.request_size.note_out_of_time(self._weight(batch), seconds)
                logger.info(
                    "A request ran out of time; sending its %d unfinished rows in parts", len(unfinished)
                )
                yield from self._fill_by_halves(unfinished)

    def _fill_by_halves(self, places: list[int]) -> Steps[None]:
        yield from self._fill(places[: len(places) // 2])
        yield from self._fill(places[len(places) // 2 :])

    def _recover(self, batch: list[int], error: ClientError) -> Steps[None]:
        """Tries each half of a failed request, until the fault lies with one row."""
        request_size = self._planner.request_size
        if isinstance(error, InvalidRequestError) and advice_for(error.server_message):
            raise error  # a known fault of the model or the server, which no row causes
        if isinstance(error, SilenceError):
            raise error
        if len(batch) == 1:
            self.results[batch[0]] = self._task.failure(str(error))
            return
        if isinstance(error, DeadlineError):
            request_size.note_timeout(self._weight(batch))
        elif isinstance(error, TooLargeError) and error.code == "INVALID_ARGUMENT":
            request_size.note_too_many_rows(len(batch))
        elif isinstance(error, TooLargeError):
            request_size.note_too_many_bytes(self._weight(batch))
        logger.info("A request of %d rows failed (%s); sending them in parts", len(batch), error.code)
        yield from self._fill_by_halves(batch)

    def _ask(self, batch: list[int]) -> Steps[list[R]]:
        inputs = self._task.inputs([self._rows[place] for place in batch])
        outputs, version = yield from self._sender.predict(inputs, self._task.signature)
        results = self._task.read(outputs)
        if len(results) != len(batch):
            raise ReplyError(
                f"The model gave {len(results)} rows for {len(batch)}; call it with Client instead."
            )
        for result in results:
            result.version = version
        return results

    def _weight(self, batch: list[int]) -> int:
        return sum(map(self._weights.__getitem__, batch))


class WindowQueue(Generic[R, Started]):
    """Keeps two windows under way, so that the server is never idle and memory is bounded."""

    def __init__(self, first: Window[R], start: Callable[[Steps[None]], Started]) -> None:
        self._filling, self._start = first, start
        self.under_way: deque[tuple[list[R], list[Started]]] = deque()

    def add(self, row: Any) -> Iterator[tuple[list[R], list[Started]]]:
        """Takes a row, or END. Gives each window that is now due: its results, and the work to wait for."""
        if row is END or self._filling.add(row):
            self.under_way.append((self._filling.results, list(map(self._start, self._filling.requests()))))
            self._filling = self._filling.following()
            while len(self.under_way) > (0 if row is END else 1):
                yield self.under_way[0]
                self.under_way.popleft()
