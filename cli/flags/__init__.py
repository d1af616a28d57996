"""Flags that the commands share. Those for the request options derive from their one table."""

import argparse
import sys
from collections.abc import Callable, Mapping
from dataclasses import fields
from functools import partial
from importlib import metadata
from typing import Any

from t2x.signatures.limits import Limits
from t2x.signatures.options import OPTIONS, Option, Value, as_texts

# A model's own limits are not known while parsing, so the caller checks those.
_NO_LIMITS = Limits(**{limit.name: sys.maxsize for limit in fields(Limits)})
_SPELLINGS = {True: ("true", "True", "1"), False: ("false", "False", "0")}


class _Repeatable(argparse.Action):
    """Gives the flag's value, or a list of them if it comes several times."""

    def __call__(self, _: Any, args: argparse.Namespace, value: Any, flag: str | None = None) -> None:
        earlier = as_texts(getattr(args, self.dest))
        setattr(args, self.dest, [*earlier, value] if earlier else value)


def add_option_flags(parser: argparse.ArgumentParser, options: Mapping[str, Option]) -> None:
    """Adds `--beam_size 4`, `--raw`, `--raw=false` and so on. `given_options` reads them back."""
    group = parser.add_argument_group("request options")
    for name, option in options.items():
        flag, help_text = f"--{name}", option.help.replace("%", "%%")
        if option.type is not bool:
            metavar = {int: "N", float: "X", str: "TEXT"}[option.type]
            action = _Repeatable if option.most_values > 1 else "store"
            group.add_argument(
                flag, action=action, type=partial(_parse, option), metavar=metavar, help=help_text
            )
            continue
        add_switch(group, name, help_text)


def add_switch(group: argparse._ArgumentGroup, name: str, help_text: str) -> None:
    flag = f"--{name}"
    group.add_argument(flag, action="store_const", const=True, help=f"{help_text} (or {flag}=false)")
    # Each spelling is a flag of its own: with an optional value, `--raw FILE` would swallow the file.
    for value, words in _SPELLINGS.items():
        spelled = [f"{flag}={word}" for word in words]
        group.add_argument(*spelled, dest=name, action="store_const", const=value, help=argparse.SUPPRESS)


def add_version_flag(parser: argparse.ArgumentParser) -> None:
    installed = (found for name in ("t2x", "t2x-client") for found in metadata.distributions(name=name))
    version = next((found.version for found in installed), "(not installed)")
    parser.add_argument("--version", action="version", version=f"%(prog)s {version}")


def whole_number(minimum: int, maximum: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.removeprefix("-").isdecimal() or not minimum <= int(text) <= maximum:
            raise argparse.ArgumentTypeError(
                f"got {text!r}, expected a whole number from {minimum} to {maximum}"
            )
        return int(text)

    return parse


def given_options(args: argparse.Namespace) -> dict[str, Any]:
    """The request options that the command line set."""
    return {name: value for name, value in vars(args).items() if name in OPTIONS and value is not None}


def _parse(option: Option, text: str) -> Value:
    try:
        value: Value = option.type(text)
        if option.accepts(value, _NO_LIMITS):
            return value
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"got {text!r}, expected {option.expected(Limits())}")


def encoding_name(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise argparse.ArgumentTypeError(f"got {name!r}, expected one such as utf-16 or cp1252") from None
    return name
