"""The server's life: load the models, open the ports, and on a signal finish the work in hand."""

import asyncio
import logging
import signal
import threading

from aiohttp import web

from t2x.server.errors import SetupError
from t2x.server.grpc_api import GrpcApi
from t2x.server.metrics import Metrics
from t2x.server.repository import Repository
from t2x.server.rest import RestApi
from t2x.server.settings import Settings

_log = logging.getLogger(__name__)
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
_GRACE_SECONDS = 600


def run_server(settings: Settings) -> None:
    """Serves until SIGTERM or SIGINT. Raises SetupError."""
    repository = Repository(settings)
    metrics = Metrics(repository)
    rest, grpc_api = RestApi(repository, metrics, settings), GrpcApi(repository, metrics, settings)
    repository.start()  # with the ports still closed, so that an open port means ready
    stop_watching = threading.Event()
    threading.Thread(target=repository.watch, args=[stop_watching], name="versions", daemon=True).start()
    try:
        asyncio.run(_serve(rest, grpc_api, settings))
    finally:
        stop_watching.set()


async def _serve(rest: RestApi, grpc_api: GrpcApi, settings: Settings) -> None:
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    for number in _STOP_SIGNALS:
        loop.add_signal_handler(number, stop.set)
    # Cancellation drops a waiting request whose caller has gone.
    http = web.Server(rest.handle, handler_cancellation=True, auto_decompress=False, access_log=None)
    runner = web.ServerRunner(http, shutdown_timeout=_GRACE_SECONDS)
    await runner.setup()
    grpc_server = grpc_api.listen()
    try:
        if settings.rest_api_port:
            await _listen(runner, settings)
        for scheme, port in ("grpc", settings.port), ("http", settings.rest_api_port):
            if port:
                _log.info("serving on %s://%s", scheme, settings.address(port))
        await stop.wait()
        _log.info("finishing the requests in hand; a second signal stops at once")
        for number in _STOP_SIGNALS:
            loop.remove_signal_handler(number)
            signal.signal(number, signal.SIG_DFL)
    finally:
        grpc_stopped = grpc_server.stop(_GRACE_SECONDS)
        await runner.cleanup()
        grpc_stopped.wait()


async def _listen(runner: web.ServerRunner, settings: Settings) -> None:
    try:
        await web.TCPSite(runner, settings.host, settings.rest_api_port).start()
    except OSError as error:
        address = settings.address(settings.rest_api_port)
        raise SetupError(f"cannot serve REST on {address}; check that it is free") from error
