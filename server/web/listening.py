"""An HTTP port that, on a signal, finishes the requests in hand before it closes."""

import asyncio
import logging
import signal
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.log import server_logger
from aiohttp.typedefs import Handler, Middleware

from t2x.server.errors import SetupError
from t2x.server.settings import address

GRACE_SECONDS = 600
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
_log = logging.getLogger(__name__)


def stop_signal() -> Awaitable[None]:
    """Catches SIGTERM and SIGINT from now on. The result is done at the first; a second one kills."""
    loop = asyncio.get_running_loop()
    stopped = loop.create_future()

    def stop() -> None:
        if stopped.done():
            return
        _log.info("finishing the requests in hand; a second signal stops at once")
        for number in _STOP_SIGNALS:
            loop.remove_signal_handler(number)
            signal.signal(number, signal.SIG_DFL)
        stopped.set_result(None)

    for number in _STOP_SIGNALS:
        loop.add_signal_handler(number, stop)
    return stopped


@asynccontextmanager
async def http_runner(
    routes: Iterable[web.RouteDef],
    *middlewares: Middleware,
    before_sending: Callable[[web.Request, web.StreamResponse], Awaitable[None]] | None = None,
) -> AsyncIterator[web.AppRunner]:
    server_logger.addFilter(_is_our_fault)
    requests = _RequestsInHand()
    app = web.Application(middlewares=[requests.count, *middlewares])
    if before_sending:
        app.on_response_prepare.append(before_sending)
    for route in routes:
        app.router.add_route(route.method, route.path, route.handler, expect_handler=_leave_to_admission)
    # Cancellation drops a waiting request whose caller has gone.
    runner = web.AppRunner(
        app, shutdown_timeout=GRACE_SECONDS, handler_cancellation=True, auto_decompress=False, access_log=None
    )
    await runner.setup()
    try:
        yield runner
    finally:
        for site in runner.sites:
            await site.stop()
        await requests.finish()
        await runner.cleanup()


class _RequestsInHand:
    """aiohttp's own shutdown stops reading from its connections, which strands a body that is on its way."""

    def __init__(self) -> None:
        self._count = 0
        self._is_finishing = False

    @web.middleware
    async def count(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        self._count += 1
        try:
            response = await handler(request)
        finally:
            self._count -= 1
        if self._is_finishing:
            response.force_close()  # or a caller with a kept connection could hold the server up for ever
        return response

    async def finish(self) -> None:
        self._is_finishing = True
        deadline = time.monotonic() + GRACE_SECONDS
        while self._count and time.monotonic() < deadline:
            await asyncio.sleep(0.02)


async def _leave_to_admission(request: web.Request) -> None:
    """A caller that asks before it sends its body is told to go on only once there is room for it."""


async def listen(runner: web.AppRunner, host: str, port: int) -> None:
    try:
        await web.TCPSite(runner, host, port).start()
    except (OSError, UnicodeError) as error:
        raise SetupError(f"cannot serve REST on {address(host, port)}; check that it is free") from error


def _is_our_fault(record: logging.LogRecord) -> bool:
    # aiohttp answers a request that is not HTTP with a 400, and would also log the caller's bytes.
    return not (
        record.exc_info and isinstance(record.exc_info[1], HttpProcessingError | web.RequestPayloadError)
    )
