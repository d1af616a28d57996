"""Android's string resources: strings, plurals and arrays."""

import re
from collections.abc import Iterator
from functools import partial

from t2x.client._documents import xml_tree
from t2x.client._documents.markup import Text, joined, spelled
from t2x.client._documents.messages import Dialect, message_passage
from t2x.client._documents.passages import Context, Passage
from t2x.client._documents.xml_tree import Element

_SYNTAX = re.compile(r'\\u[0-9A-Fa-f]{4}|\\.|"|[ \t\n]+', re.DOTALL)
_ESCAPES = {"\\": "\\\\", "'": "\\'", '"': '\\"', "\n": "\\n", "\t": "\\t"}
_TYPED_VALUE = re.compile(r"#[0-9A-Fa-f]+|true|false|[-+.\d]+\w*")  # a colour, a switch or a size
_CDATA = re.compile(r"\s*<!\[CDATA\[(?:(?!\]\]>).)*\]\]>\s*", re.DOTALL)


def passages(text: str, context: Context) -> Iterator[Passage]:
    root = xml_tree.parse(text, "resources")
    for element in root.children():
        kind = element.attributes.get("type") if element.name == "item" else element.name
        if kind not in ("string", "plurals", "string-array", "array"):
            continue
        for item in [element] if kind == "string" else element.children("item"):
            if any(each.attributes.get("translatable") == "false" for each in (root, element, item)):
                continue
            if kind == "array" and _TYPED_VALUE.fullmatch(spelled(_content(item)).strip()):
                continue
            for passage in _passage(item, context.target_lang):
                is_other = item.attributes.get("quantity") == "other"
                yield _with_missing_quantities(passage, element, item, context) if is_other else passage


def _with_missing_quantities(passage: Passage, plurals: Element, other: Element, context: Context) -> Passage:
    from t2x.client._documents.plurals import missing_categories  # its data is in the extra

    present = [item.attributes.get("quantity", "") for item in plurals.children("item")]
    if other.inner_end == other.end or not (missing := missing_categories(present, context.target_lang)):
        return passage
    before = other.document[plurals.inner_start : other.start]
    indent = before[len(before.rstrip()) :]
    tags = [xml_tree.with_attribute(other.start_tag, "quantity", name) for name in missing]

    def write(*texts: Text) -> str:
        content = passage.write(*texts)
        return f"</{other.tag}>{indent}".join(tag + content for tag in [*tags, other.start_tag])

    return passage._replace(start=other.start, write=write, adds=True)


def _passage(element: Element, language: str | None) -> Iterator[Passage]:
    text = joined(_content(element))
    if text and isinstance(text[0], str):
        text[0] = text[0].lstrip(" \t\n")
        if text[0].startswith(("@", "?")):  # a reference to another resource
            return
    if text and isinstance(text[-1], str):
        text[-1] = re.sub(r"(?<![\\ \t\n])[ \t\n]+$", "", text[-1])
    write = partial(_write, element.document[element.inner_start : element.inner_end])
    dialect = Dialect(numbers_arguments=True, language=language)
    yield message_passage(element.inner_start, element.inner_end, _unescaped(text), write, dialect)


def _content(element: Element) -> Text:
    text: Text = []
    for item in element.content:
        if not isinstance(item, Element):
            text.append(item)
        elif item.name == "g":  # xliff:g
            text.append(item.whole())
        else:
            text += item.around(_content(item))
    return text


def _unescaped(text: Text) -> Text:
    """As Android reads it: blanks collapse outside double quotes, and the quotes vanish."""
    in_quotes = False

    def read(found: re.Match[str]) -> str:
        nonlocal in_quotes
        if found[0] == '"':
            in_quotes = not in_quotes
            return ""
        if found[0][0] != "\\":
            return found[0] if in_quotes else " "
        code = found[0][1:]
        return chr(int(code[1:], 16)) if len(code) > 1 else {"n": "\n", "t": "\t"}.get(code, code)

    def read_all(string: str) -> str:
        # Two escapes may make one character.
        return _SYNTAX.sub(read, string).encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    return [read_all(piece) if isinstance(piece, str) else piece for piece in text]


def _write(source: str, text: Text) -> str:
    spellings = {chr(int(code[2:], 16)): code for code in re.findall(r"\\u[0-9A-Fa-f]{4}", source)}
    table = str.maketrans({**spellings, " ": " ", **_ESCAPES})
    in_cdata = _CDATA.fullmatch(source)

    def escape(words: str) -> str:
        words = words.translate(table)
        return words.replace("]]>", "]]]]><![CDATA[>") if in_cdata else xml_tree.escape(words)

    written = re.sub(r"^[@?]", r"\\\g<0>", spelled(text, escape))
    if re.fullmatch(r'\s*"[^<]*"\s*', source):
        written = f'"{written}"'
    else:  # spaces that would collapse, but none inside a tag
        written = re.sub(r"(<[^<>]*>)|^ | $|(?<= ) ", lambda found: found[1] or r"\u0020", written)
    return f"<![CDATA[{written}]]>" if in_cdata else written
