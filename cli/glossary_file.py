"""A glossary from a CSV or TSV file: on each row a source term, then its translation."""

import csv
import io
from pathlib import Path

from t2x.client import InputError

_Rows = list[tuple[int, list[str]]]
_SOURCE_TITLES = {"source", "src", "term", "source term", "source_term"}
_TARGET_TITLES = {"target", "tgt", "translation", "target term", "target_term"}


def read_glossary(path: Path, encoding: str) -> dict[str, str]:
    """A term without a translation is to stay as it is."""
    try:
        text = path.read_text(encoding).removeprefix("\ufeff")
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(
            f"The glossary {path} is not {encoding} text; save it as CSV in that encoding, or name its "
            "encoding, which the input must share, with --encoding."
        )
    terms: dict[str, str] = {}
    for line, cells in _below_header(_rows(text, path)):
        source, target, *more = *cells, ""
        if any(more) or not source:
            raise InputError(
                f"Line {line} of {path} has {'more than two columns' if source else 'no source term'}; "
                "quote a term that holds the separator, or head the two columns with source and target."
            )
        if terms.setdefault(source, target or source) != (target or source):
            raise InputError(f"Line {line} of {path} gives {source!r} a second translation; keep one.")
    if not terms:
        raise InputError(f"The glossary {path} holds no terms; put a term and its translation on each line.")
    return terms


def _below_header(rows: _Rows) -> _Rows:
    """The columns that a header names, if the first row with several cells is one. Titles may precede it."""
    for place, (_, header) in enumerate(rows):
        columns = [
            next((column for column, cell in enumerate(header) if cell.lower() in titles), None)
            for titles in (_SOURCE_TITLES, _TARGET_TITLES)
        ]
        if None not in columns:
            return [
                (
                    line,
                    [dict(enumerate(cells)).get(column or 0, "") for column in columns]
                    + cells[len(header) :],
                )
                for line, cells in rows[place + 1 :]
            ]
        if sum(map(bool, header)) > 1:
            break
    return rows


def _rows(text: str, path: Path) -> _Rows:
    """The rows that hold anything, each with its line number."""
    delimiter = _delimiter(text, path)
    if text.startswith("sep="):  # Excel's way to name the delimiter
        text = "\n" + text.partition("\n")[2]
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        rows = [(reader.line_num, [" ".join(cell.split()) for cell in row]) for row in reader]
    except csv.Error as error:
        raise InputError(
            f"Line {reader.line_num} of {path} has a stray quote or an overlong term ({error}); "
            'write a term with quotes as "a ""quoted"" word".'
        ) from error
    return [(line, cells) for line, cells in rows if any(cells)]


def _delimiter(text: str, path: Path) -> str:
    if text.startswith("sep=") and text[5:6] == "\n":
        return text[4]
    if "\t" in text or path.suffix.lower() == ".tsv":
        return "\t"
    # Spreadsheets write semicolons where the comma is the decimal mark, and then one is on every line.
    lines = ["".join(line.split('"')[::2]) for line in text.splitlines()]
    return max(",;", key=lambda mark: sum(mark in line for line in lines))
