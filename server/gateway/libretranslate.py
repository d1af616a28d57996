"""LibreTranslate's API."""

from typing import Any
from urllib.parse import quote

from aiohttp import web

from t2x.client._languages import language_of
from t2x.server.gateway.keys import MissingKeyError, WrongKeyError
from t2x.server.gateway.languages import ENGLISH, name_of
from t2x.server.gateway.origins import public_origin
from t2x.server.gateway.routing import FILE_ENDINGS, Routed, RoutedFile, Routing
from t2x.server.gateway.uploads import Uploads, no_such_file
from t2x.server.gateway.web import Access, Api, Call, Route, attachment, json_response
from t2x.server.web.admission import OverloadedError


class LibreTranslate(Api):
    prefixes = ("/translate", "/languages", "/detect", "/download_file", "/frontend", "/suggest")
    key_scheme, key_field = None, "api_key"
    statuses = ((MissingKeyError, 400), (WrongKeyError, 403), (OverloadedError, 429))

    def __init__(self, routing: Routing, uploads: Uploads, needs_key: bool) -> None:
        self._routing, self._uploads, self._needs_key = routing, uploads, needs_key

    def routes(self) -> list[Route]:
        return [
            Route("POST", "/translate", self._translate, metric="libretranslate"),
            Route("POST", "/translate_file", self._translate_file, metric="libretranslate_file"),
            Route("POST", "/detect", self._detect),
            Route("GET", "/languages", self._languages, Access.OPEN),
            Route("POST", "/languages", self._languages, Access.OPEN),
            Route("GET", "/frontend/settings", self._settings, Access.OPEN),
            # Its clients send no key here: the address itself is the sender's secret.
            Route("GET", r"/download_file/{token:\w+}.{name:.*}", self._download, Access.OPEN),
        ]

    async def _translate(self, call: Call) -> web.Response:
        fields = await call.fields()
        fields.require("q", "target")
        alternatives = fields.number("alternatives") or 0
        results = await self._routing.texts(
            fields.texts("q"),
            fields.text("source"),
            fields.text("target"),
            format=fields.choice("format", "text", "html") or None,
            at_most=alternatives + 1,
        )
        call.count_for(results[0].legs)
        columns: dict[str, list[Any]] = {"translatedText": [result.text for result in results]}
        if results[0].confidence is not None:
            columns["detectedLanguage"] = [_detection(each.source, each.confidence) for each in results]
        if alternatives:
            columns["alternatives"] = list(map(_others, results))
        if any(result.warnings for result in results):
            columns["warnings"] = [result.warnings for result in results]
        is_batch = isinstance(fields.values["q"], list)
        return json_response({name: column if is_batch else column[0] for name, column in columns.items()})

    async def _translate_file(self, call: Call) -> web.Response:
        fields = await call.fields()
        upload = fields.file("file")
        fields.require("target")
        kept = self._uploads.reserve(call.caller, len(upload.data))
        try:
            file = await self._routing.file(*upload, fields.text("source"), fields.text("target"))
        except BaseException:
            self._uploads.drop(kept)
            raise
        self._uploads.finish(kept, file)
        call.count_for(file.legs)
        url = f"{public_origin(call.request)}/download_file/{kept.token}.{quote(file.name, safe='')}"
        return json_response(
            {"translatedFileUrl": url} | ({"warnings": file.remarks} if file.remarks else {})
        )

    async def _download(self, call: Call) -> web.Response:
        file = self._uploads.find(call.request.match_info["token"]).outcome
        if not isinstance(file, RoutedFile):
            raise no_such_file()
        return attachment(file.name, file.data)

    async def _detect(self, call: Call) -> web.Response:
        fields = await call.fields()
        fields.require("q")
        [found] = await self._routing.detect(["\n".join(fields.texts("q"))])
        return json_response([_detection(*found)])

    async def _languages(self, call: Call) -> web.Response:
        targets = self._routing.models.targets()
        tags = sorted(set(targets).union(*targets.values()))
        return json_response([_language(tag) | {"targets": targets.get(tag, [])} for tag in tags])

    async def _settings(self, call: Call) -> web.Response:
        """Several clients read this before their first translation."""
        target = self._routing.models.first.targets.default or ENGLISH
        return json_response(
            {
                "charLimit": -1,
                "frontendTimeout": 500,
                "apiKeys": self._needs_key,
                "keyRequired": self._needs_key,
                "suggestions": False,
                "filesTranslation": True,
                "supportedFilesFormat": FILE_ENDINGS,
                "language": {"source": {"code": "auto", "name": "Auto Detect"}, "target": _language(target)},
            }
        )


def _language(code: str) -> dict[str, Any]:
    return {"code": language_of(code), "name": name_of(language_of(code))}


def _detection(language: str | None, confidence: float | None) -> dict[str, Any]:
    return {"confidence": round(100 * (confidence or 0.0), 1), "language": language}


def _others(result: Routed) -> list[str]:
    return [text for text in dict.fromkeys(each.text for each in result.alternatives) if text != result.text]
