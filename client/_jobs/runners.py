"""Runs the requests of a job side by side, in threads or asyncio tasks, and gives the results in order."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, Collection, Generator, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import chain
from typing import Any, Self, Unpack

from t2x.client._calls.scope import CallScope, CallSettings
from t2x.client._calls.steps import Steps
from t2x.client._client import AsyncClient, Client
from t2x.client._jobs.tasks import Options, R
from t2x.client._jobs.windows import END, JobSettings, MakeTask, Planner, Window, WindowQueue

AsyncRows = Iterable[Any] | AsyncIterable[Any]
_PLANNER_SETTINGS = ("batch_size", "max_in_flight", "patience")


class Stream(Iterator[R]):
    """A job's results, one by one. `chunks` gives them instead in the groups in which they become ready."""

    def __init__(self, chunks: Generator[list[R], None, None]) -> None:
        self.chunks = chunks
        self._results = chain.from_iterable(chunks)

    def __next__(self) -> R:
        return next(self._results)


def split_keywords(
    keywords: Mapping[str, Any], names: Collection[str]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The keywords with these names, and the rest."""
    rest = dict(keywords)
    return {name: rest.pop(name) for name in names if name in rest}, rest


class JobRunner:
    def __init__(self, url: str, model: str, **settings: Unpack[JobSettings]) -> None:
        for_planner, for_client = split_keywords(settings, _PLANNER_SETTINGS)
        self.client = Client(url, model, **for_client)
        self._planner = Planner(self.client.operations, **for_planner)

    def close(self) -> None:
        self.client.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _stream(
        self, make_task: MakeTask[R], rows: Iterable[Any], keywords: Options, scope: CallScope | None = None
    ) -> Stream[R]:
        """A `scope` is that of a call which began before the job."""
        call, options = split_keywords(keywords, CallSettings.__annotations__)
        scope = scope or CallScope(self.client.operations.endpoint, **call)
        window = self.client.run(scope.around(self._planner.start(make_task, rows, options)))
        return Stream(self._chunks(window, iter(rows), scope))

    def _chunks(
        self, window: Window[R], rows: Iterator[Any], scope: CallScope
    ) -> Generator[list[R], None, None]:
        pool = ThreadPoolExecutor(self._planner.max_in_flight, thread_name_prefix="t2x")
        queue = WindowQueue(window, lambda steps: pool.submit(self.client.run, scope.around(steps)))
        try:
            for row in chain(rows, [END]):
                scope.seconds_left()  # the rows may be slow to come
                for results, futures in queue.add(row):
                    for future in futures:
                        # A socket's timeout alone would let a reply that trickles in outlast the call's.
                        while not wait([future], scope.seconds_left()).done:
                            continue
                        future.result()
                    yield results
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


class AsyncJobRunner:
    def __init__(self, url: str, model: str, **settings: Unpack[JobSettings]) -> None:
        for_planner, for_client = split_keywords(settings, _PLANNER_SETTINGS)
        self.client = AsyncClient(url, model, **for_client)
        self._planner = Planner(self.client.operations, **for_planner)

    async def close(self) -> None:
        await self.client.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def _stream(
        self, make_task: MakeTask[R], rows: AsyncRows, keywords: Options, scope: CallScope | None = None
    ) -> AsyncGenerator[R, None]:
        call, options = split_keywords(keywords, CallSettings.__annotations__)
        scope = scope or CallScope(self.client.operations.endpoint, **call)
        window = await self.client.run(scope.around(self._planner.start(make_task, rows, options)))
        slots = asyncio.Semaphore(self._planner.max_in_flight)

        async def run_in_turn(steps: Steps[None]) -> None:
            async with slots:
                await self.client.run(scope.around(steps))

        queue = WindowQueue(window, lambda steps: asyncio.create_task(run_in_turn(steps)))
        try:
            async for row in _each(rows):
                scope.seconds_left()
                for results, tasks in queue.add(row):
                    await asyncio.gather(*tasks)
                    for result in results:
                        yield result
        finally:
            abandoned = [task for _, tasks in queue.under_way for task in tasks]
            for task in abandoned:
                task.cancel()
            await asyncio.gather(*abandoned, return_exceptions=True)


async def _each(rows: AsyncRows) -> AsyncGenerator[Any, None]:
    if isinstance(rows, AsyncIterable):
        async for row in rows:
            yield row
    else:
        for row in rows:
            yield row
    yield END
