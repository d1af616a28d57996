"""The gateway's HTTP side."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from http import HTTPStatus

import orjson
from aiohttp import web

from t2x.server.admission import Admission, http_status
from t2x.server.errors import RequestError
from t2x.server.gateway.options import Options
from t2x.server.gateway.page import Page
from t2x.server.gateway.translation import Translation
from t2x.server.metrics import DEFAULT_PATH, Metrics

_log = logging.getLogger(__name__)
_TRANSLATE_PATH = "/translator/translate"
_FACTS_PATH = "/ui/model"
_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'",
}


class Routes:
    def __init__(self, translation: Translation, page: Page, options: Options) -> None:
        self._translation = translation
        self._page = page
        self._name = translation.backend.name
        self._metrics = Metrics(lambda _: True)
        self._admission = Admission(options.num_threads, options.max_waiting, options.max_body_bytes)

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        response = await self._route(request, request.path.rstrip("/"))
        response.headers.update(_HEADERS)
        return response

    async def _route(self, request: web.BaseRequest, path: str) -> web.Response:
        posts: dict[str, tuple[str, Callable[[bytes | bytearray], bytes]]] = {
            _TRANSLATE_PATH: ("translate", self._translation.answer),
            self._page.predict_path: ("predict", self._page.predict),
            "/ui/curl": ("curl", partial(self._page.curl, f"{request.scheme}://{request.host}")),
        }
        is_metrics = path in ("/metrics", DEFAULT_PATH)
        if not (path in posts or path in self._page.files or path == _FACTS_PATH or is_metrics):
            return _plain_error(404, f"There is nothing here; POST to {_TRANSLATE_PATH}, or open /ui.")
        allowed = ("POST",) if path in posts else ("GET", "HEAD")
        if request.method not in allowed:
            refusal = _plain_error(405, f"This address takes only {allowed[0]}.")
            refusal.headers["Allow"] = ", ".join(allowed)
            return refusal
        if path in posts:
            return await self._post(request, *posts[path])
        if is_metrics:
            return self._metrics.page()
        if path == _FACTS_PATH:
            facts = await asyncio.to_thread(self._page.facts)
            return web.Response(body=facts, content_type="application/json")
        content_type, body = self._page.files[path]
        return web.Response(body=body, content_type=content_type, charset="utf-8")

    async def _post(
        self, request: web.BaseRequest, api: str, work: Callable[[bytes | bytearray], bytes]
    ) -> web.Response:
        try:
            with nullcontext() if api == "curl" else self._metrics.request(self._name, api, "REST"):
                body = await self._admission.run(request, work)
            return web.Response(body=body, content_type="application/json")
        except RequestError as error:
            status = http_status(error)
            _log.log(
                logging.WARNING if status >= 500 else logging.DEBUG, "Answered a request with %d", status
            )
            if api == "translate":
                return _plain_error(status, str(error))
            return web.Response(
                status=status, body=orjson.dumps({"error": str(error)}), content_type="application/json"
            )


def _plain_error(status: int, message: str) -> web.Response:
    """As OpenNMT words it: plain text that starts with the status."""
    text = f"{status} {HTTPStatus(status).phrase}: {message}\n"
    return web.Response(
        status=status, body=text.encode(errors="replace"), content_type="text/plain", charset="utf-8"
    )
