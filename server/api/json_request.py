"""Reads the body of a REST predict request into arrays, taking and refusing what the real server does."""

import base64
import codecs
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self

import numpy as np
import tensorflow as tf
from grpc import StatusCode

from t2x.server.errors import RequestError
from t2x.server.model.proto_tensors import MAX_RANK
from t2x.signatures.contract import DEFAULT_SIGNATURE

# A parsed value takes some 30 times the bytes of its JSON, so a limit on bytes alone would not bound memory.
# Commas, opening brackets and quotes are counted, so a string, which takes the most, counts as three.
_MAX_VALUES = 20_000_000
# The first of two equal keys wins.
_DECODER = json.JSONDecoder(object_pairs_hook=lambda pairs: dict(pairs) | dict(reversed(pairs)))
_JSON_TYPES = {str: "String", int: "Number", float: "Number", type(None): "Null", dict: "Object"}
_TYPE_NAMES = {"float16": "half", "float32": "float", "float64": "double"}


@dataclass(frozen=True)
class JsonRequest:
    signature_name: str
    by_rows: bool  # `instances` rather than `inputs`
    values: Any

    @classmethod
    def parse(cls, body: bytes | bytearray) -> Self:
        document = _parse_json(body)
        if not isinstance(document, dict):
            raise _bad_value(document, "Is not object")
        name = document.get("signature_name", "")
        if not isinstance(name, str):
            raise _bad_value(
                document, "not formatted correctly. 'signature_name' key must be a string value."
            )
        by_rows = "instances" in document
        if by_rows and "inputs" in document:
            raise _bad_value(
                document,
                "Not formatted correctly expecting only one of 'inputs' or 'instances' keys to exist ",
            )
        if not by_rows and "inputs" not in document:
            raise RequestError("Missing 'inputs' or 'instances' key")
        if by_rows and not isinstance(document["instances"], list):
            raise _bad_value(document, "Expecting 'instances' to be an list/array")
        if by_rows and not document["instances"]:
            raise _bad_value(document, "No values in 'instances' array")
        return cls(name or DEFAULT_SIGNATURE, by_rows, document["instances" if by_rows else "inputs"])

    def arrays(self, signatures: Mapping[str, Any]) -> dict[str, np.ndarray]:
        if self.signature_name not in signatures:
            raise RequestError(f'Serving signature name: "{self.signature_name}" not found in signature def')
        inputs = signatures[self.signature_name].inputs
        if not inputs:
            raise RequestError(f"Failed to get input map for signature: {self.signature_name}")
        names = sorted(inputs)
        columns = _columns_of_rows(self.values, names) if self.by_rows else _columns(self.values, names)
        convert = _rows_to_array if self.by_rows else _to_array
        return {name: convert(columns[name], tf.as_dtype(inputs[name].dtype)) for name in names}


def _parse_json(body: bytes | bytearray) -> Any:
    if len(body) > _MAX_VALUES and sum(map(body.count, b',[{"')) > _MAX_VALUES:
        raise RequestError(
            f"The request has too many values (the limit is {_MAX_VALUES} numbers); split it, or use gRPC"
        )
    text = body.removeprefix(codecs.BOM_UTF8).decode(errors="surrogateescape")
    start = len(text) - len(text.lstrip(" \t\r\n"))
    if start == len(text):
        raise RequestError("JSON Parse error: The document is empty")
    try:
        return _DECODER.raw_decode(text, start)[0]  # whatever follows the document is ignored
    except json.JSONDecodeError as error:
        raise RequestError(f"JSON Parse error: {error.msg}. at offset: {error.pos}") from None
    except RecursionError:
        raise RequestError("JSON Parse error: The document is nested too deeply") from None
    except ValueError:
        raise RequestError("JSON Parse error: Number too big to be stored in double") from None


def _is_named(value: Any) -> bool:
    return isinstance(value, dict) and not (len(value) == 1 and isinstance(value.get("b64"), str))


def _columns(values: Any, names: list[str]) -> dict[str, Any]:
    if not _is_named(values):
        if len(names) > 1:
            raise RequestError(
                "inputs is a plain value/list, but expecting an object as multiple input tensors required as "
                "per tensorinfo_map"
            )
        return {names[0]: values}
    for name in names:
        if name not in values:
            raise RequestError(f"Missing named input: {name} in 'inputs' object.")
    return values


def _columns_of_rows(rows: list[Any], names: list[str]) -> dict[str, Any]:
    if not _is_named(rows[0]):
        if len(names) > 1:
            raise RequestError(
                "instances is a plain list, but expecting list of objects as multiple input tensors required "
                "as per tensorinfo_map"
            )
        for index, row in enumerate(rows):
            if type(row) is dict and _is_named(row):
                raise RequestError(f"Expecting value/list but got object at item {index} of input list")
        return {names[0]: rows}
    expected = set(names)
    for index, row in enumerate(rows):
        if not _is_named(row):
            raise RequestError(f"Expecting object but got list at item {index} of input list")
        if row.keys() == expected:
            continue
        if unknown := min(row.keys() - expected, default=None):
            raise RequestError(
                f"Failed to process element: {index} key: {unknown} of 'instances' list. "
                f"Error: INVALID_ARGUMENT: JSON object: does not have named input: {unknown}"
            )
        raise RequestError(
            f"Failed to process element: {index} of 'instances' list. "
            f"JSON object: {_quoted(row)} keys must be equal to: {','.join(names)}"
        )
    return {name: [row[name] for row in rows] for name in names}


def _rows_to_array(rows: list[Any], dtype: Any) -> np.ndarray:
    """Converts all rows at once, for speed. Only after a failure are they halved, to find the bad one."""
    try:
        return _to_array(rows, dtype)
    except RequestError as error:
        cause = error
    start, stop = 0, len(rows)
    while stop - start > 1:
        middle = (start + stop) // 2
        try:
            _to_array([rows[0], *rows[start:middle]], dtype)
            start = middle
        except RequestError as error:
            stop, cause = middle, error
    raise RequestError(
        f"Failed to process element: {start} of 'instances' list. Error: {cause.code.name}: {cause}"
    )


def _to_array(value: Any, dtype: Any) -> np.ndarray:
    shape, flat = _flatten(value)
    type_name = _TYPE_NAMES.get(dtype.name, dtype.name)
    accepted: set[type]
    if dtype == tf.string:
        accepted = {str, dict}
    elif dtype in (tf.float32, tf.float64):
        accepted = {float, int}
    elif dtype.is_integer or dtype.is_bool:
        accepted = {bool if dtype.is_bool else int}
    else:
        message = f"Conversion of JSON Value: {_quoted(flat[0] if flat else value)} to type: {type_name}"
        raise RequestError(message, StatusCode.UNIMPLEMENTED)
    if not set(map(type, flat)) <= accepted:
        raise _wrong_type(next(item for item in flat if type(item) not in accepted), type_name)
    try:
        with np.errstate(over="ignore"):  # too large for float32 is infinity
            items = list(map(_to_bytes, flat)) if dtype == tf.string else flat
            return np.array(items, dtype.as_numpy_dtype).reshape(shape)
    except OverflowError:
        too_large = next(item for item in flat if not int(dtype.min) <= item <= int(dtype.max))
        raise _wrong_type(too_large, type_name) from None


def _flatten(value: Any) -> tuple[list[int], list[Any]]:
    shape: list[int] = []
    level = [value]
    while level and type(level[0]) is list:
        size = len(level[0])
        if len(shape) == MAX_RANK:
            raise RequestError(f"Encountered list at unexpected level: {MAX_RANK} expected < {MAX_RANK}")
        for item in level:
            if type(item) is not list:
                raise _bad_value(
                    item, f"found at incorrect level: {len(shape)} in the JSON DOM. Expected a list"
                )
            if len(item) != size:
                raise RequestError(
                    f"Encountered list at unexpected size: {len(item)} at level: {len(shape)} "
                    f"expected size: {size}"
                )
        shape.append(size)
        level = list(chain.from_iterable(level))
    if list in map(type, level):
        raise RequestError(f"Encountered list at unexpected level: {len(shape)} expected < {len(shape)}")
    return shape, level


def _to_bytes(value: str | dict[str, Any]) -> bytes:
    if isinstance(value, dict):
        return _decode_base64(value)
    try:
        return value.encode()
    except UnicodeEncodeError:
        if re.search("[\ud800-\udbff]", value):
            raise RequestError("JSON Parse error: The surrogate pair in string is invalid.") from None
    # Bytes that were not UTF-8 go to the model as they came, and so does an escaped lone low surrogate.
    runs = re.split("([\udc80-\udcff]+)", value)
    handlers = ("surrogatepass", "surrogateescape")
    return b"".join(run.encode(errors=handlers[index % 2]) for index, run in enumerate(runs))


def _decode_base64(value: dict[str, Any]) -> bytes:
    if _is_named(value):
        raise _bad_value(value, "not formatted correctly for base64 data")
    digits = value["b64"].rstrip("=")
    try:
        return base64.b64decode(digits + "=" * (-len(digits) % 4), validate=True)
    except ValueError:
        raise RequestError("Unable to base64 decode") from None


def _quoted(value: Any) -> str:
    """The start of a value's JSON. The encoder is lazy, so neither size nor depth matters."""
    text = ""
    for piece in json.JSONEncoder(ensure_ascii=False).iterencode(value):
        text += piece
        if len(text) > 200:
            return f"{text[:200]}..."
    return text


def _bad_value(value: Any, complaint: str) -> RequestError:
    return RequestError(f"JSON Value: {_quoted(value)} {complaint}")


def _wrong_type(value: Any, expected: str) -> RequestError:
    return _bad_value(
        value, f"Type: {_JSON_TYPES.get(type(value), value)} is not of expected type: {expected}"
    )
