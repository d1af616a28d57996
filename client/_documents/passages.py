"""What a kind of document is given, what it yields, and how it refuses."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from t2x.client._documents.markup import Text

MAX_BYTES = 64 * 2**20  # of a file, and of all the text in an archive
MAX_DEPTH = 100


class Context(NamedTuple):
    source_lang: str | None  # as a language tag, such as pt-BR
    target_lang: str | None
    kind: str = ""
    output_name: str = ""


class Passage(NamedTuple):
    """A stretch of a file to be written anew. Others may lie inside its marks."""

    start: int
    end: int
    texts: Sequence[Text]
    write: Callable[..., str]  # takes each text's translation; raises UnfitError
    adds: bool = False  # the translation goes beside its source, so it is written even if it is the same


def replacement(start: int, end: int, text: str) -> Passage:
    return Passage(start, end, [], lambda: text)


class UnfitError(Exception):
    """A passage has to stay as it is. The message is a sentence that says why."""


class MalformedError(Exception):
    """A file cannot be read as its kind. `fault` is a phrase."""

    def __init__(self, line: int | None, fault: str) -> None:
        super().__init__(fault)
        self.line, self.fault = line, fault


def too_deep(line: int | None) -> MalformedError:
    return MalformedError(line, f"it is nested more than {MAX_DEPTH} deep")


def line_at(text: str, place: int) -> int:
    return text.count("\n", 0, place) + 1


def line_starts(text: str) -> list[int]:
    """The place of each line, by its number from 1."""
    return [0, 0, *accumulate(len(line) + 1 for line in text.split("\n"))]


def character_places(data: bytes) -> Sequence[int]:
    """For parsers that count bytes: the number of characters before each byte of UTF-8, and in all."""
    starts = np.frombuffer(data + b" ", np.uint8) & 0xC0 != 0x80
    return (np.cumsum(starts, dtype=np.int32) - 1).data
