"""JSON messages: every string that is neither a key nor metadata."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from t2x.client._documents.markup import Text, spelled
from t2x.client._documents.messages import Dialect, has_branches, message_passage
from t2x.client._documents.passages import MAX_DEPTH, Context, MalformedError, Passage, line_at, too_deep

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[\[\]{}]')
_EXTENSION_KEYS = {"message", "description", "placeholders"}
_Object = tuple  # of (key, value) pairs, since a key may occur twice


class String(NamedTuple):
    start: int
    end: int
    value: str
    key: str | None  # None for a key itself
    is_message: bool


def passages(text: str, context: Context) -> Iterator[Passage]:
    found = strings(text)
    is_icu = any(has_branches(string.value) for string in found)
    return message_passages(found, Dialect(icu=is_icu, language=context.target_lang))


def message_passages(found: list[String], dialect: Dialect) -> Iterator[Passage]:
    return (message_passage(*each[:2], [each.value], _write, dialect) for each in found if each.is_message)


def strings(text: str) -> list[String]:
    """The parser gives them in the order in which they stand, and that tells each one's place."""
    places, depth = [], 0
    for token in _TOKEN.finditer(text):
        if token[0][0] == '"':
            places.append(token.span())
        elif (depth := depth + (1 if token[0] in "[{" else -1)) > MAX_DEPTH:
            raise too_deep(line_at(text, token.start()))
    try:
        root = json.loads(text, object_pairs_hook=_Object, parse_int=lambda _: 0)
    except json.JSONDecodeError as error:
        fault = error.msg.removesuffix(" at").removesuffix(" starting")
        raise MalformedError(error.lineno, f"{fault[0].lower()}{fault[1:]} at column {error.colno}") from None
    walk = _walk(root, "", True, "message" if _is_of_browser_extension(root) else "defaultMessage")
    return [String(start, end, *found) for (start, end), found in zip(places, walk, strict=True)]


def _walk(value: Any, key: str, is_message: bool, main_key: str) -> Iterator[tuple[str, str | None, bool]]:
    """In an object that has the `main_key`, all other members describe that one."""
    if isinstance(value, str):
        yield value, key, is_message
    elif isinstance(value, _Object):
        is_entry = isinstance(dict(value).get(main_key), str)
        for name, member in value:
            yield name, None, False
            is_metadata = name.startswith("@") or name == "$schema" or (is_entry and name != main_key)
            yield from _walk(member, name, is_message and not is_metadata, main_key)
    elif isinstance(value, list):
        for item in value:
            yield from _walk(item, key, is_message, main_key)


def _is_of_browser_extension(root: Any) -> bool:
    return isinstance(root, _Object) and all(
        isinstance(entry, _Object) and {"message"} <= dict(entry).keys() <= _EXTENSION_KEYS
        for _, entry in root
    )


def _write(text: Text) -> str:
    # Half a surrogate pair has no UTF-8, and its Python escape is its JSON escape.
    return json.dumps(spelled(text), ensure_ascii=False).encode(errors="backslashreplace").decode()
