"""gettext catalogues and templates. Empty entries are filled in and marked fuzzy."""

import gettext
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import polib
from babel import UnknownLocaleError
from babel.messages.plurals import get_plural

from t2x.client._documents.markup import Mark, Role, Text, marks_of, spelled
from t2x.client._documents.messages import Dialect, Message
from t2x.client._documents.passages import Context, MalformedError, Passage, line_at, line_starts, replacement

_STRING = r'"(?:[^"\\\n]|\\.)*"'
# polib overlooks a string that is not closed.
_BAD_LINE = re.compile(rf"(?m)^[ \t]*+(?!#|$|(?:msg[\w\[\]]+[ \t]*)?{_STRING}[ \t]*$)")
# It also leaves these escapes ambiguous, and ends a line at these characters.
_UNREAD = re.compile(r"\\\\|(\\(?:[0-7]{1,3}|x[0-9A-Fa-f]+|a)|[\v\f\x1c-\x1e\x85\u2028\u2029])")
# And it wants a space after the sign of a comment.
_TIGHT_COMMENT = re.compile(r"(?m)^[ \t]*#(?:~\||[,.:|~])?+(?=\S)")
_MSGSTR = re.compile(r'(?m)^[ \t]*msgstr.*(?:\s*\n[ \t]*(?:msgstr|").*)*')
_HEADER = re.compile(r'(?m)^msgid ""\s*\n(?=msgstr)')
_NUMBERING = {"c-format", "objc-format", "php-format", "perl-format", "java-printf-format", "awk-format"}
_PRINTF = {*_NUMBERING, "python-format", "javascript-format", "lua-format"}
_MAX_FORMS = 20


class _Plurals(NamedTuple):
    forms: int
    singular: int  # the form for one thing
    is_shared: bool  # whether that form also serves larger numbers, as 21 in Russian


def passages(text: str, context: Context) -> Iterator[Passage]:
    catalogue = _parse(text)
    fields = _header_fields(catalogue, context)
    header = _HEADER.search(text)
    plurals = _read_plurals(fields["Plural-Forms"], line_at(text, header.start()) if header else 1)
    yield from _header(text, header, fields, catalogue.metadata)
    starts = line_starts(text)
    for entry in catalogue:
        if entry.obsolete:
            continue
        start = starts[entry.linenum]
        if not (msgstr := _MSGSTR.search(text, start)):
            raise MalformedError(max(entry.linenum, 1), "the entry has no msgstr")
        if not (entry.msgstr or any(entry.msgstr_plural.values())):
            messages = _messages(entry, plurals, fields["Language"])
            write = partial(_write, text[start : msgstr.start()], entry, messages)
            yield Passage(start, msgstr.end(), [each for m in messages for each in m.texts], write, adds=True)


def _parse(text: str) -> polib.POFile:
    if bad := _BAD_LINE.search(text):
        raise MalformedError(
            line_at(text, bad.start()), "expected a comment, or a keyword and a string in quotes"
        )
    masked = _UNREAD.sub(lambda found: f"\0{found[1].encode().hex()}\0" if found[1] else found[0], text)
    # The last line ends keep it from being taken for a file's name.
    readable = _TIGHT_COMMENT.sub(r"\g<0> ", masked) + "\n\n"
    try:
        return polib.pofile(readable, encoding="utf-8")
    except OSError as error:
        line = re.search(r"line (\d+)", str(error))
        raise MalformedError(line and int(line[1]), "expected the next part of an entry") from None


def _header_fields(catalogue: polib.POFile, context: Context) -> dict[str, str]:
    """Those that a translation needs. They stand unless they are blank, or are the source language's."""
    language, rule = (catalogue.metadata.get(name, "") for name in ("Language", "Plural-Forms"))
    target = (context.target_lang or "").replace("-", "_")
    is_source = re.split("[_-]", language)[0] == (context.source_lang or "?").partition("-")[0]
    if target and is_source and not catalogue.translated_entries():
        language = rule = ""
    language = language or target
    if not rule or "INTEGER" in rule:
        rule = str(get_plural("en"))
        with suppress(UnknownLocaleError, ValueError):
            rule = str(get_plural(language.replace("-", "_") or "en"))
    return {"Language": language, "Content-Type": "text/plain; charset=UTF-8", "Plural-Forms": rule}


def _header(
    text: str, header: re.Match[str] | None, fields: dict[str, str], old: dict[str, str]
) -> Iterator[Passage]:
    new = old | {name: value for name, value in fields.items() if value}
    lines = "".join(
        f'\n"{name}: {spelled(_unmasked(value), polib.escape)}\\n"' for name, value in new.items()
    )
    msgstr = header and _MSGSTR.search(text, header.end())
    if not msgstr:
        yield replacement(0, 0, f'msgid ""\nmsgstr ""{lines}\n\n')
    elif new != old:
        yield replacement(*msgstr.span(), f'msgstr ""{lines}')


def _read_plurals(rule: str, line: int) -> _Plurals:
    found = re.search(r"nplurals\s*=\s*(\d\d?)\s*;\s*plural\s*=([^;]+)", rule)
    with suppress(ValueError, ArithmeticError, SyntaxError):
        if found and 0 < int(found[1]) <= _MAX_FORMS:
            form = gettext.c2py(found[2].strip())
            return _Plurals(int(found[1]), form(1), form(1) in map(form, range(2, 200)))
    raise MalformedError(line, "expected Plural-Forms such as nplurals=2; plural=(n != 1);")


def _messages(entry: polib.POEntry, plurals: _Plurals, language: str) -> list[Message]:
    """One for each msgstr."""
    flags = set(entry.flags)
    is_format = any(flag.endswith("-format") and not flag.startswith("no-") for flag in flags)
    dialect = Dialect(False, is_format, bool(flags & _PRINTF), bool(flags & _NUMBERING), language)
    singular = Message(_unmasked(entry.msgid), dialect)
    if not entry.msgid_plural:
        return [singular]
    plural = Message(_unmasked(entry.msgid_plural), dialect)
    counts = [sum(len(marks_of(text)) for text in each.texts) for each in (singular, plural)]
    # "One file" cannot stand for 21 files.
    if plurals.forms == 1 or (plurals.is_shared and counts[0] < counts[1]):
        singular = plural
    return [singular if form == plurals.singular else plural for form in range(plurals.forms)]


def _unmasked(string: str) -> Text:
    parts = enumerate(string.split("\0"))
    return [Mark(bytes.fromhex(part).decode(), Role.SIGN) if index % 2 else part for index, part in parts]


def _write(head: str, entry: polib.POEntry, messages: list[Message], *texts: Text) -> str:
    if "fuzzy" not in entry.flags:
        head, flagged = re.subn(r"(?m)^#,(?=.*\w)", "#, fuzzy,", head, count=1)
        if not flagged:
            head = re.sub(r"(?m)^(?=[ \t]*(?:#\||msg))", "#, fuzzy\n", head, count=1)
    waiting, lines = iter(texts), []
    for form, message in enumerate(messages):
        string = spelled(message.assemble([next(waiting) for _ in message.texts]), polib.escape)
        # As gettext's tools do, a string of several lines is written on several.
        parts = re.findall(r"(?:[^\\]|\\[^n])*\\n|.+", string, re.DOTALL)
        quoted = "\n".join(f'"{part}"' for part in (["", *parts] if len(parts) > 1 else [string]))
        lines.append(f"msgstr[{form}] {quoted}" if entry.msgid_plural else f"msgstr {quoted}")
    return head + "\n".join(lines)
