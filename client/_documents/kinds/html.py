"""HTML pages: the text between block tags, the attributes that people read, and the page's language."""

import html
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from html.parser import HTMLParser
from itertools import pairwise
from typing import NamedTuple

from t2x.client._documents.files import declarations
from t2x.client._documents.kinds import HTML_ENCODING
from t2x.client._documents.markup import Mark, Piece, Role, Text, joined, marked, spelled, trimmed
from t2x.client._documents.passages import Context, MalformedError, Passage, line_starts, replacement
from t2x.client._documents.xml_tree import ATTRIBUTE, with_attribute

_BLOCKS = re.compile(
    "address|article|aside|base|blockquote|body|button|caption|center|col|colgroup|datalist|dd|details|dialog|"
    "div|dl|dt|fieldset|figcaption|figure|footer|form|h[1-6]|head|header|hgroup|hr|html|iframe|legend|li|link|"
    "main|menu|meta|nav|noscript|ol|optgroup|option|p|pre|rp|rt|script|section|select|style|summary|table|"
    "tbody|td|template|textarea|tfoot|th|thead|title|tr|ul"
)
_VOID = re.compile("area|base|br|col|embed|hr|img|input|link|meta|param|source|track|wbr")
_END_OPTIONAL = re.compile("dd|dt|li|option|p|td|th|tr")
_LEFT_ALONE = re.compile("code|kbd|math|pre|samp|script|style|svg|textarea|var")
_INDEX = re.compile(r"(?i)<su[bp]>[^<>\s]{1,8}</su[bp]>")  # as in H<sub>2</sub>O, which has no words
_READ = ("alt", "title", "placeholder", "aria-label")
_SUMMARY = re.compile("(?i)description|(?:og|twitter):(?:title|description)")
TEMPLATE = r"\{\{[^{}]*\}\}|\{%(?:[^%]|%(?!\}))*+%\}|<%(?:[^%]|%(?!>))*+%>"
_ENTITY_OR_TEMPLATE = re.compile(rf"&#?\w+;?|{TEMPLATE}")
# A rule with a blank line after it starts front matter only if a key follows.
_FRONT_MATTER = re.compile(
    r"(---|\+\+\+)[ \t]*\n(?=[ \t]*\S|\s*(?:[\w-]+ ?[:=]\s))(?:.*\n)*?(?:\1|\.\.\.)[ \t]*$", re.MULTILINE
)


class _Token(NamedTuple):
    start: int
    role: Role | None  # None for text
    name: str = ""
    attributes: Mapping[str, str] = {}


class _Tokenizer(HTMLParser):
    def __init__(self, text: str) -> None:
        super().__init__()
        self._line_starts = line_starts(text)
        self.tokens: list[_Token] = []
        try:
            self.feed(text)
            self.close()
        except AssertionError:  # how it refuses a declaration
            raise MalformedError(self.getpos()[0], "expected a comment or a doctype after <!") from None
        self.tokens.append(_Token(len(text), Role.SIGN))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._note(Role.SIGN if _VOID.fullmatch(tag) else Role.OPEN, tag, attrs)

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._note(Role.SIGN, tag, attrs)

    def handle_endtag(self, tag: str) -> None:
        self._note(Role.CLOSE, tag)

    def handle_data(self, data: str) -> None:
        self._note(None)

    def handle_comment(self, data: str) -> None:
        self._note(Role.SIGN)

    handle_decl = handle_pi = unknown_decl = handle_comment  # type: ignore[assignment]

    def _note(self, role: Role | None, name: str = "", attrs: Sequence[tuple[str, str | None]] = ()) -> None:
        line, column = self.getpos()
        attributes = {key: value or "" for key, value in attrs}
        self.tokens.append(_Token(self._line_starts[line] + column, role, name, attributes))


def passages(text: str, context: Context, offset: int = 0) -> Iterator[Passage]:
    """The `offset` is where `text` starts, if it is part of another file."""
    text = without_front_matter(text)
    tokens = _Tokenizer(text).tokens
    ends, index = _element_ends(tokens), 0
    run: Text = []
    while index < len(tokens) - 1:
        token, start = tokens[index], offset + tokens[index].start
        is_kept = _is_kept(token) or bool(token.role is Role.OPEN and _INDEX.match(text, token.start))
        if token.name and token.role is not Role.CLOSE and not _forbids(token):
            yield from _attributes(token, text[token.start : tokens[index + 1].start], start, context)
        index = ends[index] if is_kept else index + 1
        source = text[token.start : tokens[index].start]
        if _BLOCKS.fullmatch(token.name):
            yield from _passage(run, start)
            run = []
        else:
            run.append(_piece(token, source, start, is_kept))
    yield from _passage(run, offset + len(text))


def completed(text: str) -> str:
    """With its encoding declared, which a browser would otherwise guess."""
    is_declared = any(found[0].lower().startswith("<meta") for found in declarations(HTML_ENCODING, text))
    if text.isascii() or is_declared or (place := _start_of_head(text)) is None:
        return text
    return f'{text[:place]}<meta charset="UTF-8"/>{text[place:]}'


def _start_of_head(text: str) -> int | None:
    """None for a fragment, which has the encoding of the page that includes it."""
    place = None
    for token, following in pairwise(_Tokenizer(text).tokens):
        if token.name == "head":
            return following.start
        if token.name == "html" or text[token.start : following.start].lower().startswith("<!doctype"):
            place = following.start
        elif token.name:
            return place or (token.start if token.name in ("title", "meta", "body") else None)
    return place


def _element_ends(tokens: list[_Token]) -> dict[int, int]:
    """For each start tag, the token after its element. An unclosed one ends with the one around it."""
    ends: dict[int, int] = {}
    opened: list[int] = []
    open_names: Counter[str] = Counter()

    def close(end: int) -> str:
        index = opened.pop()
        ends[index] = end
        open_names[tokens[index].name] -= 1
        return tokens[index].name

    for index, token in enumerate(tokens):
        if token.role is Role.OPEN:
            last = tokens[opened[-1]].name if opened else ""
            if _END_OPTIONAL.fullmatch(last) and (
                last == token.name or (last == "p" and _BLOCKS.fullmatch(token.name))
            ):
                close(index)
            opened.append(index)
            open_names[token.name] += 1
        elif token.role is Role.CLOSE and open_names[token.name]:
            while tokens[opened[-1]].name != token.name:
                close(index)
            close(index + 1)
    return ends | dict.fromkeys(opened, len(tokens) - 1)


def _forbids(token: _Token) -> bool:
    facts = token.attributes
    return facts.get("translate", "").lower() == "no" or "notranslate" in facts.get("class", "").split()


def _is_kept(token: _Token) -> bool:
    return token.role is Role.OPEN and (_forbids(token) or bool(_LEFT_ALONE.fullmatch(token.name)))


def _piece(token: _Token, source: str, start: int, is_kept: bool) -> Piece:
    if token.role is None:
        return source
    if is_kept:
        return Mark(source, Role.SIGN if token.name in ("sub", "sup", "svg") else Role.WORD, start=start)
    role = Role.BREAK if token.name == "br" else token.role
    return Mark(source, role, "" if role is Role.SIGN else token.name, start)


def _passage(run: Text, end: int) -> Iterator[Passage]:
    _, core, after = trimmed(run)
    if core:
        end -= len(spelled(after))
        escape = partial(html.escape, quote=False)
        yield Passage(end - len(spelled(core)), end, [_read(core)], partial(spelled, escape=escape))


def _attributes(token: _Token, source: str, start: int, context: Context) -> Iterator[Passage]:
    facts = token.attributes
    if token.name == "html" and context.target_lang:
        tag = with_attribute(source, "lang", context.target_lang)
        tag = with_attribute(tag, "xml:lang", context.target_lang) if "xml:lang" in facts else tag
        yield replacement(start, start + len(source), tag)
        return
    is_summary = token.name == "meta" and _SUMMARY.fullmatch(facts.get("name") or facts.get("property", ""))
    for found in ATTRIBUTE.finditer(source):
        if found[1].lower() in _READ or (is_summary and found[1].lower() == "content"):
            quote = found[2][0] if found[2][0] in "\"'" else ""
            value = found[2].removeprefix(quote).removesuffix(quote)
            write = partial(_write_value, quote or '"')
            yield Passage(start + found.start(2), start + found.end(2), [_read([value])], write)


def _write_value(quote: str, text: Text) -> str:
    def escape(words: str) -> str:
        return html.escape(words, quote=False).replace(quote, html.escape(quote))

    return quote + spelled(text, escape) + quote


def _read(source: Text) -> Text:
    text = marked(
        source, _ENTITY_OR_TEMPLATE, lambda found: read_entity(found) if found[0] == "&" else template(found)
    )
    return joined(re.sub(r"[ \t\n\f]+", " ", piece) if isinstance(piece, str) else piece for piece in text)


def without_front_matter(text: str) -> str:
    """A site generator's settings become spaces, so that all else keeps its place."""
    found = _FRONT_MATTER.match(text)
    return re.sub(".", " ", found[0]) + text[found.end() :] if found else text


def read_tag(tag: str, start: int) -> Piece:
    """For a tag or a comment in another kind of file."""
    token = _Tokenizer(tag).tokens[0]
    return _piece(token, tag, start, False) if token.role else Mark(tag, Role.SIGN)


def kept_element(tag: str) -> str | None:
    """The name of the element that a tag starts, if its content is left alone."""
    token = _Tokenizer(tag).tokens[0]
    return token.name if _is_kept(token) else None


def read_entity(entity: str) -> Piece:
    """One that spells a letter or everyday punctuation is text. Any other stays as it is written."""
    character = html.unescape(entity)
    is_text = not entity.endswith(";") or character.isalnum() or character in tuple("&<>\"'‘’“”")
    return character if is_text else Mark(entity, Role.SIGN)


def template(source: str) -> Mark:
    """A value is a word, and statements keep their order."""
    return Mark(source, Role.SIGN, "statement") if re.match(r"\{%|<%[^=]", source) else Mark(source)
