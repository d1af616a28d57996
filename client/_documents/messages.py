"""A program's message. Its placeholders, tags and ICU syntax must come back so that it still runs."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from t2x.client._documents.markup import (
    Mark,
    Piece,
    Role,
    Text,
    joined,
    marked,
    marks_of,
    paired,
    spelled,
    words_of,
)
from t2x.client._documents.passages import Passage, UnfitError

_BRANCHES = re.compile(r"\{\s*[\w.]+\s*,\s*(?:plural|select|selectordinal)\s*,")
# Markup of the file's own, such as an XML element, waits in a message as its index between two NULs.
_HELD = re.compile(r"\x00\d+\x00")
# FLAG stands for the space, which is a flag only in a known format string: 50% done has no %d.
_PRINTF = (
    r"%(?:\d+\$|\([^()]*\)|<\w+>)?[-+#0',FLAG]*(?:\d+|\*(?:\d+\$)?)?(?:\.(?:\d+|\*(?:\d+\$)?))?"
    r"(?:hh|ll|[hlzjtLq])?(?:[A-Za-z@]|<PRI\w+>)"
)
_PLACEHOLDERS = [
    _HELD.pattern,
    r"<code>[^<>%]*</code>|</?(?:[A-Za-z][\w:.-]*|\d+)(?:\s[^<>=]*=[^<>]*)?\s*/?>",
    r"https?://(?:[\w.~:/?#@!&+=-]|%[0-9A-F]{2})*(?<=[\w/])",
    r"[$%]?\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*\}",
    rf"%%|%#@\w+@|%[A-Za-z_]\w\w+%(?![\w%])|{_PRINTF}|%\d\b",
    r"\$t\([^()]*\)|\$[A-Za-z_]\w*\$?|\$\d(?![.,]?\d)|@(?:\.\w+)?:[\w.]*\w|\B:[a-z_]\w+",
]
_BLOCK = re.compile("(?i)br|hr|p|div|h[1-6]|[ou]l|li|t[rdh]")
_UNNUMBERED = re.compile(r"%[^$(<%]*(?:[sdiufFeEgGxXocpr@]|<PRI\w+>)|\{(?:[:!][^{}]*)?\}")
_COUNT = re.compile(r"#|%.*[diu]|.*\b(?:n|num|number|total|plural)\b.*|.*count.*", re.IGNORECASE)


class Dialect(NamedTuple):
    """What the file says about a message."""

    icu: bool = False  # even without a plural or a select
    is_format: bool = False  # even without a placeholder
    printf: bool = False  # every % starts a directive
    numbers_arguments: bool = False  # %2$s is understood
    language: str | None = None  # whose plural categories an ICU message is to have


def has_branches(message: str) -> bool:
    return bool(_BRANCHES.search(message))


def message_passage(
    start: int, end: int, text: Text, write: Callable[[Text], str], dialect: Dialect, adds: bool = False
) -> Passage:
    message = Message(text, dialect)
    return Passage(start, end, message.texts, lambda *texts: write(message.assemble(texts)), adds)


class Message:
    """`texts` are its sentences, and `assemble` makes a message of their translations."""

    def __init__(self, text: Text, dialect: Dialect) -> None:
        held = marks_of(paired(text))
        self._held, self._fault = held, ""
        numbers = iter(range(len(held)))
        source = "".join(piece if isinstance(piece, str) else f"\0{next(numbers)}\0" for piece in text)
        self._parts: list[str | _Sentence] = [_Sentence(source, False, dialect._replace(icu=False), held)]
        if dialect.icu or has_branches(source):
            from t2x.client._documents import icu  # its parser is in the extra

            try:
                self._parts = [
                    part if isinstance(part, str) else _Sentence(*part, dialect._replace(icu=True), held)
                    for part in icu.sentences(source, dialect.language)
                ]
            except UnfitError as error:
                if has_branches(source):  # any other is simply not ICU
                    self._parts, self._fault = [], str(error)
        self.texts = [part.text for part in self._parts if isinstance(part, _Sentence)]

    def assemble(self, translations: Sequence[Text]) -> Text:
        if self._fault:
            raise UnfitError(self._fault)
        waiting, in_branch = iter(translations), len(self._parts) > 1
        message = "".join(
            part if isinstance(part, str) else part.write(next(waiting), in_branch) for part in self._parts
        )
        if not self._held:
            return [message]
        text = marked([message], _HELD, lambda found: self._held[int(found[1:-1])])
        if paired(text) != text:
            raise UnfitError("The translation's tags do not nest.")
        return text


class _Sentence:
    def __init__(self, source: str, in_plural: bool, dialect: Dialect, held: list[Mark]) -> None:
        self._source, self._dialect, self._held, self._in_plural = source, dialect, held, in_plural
        # In quotes, an argument is text to ICU and a placeholder to others. Kept whole, it suits both.
        own = [r"'\{\w+\}'"]
        if dialect.icu:
            own = ["''", r"'[{}#](?:[^']|'')*'|#"] if in_plural else ["''", r"'[{}](?:[^']|'')*'"]
        pattern = "|".join([*own, *_PLACEHOLDERS]).replace("FLAG", " " * dialect.printf)
        self._pattern = re.compile(pattern, re.ASCII)
        self._unnumbered: list[Mark] = []
        self.text = [*map(_unclosed_as_word, paired(marked([source], self._pattern, self._read)))]

    def write(self, text: Text, in_branch: bool) -> str:
        marks = marks_of(self.text)
        is_format = bool(marks) or self._dialect.is_format or self._dialect.icu
        if is_format and self._stray_signs(text) != self._stray_signs(self.text):
            raise UnfitError(
                "The translation gained or lost a bracket that the message would take as syntax."
            )
        has_directives = any(re.fullmatch(f"%%|{_PRINTF.replace('FLAG', '')}", mark.source) for mark in marks)
        doubles_percent = self._dialect.printf or (has_directives and "%" not in words_of(self.text))
        text = joined(text)
        escaped: Text = []
        for piece, following in zip(text, [*text[1:], Mark("}" * in_branch)], strict=False):
            if isinstance(piece, str):
                piece = piece.replace("%", "%%") if doubles_percent else piece
                piece = self._quote(piece, spelled([following]))
            escaped.append(piece)
        if is_format and self._placeholders(spelled(escaped)) != self._placeholders(self._source):
            raise UnfitError("The translation has a placeholder or a tag that its source lacks.")
        return spelled(self._in_order(escaped))

    def _read(self, found: str) -> str | Mark:
        if found == "''":
            return "'"
        if _HELD.fullmatch(found):
            mark = self._held[int(found[1:-1])] if self._held else Mark(found)
            return Mark(found, mark.role, mark.name and f"held {mark.name}")
        if (tag := re.match(r"<(/?)([\w:.-]+)", found)) and found.count("<") == 1:
            if _BLOCK.fullmatch(tag[2]):
                return Mark(found, Role.BREAK)
            if not found.endswith("/>"):
                return Mark(found, Role.CLOSE if tag[1] else Role.OPEN, tag[2])
        mark = Mark(found, Role.NUMBER if _COUNT.fullmatch(found) else Role.WORD)
        if _UNNUMBERED.fullmatch(found):
            mark = mark._replace(data=len(self._unnumbered) + 1)
            self._unnumbered.append(mark)
        return mark

    def _quote(self, words: str, following: str) -> str:
        if self._dialect.icu:
            from t2x.client._documents import icu

            before_syntax = following.startswith(("{", "}", "#", "'", "<"))
            return icu.quote(words, self._in_plural, before_syntax, "''" in self._source)
        # The file may be ICU without showing it, and there l'{name} would hide the argument.
        is_argument = re.match(r"\{\w", following) and "'{" not in self._source
        return re.sub(r"(?<=\w)'$", "’", words) if is_argument else words

    def _stray_signs(self, text: Text) -> list[str]:
        """ICU can quote a brace, but its libraries disagree on how to quote what may start a tag."""
        return re.findall("<(?=[A-Za-z/])" if self._dialect.icu else "[{}]", words_of(text))

    def _placeholders(self, message: str) -> list[str]:
        """Without what escaping may add."""
        found = [each for each in self._pattern.findall(message) if each != "%%"]
        if self._dialect.icu:
            return sorted(each for each in found if not each.startswith("'"))
        return sorted(each.strip("'") for each in found)

    def _in_order(self, text: Text) -> Text:
        """Arguments without numbers are filled in from left to right, so those that moved need numbers."""
        if [mark for mark in marks_of(text) if mark in self._unnumbered] == self._unnumbered:
            return text
        if not self._dialect.numbers_arguments or re.search(r"[{*]", spelled(self._unnumbered)):
            raise UnfitError(
                "The translation reorders placeholders that have no numbers; number or name them."
            )
        numbered: dict[Piece, str] = {mark: f"%{mark.data}${mark.source[1:]}" for mark in self._unnumbered}
        return [numbered.get(piece, piece) for piece in text]


def _unclosed_as_word(piece: Piece) -> Piece:
    """A tag that is never closed is being talked about, or is a placeholder such as <file>."""
    is_unclosed = isinstance(piece, Mark) and piece.role is Role.SIGN and re.match("<[^/]", piece.source)
    return Mark(spelled([piece])) if is_unclosed else piece
