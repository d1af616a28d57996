"""A model server's predict call. The page makes it, so its curl lines work against a model server too."""

import json
from typing import Any

from t2x.client._wire.rest_payload import as_base64
from t2x.server.errors import RequestError
from t2x.server.gateway.backend import Backend, Columns
from t2x.signatures.contract import DEFAULT_SIGNATURE

_MOST_ROWS = 64


def predict(backend: Backend, request: Any) -> bytes:
    """Takes rows (`instances`) or columns (`inputs`), and answers in kind. Inputs and outputs are named."""
    signature = request.get("signature_name", DEFAULT_SIGNATURE) if isinstance(request, dict) else None
    if not isinstance(signature, str) or signature not in backend.signatures:
        raise RequestError("The request must be an object whose signature_name is one of the model's.")
    names = list(backend.signatures[signature].inputs)
    if "inputs" in request:
        return as_json({"outputs": backend.predict(signature, _columns(request["inputs"], names))}).encode()

    rows = request.get("instances")
    is_rows = isinstance(rows, list) and 0 < len(rows) <= _MOST_ROWS
    if not is_rows or not all(isinstance(row, dict) and row.keys() == set(names) for row in rows):
        raise RequestError(
            f"`instances` must hold 1 to {_MOST_ROWS} objects with the keys {', '.join(names)}."
        )
    outputs = backend.predict(signature, {name: [row[name] for row in rows] for name in names})
    if not has_rows(outputs, len(rows)):
        raise RequestError("The outputs do not have one entry for each row; send columns, as `inputs`.")
    answers = [dict(zip(outputs, row, strict=True)) for row in zip(*outputs.values(), strict=True)]
    return as_json({"predictions": answers}).encode()


def has_rows(outputs: Columns, count: int) -> bool:
    return all(isinstance(column, list) and len(column) == count for column in outputs.values())


def as_json(value: Any) -> str:
    """With NaN and Infinity, as a model server writes them. A complex number becomes its two parts."""

    def spelled(item: bytes | complex) -> Any:
        return as_base64(item) if isinstance(item, bytes) else [item.real, item.imag]

    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=spelled)


def _columns(inputs: Any, names: list[str]) -> Columns:
    is_named = isinstance(inputs, dict) and inputs.keys() == set(names)
    if not is_named or not all(
        isinstance(each, list) and len(each) <= _MOST_ROWS for each in inputs.values()
    ):
        raise RequestError(
            f"`inputs` must hold a list of up to {_MOST_ROWS} rows for each of {', '.join(names)}."
        )
    return dict(inputs)
