"""Results as lines of text or JSON: exactly one for each input line."""

import re
from collections.abc import Sequence
from typing import Any

import orjson

from t2x.client import Generation, Translation
from t2x.client._wire.dtypes import valid_text

Results = Sequence[Translation | Generation]

# Everything that some reader takes for the end of a line.
_BREAKS = "\n\r\v\f\x1c\x1d\x1e\x85\u2028\u2029"
_LINE_BREAK = re.compile(f"\r\n|[{_BREAKS}]")
_TO_ESCAPE = re.compile(f"[\\\\{_BREAKS}]")
_BREAK_THAT_JSON_ALLOWS = re.compile("[\x85\u2028\u2029]")


def as_text(results: Results, keeps_breaks: bool) -> list[str]:
    """A line break inside a translation becomes a space. In generated text it matters, so it is escaped.

    A page or the prompt `keeps_breaks`, since there a result may take several lines. A failed row is blank.
    """
    texts = ["" if result.error else result.text for result in results]
    if keeps_breaks:
        return texts
    if results and isinstance(results[0], Generation):
        return [_TO_ESCAPE.sub(lambda found: repr(found[0])[1:-1], text) for text in texts]
    joined = "".join(texts)
    if any(mark in joined for mark in _BREAKS):
        return [_LINE_BREAK.sub(" ", text) for text in texts]
    return texts


def as_json(results: Results, first_line: int) -> list[str]:
    lines = (orjson.dumps(_record(result, first_line + at)).decode() for at, result in enumerate(results))
    return [_BREAK_THAT_JSON_ALLOWS.sub(lambda found: f"\\u{ord(found[0]):04x}", line) for line in lines]


def _record(result: Translation | Generation, line: int) -> dict[str, Any]:
    if result.error:
        return {"line": line, "error": valid_text(result.error)}
    record: dict[str, Any] = {"line": line, "text": valid_text(result.text)}
    if isinstance(result, Translation):
        alternatives = [{"text": valid_text(text), "score": score} for text, score in result.alternatives]
        record |= {"score": result.score, "truncated": result.truncated, "alternatives": alternatives}
        record["warnings"] = [valid_text(warning) for warning in result.warnings]
    elif result.finish_reason:
        record |= {
            name: getattr(result, name) for name in ("finish_reason", "prompt_tokens", "completion_tokens")
        }
    return record | {"version": result.version}
