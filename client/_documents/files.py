"""A document's bytes: read within the limit, and decoded as they say."""

import codecs
import re
from collections.abc import Iterator
from typing import AnyStr, BinaryIO

from t2x.client._documents.passages import MAX_BYTES, MalformedError, line_at
from t2x.client._errors import InputError

_BY_BYTE_ORDER_MARK = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def read_within_limit(file: BinaryIO, name: str) -> bytes:
    data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise InputError(
            f"{name} is larger than the {MAX_BYTES >> 20} MiB that a document may have; split it."
        )
    return data


def decode(data: bytes, encoding: str, declaration: str | None) -> str:
    """With line feeds, and declared as the UTF-8 that it will be. See `Kind` for the `declaration`."""
    by_mark = next((name for mark, name in _BY_BYTE_ORDER_MARK.items() if data.startswith(mark)), None)
    declared = next(declarations(declaration.encode(), data), None) if declaration else None
    remedy = "save it as UTF-8, or name its encoding, such as cp1252"
    # CHARSET is a template's blank, and a name that can be read as ASCII is not written in UTF-16.
    if declared and not re.match(b"(?i)charset|utf-?16", declared[1]):
        remedy = "correct the encoding that it declares"
        encoding = re.sub(r"(?i)^iso-8859-1$", "cp1252", declared[1].decode())  # as browsers read it
    encoding = by_mark or encoding
    fault = f"it is not {encoding} text; {remedy}"
    try:
        text = data.decode(encoding)
        text.encode()  # UTF-7 can spell half a surrogate pair, which no output could hold
    except UnicodeDecodeError as error:
        raise MalformedError(data.count(b"\n", 0, error.start) + 1, fault) from None
    except UnicodeEncodeError as error:
        raise MalformedError(line_at(error.object, error.start), fault) from None
    except (LookupError, UnicodeError):  # Python has a codec called "undefined", which refuses all
        raise MalformedError(None, f"its encoding {encoding} is unknown") from None
    if "\0" in text:
        raise MalformedError(line_at(text, text.index("\0")), f"it holds a NUL, so {fault}")
    text = re.sub("\r\n?", "\n", text.removeprefix("\ufeff"))
    return re.sub(declaration, _declaring_utf8, text) if declaration else text


def declarations(pattern: AnyStr, content: AnyStr) -> Iterator[re.Match[AnyStr]]:
    return (found for found in re.finditer(pattern, content) if found[1])


def _declaring_utf8(found: re.Match[str]) -> str:
    if not found[1] or found[1].lower() == "utf-8":
        return found[0]
    return f"{found[0].removesuffix(found[1])}UTF-8"
