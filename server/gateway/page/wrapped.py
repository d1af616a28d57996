"""A wrapped model's form: a text box for one row of each input, and each output as text.

Values are read and written here, because a number in JavaScript would round an int64.
"""

import math
from typing import Any

import numpy as np
import orjson

from t2x.client._wire.dtypes import STRING
from t2x.client._wire.metadata import TensorSpec, spell_shape
from t2x.server.errors import RequestError
from t2x.server.gateway.backend import Backend
from t2x.server.gateway.fields import Fields
from t2x.server.gateway.page.predict import as_json, has_rows
from t2x.signatures.contract import DESCRIBE

_LARGEST_EXAMPLE = 1000  # values


def input_boxes(backend: Backend) -> dict[str, list[dict[str, str]]]:
    """By signature, each input's name, a few words on its type, and the text that its box starts with."""
    return {
        name: [
            {"name": key, "help": _help(spec), "example": _example(spec)} for key, spec in each.inputs.items()
        ]
        for name, each in backend.signatures.items()
        if name != DESCRIBE.name
    }


def call(backend: Backend, fields: Fields) -> dict[str, Any]:
    """The outputs for the boxes' texts, and the body of a predict request that gives the same."""
    name, boxes = fields.text("signature"), fields.values.get("inputs")
    if name not in backend.signatures or not isinstance(boxes, dict):
        raise RequestError("The request must name one of the model's signatures, and hold its `inputs`.")
    signature, typed = backend.signatures[name], Fields(boxes)
    row = {key: _read(key, spec, typed.text(key)) for key, spec in signature.inputs.items()}
    columns = {key: [value] for key, value in row.items()}
    outputs = backend.predict(name, columns)

    is_row = has_rows(outputs, 1)
    texts = {
        key: _written(outputs[key][0] if is_row else outputs[key], spec)
        for key, spec in signature.outputs.items()
    }
    request = {"instances": [row]} if is_row else {"inputs": columns}
    return {
        "outputs": texts,
        "warnings": [
            f"{key} holds \ufffd, which stands for bytes that are not UTF-8."
            for key, text in texts.items()
            if "\ufffd" in text
        ],
        "body": as_json({"signature_name": name, **request}),
    }


def _row_shape(spec: TensorSpec) -> tuple[int | None, ...]:
    return (spec.shape or ())[1:]


def _is_text(spec: TensorSpec) -> bool:
    return spec.dtype is STRING and not _row_shape(spec)


def _help(spec: TensorSpec) -> str:
    shape = f" {spell_shape(_row_shape(spec))}" if _row_shape(spec) else ""
    return "text" if _is_text(spec) else f"{spec.dtype.name}{shape}, as JSON"


def _example(spec: TensorSpec) -> str:
    if _is_text(spec):
        return ""
    sizes = [1 if size is None else size for size in _row_shape(spec)]
    one = {"string": "", "bool": False}.get(spec.dtype.name, 0)
    return as_json(np.full(sizes, one).tolist() if math.prod(sizes) <= _LARGEST_EXAMPLE else [])


def _read(name: str, spec: TensorSpec, text: str) -> Any:
    try:
        return text if _is_text(spec) else orjson.loads(text)
    except orjson.JSONDecodeError:
        raise RequestError(
            f"{name} is not valid JSON; write a number, true, false or a list such as [1, 2]."
        ) from None


def _written(value: Any, spec: TensorSpec) -> str:
    if spec.dtype.numpy.kind == "f":  # with the digits of its own type, so 0.1 and not 0.10000000149011612
        value = np.array(value, spec.dtype.numpy).astype(str).astype(float).tolist()
    return value if isinstance(value, str) else as_json(value)
