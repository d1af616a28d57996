"""Takes HTTP requests in, within limits on their size and number, and works on them in threads."""

import asyncio
import gzip
import io
import zlib
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, TypeVar

from aiohttp import web
from grpc import StatusCode

from t2x.server.errors import RequestError, only_request_errors

T = TypeVar("T")
_HTTP_STATUS = {
    StatusCode.INVALID_ARGUMENT: 400,
    StatusCode.FAILED_PRECONDITION: 400,
    StatusCode.OUT_OF_RANGE: 400,
    StatusCode.UNAUTHENTICATED: 401,
    StatusCode.PERMISSION_DENIED: 403,
    StatusCode.NOT_FOUND: 404,
    StatusCode.ALREADY_EXISTS: 409,
    StatusCode.ABORTED: 409,
    StatusCode.RESOURCE_EXHAUSTED: 429,
    StatusCode.CANCELLED: 499,
    StatusCode.UNIMPLEMENTED: 501,
    StatusCode.UNAVAILABLE: 503,
    StatusCode.DEADLINE_EXCEEDED: 504,
}
_LARGEST_BODIES_HELD = 4
_BODY_SILENCE_SECONDS = 60


class _TooLargeError(RequestError):
    def __init__(self, limit: int, flag: str) -> None:
        super().__init__(f"The request is larger than {limit} bytes; split it, or raise {flag}")


class MethodError(RequestError):
    """The path takes another method."""


class OverloadedError(RequestError):
    def __init__(self, message: str = "The server has too many requests waiting; try again later") -> None:
        super().__init__(message, StatusCode.UNAVAILABLE)


def http_status(error: RequestError) -> int:
    return {_TooLargeError: 413, MethodError: 405}.get(type(error)) or _HTTP_STATUS.get(error.code, 500)


class Admission:
    def __init__(self, threads: int, max_waiting: int, max_body_bytes: int, size_flag: str) -> None:
        """`size_flag` is the command's flag for `max_body_bytes`."""
        self.turn = asyncio.Semaphore(threads)  # for work that needs no thread, and must wait all the same
        self._workers = ThreadPoolExecutor(threads, "rest")
        self._max_requests = threads + max_waiting
        self._max_body_bytes, self._size_flag = max_body_bytes, size_flag
        self._requests_held = 0
        self._bytes_held = 0

    async def run(self, request: web.BaseRequest, work: Callable[[bytes | bytearray], bytes]) -> bytes:
        """Reads the body and queues `work` on it. Raises RequestError."""
        async with self.held(request) as body:
            with only_request_errors():
                return await self.in_thread(work, body)

    @asynccontextmanager
    async def held(self, request: web.BaseRequest) -> AsyncIterator[bytes | bytearray]:
        """Reads the body, and counts the request until the block ends. Raises RequestError."""
        self._check_size(request.content_length or 0)
        if self._requests_held >= self._max_requests:
            raise OverloadedError
        if request.headers.get("Expect", "").lower() == "100-continue":  # curl waits a second without it
            await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        body = bytearray()
        self._count(1, 0)
        try:
            while chunk := await _next_chunk(request):
                self._extend(body, chunk)
            if request.headers.get("Content-Encoding", "").lower() == "gzip":
                inflated = await self.in_thread(_inflate, body, self._max_body_bytes)
                self._count(0, -len(body))
                body.clear()
                self._extend(body, inflated)
                del inflated
            yield body
        finally:
            self._count(-1, -len(body))

    async def in_thread(self, work: Callable[..., T], *arguments: Any) -> T:
        waiting = [partial(work, *arguments)]
        job = self._workers.submit(lambda: waiting[0]())
        try:
            return await asyncio.wrap_future(job)
        finally:
            if job.cancel():  # its caller has gone, but it stays in the queue until a thread is free
                waiting.clear()

    def carry_on(self, work: Callable[[], Awaitable[None]], size: int) -> "asyncio.Task[None]":
        """Runs what a request of this size has left to do after its answer, as if it were still in hand."""

        async def in_turn() -> None:
            async with self.turn:
                await work()

        self._count(1, size)
        task = asyncio.create_task(in_turn())
        task.add_done_callback(lambda _: self._count(-1, -size))
        return task

    def _count(self, requests: int, size: int) -> None:
        self._requests_held += requests
        self._bytes_held += size

    def _check_size(self, size: int) -> None:
        if size > self._max_body_bytes:
            raise _TooLargeError(self._max_body_bytes, self._size_flag)

    def _extend(self, body: bytearray, chunk: bytes) -> None:
        body += chunk
        self._count(0, len(chunk))
        self._check_size(len(body))
        if self._bytes_held > _LARGEST_BODIES_HELD * self._max_body_bytes:
            raise OverloadedError


async def _next_chunk(request: web.BaseRequest) -> bytes:
    try:
        async with asyncio.timeout(_BODY_SILENCE_SECONDS):
            return await request.content.readany()
    except (TimeoutError, web.RequestPayloadError):
        raise RequestError("The request's body did not arrive whole") from None


def _inflate(body: bytes | bytearray, limit: int) -> bytes:
    """Stops one byte past the limit."""
    try:
        return gzip.GzipFile(fileobj=io.BytesIO(body)).read(limit + 1)
    except (OSError, EOFError, zlib.error):
        raise RequestError("The request says Content-Encoding: gzip, but its body is not gzip") from None
