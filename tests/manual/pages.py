"""Takes the commands, the Python and the quoted messages out of the manual's pages."""

import re
import shlex
from itertools import dropwhile, takewhile
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
_INDENTED_SHELL = re.compile(r"t2x-|(curl|docker|echo|make|pip|python) ")


class Snippet(NamedTuple):
    page: str
    text: str

    def __str__(self):
        return f"{self.page}: {self.text[:50]}"

    @property
    def words(self):
        """A shell command's words: those of its t2x command, if it has one, and never a pipe or an `&`."""
        words = shlex.split(self.text.replace("\\\n", ""), comments=True)
        own = list(dropwhile(lambda word: not re.fullmatch("t2x-[a-z]+", word), words))
        return list(takewhile(lambda word: word not in ("|", "&", "&&", ">"), own or words))


def _blocks():
    for page in PAGES:
        for token in MarkdownIt().parse(page.read_text(encoding="utf-8")):
            if token.type == "fence":
                yield page.name, token.info, token.content
            elif token.type == "code_block" and _INDENTED_SHELL.match(token.content):
                yield page.name, "sh", token.content


def _commands(block):
    command = ""
    for line in block.splitlines(keepends=True):
        command += line
        try:
            words = shlex.split(command, comments=True)
        except ValueError:  # inside a quotation
            continue
        if not line.endswith("\\\n"):
            yield from [command.strip()] if words else []
            command = ""
    assert not command, f"an unfinished command: {command}"


PYTHON = [Snippet(page, text) for page, language, text in _blocks() if language == "python"]
COMMANDS = [
    Snippet(page, command)
    for page, language, text in _blocks()
    if language == "sh"
    for command in _commands(text)
]


def commands_of(*programs):
    return [command for command in COMMANDS if command.words[0] in programs]


def quoted_messages():
    """What stands between backticks in the first column of the troubleshooting page's tables of messages."""
    tables = re.findall(
        r"(?m)^\| message .*\n((?:\|.*\n)+)", (ROOT / "docs/troubleshooting.md").read_text("utf-8")
    )
    return [
        quote for row in "".join(tables).splitlines() for quote in re.findall("`(.+?)`", row.split("|")[1])
    ]
