"""OpenNMT's command line, config files and help."""

import difflib
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from t2x.exporter.importers.files import read_text
from t2x.server.errors import SetupError
from t2x.server.gateway.config.flags import FLAGS, Flag, spelled
from t2x.server.gateway.config.hooks import Hooks
from t2x.server.gateway.config.options import FlagTable, Options

_FLAG = re.compile(r"--?([A-Za-z]\w*)(?:=(.*))?", re.DOTALL)
# A `#` with a space on each side starts a comment. Any other is part of the value, as in `joiner = #`.
_COMMENT = re.compile(r"\s+#(\s.*)?$|^#\s+[^#\s].*")
_ESCAPED_MARK = re.compile(r"(?<!\S)\\#(?!\S)")
_MARK_TO_ESCAPE = re.compile(r"(?<!\S)#(?=\s)|(?<=\s)#$")
# A saved file lists these, and they must not act again when it is loaded.
_COMMAND_LINE_ONLY = ("h", "md", "version", "config", "save_config")
# A saved file lists these as empty, which must not switch off the command line's: keys least of all.
_KEPT_IF_EMPTY = ("hook_file", "api_key_file", "allow_origin")


class _Setting(NamedTuple):
    name: str
    words: list[str]
    place: str = ""  # for a line of a config file


def parse(arguments: Sequence[str]) -> tuple[Options, Hooks]:
    """Raises SetupError, or ExportError for a file that cannot be read."""
    settings = list(_from_arguments(arguments))
    if config := _value("config", settings):
        settings += _from_config(Path(config).expanduser())
    hooks = Hooks.load(_value("hook_file", settings))
    table = FlagTable()
    hooks.declare(table)
    return Options(table.flags, {setting.name: _read(table.flags, setting) for setting in settings}), hooks


def _value(name: str, settings: list[_Setting]) -> Any:
    return next((_read(FLAGS, setting) for setting in reversed(settings) if setting.name == name), "")


def _from_arguments(arguments: Sequence[str]) -> Iterator[_Setting]:
    settings: dict[str, list[str]] = {}
    words = None
    for argument in arguments:
        if flag := _FLAG.fullmatch(argument):
            name = "h" if flag[1] == "help" else flag[1]
            if name in settings:
                raise SetupError(f"-{name} is given twice; give it once.")
            words = settings[name] = [] if flag[2] is None else [flag[2]]
        elif words is None:
            raise SetupError(f"{argument!r} follows no option; name the model with -model.")
        else:
            words.append(argument)
    return (_Setting(*setting) for setting in settings.items())


def _from_config(path: Path) -> Iterator[_Setting]:
    for number, line in enumerate(read_text(path).splitlines(), 1):
        name, equals, value = (part.strip() for part in line.partition("="))
        place = f"Line {number} of {path}: "
        if name.startswith("#") or not line.strip():
            continue
        if not equals or not name:
            raise SetupError(f"{place}got {line[:40]!r}; expected `name = value`.")
        value = _ESCAPED_MARK.sub("#", _COMMENT.sub("", value))
        if name not in _COMMAND_LINE_ONLY and (value or name not in _KEPT_IF_EMPTY):
            yield _Setting(name, [value], place)


def _read(flags: Mapping[str, Flag], setting: _Setting) -> Any:
    name, words, place = setting
    if name not in flags:
        advice = [f"did you mean -{near}?" for near in difflib.get_close_matches(name, flags, 1)]
        raise SetupError(f"{place}unknown option -{name}; {advice[0] if advice else '-h lists them all.'}")
    flag = flags[name]
    if flag.type is bool and not words:
        return not flag.default
    try:
        if len(words) == 1 or (words and flag.is_list):
            return flag.read(" ".join(words))
    except ValueError:
        pass
    got = " ".join(map(repr, words)) or "no value"
    raise SetupError(f"{place}-{name} got {got[:80]}; expected {flag.in_words()}.")


def save_config(options: Options, in_effect: Mapping[str, Any]) -> None:
    """`in_effect` holds what the model has chosen for flags that were not given."""
    values = dict(options) | dict(in_effect)
    escaped = {name: _MARK_TO_ESCAPE.sub(r"\\#", spelled(values[name])) for name in options.flags}
    lines = [f"{name} = {value}\n" for name, value in escaped.items() if name != "version"]
    try:
        Path(options.save_config).expanduser().write_text("".join(lines), encoding="utf-8")
    except OSError as error:
        raise SetupError(f"Cannot write {options.save_config} ({error.strerror}); check the path.") from error


def help_text(flags: Mapping[str, Flag], markdown: bool) -> str:
    lines = [] if markdown else ["usage: t2x-gateway -model FILE [options]", ""]
    lines.append("Answers OpenNMT's, LibreTranslate's, DeepL's and OpenAI's APIs, and serves a page at /ui.")
    for group in dict.fromkeys(flag.group for flag in flags.values()):
        lines += ["", f"## {group} options", ""] if markdown else ["", f"{group} options"]
        lines += [_help_entry(flag, markdown) for flag in flags.values() if flag.group == group]
    return "\n".join(lines)


def _help_entry(flag: Flag, markdown: bool) -> str:
    default, quote = spelled(flag.default), "`" if markdown else ""
    facts = f"({flag.in_words()}; default: {f'{quote}{default}{quote}' if default else 'none'})"
    if markdown:
        return f"* `-{flag.name}` {facts}: {flag.help}"
    name = f"  -{flag.name}".ljust(29) + " "
    return textwrap.fill(f"{flag.help} {facts}", 110, initial_indent=name, subsequent_indent=" " * 30)
