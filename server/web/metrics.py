"""Prometheus metrics, under the real server's names so that its dashboards carry over."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from aiohttp import web
from prometheus_client import (
    CollectorRegistry,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
    generate_latest,
)

from t2x.server.errors import RequestError

DEFAULT_PATH = "/monitoring/prometheus/metrics"
_COUNT = ":tensorflow:serving:request_count"
_MICROSECONDS = [10 * 1.8**power for power in range(33)]


class Metrics:
    def __init__(self, is_served: Callable[[str], object]) -> None:
        self._is_served = is_served
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        disable_created_metrics()
        # A Counter would gain the suffix _total, so this is a Gauge that `page` declares a counter.
        self._count = Gauge(
            _COUNT,
            "Requests answered.",
            ["model_name", "status"],
            registry=self.registry,
        )
        self._latency = Histogram(
            ":tensorflow:serving:request_latency",
            "Microseconds from a successful request's arrival to its answer.",
            ["model_name", "API", "entrypoint"],
            buckets=_MICROSECONDS,
            registry=self.registry,
        )
        self._runtime = Histogram(
            ":tensorflow:serving:runtime_latency",
            "Microseconds that a successful request spent in the model.",
            ["model_name", "API", "runtime"],
            buckets=_MICROSECONDS,
            registry=self.registry,
        )

    async def page(self, request: web.Request) -> web.Response:
        text = generate_latest(self.registry).decode()
        return web.Response(text=text.replace(f"# TYPE {_COUNT} gauge", f"# TYPE {_COUNT} counter"))

    @contextmanager
    def request(self, model_name: str | Callable[[], str], api: str, entrypoint: str) -> Iterator[None]:
        """A function gives the name of a model that is chosen on the way."""
        status, started = "INTERNAL", time.perf_counter()
        try:
            yield
            status = "OK"
        except RequestError as error:
            status = error.code.name
            raise
        except asyncio.CancelledError:  # the caller hung up
            status = "CANCELLED"
            raise
        finally:
            name = model_name() if callable(model_name) else model_name
            # Callers choose the name, and must not be able to add series without end.
            name = name if self._is_served(name) else ""
            self._count.labels(name, status).inc()
            if status == "OK":
                self._latency.labels(name, api, entrypoint).observe((time.perf_counter() - started) * 1e6)

    @contextmanager
    def runtime(self, model_name: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self._runtime.labels(model_name, "Predict", "TF1").observe((time.perf_counter() - started) * 1e6)
