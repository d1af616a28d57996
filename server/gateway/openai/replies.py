"""The client's results, as OpenAI's objects: whole, or as the chunks of a stream."""

import secrets
import time
from collections.abc import AsyncGenerator, Sequence
from typing import Any

from t2x.client import AsyncTextStream, Generation, RowError
from t2x.server.gateway.backend import row_error
from t2x.server.gateway.openai.asking import Asked

Json = dict[str, Any]


class _Reply:
    id_prefix: str
    kind: str
    chunk_kind: str

    def __init__(self, model: str, asked: Asked) -> None:
        self._asked = asked
        self._head = {
            "id": self.id_prefix + secrets.token_hex(12),
            "created": int(time.time()),
            "model": model,
        }

    def whole(self, results: Sequence[Generation]) -> Json:
        if error := next((result.error for result in results if result.error), None):
            raise row_error("The prompt", error)
        choices = [
            _choice(index, self._content(index, result.text), result) for index, result in enumerate(results)
        ]
        return self._head | {"object": self.kind, "choices": choices, "usage": self._usage(results)}

    async def chunks(self, streams: Sequence[AsyncTextStream]) -> AsyncGenerator[Json, None]:
        """One choice after the other."""
        head = (
            self._head | {"object": self.chunk_kind} | ({"usage": None} if self._asked.streams_usage else {})
        )
        results = []
        for index, stream in enumerate(streams):
            try:
                first = await anext(stream, "")  # before any chunk, so that a refusal has its status
                for content in self._opening(index, first):
                    yield head | {"choices": [_choice(index, content)]}
                async for piece in stream:
                    yield head | {"choices": [_choice(index, self._piece(piece))]}
            except RowError as error:
                raise row_error("The prompt", str(error)) from None
            assert stream.result
            results.append(stream.result)
            yield head | {"choices": [_choice(index, self._piece(""), stream.result)]}
        if self._asked.streams_usage:
            yield head | {"choices": [], "usage": self._usage(results)}

    def _usage(self, results: Sequence[Generation]) -> Json | None:
        """A prompt counts once for all its choices. The first exports count no tokens."""
        if results[0].prompt_tokens is None:
            return None
        read = sum(result.prompt_tokens or 0 for result in results[:: len(self._asked.choices)])
        written = sum(result.completion_tokens or 0 for result in results)
        return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}

    def _content(self, index: int, text: str) -> Json:
        raise NotImplementedError

    def _opening(self, index: int, first_piece: str) -> list[Json]:
        raise NotImplementedError

    def _piece(self, text: str) -> Json:
        raise NotImplementedError


class CompletionReply(_Reply):
    id_prefix, kind, chunk_kind = "cmpl-", "text_completion", "text_completion"

    def __init__(self, model: str, asked: Asked, starts: Sequence[tuple[str, str]]) -> None:
        """For each choice, what the model's text starts with and what the answer is to start with."""
        super().__init__(model, asked)
        self._starts = starts

    def _content(self, index: int, text: str) -> Json:
        repeated, echoed = self._starts[index]
        return {"text": echoed + text.removeprefix(repeated)}

    def _opening(self, index: int, first_piece: str) -> list[Json]:
        return [self._content(index, first_piece)]

    def _piece(self, text: str) -> Json:
        return {"text": text}


class ChatReply(_Reply):
    id_prefix, kind, chunk_kind = "chatcmpl-", "chat.completion", "chat.completion.chunk"

    def _content(self, index: int, text: str) -> Json:
        return {"message": {"role": "assistant", "content": text, "refusal": None}}

    def _opening(self, index: int, first_piece: str) -> list[Json]:
        return [{"delta": {"role": "assistant", "content": ""}}, self._piece(first_piece)]

    def _piece(self, text: str) -> Json:
        return {"delta": {"content": text} if text else {}}


def _choice(index: int, content: Json, finished: Generation | None = None) -> Json:
    reason = (finished.finish_reason or "stop") if finished else None
    return {"index": index, **content, "logprobs": None, "finish_reason": reason}
