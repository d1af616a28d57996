"""The gateway's HTTP side."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from http import HTTPStatus

import orjson
from aiohttp import web
from aiohttp.typedefs import Handler

from t2x.server.errors import RequestError
from t2x.server.gateway.config.options import Options
from t2x.server.gateway.opennmt.translation import Translation
from t2x.server.gateway.page import Page
from t2x.server.web.admission import Admission, http_status
from t2x.server.web.metrics import DEFAULT_PATH, Metrics

_log = logging.getLogger(__name__)
_TRANSLATE_PATH = "/translator/translate"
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

    def table(self) -> list[web.RouteDef]:
        pages: dict[str, Handler] = {path: partial(_file, *file) for path, file in self._page.files.items()}
        pages |= {"/ui/model": self._facts, "/metrics": self._metrics.page, DEFAULT_PATH: self._metrics.page}
        posts: dict[str, Handler] = {
            _TRANSLATE_PATH: partial(self._post, "translate", self._translation.answer),
            "/v1/models/{name:.+}:predict": self._predict,
            "/ui/curl": self._curl,
        }
        return [
            web.route(method, path + "{slashes:/*}", handler)
            for method, handlers in (("GET", pages), ("HEAD", pages), ("POST", posts))
            for path, handler in handlers.items()
        ]

    async def _facts(self, request: web.Request) -> web.Response:
        return web.Response(body=await asyncio.to_thread(self._page.facts), content_type="application/json")

    async def _predict(self, request: web.Request) -> web.Response:
        if request.match_info["name"] != self._name:
            raise web.HTTPNotFound
        return await self._post("predict", self._page.predict, request)

    async def _curl(self, request: web.Request) -> web.Response:
        return await self._post(
            "curl", partial(self._page.curl, f"{request.scheme}://{request.host}"), request
        )

    async def _post(
        self, api: str, work: Callable[[bytes | bytearray], bytes], request: web.Request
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


@web.middleware
async def as_opennmt_answers(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Words the router's refusals, and keeps every answer from being taken for anything else by a browser."""
    try:
        response = await handler(request)
    except web.HTTPNotFound:
        response = _plain_error(404, f"There is nothing here; POST to {_TRANSLATE_PATH}, or open /ui.")
    except web.HTTPMethodNotAllowed as refusal:
        response = _plain_error(405, f"This address takes only {min(refusal.allowed_methods)}.")
        response.headers["Allow"] = refusal.headers["Allow"]
    response.headers.update(_HEADERS)
    return response


async def _file(content_type: str, body: bytes, request: web.Request) -> web.Response:
    return web.Response(body=body, content_type=content_type, charset="utf-8")


def _plain_error(status: int, message: str) -> web.Response:
    """As OpenNMT words it: plain text that starts with the status."""
    text = f"{status} {HTTPStatus(status).phrase}: {message}\n"
    return web.Response(
        status=status, body=text.encode(errors="replace"), content_type="text/plain", charset="utf-8"
    )
