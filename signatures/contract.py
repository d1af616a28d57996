"""The signatures of an export. Every input and output leads with the batch axis."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

DEFAULT_SIGNATURE = "serving_default"  # answers a request that names no signature


class Signature(NamedTuple):
    name: str
    inputs: Mapping[str, Literal["string", "int32"]]  # each [batch]
    outputs: tuple[str, ...]


# Translation models
TRANSLATE_TEXT = Signature(DEFAULT_SIGNATURE, {"sentence": "string"}, ("translation",))
TRANSLATE = Signature(
    "translate",
    {"sentence": "string", "options": "string"},
    ("translations", "scores", "count", "truncated", "warnings", "error"),
)
INSPECT = Signature("inspect", {"sentence": "string", "options": "string"}, ("details", "error"))
SCORE = Signature(
    "score", {"sentence": "string", "target": "string", "options": "string"}, ("log_prob", "length", "error")
)
# Takes the place of TRANSLATE_TEXT for clients of t2t-exporter's models.
T2T_EXAMPLES = Signature(
    DEFAULT_SIGNATURE, {"input": "string"}, ("outputs", "scores", "batch_prediction_key")
)

# Language models
CONTINUE_TEXT = Signature(DEFAULT_SIGNATURE, {"start_string": "string"}, ("text",))
GENERATE = Signature("generate", {"start_string": "string", "num_generate": "int32"}, ("text",))
_ANSWER = ("text", "finish_reason", "prompt_tokens", "completion_tokens", "error")
SAMPLE = Signature(
    "sample", {"start_string": "string", "num_generate": "int32", "options": "string"}, _ANSWER
)
CHAT = Signature("chat", {"message": "string", "options": "string"}, _ANSWER)
# For clients: adds `steps` tokens to an answer, whose prompt is a start string or a rendered conversation.
RESUME = Signature(
    "resume",
    {"prompt": "string", "is_chat": "int32", "tokens": "string", "steps": "int32", "options": "string"},
    (*_ANSWER, "tokens"),
)

# Both. A server runs nothing without an input, so this one takes any strings and ignores them.
DESCRIBE = Signature("describe", {"request": "string"}, ("description",))
