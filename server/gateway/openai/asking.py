"""OpenAI's parameters, as the client's arguments."""

from typing import Any, NamedTuple

from t2x.server.gateway.fields import FieldError, Fields
from t2x.signatures.limits import Limits
from t2x.signatures.options import SAMPLE_OPTIONS

_MOST_CHOICES = 128
# What no export can do, with the values that ask for nothing.
_UNSUPPORTED: dict[str, tuple[Any, ...]] = {
    **dict.fromkeys(("frequency_penalty", "presence_penalty", "top_logprobs"), (0,)),
    **dict.fromkeys(("tool_choice", "function_call"), ("none", "auto")),
    **dict.fromkeys(("tools", "functions", "logit_bias", "suffix", "audio", "moderation"), ()),
    "modalities": (["text"],),
    "response_format": ({"type": "text"},),
    "reasoning_effort": ("none",),
    "verbosity": ("medium",),
}
# These concern billing, storage or speed, and never the answer.
_IGNORED = {
    *("user", "metadata", "store", "service_tier", "safety_identifier", "prediction", "parallel_tool_calls"),
    *("prompt_cache_key", "prompt_cache_options", "prompt_cache_retention"),
}
_SHARED = {
    "model",
    "n",
    "stream",
    "stream_options",
    "max_tokens",
    "logprobs",
    *SAMPLE_OPTIONS,
    *_UNSUPPORTED,
    *_IGNORED,
}
CHAT_PARAMETERS = _SHARED | {"messages", "max_completion_tokens"}
COMPLETION_PARAMETERS = _SHARED | {"prompt", "echo", "best_of"}
_ROLES = {role: role for role in ("system", "user", "assistant", "tool")} | {"developer": "system"}


class Asked(NamedTuple):
    num_generate: int | None
    choices: list[dict[str, Any]]  # the options of each of the `n`
    streams: bool
    streams_usage: bool


def read_request(fields: Fields, known: set[str], limits: Limits) -> Asked:
    fields.refuse(_UNSUPPORTED)
    if fields.values.get("logprobs", False) is not False:  # 0 asks for those of the chosen tokens
        raise FieldError("logprobs", "is not supported; leave it out")
    if unknown := sorted(fields.values.keys() - known):
        raise FieldError(unknown[0], "is not supported; leave it out")
    count = fields.number("n", 1, _MOST_CHOICES) or 1
    fields.refuse({"best_of": (count,)})
    stream_options = fields.values.get("stream_options", {})
    if not isinstance(stream_options, dict):
        raise FieldError("stream_options", "is not an object; expected one with include_usage")
    lengths = [
        fields.number(name, 1, limits.max_num_generate) for name in ("max_completion_tokens", "max_tokens")
    ]
    options, seed = _sampling(fields), fields.number("seed", -(2**63), 2**64 - 1)
    return Asked(
        lengths[0] or lengths[1],
        [options | {"seed": None if seed is None else (seed + place) % 2**64} for place in range(count)],
        fields.flag("stream"),
        Fields(stream_options).flag("include_usage"),
    )


def _sampling(fields: Fields) -> dict[str, Any]:
    """An export's own options pass under their names, and the client checks them."""
    options = {name: fields.values[name] for name in SAMPLE_OPTIONS if name in fields.values}
    temperature = fields.number("temperature", 0, 2, float)
    if temperature is None:
        temperature = 1.0 if options.get("beam_size", 1) == 1 else 0.0
    stops = [stop for stop in fields.texts("stop") if stop]
    return options | {"temperature": temperature, "stop": stops or None}


def read_prompts(fields: Fields, choices: int) -> list[str]:
    prompts = fields.texts("prompt")
    if not prompts:
        raise FieldError("prompt", "is missing; add it")
    if len(prompts) * choices > _MOST_CHOICES:
        raise FieldError(
            "prompt", f"asks for {len(prompts) * choices} choices; ask for {_MOST_CHOICES} at most"
        )
    return prompts


def read_messages(fields: Fields) -> list[dict[str, str]]:
    fields.require("messages")
    messages = fields.values["messages"]
    if not isinstance(messages, list):
        raise FieldError("messages", "is not an array; expected one of objects with a role and content")
    return [_message(f"messages[{place}]", message) for place, message in enumerate(messages)]


def _message(name: str, message: Any) -> dict[str, str]:
    if not isinstance(message, dict) or str(message.get("role")) not in _ROLES:
        raise FieldError(f"{name}.role", f"is not valid; expected one of {', '.join(_ROLES)}")
    for key in "tool_calls", "function_call", "audio":
        if message.get(key):
            raise FieldError(f"{name}.{key}", "is not supported; leave it out")
    content = message.get("content")
    parts = content if isinstance(content, list) else [{"text": content}]
    texts = [part.get("text") if isinstance(part, dict) else None for part in parts]
    if not all(isinstance(text, str) for text in texts):
        raise FieldError(f"{name}.content", "is not text; expected a string, or parts of type text")
    return {"role": _ROLES[message["role"]], "content": "".join(map(str, texts))}
