"""OpenAI's routes."""

import time
from typing import Any

from aiohttp import web

from t2x.server.errors import RequestError
from t2x.server.gateway.backend import Backend
from t2x.server.gateway.fields import FieldError, Fields
from t2x.server.gateway.keys import WrongKeyError
from t2x.server.gateway.models import Models, NoSuchModelError
from t2x.server.gateway.openai import asking
from t2x.server.gateway.openai.replies import ChatReply, CompletionReply
from t2x.server.gateway.web import Access, Api, Call, Route, json_response

_COMPLETION_TOKENS = 16  # OpenAI's default


class OpenAi(Api):
    prefixes = ("/v1/",)

    def __init__(self, models: Models) -> None:
        self._models, self._started = models, int(time.time())

    def routes(self) -> list[Route]:
        return [
            Route("GET", "/v1/models", self._list, Access.KEY),
            Route("GET", "/v1/models/{name:[^/:]+}", self._retrieve, Access.KEY),
            Route("POST", "/v1/completions", self._complete, metric="completions"),
            Route("POST", "/v1/chat/completions", self._chat, metric="chat"),
        ]

    def error_body(self, error: RequestError) -> Any:
        codes = {NoSuchModelError: "model_not_found", WrongKeyError: "invalid_api_key"}
        return {
            "error": {
                "message": str(error),
                "type": "server_error" if self.status(error) >= 500 else "invalid_request_error",
                "param": error.name if isinstance(error, FieldError) else None,
                "code": codes.get(type(error)),
            }
        }

    async def _list(self, call: Call) -> web.Response:
        return json_response({"object": "list", "data": list(map(self._entry, self._models.values()))})

    async def _retrieve(self, call: Call) -> web.Response:
        return json_response(self._entry(self._models.named(call.request.match_info["name"])))

    def _entry(self, backend: Backend) -> dict[str, Any]:
        return {"id": backend.name, "object": "model", "created": self._started, "owned_by": "t2x"}

    async def _complete(self, call: Call) -> web.StreamResponse:
        fields, backend = await self._read(call)
        continues = backend.description.task == "generation"  # an instruction model only answers
        if not (continues or backend.description.can_chat):
            raise FieldError(
                "model", "names no language model; to translate, use /translate or /v2/translate"
            )
        asked = asking.read_request(fields, asking.COMPLETION_PARAMETERS, backend.description.limits)
        prompts, echoes = asking.read_prompts(fields, len(asked.choices)), fields.flag("echo")
        count = asked.num_generate or min(_COMPLETION_TOKENS, backend.description.limits.max_num_generate)
        rows = [(prompt, options) for prompt in prompts for options in asked.choices]
        reply = CompletionReply(backend.name, asked, [(each * continues, each * echoes) for each, _ in rows])
        if asked.streams:
            streams = [
                backend.generator.generate_stream(prompt, count, **options) for prompt, options in rows
            ]
            return await call.events(reply.chunks(streams), b"[DONE]")
        return json_response(reply.whole(await backend.generator.generate(rows, count)))

    async def _chat(self, call: Call) -> web.StreamResponse:
        fields, backend = await self._read(call)
        if not backend.description.can_chat:
            others = "/v1/completions" if backend.description.task == "generation" else "/translate"
            raise FieldError("model", f"names a model that cannot chat; use {others}")
        asked = asking.read_request(fields, asking.CHAT_PARAMETERS, backend.description.limits)
        chat = (asking.read_messages(fields), asked.num_generate)
        reply = ChatReply(backend.name, asked)
        if asked.streams:
            streams = [backend.generator.chat_stream(*chat, **options) for options in asked.choices]
            return await call.events(reply.chunks(streams), b"[DONE]")
        return json_response(
            reply.whole([await backend.generator.chat(*chat, **each) for each in asked.choices])
        )

    async def _read(self, call: Call) -> tuple[Fields, Backend]:
        fields = await call.fields()
        fields.require("model")
        backend = self._models.named(fields.text("model"))
        call.model = backend.name
        return fields, backend
