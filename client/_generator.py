"""Continues text and holds conversations with a served language model."""

from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar, Unpack

from t2x.client._calls.scope import CallScope, CallSettings
from t2x.client._client import AsyncClient, Client
from t2x.client._jobs.answer import Pieces, Question, whole_answer
from t2x.client._jobs.generating import generation_task
from t2x.client._jobs.runners import AsyncJobRunner, JobRunner, Stream, split_keywords
from t2x.client._jobs.tasks import Options, TextRow
from t2x.client._jobs.windows import Planner
from t2x.client._results import Generation
from t2x.signatures.chat import Message
from t2x.signatures.options import SampleOptions

AnyClient = TypeVar("AnyClient", Client, AsyncClient)


class _Keywords(SampleOptions, CallSettings):
    pass


def _question(
    prompt: object, num_generate: int | None, keywords: Options, *, is_chat: bool
) -> tuple[Question, dict[str, Any]]:
    """And the settings of the call."""
    call, options = split_keywords(keywords, CallSettings.__annotations__)
    return Question(prompt, options | {"num_generate": num_generate}, is_chat), call


class _TextStream(Generic[AnyClient]):
    def __init__(self, client: AnyClient, planner: Planner, question: Question, call: dict[str, Any]) -> None:
        self._client: AnyClient = client
        self._scope = CallScope(client.operations.endpoint, **call)
        self._pieces = Pieces(planner, question)

    @property
    def result(self) -> Generation | None:
        """The whole answer, once its last piece has been taken."""
        return self._pieces.result


class TextStream(_TextStream[Client], Iterator[str]):
    """An answer's text as it is made. The model works only while a piece is waited for."""

    def __next__(self) -> str:
        if piece := self._client.run(self._scope.around(self._pieces.next())):
            return piece
        raise StopIteration


class AsyncTextStream(_TextStream[AsyncClient], AsyncIterator[str]):
    """`TextStream` for asyncio."""

    async def __anext__(self) -> str:
        if piece := await self._client.run(self._scope.around(self._pieces.next())):
            return piece
        raise StopAsyncIteration


class Generator(JobRunner):
    """Answers jobs of any size, row by row in input order. A row that fails does not stop the rest."""

    def generate(
        self, start_strings: Iterable[TextRow], num_generate: int | None = None, **options: Unpack[_Keywords]
    ) -> list[Generation]:
        """Adds `num_generate` tokens to each start string; by default, as many as the model's own default."""
        return list(self.stream(start_strings, num_generate, **options))

    def stream(
        self, start_strings: Iterable[TextRow], num_generate: int | None = None, **options: Unpack[_Keywords]
    ) -> Stream[Generation]:
        """`generate` in constant memory: reads a bounded way ahead of the results that were taken."""
        return self._stream(generation_task, start_strings, {**options, "num_generate": num_generate})

    def generate_stream(
        self, start: str, num_generate: int | None = None, **options: Unpack[_Keywords]
    ) -> TextStream:
        """Joined, the pieces are the `text` that `generate` gives, so the first begins with `start`."""
        return TextStream(self.client, self._planner, *_question(start, num_generate, options, is_chat=False))

    def chat(
        self, messages: Sequence[Message], num_generate: int | None = None, **options: Unpack[_Keywords]
    ) -> Generation:
        """The assistant's next message. Each of the `messages` has a `role` and a `content`."""
        question, call = _question(messages, num_generate, options, is_chat=True)
        return self.client.run(whole_answer(self._planner, question), **call)

    def chat_stream(
        self, messages: Sequence[Message], num_generate: int | None = None, **options: Unpack[_Keywords]
    ) -> TextStream:
        """Joined, the pieces are the `text` that `chat` gives."""
        return TextStream(
            self.client, self._planner, *_question(messages, num_generate, options, is_chat=True)
        )


class AsyncGenerator(AsyncJobRunner):
    """`Generator` for asyncio."""

    async def generate(
        self,
        start_strings: Iterable[TextRow] | AsyncIterable[TextRow],
        num_generate: int | None = None,
        **options: Unpack[_Keywords],
    ) -> list[Generation]:
        return [result async for result in self.stream(start_strings, num_generate, **options)]

    def stream(
        self,
        start_strings: Iterable[TextRow] | AsyncIterable[TextRow],
        num_generate: int | None = None,
        **options: Unpack[_Keywords],
    ) -> AsyncIterator[Generation]:
        return self._stream(generation_task, start_strings, {**options, "num_generate": num_generate})

    def generate_stream(
        self, start: str, num_generate: int | None = None, **options: Unpack[_Keywords]
    ) -> AsyncTextStream:
        asked = _question(start, num_generate, options, is_chat=False)
        return AsyncTextStream(self.client, self._planner, *asked)

    async def chat(
        self, messages: Sequence[Message], num_generate: int | None = None, **options: Unpack[_Keywords]
    ) -> Generation:
        question, call = _question(messages, num_generate, options, is_chat=True)
        return await self.client.run(whole_answer(self._planner, question), **call)

    def chat_stream(
        self, messages: Sequence[Message], num_generate: int | None = None, **options: Unpack[_Keywords]
    ) -> AsyncTextStream:
        asked = _question(messages, num_generate, options, is_chat=True)
        return AsyncTextStream(self.client, self._planner, *asked)
