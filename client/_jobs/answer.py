"""One answer, to a start string or a conversation, asked for whole or piece by piece, as steps.

A model server cannot stream, and keeps nothing between calls. So each call brings the prompt and the tokens
so far, which the model reads again, many times faster than it wrote them, and then adds some more.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from t2x.client._calls.steps import Steps
from t2x.client._errors import InputError, ReplyError, RowError
from t2x.client._jobs.generating import generation_task, read_generations
from t2x.client._jobs.option_check import checked_options
from t2x.client._jobs.sender import Sender
from t2x.client._jobs.tasks import Options, offers, text_size
from t2x.client._jobs.windows import Planner
from t2x.client._results import FailedGeneration, Generation
from t2x.signatures import contract
from t2x.signatures.chat import ChatError, Message, check_messages
from t2x.signatures.description import Description
from t2x.signatures.options import CHAT_OPTIONS, NUM_GENERATE, as_texts, encode_options

_FIRST_STEPS = 4
_MOST_STEPS = 512  # so that no call nears a timeout, or runs on for long after its caller has gone
_SHORT_PROMPT = 100  # tokens that take about as long to read as ten take to write


@dataclass(frozen=True)
class Question:
    prompt: Any  # a start string or messages, not yet checked
    options: Options
    is_chat: bool


def whole_answer(planner: Planner, question: Question) -> Steps[Generation]:
    _, answer = yield from _begin(planner, question, streams=False)
    return answer


class Pieces:
    """An answer's text as it becomes certain."""

    def __init__(self, planner: Planner, question: Question) -> None:
        self._planner, self._question = planner, question
        self._calls: _Resumable | None = None
        self._given = ""
        self.result: Generation | None = None

    def next(self) -> Steps[str]:
        """Empty only at the end. Raises RowError for an answer that fails."""
        while self.result is None:
            if self._calls:
                answer = yield from self._calls.go_on()
            else:
                self._calls, answer = yield from _begin(self._planner, self._question, streams=True)
            if answer.error:
                self.result = answer
                raise RowError(answer.error)
            if not answer.text.startswith(self._given):
                raise ReplyError(
                    "A version with other tokens took over in the middle of the answer; ask again."
                )
            if self._calls and not answer.finish_reason:
                certain = self._calls.certain_part(answer.text)
            else:
                certain, self.result = answer.text, answer
            if piece := certain[len(self._given) :]:
                self._given = certain
                return piece
        return ""


class _Resumable:
    """The calls to `resume` for one answer. Without `streams`, the first makes all of it."""

    def __init__(
        self, sender: Sender, description: Description, prompt: str, question: Question, streams: bool
    ) -> None:
        given = checked_options(question.options, CHAT_OPTIONS, description.limits)
        settled = {**description.defaults, **given}
        self._sender = sender
        self._left = max(settled[NUM_GENERATE.name], 1)
        self._steps = _FIRST_STEPS if streams else self._left
        self._inputs = {"prompt": prompt, "is_chat": int(question.is_chat), "options": encode_options(given)}
        self._tokens = ""
        self._stops = as_texts(settled["stop"])
        self._start = "" if question.is_chat else prompt

    def go_on(self) -> Steps[Generation]:
        """The answer as far as it has come. It has a `finish_reason` once it is whole."""
        # A call for the last few tokens would cost more than it saves.
        steps = self._left if 2 * self._left < 3 * self._steps else self._steps
        row = self._inputs | {"tokens": self._tokens, "steps": steps}
        outputs, version = yield from self._sender.predict(
            {name: [value] for name, value in row.items()}, contract.RESUME.name
        )
        (answer,) = read_generations(outputs)
        answer.version = version
        self._tokens, self._left = outputs["tokens"][0], self._left - steps
        # The longer the prompt takes to read again, the fewer calls can be afforded.
        growth = 2 + ((answer.prompt_tokens or 0) / _SHORT_PROMPT) ** 2
        self._steps = min(round(steps * growth), _MOST_STEPS)
        return answer

    def certain_part(self, text: str) -> str:
        """Without what later tokens may make into a whole character, or into a stop text."""
        added = text.removeprefix(self._start).rstrip("\ufffd")
        begun = (size for stop in self._stops for size in range(1, len(stop)) if added.endswith(stop[:size]))
        return self._start + added[: len(added) - max(begun, default=0)]


def _begin(
    planner: Planner, question: Question, streams: bool
) -> Steps[tuple[_Resumable | None, Generation]]:
    """Makes the first call. A model that cannot resume an answer gives all of it."""
    sender, metadata, description = yield from planner.meet_model()
    task = generation_task(question.options, metadata, description)
    if question.is_chat and not (description and description.can_chat):
        raise InputError(
            f"Model {metadata.name!r} has no chat template; call generate, or export one that has."
        )
    try:
        prompt = _render(question.prompt, description) if question.is_chat else question.prompt
        text_size(prompt, task.limits)
    except (ChatError, InputError) as error:
        return None, FailedGeneration(str(error))
    if description and offers(metadata, contract.RESUME):
        calls = _Resumable(sender, description, prompt, question, streams)
        return calls, (yield from calls.go_on())
    outputs, version = yield from sender.predict(task.inputs([task.prepare(prompt)[0]]), task.signature)
    (answer,) = task.read(outputs)
    answer.version = version
    return None, answer


def _render(messages: Sequence[Message], description: Description | None) -> str:
    if description and description.chat:
        return description.chat.render(messages)
    check_messages(messages)  # an instruction model knows no roles
    return "\n\n".join(message["content"] for message in messages)
