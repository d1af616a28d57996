"""What the page at /ui needs: its files, the model's options, and a model server's predict call.

The page sends what it would send to a model server, so the curl line that it shows works against both.
"""

from collections.abc import Mapping
from dataclasses import asdict
from functools import partial
from importlib.resources import files
from typing import Any
from urllib.parse import quote

import orjson
from aiohttp import web
from grpc import StatusCode

from t2x.client import curl_line
from t2x.client._wire.rest_payload import as_base64
from t2x.server.errors import RequestError
from t2x.server.gateway.backend import Backend
from t2x.server.gateway.fields import read_json
from t2x.server.gateway.origins import public_origin
from t2x.server.gateway.web import Access, Api, Call, Route
from t2x.signatures.contract import DEFAULT_SIGNATURE, DESCRIBE
from t2x.signatures.options import OPTIONS, Option, Value

_FILES = {
    "/ui": ("index.html", "text/html"),
    "/ui/page.js": ("page.js", "text/javascript"),
    "/ui/page.css": ("page.css", "text/css"),
}
_MOST_ROWS = 64


class Page(Api):
    def __init__(self, backend: Backend, search: Mapping[str, Value]) -> None:
        """`search` holds the options that the gateway's flags set, which the page starts from."""
        self._backend, self._search = backend, search
        self.predict_path = f"/v1/models/{backend.name}:predict"
        folder = files("t2x.server.gateway") / "ui"
        self.files = {path: (kind, (folder / name).read_bytes()) for path, (name, kind) in _FILES.items()}

    def routes(self) -> list[Route]:
        return [
            *(Route("GET", path, partial(self._file, path), Access.OPEN) for path in self.files),
            Route("GET", "/ui/model", self._facts, Access.KEY),
            Route("POST", "/ui/curl", self._curl),
            Route("POST", "/v1/models/{name:.+}:predict", self._predict, metric="predict"),
        ]

    async def _file(self, path: str, call: Call) -> web.Response:
        content_type, body = self.files[path]
        return web.Response(body=body, content_type=content_type, charset="utf-8")

    async def _facts(self, call: Call) -> web.Response:
        await self._backend.refresh()
        return web.Response(body=self.facts(), content_type="application/json")

    async def _curl(self, call: Call) -> web.Response:
        body = await call.in_thread(self.curl, public_origin(call.request), call.body)
        return web.Response(body=body, content_type="application/json")

    async def _predict(self, call: Call) -> web.Response:
        call.model = self._backend.name
        if call.request.match_info["name"] not in (call.model, "default"):
            raise RequestError("There is no such model here.", StatusCode.NOT_FOUND)
        return web.Response(
            body=await call.in_thread(self.predict, call.body), content_type="application/json"
        )

    def predict(self, body: bytes | bytearray) -> bytes:
        """A predict request and its answer in the row format, with named inputs and outputs."""
        request = read_json(body)
        signature = request.get("signature_name", DEFAULT_SIGNATURE) if isinstance(request, dict) else None
        if not isinstance(signature, str) or signature not in self._backend.signatures:
            raise RequestError("The request must be an object whose signature_name is one of the model's.")
        names, rows = self._backend.signatures[signature].inputs, request.get("instances")
        is_rows = isinstance(rows, list) and 0 < len(rows) <= _MOST_ROWS
        if not is_rows or not all(isinstance(row, dict) and row.keys() == set(names) for row in rows):
            raise RequestError(
                f"`instances` must hold 1 to {_MOST_ROWS} objects with the keys {', '.join(names)}."
            )
        outputs = self._backend.predict(signature, {name: [row[name] for row in rows] for name in names})
        answers = [dict(zip(outputs, row, strict=True)) for row in zip(*outputs.values(), strict=True)]
        return orjson.dumps({"predictions": answers}, default=as_base64)

    def curl(self, origin: str, body: bytes | bytearray) -> bytes:
        """The line that makes the same predict request."""
        compact = orjson.dumps(read_json(body))
        return orjson.dumps({"line": curl_line(origin + quote(self.predict_path, "/:"), compact)})

    def facts(self) -> bytes:
        """What the form is built from."""
        description = self._backend.description
        options = [
            self._option_facts(OPTIONS[name], default, self._search.get(name, default))
            for name, default in description.defaults.items()
            if name in OPTIONS
        ]
        signatures = {
            name: {key: {"type": spec.dtype.name, "shape": spec.shape} for key, spec in entry.inputs.items()}
            for name, entry in self._backend.signatures.items()
            if name != DESCRIBE.name
        }
        return orjson.dumps(
            {
                "description": description,
                "predict_path": quote(self.predict_path, "/:"),
                "signatures": signatures,
                "default_signature": DEFAULT_SIGNATURE,
                "options": options,
            }
        )

    def _option_facts(self, option: Option, default: Value | None, value: Value | None) -> dict[str, Any]:
        return asdict(option) | {
            "type": option.type.__name__,
            "maximum": option.highest(self._backend.description.limits),
            "default": default,
            "value": value,
        }
