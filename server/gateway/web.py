"""What an API is made of: its routes, where it expects a key, and how it words a refusal."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote

import orjson
from aiohttp import web

from t2x.server.errors import RequestError
from t2x.server.gateway.backend import request_errors
from t2x.server.gateway.fields import Fields, read_json
from t2x.server.gateway.keys import ANYBODY
from t2x.server.gateway.models import Leg
from t2x.server.web.admission import Admission, http_status

T = TypeVar("T")
_QUICK_TO_PARSE = 2**16  # bytes


class Access(Enum):
    OPEN = auto()  # anybody may call it; it reads no body
    KEY = auto()  # it needs a key, and counts towards the limits on size and load
    WORK = auto()  # as KEY, and it waits for one of the -num_threads turns


class Route(NamedTuple):
    method: str
    path: str
    handler: Callable[["Call"], Awaitable[web.StreamResponse]]
    access: Access = Access.WORK
    metric: str | None = None  # its `API` label, if it is counted


class Api:
    prefixes: tuple[str, ...] = ()  # it words the 404 and 405 of paths that start so
    usual_model = ""  # for the metrics of a call that has chosen none
    key_scheme: str | None = "Bearer"  # in the Authorization header
    key_field: str | None = None  # a parameter that may hold the key instead
    statuses: tuple[tuple[type[RequestError], int], ...] = ()  # where they are not the usual ones

    def routes(self) -> list[Route]:
        raise NotImplementedError

    def status(self, error: RequestError) -> int:
        return dict(self.statuses).get(type(error)) or http_status(error)

    def error_body(self, error: RequestError) -> Any:
        return {"error": str(error)}

    def refusal(self, error: RequestError) -> web.Response:
        return json_response(self.error_body(error), self.status(error))


@dataclass
class Call:
    """One request, once it has been let in."""

    request: web.Request
    api: Api
    admission: Admission
    body: bytes | bytearray = b""
    caller: bytes = ANYBODY  # the same for all who hold one key
    model: str = ""  # the handler sets it, for the metrics
    _fields: Fields | None = None

    def json(self) -> Any:
        return read_json(self.body)

    async def fields(self) -> Fields:
        if self._fields is None:
            content_type, query = (
                self.request.headers.get("Content-Type", ""),
                self.request.rel_url.raw_query_string,
            )
            self._fields = await self.at_once_if_small(lambda: Fields.read(content_type, self.body, query))
        return self._fields

    def count_for(self, legs: Sequence[Leg]) -> None:
        self.model = legs[-1].backend.name if legs else ""

    async def at_once_if_small(self, work: Callable[[], T]) -> T:
        """For work that grows with the body. A thread costs more than a small one does."""
        return work() if len(self.body) < _QUICK_TO_PARSE else await self.in_thread(work)

    async def in_thread(self, work: Callable[..., T], *arguments: Any) -> T:
        return await self.admission.in_thread(work, *arguments)

    def carry_on(self, work: Callable[[], Awaitable[None]]) -> "asyncio.Task[None]":
        """For work that outlasts the answer. It keeps a request's share of the limits, and takes a turn."""
        return self.admission.carry_on(work, len(self.body))

    async def events(self, values: AsyncGenerator[Any, None], last: bytes = b"") -> web.StreamResponse:
        """Server-sent events of JSON. An error before the first has its status; a later one is an event."""
        headers = {"Content-Type": "text/event-stream; charset=utf-8", "X-Accel-Buffering": "no"}
        response = web.StreamResponse(headers=headers)

        async def send(data: bytes) -> None:
            try:
                await response.prepare(self.request)
                await response.write(b"data: " + data + b"\n\n")
            except ConnectionError:  # the caller has gone
                raise asyncio.CancelledError from None

        try:
            with request_errors():
                async with aclosing(values):
                    async for value in values:
                        await send(orjson.dumps(value))
        except RequestError as error:
            if not response.prepared:
                raise
            last = orjson.dumps(self.api.error_body(error))
        if last:
            await send(last)
        return response


def json_response(value: Any, status: int = 200) -> web.Response:
    return web.Response(status=status, body=orjson.dumps(value), content_type="application/json")


def attachment(name: str, data: bytes) -> web.Response:
    """A file to save. A browser never shows it as one of the gateway's own pages."""
    spelled = quote(name, safe="")
    headers = {"Content-Disposition": f"attachment; filename=\"{spelled}\"; filename*=UTF-8''{spelled}"}
    return web.Response(body=data, content_type="application/octet-stream", headers=headers)
