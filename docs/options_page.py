"""Writes the tables of options and limits into their pages: python -m docs.options_page"""

from dataclasses import fields
from pathlib import Path

from t2x.signatures.limits import Limits
from t2x.signatures.options import SAMPLE_OPTIONS, TRANSLATE_OPTIONS

MARK = "<!-- The table below is written by options_page.py. -->\n\n"


def options_table() -> list[str]:
    lines = ["| option | values | default | effect | language models |", "|---" * 5 + "|"]
    for name, option in TRANSLATE_OPTIONS.items():
        default = "" if option.default in (None, "") else f"`{str(option.default).lower()}`"
        generates = "yes" if name in SAMPLE_OPTIONS else ""
        lines.append(f"| `{name}` | {option.expected(Limits())} | {default} | {option.help} | {generates} |")
    return lines


def limits_table() -> list[str]:
    lines = [
        f"| `--{limit.name}` | {limit.default:,} | {limit.metadata['help']} |" for limit in fields(Limits)
    ]
    return ["| export flag | default | limit on |", "|---" * 3 + "|", *lines]


def pages() -> dict[Path, str]:
    """What each page should hold. Its table runs from the mark to the next blank line."""
    written = {}
    for name, table in (("options.md", options_table()), ("limits.md", limits_table())):
        path = Path(__file__).with_name(name)
        before, _, rest = path.read_text(encoding="utf-8").partition(MARK)
        _, gap, after = rest.partition("\n\n")
        written[path] = before + MARK + "\n".join(table) + (gap + after or "\n")
    return written


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text, encoding="utf-8")
