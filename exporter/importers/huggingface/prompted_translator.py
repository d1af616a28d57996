"""A language model as a translator: each sentence goes into a prompt, and the answer is its translation."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from babel import Locale
from langcodes import Language

from t2x.exporter.errors import ExportError
from t2x.exporter.model.chat_prompts import OneMessage
from t2x.exporter.search.rules import SearchRules
from t2x.exporter.spec import ModelSpec
from t2x.signatures.chat import ChatError, ChatTemplate

_PLACE = "{text}"
# They suit free text. A translation should be the likeliest one, and may well repeat its source's names.
_FOR_FREE_TEXT = ("temperature", "top_k", "top_p", "repetition_penalty", "no_repeat_ngram_size")


def as_translator(spec: ModelSpec, target_lang: str, instruction: str | None) -> ModelSpec:
    """The sentence takes the place of {text} in the instruction, or else follows it."""
    if instruction is None:
        instruction = _usual_instruction(target_lang, is_chat=spec.chat is not None)
    prefix, _, suffix = instruction.partition(_PLACE)
    tokenizer: Any = spec.source_tokenizer
    control_ids, end_id = tokenizer.added.hidden_ids, spec.rules.end_id
    if spec.chat:
        message = _one_message(spec.chat)
        prefix, suffix = message.before + prefix, suffix + message.after
        control_ids |= {tokenizer.added.ids[text] for text in message.control_tokens}
        ends_a_turn = {id_ for text, id_ in tokenizer.added.ids.items() if text in message.after}
        end_id = next(filter(ends_a_turn.__contains__, spec.rules.end_ids), end_id)
    # As control tokens, they are kept from the model wherever a text spells them.
    tokenizer = replace(tokenizer, added=replace(tokenizer.added, control_ids=control_ids))
    return replace(
        spec,
        task="translation",
        splits_sentences=True,
        source_tokenizer=tokenizer,
        target_tokenizer=tokenizer,
        source_prefix=prefix,
        source_suffix=suffix or "\n",
        source_start_ids=() if spec.chat else spec.source_start_ids,
        answers_in_a_line=spec.chat is None,
        rules=replace(_with_one_end(spec.rules, end_id), length_base=100, length_per_source_token=2),
        defaults={name: value for name, value in spec.defaults.items() if name not in _FOR_FREE_TEXT},
        num_generate=None,
        chat=None,
    )


def _usual_instruction(code: str, *, is_chat: bool) -> str:
    name = None
    with suppress(ValueError):
        name = Locale("en").languages.get(Language.get(code).language or "")
    if not name:
        raise ExportError(
            f"--target_lang is {code}, which is no language that t2x can name in a prompt; "
            "give the model's instruction with --source_prefix."
        )
    if is_chat:
        return f"Translate the following text into {name}. Reply with the translation alone.\n\n"
    return f"Text: {_PLACE}\n{name} translation:"


def _one_message(template: ChatTemplate) -> OneMessage:
    # Qwen3 would first write its reasoning.
    variables = {**template.variables, "enable_thinking": False}
    try:
        return OneMessage.of(replace(template, variables=variables))
    except ChatError as error:
        raise ExportError(
            f"{error} Remove the template in a local copy, and give the whole prompt with --source_prefix."
        ) from error


def _with_one_end(rules: SearchRules, end_id: int | None) -> SearchRules:
    """A score counts one end token, and a glossary holds back one."""
    others = tuple(id_ for id_ in rules.end_ids if id_ != end_id)
    return replace(rules, end_id=end_id, other_end_ids=(), banned_ids=rules.banned_ids + others)
