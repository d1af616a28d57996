"""What every request passes before its API sees it: the checks of its site and key, and the limits."""

import logging
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial

from aiohttp import web
from aiohttp.typedefs import Handler
from grpc import StatusCode

from t2x.server.errors import RequestError
from t2x.server.gateway.backend import request_errors
from t2x.server.gateway.keys import Keys
from t2x.server.gateway.origins import Origins
from t2x.server.gateway.web import Access, Api, Call, Route
from t2x.server.web.admission import Admission, MethodError
from t2x.server.web.metrics import Metrics

_log = logging.getLogger(__name__)
_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'",
}


class Guard:
    def __init__(
        self, apis: Sequence[Api], keys: Keys, origins: Origins, admission: Admission, metrics: Metrics
    ) -> None:
        """The first API words the refusal of a path that is nobody's."""
        self._apis, self._keys, self._origins = apis, keys, origins
        self._admission, self._metrics = admission, metrics

    def routes(self) -> list[web.RouteDef]:
        return [
            web.route(method, route.path + "{slashes:/*}", partial(self._answer, api, route))
            for api in self._apis
            for route in api.routes()
            for method in (("GET", "HEAD") if route.method == "GET" else (route.method,))
        ]

    @web.middleware
    async def screen(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Turns other sites' pages away, and words the router's refusals."""
        allowed = {}
        try:
            self._origins.check(request)
            if request.method == "OPTIONS" and "Origin" in request.headers:
                return web.Response(status=204)
            return await handler(request)
        except RequestError as error:
            refused = error
        except web.HTTPNotFound:
            refused = RequestError(
                "There is nothing here; POST to /translator/translate, or open /ui.", StatusCode.NOT_FOUND
            )
        except web.HTTPMethodNotAllowed as error:
            refused = MethodError(f"This address takes only {min(error.allowed_methods)}.")
            allowed = {"Allow": error.headers["Allow"]}
        owner = next((api for api in self._apis if request.path.startswith(api.prefixes)), self._apis[0])
        response = owner.refusal(refused)
        response.headers.update(allowed)
        return response

    async def add_headers(self, request: web.Request, response: web.StreamResponse) -> None:
        for name, value in (_HEADERS | self._origins.headers(request)).items():
            response.headers.setdefault(name, value)

    async def _answer(self, api: Api, route: Route, request: web.Request) -> web.StreamResponse:
        call = Call(request, api, self._admission, model=api.usual_model)
        counted = self._metrics.request(lambda: call.model, route.metric, "REST") if route.metric else None
        try:
            with counted or nullcontext(), request_errors():
                return await (
                    route.handler(call) if route.access is Access.OPEN else self._let_in(call, route)
                )
        except RequestError as error:
            response = api.refusal(error)
            level = logging.WARNING if response.status >= 500 or response.status == 429 else logging.DEBUG
            _log.log(level, "Answered a request with %d", response.status)
            if response.status == 401:
                response.headers["WWW-Authenticate"] = "Bearer"
            return response

    async def _let_in(self, call: Call, route: Route) -> web.StreamResponse:
        """A key is checked before the body is read, unless it is in the body."""
        api, key = call.api, _key_in_header(call)
        field = api.key_field if self._keys.are_needed and not key else None
        place = f"`Authorization: {api.key_scheme} KEY`" if api.key_scheme else f"the parameter {field}"
        if not field:
            call.caller = self._keys.caller(key, place)
        async with self._admission.held(call.request) as call.body:
            if field:
                call.caller = self._keys.caller((await call.fields()).text(field), place)
            async with self._admission.turn if route.access is Access.WORK else nullcontext():
                return await route.handler(call)


def _key_in_header(call: Call) -> str:
    scheme, _, key = call.request.headers.get("Authorization", "").partition(" ")
    return key.strip() if call.api.key_scheme and scheme.lower() == call.api.key_scheme.lower() else ""
