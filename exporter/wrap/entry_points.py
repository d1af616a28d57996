"""The ways into a user's SavedModel: its signatures or, where it has none, its saved functions."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tensorflow as tf
import tensorflow_text  # noqa: F401  (registers its ops, which the graph may use)

from t2x.exporter.errors import ExportError
from t2x.exporter.ops.tf_private import op_definition
from t2x.exporter.savedmodel.stock_ops import RestrictedOp

Tensors = Mapping[str, tf.Tensor]
_DEFAULT = tf.saved_model.DEFAULT_SERVING_SIGNATURE_DEF_KEY


@dataclass(frozen=True)
class EntryPoint:
    inputs: Mapping[str, tf.TensorSpec]
    call: Callable[[Tensors], Tensors]


def load_saved_model(folder: Path, restricted: Sequence[RestrictedOp]) -> Any:
    if unknown := [use.op for use in restricted if use.is_custom and not op_definition(use.op)]:
        raise ExportError(
            f"The graph in {folder} uses {', '.join(unknown)}, which neither this TensorFlow nor any stock "
            "server has; save the model again without custom ops."
        )
    try:
        return tf.saved_model.load(str(folder), tags=[tf.saved_model.SERVING])
    except (tf.errors.OpError, OSError, ValueError, IndexError, KeyError, RuntimeError) as error:
        cause = getattr(error, "message", str(error)).strip().partition("\n")[0]
        raise ExportError(
            f"Cannot load {folder} ({cause}); check that its variables and assets are complete."
        ) from error


def entry_points(loaded: Any, folder: Path) -> dict[str, EntryPoint]:
    """By signature name. Where there is one obvious choice, it also answers as the default."""
    functions = dict(loaded.signatures) or {
        name: _for_inference(member.concrete_functions)
        for name, member in vars(loaded).items()
        if getattr(member, "concrete_functions", None) and (name == "__call__" or not name.startswith("_"))
    }
    if not functions:
        raise ExportError(
            f"{folder} has no signature and no traced function; give its tf.function an input_signature, "
            "or call it once, and save it again."
        )
    if "__call__" in functions:
        functions[_DEFAULT] = functions.pop("__call__")
    elif len(functions) == 1:
        functions[_DEFAULT] = next(iter(functions.values()))
    return {
        name: _entry_point(name, function, bool(loaded.signatures)) for name, function in functions.items()
    }


def _for_inference(traces: Sequence[Any]) -> Any:
    """Of a function's traces, the one without `training=True` that asks the least of a caller."""

    def demands(trace: Any) -> tuple[bool, int, int]:
        positional, keywords = trace.structured_input_signature
        arguments = trace.function_type.bind(*positional, **keywords).arguments
        specs = [leaf for leaf in tf.nest.flatten(arguments) if isinstance(leaf, tf.TensorSpec)]
        is_training = arguments.get("training") is True
        return is_training, len(specs), sum(spec.shape.is_fully_defined() for spec in specs)

    return min(traces, key=demands)


def _entry_point(name: str, function: Any, is_signature: bool) -> EntryPoint:
    arguments = function.structured_input_signature
    leaves = tf.nest.flatten(arguments)
    keys = sorted(arguments[1]) if is_signature and not arguments[0] else None
    names: dict[int, str] = {}  # by position among the leaves
    for position, leaf in enumerate(leaves):
        if isinstance(leaf, tf.TensorSpec):
            # TensorFlow 2 saves only identifiers as input names.
            key = re.sub(r"\W", "_", (keys[position] if keys else leaf.name) or "", flags=re.ASCII)
            names[position] = key if key.isidentifier() and key not in names.values() else f"input_{position}"
        elif isinstance(leaf, tf.TypeSpec):
            raise ExportError(
                f"The function {name} takes a ragged or sparse tensor, which a server cannot feed; "
                "save it with a signature of dense tensors."
            )

    def call(inputs: Tensors) -> Tensors:
        filled = [
            inputs[names[position]] if position in names else leaf for position, leaf in enumerate(leaves)
        ]
        positional, keywords = tf.nest.pack_sequence_as(arguments, filled)
        return _named(function(*positional, **keywords))

    return EntryPoint({key: leaves[position] for position, key in names.items()}, call)


def _named(outputs: Any) -> Tensors:
    """Dense outputs, named as `tf.saved_model.save` names a signature's."""
    if not isinstance(outputs, Mapping) or any(map(tf.nest.is_nested, outputs.values())):
        outputs = {f"output_{index}": output for index, output in enumerate(tf.nest.flatten(outputs))}
    return {name: _dense(output) for name, output in outputs.items() if output is not None}


def _dense(output: Any) -> tf.Tensor:
    if isinstance(output, tf.SparseTensor):
        return tf.sparse.to_dense(output)
    return output.to_tensor() if isinstance(output, tf.RaggedTensor) else output
