"""DeepL's ways with tags and line breaks, in terms of an export's `format=html`.

An XML name means nothing, but to an export `<code>` and `<source>` do. So each XML tag, and each HTML tag
that the request names, goes as a numbered HTML tag that is treated in the way wanted, and is put back after.
"""

import html
import itertools
import re
import secrets
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from t2x.server.gateway.fields import FieldError, Fields

_PART = re.compile(
    r"""(?sx) <!\[CDATA\[(?P<data>.*?)(?:\]\]>|\Z) | <!--.*?(?:-->|\Z) | <[?!][^<>]*>
    | <(?P<closes>/)?(?P<name>[^\W\d][\w:.-]*+)(?:[^<>"']++|"[^"<]*+"|'[^'<]*+')*+>
    | (?P<text>[^<]+|<)"""
)
_LINE_BREAKS = re.compile(r"[\r\n]+")
_MARK = f"t2x-{secrets.token_hex(4)}"  # an attribute that no caller's text has
_NUMBERED = re.compile(rf"<code {_MARK}=(\d+)></code>|</?(?:div|span|img|hr) {_MARK}=(\d+)>")


class Masked(NamedTuple):
    text: str
    restore: Callable[[str], str]


@dataclass
class _Element:
    name: str
    first: int  # the places of its tags among a text's parts
    last: int
    parent: "_Element | None"
    has_text: bool = False  # of its own, beside any elements


class Markup:
    def __init__(self, fields: Fields) -> None:
        self._handling = fields.choice("tag_handling", "xml", "html")
        self._ignored, self._splitting, self._joined = (
            {name.strip() for names in fields.texts(field) for name in names.split(",")} - {""}
            for field in ("ignore_tags", "splitting_tags", "non_splitting_tags")
        )
        self._finds_outline = fields.flag("outline_detection", True)
        splits = fields.choice("split_sentences", "0", "1", "nonewlines")
        if splits == "0" and self._handling:
            raise FieldError("split_sentences", "cannot be 0 with tag_handling; leave it out")
        self._runs_over_lines = splits == "nonewlines"
        self._splits_lines = splits == "1" if splits else self._handling == "xml"
        is_html = self._handling or self._runs_over_lines
        self.options = {"format": "html"} if is_html else {"raw": True} if splits == "0" else {}

    def mask(self, text: str) -> Masked:
        if not self._handling:
            return (
                Masked(html.escape(text, False), html.unescape)
                if self._runs_over_lines
                else Masked(text, str)
            )
        if self._handling == "html" and not (
            self._ignored or self._splitting or self._joined or self._splits_lines
        ):
            return Masked(text, str)
        parts = list(_PART.finditer(text))
        sent = [part[0] if part["data"] is None else html.escape(part["data"], False) for part in parts]
        hidden: dict[str, str] = {}
        kept_until = -1
        for element in _elements(parts):
            first, last = element.first, element.last
            if first <= kept_until:
                continue
            if element.name in self._ignored and first < last:
                hidden[str(first)] = text[parts[first].start() : parts[last].end()]
                sent[first : last + 1] = [f"<code {_MARK}={first}></code>", *[""] * (last - first)]
                kept_until = last
            elif (splits := self._splits(element)) is not None:
                hidden |= {str(place): parts[place][0] for place in (first, last)}
                name = ("div" if splits else "span") if first < last else ("hr" if splits else "img")
                sent[last] = f"</{name} {_MARK}={last}>"
                sent[first] = f"<{name} {_MARK}={first}>"
        numbers = map(str, itertools.count(len(parts)))

        def as_rule(line_break: re.Match[str]) -> str:
            hidden[number := next(numbers)] = line_break[0]
            return f"<hr {_MARK}={number}>"

        for place, part in enumerate(parts):
            if self._splits_lines and _has_text(part):
                sent[place] = _LINE_BREAKS.sub(as_rule, sent[place])
        return Masked("".join(sent), partial(_NUMBERED.sub, lambda tag: hidden.get(tag[1] or tag[2], tag[0])))

    def _splits(self, element: _Element) -> bool | None:
        """Whether it ends a sentence. None for a tag of HTML that keeps its own meaning."""
        if element.name in self._splitting or element.name in self._joined:
            return element.name in self._splitting
        if self._handling == "html":
            return None
        return self._finds_outline and not (element.parent and element.parent.has_text)


def _has_text(part: re.Match[str]) -> bool:
    return bool((part["text"] or part["data"] or "").strip())


def _elements(parts: list[re.Match[str]]) -> list[_Element]:
    """In the order in which they start. A tag without a partner is an element by itself."""
    whole = _Element("", -1, len(parts), None)
    elements, open_ones = [], [whole]
    still_open: Counter[str] = Counter()
    for place, part in enumerate(parts):
        name = part["name"]
        if not name:
            open_ones[-1].has_text |= _has_text(part)
        elif part["closes"] and still_open[name]:
            while (element := open_ones.pop()).name != name:
                still_open[element.name] -= 1
            still_open[name] -= 1
            element.last = place
        else:
            elements.append(_Element(name, place, place, open_ones[-1]))
            if not part["closes"] and not part[0].endswith("/>"):
                open_ones.append(elements[-1])
                still_open[name] += 1
    return elements
