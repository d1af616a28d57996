"""OpenNMT's one route."""

from http import HTTPStatus

from aiohttp import web

from t2x.server.errors import RequestError
from t2x.server.gateway.opennmt.translation import Translation
from t2x.server.gateway.web import Api, Call, Route


class OpenNmt(Api):
    def __init__(self, translation: Translation) -> None:
        self._translation = translation
        self.usual_model = translation.backend.name

    def routes(self) -> list[Route]:
        return [Route("POST", "/translator/translate", self._translate, metric="translate")]

    def refusal(self, error: RequestError) -> web.Response:
        """Plain text that starts with the status."""
        status = self.status(error)
        body = f"{status} {HTTPStatus(status).phrase}: {error}\n".encode(errors="replace")
        return web.Response(status=status, body=body, content_type="text/plain", charset="utf-8")

    async def _translate(self, call: Call) -> web.Response:
        body = await call.in_thread(self._translation.answer, call.body)
        return web.Response(body=body, content_type="application/json")
