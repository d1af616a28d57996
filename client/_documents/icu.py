"""ICU messages as whole sentences. The words around a plural or a select move into each of its branches.

`You have {n, plural, one {# file} other {# files}}.` thus becomes
`{n, plural, one {You have # file.} other {You have # files.}}`, in which any word may differ between the two.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from pyicumessageformat import Parser

from t2x.client._documents.passages import UnfitError
from t2x.client._documents.plurals import missing_categories

MAX_SENTENCES = 256
_MAX_DEPTH = 20
_PARSER = Parser({"maximum_depth": _MAX_DEPTH})
_QUOTED = r"'[{}](?:[^']|'')*'"


class Words(NamedTuple):
    source: str
    in_plural: bool  # where # is the number


class _Count(NamedTuple):
    """A `#`, which means the nearest plural's number."""

    choice: int
    in_full: str  # how to write it under another choice


class _Choice(NamedTuple):
    number: int
    is_plural: bool
    branches: list[tuple[str, list["_Node"]]]  # each with the syntax that precedes it
    end: str


_Node = str | Words | _Count | _Choice
_Tokens = Iterator[tuple[int, dict[str, str]]]


def sentences(message: str, language: str | None) -> list[str | Words]:
    """The words of each sentence, and the syntax between them. Raises UnfitError."""
    tokens: list[dict[str, str]] = []
    try:
        _PARSER.parse(message, tokens)
    except SyntaxError as error:
        raise UnfitError(f"The ICU message is malformed: {error}.") from None
    parts: list[str | Words] = []
    count = 0
    for part in _hoisted(_read(enumerate(tokens), None, language), None, 0):
        parts.append(part)
        if (count := count + isinstance(part, Words)) > MAX_SENTENCES:
            raise UnfitError(f"The ICU message makes more than {MAX_SENTENCES} sentences; split it.")
    return parts


def _read(tokens: _Tokens, count: _Count | None, language: str | None) -> list[_Node]:
    """Up to the end of the branch, which has a `count` if it is a plural's. A plain argument is a string."""
    nodes: list[_Node] = []
    for number, token in tokens:
        if token["type"] == "syntax" and token["text"] == "}":
            break
        if token["type"] == "syntax":
            nodes.append(_read_argument(tokens, number, language))
        else:
            nodes.append(count if count and token["type"] == "hash" else Words(token["text"], bool(count)))
    return nodes


def _read_argument(tokens: _Tokens, number: int, language: str | None) -> _Node:
    syntax, seen, branches, selectors = "{", {}, [], []
    for _, token in tokens:
        syntax += token["text"]
        seen[token["type"]] = token["text"]
        if token == {"type": "syntax", "text": "}"}:
            break
        if token == {"type": "syntax", "text": "{"}:
            offset = f"plural, offset:{seen['number']} other {{#}}" if "offset" in seen else "number"
            count = None if seen["type"] == "select" else _Count(number, f"{{{seen['name']}, {offset}}}")
            branches.append((syntax, _read(tokens, count, language)))
            selectors.append(seen["selector"])
            syntax = "}"
    if seen.get("type") == "plural" and (missing := missing_categories(selectors, language)):
        at = selectors.index("other")
        before, nodes = branches[at]
        head, _, tail = before.rpartition("other")
        branches[at] = head + missing[0] + tail, nodes
        branches[at + 1 : at + 1] = [(f"}} {name}{tail}", nodes) for name in [*missing[1:], "other"]]
    return _Choice(number, seen["type"] != "select", branches, syntax) if branches else syntax


def _hoisted(nodes: list[_Node], inside: _Choice | None, depth: int) -> Iterator[str | Words]:
    if depth >= _MAX_DEPTH - 1:
        raise UnfitError("The ICU message has too many plurals and selects; split it.")
    for index, choice in enumerate(nodes):
        if isinstance(choice, _Choice):
            for syntax, branch in choice.branches:
                yield syntax
                yield from _hoisted([*nodes[:index], *branch, *nodes[index + 1 :]], choice, depth + 1)
            yield choice.end
            return
    plural = inside.number if inside and inside.is_plural else None
    yield Words("".join(_moved(node, plural) for node in nodes), plural is not None)


def _moved(node: _Node, plural: int | None) -> str:
    """As it is spelled directly under that plural, or under none. Only there is a # quoted to be text."""
    if isinstance(node, _Count):
        return "#" if node.choice == plural else node.in_full
    if not isinstance(node, Words):
        return str(node)
    if node.in_plural == (plural is not None):
        return node.source
    literal, spelling = ("'(#[^'{}]*)'", "{}") if node.in_plural else ("(#+)", "'{}'")
    return re.sub(
        f"''|{_QUOTED}|{literal}",
        lambda found: spelling.format(found[1]) if found[1] else found[0],
        node.source,
    )


def quote(words: str, in_plural: bool, before_syntax: bool, doubles: bool) -> str:
    """Words as a message spells them. An apostrophe is doubled where it must be, or always if `doubles`."""
    syntax = "{}#" if in_plural else "{}"
    if doubles or re.search(f"[{syntax}]|''|^'$", words):
        words = words.replace("'", "''")
    elif before_syntax and words.endswith("'"):
        words += "'"
    return re.sub(f"[{syntax}](?:[{syntax}]|'')*", r"'\g<0>'", words)
