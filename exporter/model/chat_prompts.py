"""Prompts in a model's chat format, in the graph. `signatures/chat.py` says how they mark ordinary text."""

import sys
from typing import NamedTuple, Self

import tensorflow as tf

from t2x.exporter.tokenizers.added_tokens import PLAIN, literal
from t2x.signatures.chat import ESCAPE, ChatError, ChatTemplate

_STAND_IN = "\ufdd1message\ufdd1"


class OneMessage(NamedTuple):
    """What a template makes of a conversation that is one message from the user. That needs no Jinja."""

    before: str
    after: str
    trims: bool  # whether it drops the whitespace around the message
    control_tokens: tuple[str, ...]

    @classmethod
    def of(cls, template: ChatTemplate) -> Self:
        """Raises ChatError for a template that does more to a message than put it in its place."""
        padded = f" \n{_STAND_IN}\n "
        bare, spaced = (template.render([{"role": "user", "content": text}]) for text in (_STAND_IN, padded))
        if bare.count(_STAND_IN) != 1 or spaced not in (bare, bare.replace(_STAND_IN, padded)):
            raise ChatError("The model's chat template does not hold a user's message once and as it is.")
        before, after = bare.split(_STAND_IN)
        return cls(before, after, spaced == bare, tuple(template.control_tokens))

    def prompts(self, messages: tf.Tensor) -> tf.Tensor:
        """As `ChatTemplate.render` gives them."""
        if self.trims:
            spaces = f"[{literal(list(filter(str.isspace, map(chr, range(sys.maxunicode)))))}]+"
            messages = tf.strings.regex_replace(messages, f"^{spaces}|{spaces}$", "")
        return self.before + escaped(messages, self.control_tokens) + self.after


def escaped(texts: tf.Tensor, control_tokens: tuple[str, ...]) -> tf.Tensor:
    return tf.strings.regex_replace(texts, "|".join(map(literal, [ESCAPE, *control_tokens])), ESCAPE + r"\0")


def for_tokenizer(prompts: tf.Tensor) -> tf.Tensor:
    """With the tokenizer's own mark for ordinary text, which no request can hold, in place of ESCAPE."""
    return tf.strings.regex_replace(prompts, f"(?s){ESCAPE}(.)", rb"\1" + PLAIN)
