"""From a ModelSpec to a version folder that a model server loads."""

import os
from collections.abc import Callable
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import tensorflow as tf

from t2x.exporter.endpoints.catalog import endpoints
from t2x.exporter.errors import ExportError
from t2x.exporter.importers.decoding_files import read_decoding_files
from t2x.exporter.model.model import Model, limits_for, options_for, unsupported_options
from t2x.exporter.networks.gpu import OLDEST_GPU_SERVER
from t2x.exporter.networks.int8 import OLDEST_INT8_SERVER
from t2x.exporter.networks.onednn import has_vnni
from t2x.exporter.ops.tf_private import lean_tracing
from t2x.exporter.savedmodel.writer import write_version
from t2x.exporter.settings import QUANTIZATIONS, USUAL_NUM_GENERATE, ExportSettings
from t2x.exporter.spec import ModelSpec
from t2x.signatures.description import OLDEST_SERVER, Description
from t2x.signatures.limits import Limits
from t2x.signatures.options import OPTIONS, Value


def export(
    spec: ModelSpec,
    export_dir: str | os.PathLike[str],
    settings: ExportSettings | None = None,
    *,
    progress: Callable[[str], None] = lambda step: None,
) -> Path:
    """Writes the model as the next version under `export_dir`, and returns that version's folder.

    `progress` is called with a few words as each step begins.
    """
    settings = settings or ExportSettings()
    limits = limits_for(spec, settings)
    if spec.task == "generation":
        settings = replace(settings, num_generate=_num_generate(spec, settings, limits))
    _check_settings(spec, settings, limits)
    if settings.device == "gpu":  # it runs one search at a time, so two half batches would take twice as long
        settings = replace(settings, parallel_batches=settings.parallel_batches or 1)
    description = Description(
        task=spec.task,
        toolkit=spec.toolkit,
        source=spec.source,
        commit=spec.commit,
        source_prefix=spec.source_prefix,
        source_suffix=spec.source_suffix,
        source_lang=spec.source_lang,
        target_lang=spec.target_lang,
        source_langs=tuple(spec.source_langs),
        target_langs=tuple(spec.target_langs) if spec.splits_sentences else (),
        defaults=_defaults(spec, settings, limits),
        limits=limits,
        quantization=settings.quantize,
        parallel_batches=settings.parallel_batches,
        device=settings.device,
        chat=spec.chat,
        max_stops=OPTIONS["stop"].most_values,
        oldest_server=_oldest_server(settings),
    )
    progress("Building the network")
    model = Model(spec, settings, read_decoding_files(settings))
    served = endpoints(model, description)
    signatures = {}
    with lean_tracing():
        for number, endpoint in enumerate(served, 1):
            progress(f"Tracing signature {number} of {len(served)}, {endpoint.signature.name}")
            signatures[endpoint.signature.name] = endpoint.trace()
    warmups = [
        (endpoint.signature.name, {"request": np.array([check], object)})
        for endpoint in served
        for check in endpoint.checks
    ]
    warmups += [
        (endpoint.signature.name, endpoint.warmup_request()) for endpoint in served if endpoint.is_warmed
    ]
    progress("Saving and checking the graph")
    return write_version(model.saved_parts(), signatures, Path(export_dir), description, warmups)


def _oldest_server(settings: ExportSettings) -> str:
    if settings.device == "gpu":
        return OLDEST_GPU_SERVER
    return OLDEST_INT8_SERVER if settings.quantize else OLDEST_SERVER


def check_quantization(settings: ExportSettings) -> None:
    """Refuses a precision that the device does not take, or that this TensorFlow cannot trace."""
    if settings.device not in QUANTIZATIONS:
        raise ExportError(
            f"device is {settings.device!r}, but must be cpu or gpu; correct it or leave it out."
        )
    if settings.quantize not in (None, QUANTIZATIONS[settings.device]):
        raise ExportError(
            f"quantize is {settings.quantize}, but an export for a {settings.device.upper()} takes only "
            f"{QUANTIZATIONS[settings.device]}; change --quantize or --device."
        )
    if settings.quantize == "int8":
        try:
            has_vnni()  # runs a product in int8
        except (RuntimeError, tf.errors.OpError) as error:  # it lacks the op, or a kernel for it
            raise ExportError(
                "int8 cannot be exported on this machine, whose TensorFlow lacks oneDNN's 8-bit products, as "
                "on macOS and ARM; export on x86-64 Linux (a container will do), or leave out --quantize."
            ) from error


def _check_settings(spec: ModelSpec, settings: ExportSettings, limits: Limits) -> None:
    check_quantization(settings)
    for name, number in {**vars(settings.limits), "parallel_batches": settings.parallel_batches}.items():
        if number is not None and not 1 <= number < 2**31:
            raise ExportError(
                f"{name} is {number}, but must be from 1 to {2**31 - 1}; correct it or leave it out."
            )
    if spec.task == "generation" and not 0 <= (settings.num_generate or 0) <= limits.max_num_generate:
        raise ExportError(
            f"num_generate is {settings.num_generate}, but must be from 0 to {limits.max_num_generate}; "
            "choose a number in that range with --num_generate."
        )
    for flag in fields(settings):
        if flag.metadata and getattr(settings, flag.name) and spec.task == "generation":
            raise ExportError(
                f"--{flag.name} is for translation models, but this is a language model; leave it out."
            )
    if settings.t2t_signature and spec.toolkit != "tensor2tensor":
        raise ExportError(
            f"--t2t_signature is for tensor2tensor models, but this is from {spec.toolkit}; leave it out."
        )


def _defaults(spec: ModelSpec, settings: ExportSettings, limits: Limits) -> dict[str, Value | None]:
    """The user's defaults over the checkpoint's, over the table's."""
    options, unsupported = options_for(spec), unsupported_options(spec, settings)
    for name, value in {**spec.defaults, **settings.defaults}.items():
        if name not in options:
            raise ExportError(
                f"A {spec.task} model has no option {name}; use one of {', '.join(sorted(options))}."
            )
        if not options[name].accepts(value, limits):
            raise ExportError(
                f"{name} is {value!r}, but must be {options[name].expected(limits)}; set --{name}."
            )
        if value and name in unsupported:
            raise ExportError(unsupported[name])
    table = {
        name: option.type() if name in unsupported else option.default for name, option in options.items()
    }
    defaults = {**table, **spec.defaults, **settings.defaults}
    if spec.task == "translation":
        _check_beam(defaults, settings)
    else:
        defaults["num_generate"] = settings.num_generate
    return defaults


def _num_generate(spec: ModelSpec, settings: ExportSettings, limits: Limits) -> int:
    if settings.num_generate is not None:
        return settings.num_generate
    count = min(spec.num_generate or USUAL_NUM_GENERATE, limits.max_num_generate)
    # Half of the positions are left for the start string.
    return min(count, spec.max_positions // 2) if spec.max_positions else count


def _check_beam(defaults: dict[str, Value | None], settings: ExportSettings) -> None:
    beam_size, n_best = int(defaults["beam_size"] or 1), int(defaults["n_best"] or 1)
    if defaults["temperature"] and beam_size > 1 and "beam_size" in settings.defaults:
        raise ExportError(
            f"beam_size is {beam_size} and temperature is {defaults['temperature']}, but sampling "
            "follows a single hypothesis; set --beam_size 1 or --temperature 0."
        )
    if n_best > beam_size:
        raise ExportError(
            f"n_best is {n_best}, but beam_size is {beam_size}; lower --n_best or raise --beam_size."
        )
