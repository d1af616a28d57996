"""A checkpoint's chat template, which turns a conversation into the prompt that the model was trained on.

A prompt spells the model's control tokens out, and so may a message. To tell them apart, each one in a
message gets ESCAPE in front, as does ESCAPE itself. An export finds no token across the character
that follows the mark.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any, NoReturn

from jinja2 import Template, TemplateError, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

ESCAPE = "\ufdd0"  # one of the characters that Unicode keeps for a program's own use
ROLES = ("system", "user", "assistant", "tool")

Message = Mapping[str, Any]  # a role and its content, and whatever else the template reads


class ChatError(ValueError):
    """The messages make no prompt."""


@dataclass(frozen=True)
class ChatTemplate:
    source: str  # in Jinja
    variables: Mapping[str, str | bool] = field(default_factory=dict)  # such as bos_token
    control_tokens: Sequence[str] = ()

    def render(self, messages: Sequence[Message]) -> str:
        """The prompt that asks for the assistant's next message. Raises ChatError."""
        check_messages(messages)
        try:
            escaped = self._escaped(messages)
            return self._template.render(
                self.variables, messages=escaped, add_generation_prompt=True, tools=None, documents=None
            )
        except Exception as error:  # a template is a program, and can fail in any way
            reason = " ".join(str(error).split()).rstrip(".")
            raise ChatError(f"The model's chat template refuses these messages: {reason}.") from error

    def _escaped(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._escaped_text(value)
        if isinstance(value, Mapping):
            return {self._escaped(key): self._escaped(item) for key, item in value.items()}
        return list(map(self._escaped, value)) if isinstance(value, Sequence) else value

    def _escaped_text(self, text: str) -> str:
        text = self._needs_escape.sub(ESCAPE + r"\g<0>", text)
        # It may also end in the start of a control token, for the next text to complete.
        if (trimmed := text.rstrip()).endswith(self._token_starts):
            return trimmed[:-1] + ESCAPE + text[len(trimmed) - 1 :]
        return text

    @cached_property
    def _needs_escape(self) -> re.Pattern[str]:
        return re.compile("|".join(map(re.escape, [ESCAPE, *self.control_tokens])))

    @cached_property
    def _token_starts(self) -> tuple[str, ...]:
        return tuple({token[:end] for token in self.control_tokens for end in range(1, len(token))})

    @cached_property
    def _template(self) -> Template:
        """With the settings and names that Transformers gives a template."""
        sandbox = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=[loopcontrols, _GenerationTag]
        )
        sandbox.filters["tojson"] = lambda value, **how: json.dumps(value, **{"ensure_ascii": False, **how})
        functions = {"raise_exception": _refuse, "strftime_now": lambda form: datetime.now().strftime(form)}
        return sandbox.from_string(self.source, functions)


def check_messages(messages: object) -> None:
    """Raises ChatError unless this is a conversation."""
    example = '{"role": "user", "content": "Hello"}'
    if isinstance(messages, str | bytes) or not isinstance(messages, Sequence) or not messages:
        got = "empty" if messages in ([], ()) else f"of type {type(messages).__name__}"
        raise ChatError(f"messages is {got}; expected a list such as [{example}].")
    for number, message in enumerate(messages, 1):
        if not isinstance(message, Mapping):
            raise ChatError(f"Message {number} is of type {type(message).__name__}; expected {example}.")
        if (role := message.get("role")) not in ROLES:
            raise ChatError(
                f"Message {number} has the role {role!r:.40}; expected one of {', '.join(ROLES)}."
            )
        if not isinstance(content := message.get("content"), str):
            raise ChatError(f"Message {number} has content of type {type(content).__name__}; expected text.")


def _refuse(reason: str) -> NoReturn:
    raise TemplateError(reason)


class _GenerationTag(Extension):
    """`{% generation %}` marks the assistant's words for training, and changes no text."""

    tags = {"generation"}  # noqa: RUF012  Jinja declares it as an instance's

    def parse(self, parser: Parser) -> list[nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)
