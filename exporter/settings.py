"""The user's choices for one export. Imports no TensorFlow, so that `--help` is quick."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from t2x.signatures.limits import Limits

USUAL_NUM_GENERATE = 300
QUANTIZATIONS = {"cpu": "int8", "gpu": "float16"}  # by device


def _file(help: str) -> dict[str, Any]:
    return {"help": help, "type": Path}


@dataclass(frozen=True, kw_only=True)
class ExportSettings:
    defaults: Mapping[str, Any] = field(default_factory=dict)  # request options, over the checkpoint's own
    limits: Limits = field(default_factory=Limits)
    num_generate: int | None = None  # tokens that a language model adds by default
    device: Literal["cpu", "gpu"] = "cpu"
    quantize: Literal["int8", "float16"] | None = None
    parallel_batches: int | None = None  # searches side by side; by default the server's cores
    t2t_signature: bool = False
    phrase_table: Path | None = field(
        default=None, metadata=_file("lines source|||target, for replace_unk and lexical_constraints")
    )
    target_subdict: Path | None = field(
        default=None, metadata=_file("the only target tokens that may be produced, one a line")
    )
    lm_model: Path | None = field(
        default=None, metadata=_file("a language model over the target vocabulary, weighed by lm_weight")
    )
