"""/health and /metrics."""

import asyncio

from aiohttp import web

from t2x.server.gateway.models import Models
from t2x.server.gateway.web import Access, Api, Call, Route, json_response
from t2x.server.web.metrics import DEFAULT_PATH, Metrics


class Monitoring(Api):
    def __init__(self, models: Models, metrics: Metrics) -> None:
        self._models, self._metrics = models, metrics
        self._check: asyncio.Future[list[bool]] | None = None

    def routes(self) -> list[Route]:
        pages = {"/health": self._health, "/metrics": self._figures, DEFAULT_PATH: self._figures}
        return [Route("GET", path, handler, Access.OPEN) for path, handler in pages.items()]

    async def _health(self, call: Call) -> web.Response:
        # Callers share a check that is under way, so that no number of them can burden the model server.
        if self._check is None or self._check.done():
            self._check = asyncio.gather(*(backend.refresh() for backend in self._models.values()))
        answers = await asyncio.shield(self._check)
        states = {name: _state(answered) for name, answered in zip(self._models, answers, strict=True)}
        return json_response({"status": _state(all(answers)), "models": states}, 200 if all(answers) else 503)

    async def _figures(self, call: Call) -> web.Response:
        return await self._metrics.page(call.request)


def _state(answers: bool) -> str:
    return "ok" if answers else "unavailable"
