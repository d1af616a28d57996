"""The lines that both models answer: the user's, or a few of everyday English."""

from itertools import chain
from pathlib import Path

from t2x.client import InputError
from t2x.client.query.line_input import read_file

Lines = dict[int, str]  # by their number in the file

_SAMPLE = Path(__file__).with_name("sample.txt")


def read_lines(path: Path | None, encoding: str) -> Lines:
    """Without the blank ones, on which any two models agree."""
    try:
        with (path or _SAMPLE).open("rb") as file:
            texts = chain.from_iterable(read_file(file, encoding if path else "utf-8"))
            lines = {number: text for number, text in enumerate(texts, 1) if text.strip()}
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error.strerror}); check the path.") from error
    if not lines:
        raise InputError(f"{path} has no text; give a sentence or a prompt on each line.")
    return lines
