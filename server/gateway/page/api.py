"""The page's routes."""

import mimetypes
from functools import partial
from importlib.resources import files

import orjson
from aiohttp import web

from t2x.client import curl_line
from t2x.server.gateway.page import translator, wrapped
from t2x.server.gateway.page.catalog import Catalog
from t2x.server.gateway.page.predict import predict
from t2x.server.gateway.routing import Routing
from t2x.server.gateway.web import Access, Api, Call, Route, json_response

_BUILT_IN_TYPES = mimetypes.MimeTypes()  # the system's own table may call a script plain text


class Page(Api):
    def __init__(self, routing: Routing) -> None:
        self._routing, self._models = routing, routing.models
        self._catalog = Catalog(routing.models)
        self._files = {file.name: file.read_bytes() for file in (files(__package__) / "static").iterdir()}

    def routes(self) -> list[Route]:
        return [
            Route("GET", "/", self._index, Access.OPEN),
            Route("GET", "/ui", self._index, Access.OPEN),
            *(Route("GET", f"/ui/{name}", partial(self._file, name), Access.OPEN) for name in self._files),
            Route("GET", "/ui/models", self._list_models, Access.KEY),
            Route("POST", "/ui/route", self._route),
            Route("POST", "/ui/file", self._translate_file, metric="page_file"),
            Route("POST", "/ui/call", self._call, metric="predict"),
            Route("POST", "/ui/curl", self._curl),
            Route("POST", "/v1/models/{name:.+}:predict", self._predict, metric="predict"),
        ]

    async def _index(self, call: Call) -> web.Response:
        # The page's addresses are relative, so it must stand at the top.
        if depth := call.request.path.count("/") - 1:
            return web.Response(status=302, headers={"Location": "../" * depth + "ui"})
        return await self._file("index.html", call)

    async def _file(self, name: str, call: Call) -> web.Response:
        content_type, _ = _BUILT_IN_TYPES.guess_type(name)
        return web.Response(body=self._files[name], content_type=content_type, charset="utf-8")

    async def _list_models(self, call: Call) -> web.Response:
        return json_response(await self._catalog.current(call))

    async def _route(self, call: Call) -> web.Response:
        return json_response(await translator.route(self._routing, await call.fields()))

    async def _translate_file(self, call: Call) -> web.Response:
        return json_response(await translator.translate_file(self._routing, call))

    async def _call(self, call: Call) -> web.Response:
        fields = await call.fields()
        backend = self._models.named(fields.text("model"))
        call.model = backend.name
        return json_response(await call.in_thread(wrapped.call, backend, fields))

    async def _predict(self, call: Call) -> web.Response:
        backend = self._models.named(call.request.match_info["name"])
        call.model = backend.name
        answer = await call.in_thread(lambda: predict(backend, call.json()))
        return web.Response(body=answer, content_type="application/json")

    async def _curl(self, call: Call) -> web.Response:
        """The line that posts this body to `url`. Behind a proxy, only the browser knows that address."""
        url = call.request.query.get("url", "")
        headers = ["Authorization"] * call.request.headers.get("Authorization", "").startswith("Bearer ")
        line = await call.in_thread(lambda: curl_line(url, orjson.dumps(call.json()), header_names=headers))
        return json_response({"line": line})
