"""Puts translations in the place of a file's passages, and copies all the rest."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping

from t2x.client._documents.markup import Mark, Piece, has_words, joined, paired, spelled
from t2x.client._documents.passages import Passage, UnfitError
from t2x.client._documents.report import FileReport, Remark
from t2x.client._documents.rows import Answer, Row


class Rewriter:
    """For a file, or for one `part` of an archive."""

    def __init__(self, text: str, passages: Iterable[Passage], part: str = "") -> None:
        self._text, self._part = text, part
        # Of those that start together, an insertion comes first, and then the outermost.
        self._passages = sorted(passages, key=lambda each: (each.start, each.end > each.start, -each.end))
        self._starts = [passage.start for passage in self._passages]
        self._rows = [
            [Row(text) if has_words(text) else None for text in passage.texts] for passage in self._passages
        ]
        self._written: dict[int, str] = {}  # by the passage's index

    def rows(self) -> Iterator[str]:
        return (row.text for rows in self._rows for row in rows if row)

    def rewrite(self, answers: Mapping[str, Answer], report: FileReport) -> str:
        faults: dict[int, str] = {}
        # From the end, so that a passage is done before the one around it.
        for index in reversed(range(len(self._passages))):
            try:
                self._write(index, answers)
            except UnfitError as error:
                faults[index] = str(error)
        line, place = 1, 0
        for index, passage in enumerate(self._passages):
            line, place = line + self._text.count("\n", place, passage.start), passage.start
            if index in faults:
                quote = " ".join(spelled(passage.texts[0]).split())[:40] if passage.texts else ""
                named = f" It begins {quote!r}." if self._part else ""  # a line says little in an archive
                report.failures.append(Remark(line, faults[index] + named, self._part))
                report.units += 1
            elif rows := [row for row in self._rows[index] if row]:
                said = (row.in_own_words(warning) for row in rows for warning in answers[row.text].warnings)
                report.warnings += (Remark(line, warning, self._part) for warning in dict.fromkeys(said))
                report.units += 1
        return self._spliced(0, len(self._text), 0)

    def _write(self, index: int, answers: Mapping[str, Answer]) -> None:
        passage = self._passages[index]
        sources = [paired(joined(text)) for text in passage.texts]
        texts = [
            row.read(answers[row.text]) if row else source
            for row, source in zip(self._rows[index], sources, strict=True)
        ]
        if passage.adds or not texts or texts != sources:
            self._written[index] = passage.write(
                *([self._with_inner(piece, index) for piece in text] for text in texts)
            )

    def _with_inner(self, piece: Piece, index: int) -> Piece:
        if isinstance(piece, Mark) and piece.start is not None:
            end = piece.start + len(piece.source)
            return piece._replace(source=self._spliced(piece.start, end, index + 1))
        return piece

    def _spliced(self, start: int, end: int, first: int) -> str:
        """That stretch of the file, with what was written for the passages from index `first` on."""
        parts: list[str] = []
        for index in range(bisect_left(self._starts, start, first), bisect_right(self._starts, end)):
            passage = self._passages[index]
            if index in self._written and start <= passage.start and passage.end <= end:
                parts += self._text[start : passage.start], self._written[index]
                start = passage.end
        return "".join([*parts, self._text[start:end]])
