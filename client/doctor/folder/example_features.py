"""The tf.train.Example features that a signature parses, read from its graph."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import tensorflow as tf

from t2x.client.doctor.samples import Features, sample_feature
from t2x.exporter.savedmodel.graph_walk import (
    CALLS,
    callees,
    functions_of,
    node_name,
    scopes_run_by,
    top_level_nodes,
    upstream,
)

_PARSERS = {"ParseExample", "ParseExampleV2", "ParseSingleExample"}


def example_inputs(signature: Any, graph_def: Any) -> dict[str, Features]:
    """For each input of a SignatureDef that is parsed as Examples, made-up values for every feature."""
    features: Features = {}
    for scope in scopes_run_by(signature, graph_def):
        for node in scope:
            if node.op in _PARSERS:
                features.update(_features(node, {each.name: each for each in scope}))
    parsed = _parsed_names(top_level_nodes(signature, graph_def), functions_of(graph_def), {})
    return {
        name: features
        for name, info in sorted(signature.inputs.items())
        if info.dtype == tf.string.as_datatype_enum and node_name(info.name) in parsed
    }


def _parsed_names(
    scope: Sequence[Any], functions: Mapping[str, Any], known: dict[str, list[int]]
) -> set[str]:
    """The nodes and arguments that flow into a parser. `known` keeps each function's parsed arguments."""
    parsed = [node.input[0] for node in scope if node.op in _PARSERS]
    for node in scope:
        for name in filter(functions.__contains__, callees(node)):
            if name not in known:
                known[name] = []  # a function may call itself
                inside = _parsed_names(functions[name].node_def, functions, known)
                arguments = functions[name].signature.input_arg
                known[name] = [index for index, argument in enumerate(arguments) if argument.name in inside]
            if node.op in (name, *CALLS):
                parsed += [node.input[index] for index in known[name]]
            elif known[name]:  # a loop or a dataset, whose inputs are not its function's arguments
                parsed += node.input
    return upstream(parsed, {node.name: node for node in scope})


def _features(parser: Any, nodes: Mapping[str, Any]) -> Iterator[tuple[str, list[Any]]]:
    def constants(tensors: list[str]) -> list[bytes]:
        found = (nodes.get(node_name(tensor)) for tensor in tensors)
        values = (node.attr["value"].tensor for node in found if node and node.op == "Const")
        return [key for value in values for key in tf.make_ndarray(value).flat]

    attributes = {name: value.list for name, value in parser.attr.items()}
    types = [
        dtype
        for name in ("sparse_types", "Tdense", "ragged_value_types")
        if name in attributes
        for dtype in attributes[name].type
    ]
    # The keys follow the `serialized` and `names` inputs, in the order of the types: sparse, dense, ragged.
    if parser.op == "ParseSingleExample":
        keys = [*attributes["sparse_keys"].s, *attributes["dense_keys"].s]
    else:
        keys = constants(parser.input[2 : 5 if parser.op == "ParseExampleV2" else 2 + len(types)])
    if len(keys) != len(types):  # computed, not constant
        return
    first_dense = len(attributes["sparse_types"].type)
    shapes = dict(enumerate(attributes["dense_shapes"].shape, first_dense))
    for index, (key, dtype) in enumerate(zip(keys, types, strict=True)):
        sizes = [abs(dim.size) for dim in shapes[index].dim] if index in shapes else []  # any length is -1
        yield key.decode(errors="replace"), sample_feature(tf.as_dtype(dtype).name, math.prod(sizes))
