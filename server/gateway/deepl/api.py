"""DeepL's routes."""

import asyncio
import hashlib
from collections import Counter
from pathlib import PurePath
from typing import Any

from aiohttp import web
from grpc import StatusCode

from t2x.server.errors import RequestError
from t2x.server.gateway.backend import request_errors
from t2x.server.gateway.deepl.tags import Markup
from t2x.server.gateway.fields import Fields
from t2x.server.gateway.keys import MissingKeyError, WrongKeyError
from t2x.server.gateway.languages import name_of
from t2x.server.gateway.routing import RoutedFile, Routing
from t2x.server.gateway.uploads import Kept, Uploads, no_such_file
from t2x.server.gateway.web import Access, Api, Call, Route, attachment, json_response
from t2x.server.web.admission import OverloadedError

# What no export can do, with the values that ask for nothing.
_UNSUPPORTED = {
    "formality": ("default", "prefer_more", "prefer_less"),
    **dict.fromkeys(("context", "custom_instructions", "glossary_id", "glossary_ids"), ()),
    **dict.fromkeys(("style_id", "translation_memory_id"), ()),
}
# DeepL's own clients refuse EN and PT as targets.
_TARGET_VARIANTS = {
    "en": {"EN-GB": "English (British)", "EN-US": "English (American)"},
    "pt": {"PT-BR": "Portuguese (Brazilian)", "PT-PT": "Portuguese (European)"},
}
_NO_LIMIT = 10**12
_ID_LENGTH = 32
_STATUS_WAIT_SECONDS = 2  # a client that hears "translating" sleeps for five


class DeepL(Api):
    prefixes = ("/v2/", "/v3/")
    key_scheme, key_field = "DeepL-Auth-Key", "auth_key"
    statuses = ((MissingKeyError, 403), (WrongKeyError, 403), (OverloadedError, 429))

    def __init__(self, routing: Routing, uploads: Uploads) -> None:
        self._routing, self._uploads = routing, uploads
        self._characters: Counter[bytes] = Counter()  # by caller

    def routes(self) -> list[Route]:
        lookups = {"/v2/languages": self._languages, "/v2/usage": self._usage}
        return [
            Route("POST", "/v2/translate", self._translate, metric="deepl"),
            Route("POST", "/v2/document", self._upload, Access.KEY, metric="deepl_file"),
            Route("POST", "/v2/document/{id}", self._status, Access.KEY),
            Route("POST", "/v2/document/{id}/result", self._download, Access.KEY),
            *(Route(method, *lookup, Access.KEY) for lookup in lookups.items() for method in ("GET", "POST")),
        ]

    def error_body(self, error: RequestError) -> Any:
        return {"message": str(error)}

    async def _translate(self, call: Call) -> web.Response:
        fields = await call.fields()
        fields.require("text", "target_lang")
        fields.refuse(_UNSUPPORTED)
        texts, markup, echoed = fields.texts("text"), Markup(fields), _echoed(fields)
        is_billed = fields.flag("show_billed_characters")
        masked = await call.at_once_if_small(lambda: list(map(markup.mask, texts)))
        results = await self._routing.texts(
            [each.text for each in masked],
            fields.text("source_lang"),
            fields.text("target_lang"),
            **markup.options,
        )
        call.count_for(results[0].legs)
        self._characters[call.caller] += sum(map(len, texts))
        translations = [
            {
                "detected_source_language": _source_code(result.source or ""),
                "text": sent.restore(result.text) if result.legs else text,
            }
            | ({"billed_characters": len(text)} if is_billed else {})
            | ({"warnings": result.warnings} if result.warnings else {})
            | echoed
            for text, sent, result in zip(texts, masked, results, strict=True)
        ]
        return json_response({"translations": translations})

    async def _languages(self, call: Call) -> web.Response:
        targets = self._routing.models.targets()
        if (await call.fields()).choice("type", "source", "target") != "target":
            codes = dict.fromkeys(map(_source_code, targets))
            return json_response([{"language": code, "name": name_of(code.lower())} for code in codes])
        return json_response(
            [
                {"language": code, "name": name, "supports_formality": False}
                for tag in sorted(set().union(*targets.values()))
                for code, name in _TARGET_VARIANTS.get(tag, {tag.upper(): name_of(tag)}).items()
            ]
        )

    async def _usage(self, call: Call) -> web.Response:
        return json_response({"character_count": self._characters[call.caller], "character_limit": _NO_LIMIT})

    async def _upload(self, call: Call) -> web.Response:
        fields = await call.fields()
        name, data = fields.file("file")
        name = PurePath(fields.text("filename")).name or name
        fields.require("target_lang")
        ending = PurePath(name).suffix.lstrip(".")
        fields.refuse(_UNSUPPORTED | {"output_format": (ending.lower(), ending.upper())})
        languages, caller = (fields.text("source_lang"), fields.text("target_lang")), call.caller
        self._routing.check_file(name, *languages)
        kept = self._uploads.reserve(caller, len(data))

        async def translate() -> None:
            try:
                with request_errors():
                    file = await self._routing.file(name, data, *languages)
            except RequestError as error:
                self._uploads.finish(
                    kept, RequestError(str(error), error.code)
                )  # its traceback holds the file
            else:
                self._uploads.finish(kept, file)
                self._characters[caller] += file.characters

        kept.work = call.carry_on(translate)
        return json_response({"document_id": _document_id(kept.token), "document_key": kept.token})

    async def _status(self, call: Call) -> web.Response:
        kept = await self._document(call)
        if kept.work:
            await asyncio.wait([kept.work], timeout=_STATUS_WAIT_SECONDS)
        state: dict[str, Any] = {"status": "translating"}
        if isinstance(file := kept.outcome, RoutedFile):
            state = {"status": "done", "billed_characters": file.characters}
            state |= {"warnings": file.remarks} if file.remarks else {}
        elif kept.outcome:
            state = {"status": "error", "error_message": str(kept.outcome)}
        return json_response({"document_id": _document_id(kept.token), **state})

    async def _download(self, call: Call) -> web.Response:
        kept = await self._document(call)
        if kept.outcome is None:
            raise RequestError("The document is not ready; ask for its status.", StatusCode.UNAVAILABLE)
        if not isinstance(kept.outcome, RoutedFile):
            raise RequestError(f"The document was not translated: {kept.outcome}")
        self._uploads.drop(kept)
        return attachment(kept.outcome.name, kept.outcome.data)

    async def _document(self, call: Call) -> Kept:
        fields = await call.fields()
        fields.require("document_key")
        kept = self._uploads.find(fields.text("document_key"), call.caller)
        if call.request.match_info["id"] != _document_id(kept.token):
            raise no_such_file()
        return kept


def _document_id(token: str) -> str:
    """It stands in addresses, and so in proxies' logs; the key cannot be worked out from it."""
    return hashlib.sha256(token.encode()).hexdigest()[:_ID_LENGTH].upper()


def _source_code(tag: str) -> str:
    return tag.partition("-")[0].upper()


def _echoed(fields: Fields) -> dict[str, str]:
    """There is one model and one way with tags, so each is whichever was asked for."""
    model_type = fields.choice(
        "model_type", "quality_optimized", "prefer_quality_optimized", "latency_optimized"
    )
    version = fields.choice("tag_handling_version", "v1", "v2") or "v1"
    echoed = {
        "model_type_used": model_type.removeprefix("prefer_"),
        "tag_handling_version": fields.text("tag_handling") and version,
    }
    return {name: value for name, value in echoed.items() if value}
