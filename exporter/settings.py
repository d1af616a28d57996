"""The user's choices for one export. Imports no TensorFlow, so that `--help` is quick."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from t2x.signatures.limits import Limits
from t2x.signatures.options import Value


@dataclass(frozen=True, kw_only=True)
class ExportSettings:
    defaults: Mapping[str, Value] = field(default_factory=dict)  # request options, over the checkpoint's own
    limits: Limits = field(default_factory=Limits)
    num_generate: int = 300  # tokens that a language model's serving_default adds
    quantize: Literal["int8"] | None = None
    parallel_batches: int = 2  # searches that one request runs side by side
    t2t_signature: bool = False
