"""Writes tables.json: `python make_tables.py CHARACTERS.json`.

The input is a dump of how OpenNMT classifies each code point: for each class a list of inclusive ranges, and
`to_lower` as pairs. OpenNMT's classes decide which tokens a trained model has seen, and they follow no one
version of Unicode exactly, so Python's own `unicodedata` cannot stand in for them.
"""

import json
import sys
import textwrap
from itertools import groupby
from pathlib import Path

CREDIT = "Derived from the Unicode Character Database, Copyright Unicode, Inc., under the Unicode licence."
# A later class wins where a code point is in two.
LETTERS = {"number": "n", "letter_upper": "u", "letter_lower": "l", "letter_other": "o", "separator": "s"}


def class_runs(dump: dict[str, list[list[int]]]) -> str:
    """A letter for each code point's class, with a count before it when it repeats."""
    classes = ["-"] * (sys.maxunicode + 1)
    for name, letter in LETTERS.items():
        for first, last in dump[name]:
            classes[first : last + 1] = letter * (last + 1 - first)
    for first, last in dump["mark"]:
        classes[first : last + 1] = ["k" if old == "o" else "m" for old in classes[first : last + 1]]
    runs = ((len(list(run)), letter) for letter, run in groupby(classes))
    return "".join(f"{count}{letter}" if count > 1 else letter for count, letter in runs)


def lowercase_runs(pairs: list[list[int]]) -> str:
    """`first:count:step:shift` for each evenly spaced run of capitals with one shift to lowercase."""
    runs: list[list[int]] = []
    for upper, lower in sorted(pairs):
        first, count, step, shift = runs[-1] if runs else (0, 0, 0, 0)
        step = upper - first if count == 1 else step
        if (upper, lower) == (first + count * step, upper + shift):
            runs[-1] = [first, count + 1, step, shift]
        else:
            runs.append([upper, 1, 1, lower - upper])
    return " ".join(":".join(map(str, run)) for run in runs)


if __name__ == "__main__":
    characters = json.loads(Path(sys.argv[1]).read_text())
    tables = {
        "credit": CREDIT,
        "classes": textwrap.wrap(class_runs(characters), 100, break_on_hyphens=False),
        "lowercase": textwrap.wrap(lowercase_runs(characters["to_lower"]), 100, break_on_hyphens=False),
    }
    Path(__file__).with_name("tables.json").write_text(json.dumps(tables, indent=1) + "\n")
