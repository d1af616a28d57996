"""Word documents: the paragraphs of the body, tables, text boxes, headers, footers and notes."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import groupby
from typing import NamedTuple

from t2x.client._documents import files, xml_tree
from t2x.client._documents.markup import Mark, Role, Text, paired, words_of
from t2x.client._documents.passages import MAX_BYTES, Context, MalformedError, Passage
from t2x.client._documents.xml_tree import Element

MAX_MEMBERS = 10_000
MAX_UNPACKED_BYTES = 256 * 2**20
_TEXT_PART = re.compile(r".*wordprocessingml\.(?:document\.main|header|footer|footnotes|endnotes)\+xml")
_CONTAINERS = {"hyperlink", "ins", "moveTo", "smartTag", "customXml", "sdtContent", "dir", "bdo"}
# Word works these out again, and they would cut words in two.
_STALE = {"proofErr", "lastRenderedPageBreak", "softHyphen"}
_PROOFING = re.compile(r"<\w*:?(?:lang|noProof)\b[^<>]*/>|</?\w*:?rPr\s*/?>|(?<=>)\s+")
_FORMAT = "format"


class _Words(NamedTuple):
    string: str
    properties: str  # its run's rPr element

    @property
    def look(self) -> str:
        return _PROOFING.sub("", self.properties)


def unpack(data: bytes) -> dict[str, bytes]:
    with _opened(data) as archive:
        members = archive.infolist()
        if len(members) > MAX_MEMBERS or sum(each.file_size for each in members) > MAX_UNPACKED_BYTES:
            limit = f"{MAX_MEMBERS:,} files or {MAX_UNPACKED_BYTES >> 20} MiB"
            raise MalformedError(None, f"it unpacks to more than {limit}")
        if sum(each.file_size for each in members if each.filename.endswith(".xml")) > MAX_BYTES:
            raise MalformedError(None, f"it holds more than {MAX_BYTES >> 20} MiB of XML")
        contents = {each.filename: _read(archive, each) for each in members}  # so damage shows now
        types = xml_tree.parse(files.decode(contents["[Content_Types].xml"], "utf-8", None))
        # An entry names either one part, or the ending of many.
        type_of = {
            entry.get("PartName") or entry["Extension"]: entry["ContentType"]
            for entry in (each.attributes for each in types.children())
        }
        parts = {
            name: content
            for name, content in contents.items()
            if _TEXT_PART.fullmatch(type_of.get(f"/{name}") or type_of.get(name.rpartition(".")[2], ""))
        }
        if not parts:
            raise zipfile.BadZipFile
        return parts


def pack(data: bytes, parts: Mapping[str, bytes]) -> bytes:
    packed = io.BytesIO()
    with _opened(data) as old, zipfile.ZipFile(packed, "w") as new:
        for member in old.infolist():
            content = parts.get(member.filename) or _read(old, member)
            new.writestr(zipfile.ZipInfo(member.filename, member.date_time), content, member.compress_type)
    return packed.getvalue()


@contextmanager
def _opened(data: bytes) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, RuntimeError, ValueError):
        fault = "it is damaged, locked with a password or of another format, so save it again as .docx"
        raise MalformedError(None, fault) from None


def _read(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # others unpack without bound
        raise zipfile.BadZipFile
    with archive.open(member) as file:
        return file.read(member.file_size + 1)


def passages(text: str, context: Context) -> Iterator[Passage]:
    root = xml_tree.parse(text)
    return _paragraphs(root, root.prefix)


def _paragraphs(element: Element, prefix: str) -> Iterator[Passage]:
    for child in element.children():
        yield from _paragraphs(child, prefix)
    content = [child for child in element.children() if child.name != "pPr"]
    if element.tag == f"{prefix}p" and content:
        items = _items(content, prefix)
        # The plainest look needs no tags.
        all_words = (item for item in items if isinstance(item, _Words) and item.string.strip())
        if base := min(all_words, key=lambda words: (len(words.look), -len(words.string)), default=None):
            write = partial(_write, prefix, base.properties)
            yield Passage(content[0].start, content[-1].end, [_with_looks(items, base.look)], write)


def _items(elements: list[Element], prefix: str) -> list[Mark | _Words]:
    items: list[Mark | _Words] = []
    fields, index = _fields(elements), 0
    while index < len(elements):
        element = elements[index]
        last, role = fields.get(index, (index, None))
        if role:
            source = element.document[element.start : elements[last].end]
            items.append(Mark(source, role, "field", element.start))
        elif element.tag == f"{prefix}r":
            items += _run(element)
        elif element.name in _CONTAINERS or element.name == "sdt":
            items += _container(element, prefix)
        elif end := re.fullmatch(r"(\w+)(Start|End)", element.name):  # of a bookmark or a comment
            name = end[1] + element.attributes.get(f"{prefix}id", "")
            items.append(element.whole(Role.OPEN if end[2] == "Start" else Role.CLOSE, name))
        elif element.name not in _STALE:
            items.append(element.whole(Role.WORD if element.name in ("fldSimple", "oMath") else Role.SIGN))
        index = last + 1
    # Pairs are settled on each level, so that a bookmark which crosses a link cannot undo the link's pair.
    settled = iter(paired([item for item in items if isinstance(item, Mark)]))
    return [next(settled) if isinstance(item, Mark) else item for item in items]  # type: ignore[misc]


def _container(element: Element, prefix: str) -> list[Mark | _Words]:
    content = [child for child in element.children() if not child.name.endswith("Pr")]
    if not content:
        return [element.whole(Role.SIGN)]
    opening = Mark(element.document[element.start : content[0].start], Role.OPEN, element.tag)
    closing = Mark(element.document[content[-1].end : element.end], Role.CLOSE, element.tag)
    return [opening, *_items(content, prefix), closing]


def _fields(elements: list[Element]) -> dict[int, tuple[int, Role]]:
    """The stretches of runs that belong to fields: for each one's first run, its last and its role.

    A field's result is Word's to work out, except for a link's. One that ends in a later paragraph, such as
    a table of contents, only gives up its instruction.
    """
    found: dict[int, tuple[int, Role]] = {}
    opened: list[list[int]] = []
    for index, run in enumerate(elements):
        for character in run.children("fldChar"):
            step = character.attributes.get(f"{run.prefix}fldCharType")
            found.setdefault(index, (index, Role.BREAK))
            if step == "begin":
                opened.append([index, index])
            elif opened and step == "separate":
                opened[-1][1] = index
                found[opened[-1][0]] = index, Role.BREAK
            elif opened:
                begin, separate = opened.pop()
                is_link = any("HYPERLINK" in each.source for each in elements[begin:separate])
                if is_link and separate < index:
                    found |= {begin: (separate, Role.OPEN), index: (index, Role.CLOSE)}
                else:
                    found[begin] = index, Role.WORD
    return found


def _run(run: Element) -> Iterator[Mark | _Words]:
    properties = "".join(each.source for each in run.children("rPr"))
    for child in run.children():
        if child.name == "t":
            yield _Words(words_of(item for item in child.content if isinstance(item, str)), properties)
        elif child.name == "noBreakHyphen":
            yield _Words("\u2011", properties)
        elif child.name != "rPr" and child.name not in _STALE:
            role = Role.BREAK if child.name in ("tab", "ptab", "br", "cr") else Role.SIGN
            yield child.whole(role)._replace(data=run.start_tag + properties)


def _with_looks(items: list[Mark | _Words], base_look: str) -> Text:
    text: Text = []
    for look, group in groupby(items, lambda item: item.look if isinstance(item, _Words) else None):
        run = list(group)
        pieces: Text = [item.string if isinstance(item, _Words) else item for item in run]
        if isinstance(run[0], _Words) and look != base_look:
            opening = Mark("", Role.OPEN, _FORMAT, data=run[0].properties)
            pieces = [opening, *pieces, Mark("", Role.CLOSE, _FORMAT)]
        text += pieces
    return text


def _write(prefix: str, base_properties: str, text: Text) -> str:
    properties, written = [base_properties], []
    for piece in text:
        if isinstance(piece, str):
            words = f'<{prefix}t xml:space="preserve">{xml_tree.escape(piece)}</{prefix}t>'
            written.append(f"<{prefix}r>{properties[-1]}{words}</{prefix}r>")
        elif piece.name != _FORMAT:
            written.append(f"{piece.data}{piece.source}</{prefix}r>" if piece.data else piece.source)
        elif piece.role is Role.OPEN:
            properties.append(piece.data)
        else:
            properties.pop()
    return "".join(written)
