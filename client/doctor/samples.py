"""Made-up values for a signature, and the commands that send them."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from t2x.client._endpoint import Endpoint
from t2x.client._wire.dtypes import STRING, Array
from t2x.client._wire.metadata import Signature, TensorSpec
from t2x.signatures.description import Description
from t2x.signatures.options import encode_options

Features = dict[str, list[Any]]  # of a tf.train.Example

TEXT = "Hello world."
_FEATURE_VALUES = {"string": TEXT, "int64": 1}
_T2X_VALUES = {"request": "", "num_generate": 20, "is_chat": 0, "tokens": ""}
_MOST_PRINTED_VALUES = 256


def sample_feature(type_name: str, count: int = 1) -> list[Any]:
    return [_FEATURE_VALUES.get(type_name, 1.0)] * count


def sample_inputs(
    signature: Signature, examples: Mapping[str, Features], description: Description | None
) -> dict[str, Array]:
    """One row. `examples` holds the features for each input that takes tf.train.Example messages."""
    special = {}
    if description and description.task != "wrapped":
        special = _T2X_VALUES | {"options": _needed_options(description)}
    values = {**special, **examples}
    return {
        name: signature.defaults.get(
            name, _filled(spec, values.get(name, TEXT if spec.dtype is STRING else 1))
        )
        for name, spec in signature.inputs.items()
    }


def _needed_options(description: Description) -> str:
    """A multilingual model answers no row without a target language."""
    needs_one = description.target_langs and not description.target_lang
    return encode_options({"target_lang": description.target_langs[0]}) if needs_one else ""


def suits_rest(signature: Signature) -> bool:
    specs = (*signature.inputs.values(), *signature.outputs.values())
    return bool(signature.inputs) and all(spec.dtype.over_rest for spec in specs)


def fits_curl(signature: Signature, inputs: Mapping[str, Array]) -> bool:
    return suits_rest(signature) and all(0 < array.size <= _MOST_PRINTED_VALUES for array in inputs.values())


def over_grpc(to: Endpoint) -> Endpoint:
    """The same model at the server's usual gRPC port."""
    host = re.sub(r":\d+$", "", to.hosts[0])
    return replace(to, scheme="grpcs" if to.is_secure else "grpc", hosts=(f"{host}:8500",), base_path="")


def python_line(to: Endpoint, signature: Signature, inputs: Mapping[str, Array]) -> str:
    """A shell line that makes the call through `Client`. Each header's value is left to a variable."""
    files = {name: getattr(to, name) for name in ("ca_file", "cert_file", "key_file")}
    settings = {"version": to.version, "label": to.label} | {
        name: file and str(file) for name, file in files.items()
    }
    arguments = [repr(to.url), repr(to.model)]
    arguments += [f"{name}={value!r}" for name, value in settings.items() if value is not None]
    if to.headers:
        variables = (
            f"{name!r}: os.environ[{re.sub(r'[^A-Z0-9]', '_', name.upper())!r}]" for name in to.headers
        )
        arguments.append(f"headers={{{', '.join(variables)}}}")
    values = ", ".join(f"{name!r}: {_literal(array)}" for name, array in inputs.items())
    call = f"print(Client({', '.join(arguments)}).predict({{{values}}}, {signature.name!r}))"
    imports = [f"import {module}" for module in ("numpy", "os") if f" {module}." in call]
    code = "; ".join([*imports, "from t2x.client import Client", call])
    # Double quotes read better around Python's single ones, where nothing inside is special to a shell.
    return f"python -c {shlex.quote(code)}" if re.search(r'["$`\\!]', code) else f'python -c "{code}"'


def _filled(spec: TensorSpec, value: Any) -> Array:
    shape = (1,) if spec.shape is None else tuple(1 if size is None else size for size in spec.shape)
    return np.broadcast_to(np.array(value, spec.dtype.numpy), shape)  # takes no memory, whatever the shape


def _literal(array: Array) -> str:
    if array.size <= _MOST_PRINTED_VALUES:
        return repr(array.tolist())
    return f"numpy.full({array.shape}, {array.item(0)!r}, {array.dtype.name!r})"
