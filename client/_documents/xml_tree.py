"""XML as a tree that knows where each element stands in the text. No entity is expanded or fetched."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from xml.parsers import expat

from t2x.client._documents.markup import Mark, Role, Text
from t2x.client._documents.passages import MAX_DEPTH, MalformedError, character_places, line_at, too_deep

ATTRIBUTE = re.compile(r"""([^\s=/<>"']+)\s*=\s*("[^"]*"|'[^']*'|[^\s>]+)""")


@dataclass(slots=True)
class Element:
    document: str = field(repr=False)
    tag: str  # with its prefix
    attributes: dict[str, str]
    start: int
    inner_start: int
    inner_end: int = 0
    end: int = 0
    content: list["str | Mark | Element"] = field(default_factory=list)  # a mark is an entity or a comment

    @property
    def name(self) -> str:
        return self.tag.rpartition(":")[2]

    @property
    def prefix(self) -> str:
        return self.tag.removesuffix(self.name)

    @property
    def start_tag(self) -> str:
        return self.document[self.start : self.inner_start]

    @property
    def source(self) -> str:
        return self.document[self.start : self.end]

    def children(self, *names: str) -> Iterator["Element"]:
        """Those with one of the names, or all."""
        elements = (item for item in self.content if isinstance(item, Element))
        return (element for element in elements if not names or element.name in names)

    def child(self, name: str) -> "Element | None":
        return next(self.children(name), None)

    def whole(self, role: Role = Role.WORD, name: str = "") -> Mark:
        return Mark(self.source, role, name, self.start)

    def around(self, inner: Text) -> Text:
        """The element as a pair of marks around `inner`."""
        if self.inner_end == self.end:
            return [self.whole(Role.SIGN)]
        end_tag = self.document[self.inner_end : self.end]
        return [Mark(self.start_tag, Role.OPEN, self.tag), *inner, Mark(end_tag, Role.CLOSE, self.tag)]


def parse(text: str, root_name: str | None = None) -> Element:
    """The root element, which must have the name if one is given. Raises MalformedError."""
    events = _events(text)
    opened = [Element(text, "", {}, 0, 0)]
    # Every character belongs to an event, so each ends where the next starts.
    for (start, kind, value), (end, _, _) in zip(events, [*events[1:], (len(text), "", None)], strict=True):
        content = opened[-1].content
        if kind == "start":
            opened.append(Element(text, value[0], value[1], start, end))
            content.append(opened[-1])
        elif kind == "end":
            element = opened.pop()
            element.inner_end, element.end = start, end
        elif kind == "text":
            content.append(value[0])
        elif value[0] not in ("<![CDATA[", "]]>"):
            content.append(Mark(text[start:end], Role.WORD if text[start] == "&" else Role.SIGN))
    root = next(opened[0].children())
    if root_name not in (None, root.name):
        raise MalformedError(line_at(text, root.start), f"expected <{root_name}>, not <{root.tag}>")
    return root


def _events(text: str) -> list[tuple[int, str, Any]]:
    data = text.encode()
    places, parser = character_places(data), expat.ParserCreate("utf-8")
    events: list[tuple[int, str, Any]] = []
    depth = 0

    def noting(kind: str, step: int = 0) -> Any:
        def note(*value: Any) -> None:
            nonlocal depth
            if (depth := depth + step) > MAX_DEPTH:
                raise too_deep(parser.CurrentLineNumber)
            events.append((places[parser.CurrentByteIndex], kind, value))

        return note

    def check_entity(name: str, is_parameter: bool, value: str | None, *_: Any) -> None:
        if is_parameter or value is None or "&" in value:
            fault = f"the entity {name} refers to another entity or file, and those are never read"
            raise MalformedError(parser.CurrentLineNumber, fault)

    parser.StartElementHandler, parser.EndElementHandler = noting("start", 1), noting("end", -1)
    parser.CharacterDataHandler, parser.EntityDeclHandler = noting("text"), check_entity
    parser.DefaultHandler = noting("other")  # with this set, expat hands entities over unexpanded
    try:
        parser.Parse(data, True)
    except expat.ExpatError as error:
        raise MalformedError(error.lineno, expat.ErrorString(error.code)) from None
    return events


def escape(words: str) -> str:
    return html.escape(words, quote=False).replace("\r", "&#13;")


def with_attribute(start_tag: str, name: str, value: str) -> str:
    """For HTML too."""
    value = html.escape(value)
    for found in ATTRIBUTE.finditer(start_tag):
        if found[1].lower() == name.lower():
            return f'{start_tag[: found.start(2)]}"{value}"{start_tag[found.end(2) :]}'
    head = start_tag.removesuffix(">").removesuffix("/").rstrip()
    return f'{head} {name}="{value}"{start_tag[len(head) :]}'
