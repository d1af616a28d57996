"""Writes docs/options.md from the tables of options and limits: python -m docs.options_page"""

from dataclasses import fields
from pathlib import Path

from t2x.signatures.limits import Limits
from t2x.signatures.options import SAMPLE_OPTIONS, TRANSLATE_OPTIONS

PAGE = Path(__file__).with_name("options.md")
MARK = "<!-- The rest is written by options_page.py. -->\n"


def tables() -> str:
    lines = [
        "",
        "## All options",
        "",
        "| option | values | default | effect | language models |",
        "|---" * 5 + "|",
    ]
    for name, option in TRANSLATE_OPTIONS.items():
        default = "" if option.default in (None, "") else f"`{str(option.default).lower()}`"
        generates = "yes" if name in SAMPLE_OPTIONS else ""
        lines.append(f"| `{name}` | {option.expected(Limits())} | {default} | {option.help} | {generates} |")
    lines += ["", "## Limits", "", "| export flag | default | limit on |", "|---" * 3 + "|"]
    lines += [
        f"| `--{limit.name}` | {limit.default:,} | {limit.metadata['help']} |" for limit in fields(Limits)
    ]
    return "\n".join(lines) + "\n"


def page() -> str:
    return PAGE.read_text(encoding="utf-8").partition(MARK)[0] + MARK + tables()


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
