"""The flags that act when a checkpoint is exported, and cannot act later."""

import math
from collections.abc import Iterable
from dataclasses import Field, replace
from pathlib import Path
from typing import Any

from t2x.exporter.importers.request import ImportRequest
from t2x.exporter.settings import ExportSettings
from t2x.server.errors import SetupError
from t2x.server.gateway.config.flags import (
    FILE_FIELDS,
    FLAGS,
    LANGUAGE_FLAGS,
    SOURCE_FIELDS,
    TOKENIZER_FIELDS,
)
from t2x.server.gateway.config.options import Options
from t2x.signatures.limits import Limits


def refuse_export_flags(options: Options) -> None:
    """For a finished export. A flag at its default passes, because a saved config lists them all."""
    for field in (*TOKENIZER_FIELDS, *FILE_FIELDS, *SOURCE_FIELDS):
        name = field.name
        if options.is_changed(name) and not options.is_hooked(name) and name not in LANGUAGE_FLAGS:
            raise SetupError(
                f"-{name} cannot change a finished export; leave it out here and give --{name} to "
                "t2x-export, or point -model at the checkpoint."
            )


def tokenizer_flags(options: Options) -> dict[str, Any]:
    return _changed(options, TOKENIZER_FIELDS)


def import_request(model: str, options: Options) -> ImportRequest:
    source = str(Path(model).expanduser()) if model.startswith("~") else model
    return ImportRequest(
        source=source, tokenizer=tokenizer_flags(options) or None, **_changed(options, SOURCE_FIELDS)
    )


def export_settings(options: Options, *, on_gpu: bool = False) -> ExportSettings:
    """The limits make room for whatever the flags ask."""
    usual = Limits()
    limits = Limits(
        max_beam_size=max(usual.max_beam_size, options.beam_size),
        max_n_best=max(usual.max_n_best, options.n_best),
        max_output_tokens=max(usual.max_output_tokens, options.max_sent_length),
        max_request_bytes=max(usual.max_request_bytes, options.max_body_bytes),
        max_seconds=max(usual.max_seconds, math.ceil(options.timeout)),
    )
    settings = ExportSettings(limits=limits, **_changed(options, FILE_FIELDS))
    if not on_gpu:
        return settings
    # The default beam is the one that is compiled.
    beam = {"beam_size": options.beam_size} if options.is_given("beam_size") else {}
    return replace(settings, device="gpu", quantize="float16" if options.fp16 else None, defaults=beam)


def _changed(options: Options, fields: Iterable[Field[Any]]) -> dict[str, Any]:
    values = {}
    for flag in (FLAGS[field.name] for field in fields if options.is_changed(field.name)):
        value = options[flag.name]
        # A choice that a hook has added, such as `-mode char`, is for that hook to act on.
        if flag.is_list or not flag.choices or value in flag.choices:
            values[flag.name] = Path(value).expanduser() if flag.type is Path else value
    return values
