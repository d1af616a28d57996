"""Carries inline markup through the model, as numbered tags that an export keeps whole and well nested."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from t2x.client._documents.markup import Mark, Piece, Role, Text, joined, marked, trimmed
from t2x.client._documents.passages import UnfitError

_BREAK = "<br>"
_TAGS = {
    Role.WORD: "{%d}",
    Role.NUMBER: "{count%d}",  # an export makes no compound with a count, as in 5-Dateien
    Role.SIGN: "<x%d/>",
    Role.OPEN: "<g%d>",
    Role.CLOSE: "</g%d>",
}
_TAG = re.compile(r"(?i)(\{(?:count)?\d+\}|</?g\d+>|<x\d+/>|<br>)")
# Line ends, and what XML cannot hold. A model may write one only where its source has it.
_CONTROL = re.compile("[\0-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")


class Answer(NamedTuple):
    text: str
    warnings: list[str]
    error: str | None = None


class Row:
    """A text as the model reads it. Texts that differ only in how their marks are spelled read the same."""

    def __init__(self, text: Text) -> None:
        self._before, core, self._after = trimmed(text)
        self._pieces: dict[str, list[Piece]] = {}  # by tag; only breaks share one
        self._keep_order: set[str] = set()
        opened: list[int] = []
        parts = []
        # Words that look like one of the tags travel as a mark, and come back as words.
        for piece in marked(core, _TAG, lambda found: Mark(found, data=_TAG)):
            if isinstance(piece, str):
                parts.append(piece)
                continue
            number = opened.pop() if piece.role is Role.CLOSE else len(self._pieces) + 1
            if piece.role is Role.OPEN:
                opened.append(number)
            tag = _BREAK if piece.role is Role.BREAK else _TAGS[piece.role] % number
            self._pieces.setdefault(tag, []).append(piece.source if piece.data is _TAG else piece)
            if piece.role is Role.SIGN and piece.name:
                self._keep_order.add(tag)
            parts.append(tag)
        self.text = "".join(parts)

    def read(self, answer: Answer) -> Text:
        """Raises UnfitError unless the answer has words, and each mark once and nested as it was."""
        if answer.error:
            raise UnfitError(answer.error)
        written = _CONTROL.sub(lambda found: found[0] if found[0] in self.text else " ", answer.text).strip()
        parts = _TAG.split(written) if self._pieces else [written]
        if not any(map(str.isalnum, "".join(parts[::2]))):
            raise UnfitError("The translation has no words.")
        tags = [tag.lower() for tag in parts[1::2]]
        if self._outline(tags) != self._outline(_TAG.findall(self.text)):
            raise UnfitError("The translation lost, repeated or misplaced some of the markup.")
        waiting = {tag: iter(pieces) for tag, pieces in self._pieces.items()}
        text: Text = [*parts]
        text[1::2] = [next(waiting[tag]) for tag in tags]
        return joined([*self._before, *text, *self._after])

    def in_own_words(self, message: str) -> str:
        """A message about the row, with the file's markup in place of the tags."""

        def source(found: re.Match[str]) -> str:
            piece = self._pieces.get(found[0], [found[0]])[0]
            return piece if isinstance(piece, str) else " ".join(piece.source[:40].split())

        return _TAG.sub(source, message)

    def _outline(self, tags: Iterable[str]) -> object:
        """What no translation may change: the breaks before a tag, the pair around a pair, and some order."""
        opened, breaks, places = [""], 0, []
        for tag in tags:
            places.append((tag, breaks, opened[-1] if tag.startswith(("<g", "</g")) else ""))
            breaks += tag == _BREAK
            if tag.startswith("<g"):
                opened.append(tag)
            elif tag.startswith("</g") and len(opened) > 1:
                opened.pop()
        return sorted(places), [tag for tag, _, _ in places if tag in self._keep_order]
