"""What a checkpoint does not record, from flags or model_description.py, which is parsed, never run."""

import ast
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from t2x.exporter.errors import ExportError
from t2x.exporter.importers.files import read_text
from t2x.exporter.importers.request import ImportRequest
from t2x.exporter.networks.spec import Activation

T = TypeVar("T")

# The Transformers of OpenNMT-tf's catalogue, and their heads. Their weights show how else they differ.
_CATALOGUE = {
    **dict.fromkeys(["Transformer", "TransformerBase", "TransformerBaseSharedEmbeddings"], 8),
    **dict.fromkeys(["TransformerRelative", "TransformerBaseRelative"], 8),
    **dict.fromkeys(["TransformerBig", "TransformerBigSharedEmbeddings", "TransformerBigRelative"], 16),
    **dict.fromkeys(["ScalingNmtEnDe", "ScalingNmtEnFr"], 16),
    "TransformerTiny": 2,
}
_ACTIVATIONS: dict[str, Activation] = {
    "relu": "relu",
    "gelu": "gelu",
    "gelu_tanh": "gelu_tanh",
    "swish": "swish",
    "silu": "swish",
}
_SINUSOIDS: dict[str, bool | None] = {"SinusoidalPositionEncoder": True, "None": False}
_ATTENTION_HEADS = {"FIRST_HEAD_LAST_LAYER": 0, "AVERAGE_LAST_LAYER": None}


@dataclass(frozen=True)
class ModelDescription:
    heads: int | None
    activation: Activation
    sinusoids: bool | None  # None: unless the weights hold relative positions
    attention_head: int | None
    marks_source_end: bool


def read_description(path: Path | None, request: ImportRequest) -> ModelDescription:
    model, arguments = _parse(path) if path else (None, {})

    def choice(name: str, values: dict[str, T], default: T, flag: str | None = None) -> T:
        """An argument such as `tf.nn.relu`, by its last name."""
        written = flag or arguments.get(name)
        if written is None:
            return default
        last_name = re.sub(r"^(\w+\.)+", "", written)
        if last_name not in values:
            where = f"--{name} is" if flag else f"{path} sets {name} to"
            raise ExportError(
                f"{where} {written[:60]}, which is not supported; expected {' or '.join(values)}."
            )
        return values[last_name]

    heads = _CATALOGUE.get(model or "")
    if "num_heads" in arguments:  # anything but a plain number would have to be run
        heads = int(arguments["num_heads"]) if arguments["num_heads"].isdecimal() else None
    has_sinusoids = "Relative" not in model if model else None
    return ModelDescription(
        heads=request.num_heads or heads,
        activation=choice("ffn_activation", _ACTIVATIONS, _ACTIVATIONS["relu"], request.ffn_activation),
        sinusoids=choice("position_encoder_class", _SINUSOIDS, has_sinusoids),
        attention_head=choice("attention_reduction", _ATTENTION_HEADS, 0),
        marks_source_end=model in ("ScalingNmtEnDe", "ScalingNmtEnFr"),
    )


def _parse(path: Path) -> tuple[str | None, dict[str, str]]:
    """The catalogue model that the file builds on, and the source text of the keyword arguments in it."""
    arguments: dict[str, set[str]] = {}
    try:
        nodes = list(ast.walk(ast.parse(read_text(path))))
        for node in nodes:
            if isinstance(node, ast.keyword) and node.arg:
                arguments.setdefault(node.arg, set()).add(ast.unparse(node.value))
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise ExportError(
            f"{path} is not valid Python; mend it, or remove it and give --num_heads."
        ) from error
    words = {getattr(node, part, None) for node in nodes for part in ("id", "attr")}
    words |= {node.value for node in nodes if isinstance(node, ast.Constant)}
    models = words & _CATALOGUE.keys()
    # The third argument of Transformer and those after it can hide the heads or the activation.
    hidden = any(
        isinstance(node, ast.Call) and (len(node.args) > 2 or any(word.arg is None for word in node.keywords))
        for node in nodes
    )
    model = next(iter(models)) if len(models) == 1 and not hidden else None
    return model, {name: " or ".join(sorted(values)) for name, values in arguments.items()}
