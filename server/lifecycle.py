"""The server's life: load the models, open the ports, and on a signal finish the work in hand."""

import asyncio
import logging
import threading

from t2x.server.api.grpc_api import GrpcApi
from t2x.server.api.rest import RestApi
from t2x.server.settings import Settings, address
from t2x.server.versions.repository import Repository
from t2x.server.web.listening import GRACE_SECONDS, http_runner, listen, stop_signal
from t2x.server.web.metrics import Metrics

_log = logging.getLogger(__name__)


def run_server(settings: Settings) -> None:
    """Serves until SIGTERM or SIGINT. Raises SetupError."""
    repository = Repository(settings)
    metrics = Metrics(repository.versions)
    rest, grpc_api = RestApi(repository, metrics, settings), GrpcApi(repository, metrics, settings)
    repository.start()  # with the ports still closed, so that an open port means ready
    stop_watching = threading.Event()
    watcher = threading.Thread(target=repository.watch, args=[stop_watching], name="versions")
    watcher.start()
    try:
        asyncio.run(_serve(rest, grpc_api, settings))
    finally:
        stop_watching.set()
        watcher.join()


async def _serve(rest: RestApi, grpc_api: GrpcApi, settings: Settings) -> None:
    stopped = stop_signal()
    async with http_runner(rest.routes()) as runner:
        grpc_server = grpc_api.listen()
        try:
            if settings.rest_api_port:
                await listen(runner, settings.host, settings.rest_api_port)
            for scheme, port in ("grpc", settings.port), ("http", settings.rest_api_port):
                if port:
                    _log.info("serving on %s://%s", scheme, address(settings.host, port))
            await stopped
        finally:
            grpc_stopped = grpc_server.stop(GRACE_SECONDS)
    grpc_stopped.wait()
