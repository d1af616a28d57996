"""Checks request options against the model's limits, before anything is sent."""

import difflib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from t2x.client._errors import InputError
from t2x.signatures.limits import Limits
from t2x.signatures.options import Option

# What Transformers, CTranslate2 and vLLM call our options. The first that the call takes is suggested.
_OTHER_NAMES = {
    "num_beams": ("beam_size",),
    "beam_width": ("beam_size",),
    "num_return_sequences": ("n_best",),
    "num_hypotheses": ("n_best",),
    "length_penalty": ("length_norm",),
    "coverage_penalty": ("coverage_norm",),
    "do_sample": ("temperature",),
    "min_new_tokens": ("min_length",),
    "stop_strings": ("stop",),
    "target_prefix": ("prefix",),
    **dict.fromkeys(("max_new_tokens", "max_tokens", "max_length"), ("max_length", "num_generate")),
}


def checked_options(
    options: Mapping[str, object], table: Mapping[str, Option], limits: Limits
) -> dict[str, Any]:
    """Those that are not None, as Python's own types. Raises InputError."""
    checked = {}
    for name, value in options.items():
        if name not in table:
            raise InputError(f"{name} is not an option of this call; {_suggestion(str(name), table)}")
        if value is not None:
            checked[name] = value.item() if isinstance(value, np.generic) else value
            _check(table[name], checked[name], limits)
    return checked


def _suggestion(name: str, table: Mapping[str, Option]) -> str:
    for known in difflib.get_close_matches(name.lower(), [*table, *_OTHER_NAMES]):
        for ours in _OTHER_NAMES.get(known, (known,)):
            if ours in table:
                return f"did you mean {ours}?"
    return f"expected one of {', '.join(table)}."


def _check(option: Option, value: object, limits: Limits) -> None:
    with suppress(UnicodeEncodeError):
        if option.accepts(value, limits):
            return
    if isinstance(value, Mapping):
        got = f"a table of {len(value)} terms"
    elif isinstance(value, list | tuple):
        got = f"a list of {len(value)}"
    else:
        got = f"text of {len(value)} characters" if isinstance(value, str) else repr(value)
    raise InputError(f"{option.name} is {got}; expected {option.expected(limits)}.")
