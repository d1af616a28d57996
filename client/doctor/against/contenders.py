"""What is asked of a model in a comparison, and how an export answers it."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, Protocol

from t2x.client import Generation, Generator, InputError, Translation, Translator
from t2x.signatures.description import Description

_NEW_TOKENS = 32  # once two answers part, all that follows differs, so longer ones would show no more
_CHATS_AT_ONCE = 16


class Answer(NamedTuple):
    text: str = ""
    error: str | None = None


class Question(NamedTuple):
    """What both models get with each line."""

    options: Mapping[str, Any]  # request options, and a language model's `num_generate`
    is_chat: bool = False  # whether a line is a user's message, and not a text to continue


class Contender(Protocol):
    name: str
    facts: str  # what it is, in a few words
    warnings: list[str]

    def answer(self, texts: Sequence[str], question: Question) -> list[Answer]: ...


def question_for(descriptions: Sequence[Description], languages: Mapping[str, str]) -> Question:
    """Each export keeps its own defaults, as its callers will, but none may sample."""
    first, options = descriptions[0], dict[str, Any](languages)
    for description in descriptions:
        if description.target_langs and not (description.target_lang or "target_lang" in languages):
            raise InputError(
                f"{description.source} writes {len(description.target_langs)} languages and has no default; "
                f"choose one with --target_lang, such as {description.target_langs[0]}."
            )
    options["temperature"] = 0.0
    if first.task != "generation":
        return Question(options)
    options["num_generate"] = min(_NEW_TOKENS, *(each.defaults["num_generate"] for each in descriptions))
    return Question(options, is_chat=all(each.chat for each in descriptions))


class Export:
    """An export, loaded in this process or on a server."""

    def __init__(self, name: str, url: str, model: str, settings: Mapping[str, Any]) -> None:
        self.name, self.warnings = name, list[str]()
        self._address, self._settings = (url, model), settings
        with Translator(url, model, **settings) as asking:
            description = asking.client.description()
        if description is None or description.task == "wrapped":
            raise InputError(
                f"{name} is not a t2x export of a translator or a language model, so it cannot be compared; "
                "leave out --against to examine it."
            )
        self.description: Description = description
        pair = description.target_lang and f"{description.source_lang or 'any'} to {description.target_lang}"
        facts = (f"export of {description.source}", pair, description.quantization or "float32")
        self.facts = ", ".join(filter(None, facts))

    def answer(self, texts: Sequence[str], question: Question) -> list[Answer]:
        if self.description.task != "generation":
            with Translator(*self._address, **self._settings) as translator:
                return [_answer(result) for result in translator.translate(texts, **question.options)]
        with Generator(*self._address, **self._settings) as generator:
            if not question.is_chat:
                return list(map(_answer, generator.generate(texts, **question.options), texts))

            def reply(text: str) -> Answer:
                return _answer(generator.chat([{"role": "user", "content": text}], **question.options))

            with ThreadPoolExecutor(_CHATS_AT_ONCE) as pool:
                return list(pool.map(reply, texts))


def _answer(result: Translation | Generation, start: str = "") -> Answer:
    """Without the start string, which is the same on both sides."""
    return Answer(error=result.error) if result.error else Answer(result.text.removeprefix(start))
