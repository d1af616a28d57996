"""CommonMark with GitHub's additions: the text of paragraphs, headings, items, cells, links and images."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import pyromark
from pyromark import Options

from t2x.client._documents.kinds import html
from t2x.client._documents.markup import Mark, Piece, Role, Text, joined, marked, paired, spelled
from t2x.client._documents.passages import (
    MAX_DEPTH,
    Context,
    Passage,
    UnfitError,
    character_places,
    line_at,
    too_deep,
)
from t2x.client._documents.wrapping import deal

_OPTIONS = (
    Options.ENABLE_TABLES
    | Options.ENABLE_FOOTNOTES
    | Options.ENABLE_STRIKETHROUGH
    | Options.ENABLE_TASKLISTS
    | Options.ENABLE_MATH
    | Options.ENABLE_GFM
)
_EMPHASES = {"Emphasis": "em", "Strong": "strong", "Strikethrough": "del"}
_ATOMS = {
    "Code": Role.WORD,
    "InlineMath": Role.WORD,
    "DisplayMath": Role.WORD,
    "FootnoteReference": Role.SIGN,
    "HardBreak": Role.BREAK,
    "SoftBreak": Role.BREAK,
}
_INLINE = {*_EMPHASES, *_ATOMS, "Link", "Image", "Text", "InlineHtml"}
# These are text to CommonMark, but not to GitHub or to site generators: attributes and emoji; addresses,
# templates and wiki links; the lines that start or end an admonition, and MDX's imports.
_ASIDE = r"\{ ?[:#.][^{}]*\}|\B:[a-z_]\w+:\B"
_EXTENSIONS = re.compile(
    rf"""(?:https?://|\bwww\.)[!#-;=?-~]*[\w/]|(?<![\w.+-])[\w.+-]+@[\w-]+\.[\w.-]*\w|"""
    rf"""{html.TEMPLATE}|\[\[[^\[\]]+\]\]|{_ASIDE}""",
    re.ASCII,
)
_DIRECTIVE = re.compile(r":::|(?:!!!|\?\?\?\+?) \w|(?:import .* from ['\"]|export (?:const|default) )")
_SYNTAX = re.compile(r"[\\`*_\[\]<>&~$|#]|^\s*\d+[.)]|^\s*[-+=:(]|!$")
_CHANGES_STRUCTURE = "The translation would change the Markdown around it."


class _Event(NamedTuple):
    step: int  # 1 at an element's start, -1 at its end
    name: str
    facts: Any
    start: int
    end: int


class _Reading(NamedTuple):
    elements: Counter[str]
    words: str


def passages(text: str, context: Context) -> Iterator[Passage]:
    blocks: list[_Event] = []
    for is_inline, group in groupby(_events(text), lambda event: event.name in _INLINE):
        if not is_inline:
            for event in group:
                if event.step > 0:
                    if event.name == "HtmlBlock":
                        yield from _html_block(text, event, sum(each.name == "BlockQuote" for each in blocks))
                    blocks.append(event)
                elif event.step < 0:
                    blocks.pop()
                if len(blocks) > MAX_DEPTH:
                    raise too_deep(line_at(text, event.start))
        elif blocks[-1].name not in ("CodeBlock", "HtmlBlock"):
            for events in _between_directives(text, list(group)):
                yield _passage(text, events, blocks[-1])


def _events(text: str) -> Iterator[_Event]:
    text = html.without_front_matter(text)
    places = character_places(text.encode())
    links: list[str] = []  # the types of those that are open
    for event, span in pyromark.events_with_range(text, options=_OPTIONS):
        name, facts = _named(event)
        step = {"Start": 1, "End": -1}.get(name, 0)
        name, facts = _named(facts) if step else (name, facts)
        start, end = places[span["start"]], places[span["end"]]
        if step and name in ("Link", "Image"):
            links += [facts["link_type"]] if facts else []
            if (links[-1] if facts else links.pop()) == "Collapsed":
                end += 2 * text.startswith("[]", end)  # which the parser leaves out of [name][]
        yield _Event(step, name, facts, start, end)


def _named(event: Any) -> tuple[str, Any]:
    return (event, None) if isinstance(event, str) else next(iter(event.items()))


def _html_block(text: str, block: _Event, quote_depth: int) -> Iterator[Passage]:
    # The marks of the quotations around it are read as spaces.
    source = re.sub(
        rf"\n(?:[ \t]*>){{{quote_depth}}}",
        lambda found: found[0].replace(">", " "),
        text[block.start : block.end],
    )
    first_line = re.match(r"\s*(.*)\s*", source)
    assert first_line
    start, end = block.start + first_line.start(1), block.start + first_line.end()
    for passage in html.passages(source, Context(None, None), block.start):
        if passage.start == start:
            passage = passage._replace(write=partial(_keeping_first_line, text[start:end], passage.write))
        yield passage


def _keeping_first_line(opening: str, write: Callable[[Text], str], text: Text) -> str:
    """A block that starts with an inline tag is one only while that tag is alone on its line."""
    tag, written = opening.partition("\n")[0].rstrip(), write(text)
    if not written.startswith(tag):
        raise UnfitError(_CHANGES_STRUCTURE)
    return opening + written.removeprefix(tag).lstrip(" \t\n>")


def _between_directives(text: str, events: list[_Event]) -> Iterator[list[_Event]]:
    """A directive's line is left as it is, and parts the paragraph."""
    runs: list[list[_Event]] = [[]]
    depth, starts_line, in_directive = 0, True, False
    for event in events:
        if starts_line and (in_directive := bool(_DIRECTIVE.match(text, event.start))):
            runs.append([])
        if not in_directive:
            runs[-1].append(event)
        depth += event.step
        starts_line = event.name == "SoftBreak" and not depth
    return (run[:-1] if run[-1].name == "SoftBreak" else run for run in runs if run)


def _passage(text: str, events: list[_Event], block: _Event) -> Passage:
    lines: list[Text] = [[]]
    gaps = []
    start = events[0].start - (text[events[0].start - 1 : events[0].start] == "\\")
    for piece in _pieces(text, events):
        if isinstance(piece, Mark) and piece.name == "SoftBreak":
            gaps.append(piece.source)
            lines.append([])
        else:
            lines[-1].append(piece)
    lines = [marked(line, _EXTENSIONS, _extension) for line in lines]
    whole = paired(joined([piece for line in lines for piece in (" ", *line)][1:]))
    write = partial(_write, whole, lines, gaps, block.name, block.start < start and not gaps)
    return Passage(start, events[-1].end, [whole], write)


def _extension(source: str) -> Mark:
    return Mark(source, Role.SIGN) if re.match(_ASIDE, source) else html.template(source)


def _pieces(text: str, events: list[_Event]) -> Iterator[Piece]:
    opened: list[tuple[_Event, int]] = []  # each with the start of its content
    index, place = 0, 0  # where the last piece ended
    while index < len(events):
        event, last = events[index], _last_kept(events, index)
        following = events[min(last + 1, len(events) - 1)]
        end = events[last].end
        if last > index:
            yield Mark(text[event.start : end])
        elif event.step > 0:
            end = event.start + 1 + (event.name in ("Strong", "Image") or text.startswith("~~", event.start))
            opened.append((event, end))
            yield Mark(text[event.start : end], Role.OPEN, event.name)
        elif event.step < 0:
            opening, content_start = opened.pop()
            closing = text[place:end].lstrip(" \t")
            if (opening.facts or {}).get("link_type") in ("Shortcut", "Collapsed"):
                closing = f"][{text[content_start:place]}]"  # its text names its target
            yield Mark(closing, Role.CLOSE, event.name)
        elif event.name == "Text":
            source = text[event.start : end]
            is_entity = source != event.facts and source.startswith("&")
            yield html.read_entity(source) if is_entity else event.facts
        elif event.name == "InlineHtml":
            yield html.read_tag(text[event.start : end], event.start)
        else:
            if _ATOMS[event.name] is Role.BREAK:  # with the next line's indent and quotation marks
                limit = following.end if following.step < 0 else following.start
                end = max(limit, end) - len(text[end:limit].lstrip(" \t>"))
            yield Mark(text[event.start : end], _ATOMS[event.name], event.name * (event.name == "SoftBreak"))
        index, place = last + 1, end


def _last_kept(events: list[_Event], index: int) -> int:
    """The last event of an autolink, or of an HTML element that is left alone, which starts at `index`."""
    event = events[index]
    if event.step > 0 and event.name == "Link" and event.facts["link_type"] in ("Autolink", "Email"):
        return index + 2
    if event.name == "InlineHtml" and (name := html.kept_element(event.facts)):
        depth = 0
        for last in range(index + 1, min(index + 100, len(events))):
            if (depth := depth + events[last].step) < 0:
                break
            if not depth and events[last].name == "InlineHtml" and events[last].facts.lower() == f"</{name}>":
                return last
    return index


def _write(source: Text, like: list[Text], gaps: list[str], block: str, has_marker: bool, text: Text) -> str:
    """The plainest spelling that the parser reads as these words, in the source's elements."""
    frame = "# " if block == "TableCell" or (block == "Heading" and has_marker) else "- "
    lines = list(filter(None, deal(text, like)))
    reading = _reading(frame, lines, _escape)
    if reading.elements == _reading(frame, [source], _escape).elements:
        escape: Callable[[str], str] = _escape
        if _reading(frame, lines, str) == reading:
            # A bar would end a cell, and make a table of a heading that is underlined.
            escape = partial(re.sub, r"\|", r"\\|") if block in ("TableCell", "Heading") else str
        first, *others = (spelled(line, escape) for line in lines)
        return first + "".join(gap + line for gap, line in zip(gaps, others, strict=False))
    # Delimiters count only beside certain characters, unlike in a**"b"**c. Tags count anywhere.
    source, text = [*map(_as_tag, source)], [*map(_as_tag, text)]
    if _reading(frame, [text], _escape).elements == _reading(frame, [source], _escape).elements:
        return spelled(text, _escape)
    raise UnfitError(_CHANGES_STRUCTURE)


def _escape(words: str) -> str:
    return _SYNTAX.sub(lambda found: f"{found[0][:-1]}\\{found[0][-1]}", words)


def _as_tag(piece: Piece) -> Piece:
    if isinstance(piece, Mark) and piece.name in _EMPHASES:
        return Mark(f"<{'/' * (piece.role is Role.CLOSE)}{_EMPHASES[piece.name]}>")
    return piece


def _reading(frame: str, lines: list[Text], escape: Callable[[str], str]) -> _Reading:
    """Of the lines in a block of their own, which `frame` starts, as if every link were defined."""

    def unquoted(piece: Piece) -> Piece:
        return piece if isinstance(piece, str) else Mark(re.sub(r"\n[ \t>]*", "\n  ", piece.source))

    block = frame + "\n  ".join(spelled(map(unquoted, line), escape) for line in lines)
    elements: Counter[str] = Counter()
    words = []
    for event in pyromark.events(block, options=_OPTIONS, broken_link_callback=lambda _: ("", "")):
        name, facts = _named(event)
        if name == "Text":
            words.append(facts)
        elif name not in ("SoftBreak", "End"):
            elements[_named(facts)[0] if name == "Start" else name] += 1
    return _Reading(elements, "".join(words))
