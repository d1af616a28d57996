"""A toolkit's search rules as plain data."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Tensor2TensorFinish:
    """Scores are log-probability / ((5 + length) / 6) ** length_norm; stops when no live beam can win."""


@dataclass(frozen=True)
class TransformersFinish:
    """Scores are log-probability / length ** length_norm; stops as `generate` does."""

    early_stopping: bool | Literal["never"] = False


@dataclass(frozen=True, kw_only=True)
class SearchRules:
    start_id: int  # the decoder's first input; a language model reads it only in place of an empty prompt
    end_id: int | None  # None: only the length limit ends the output
    finish: Tensor2TensorFinish | TransformersFinish = field(default_factory=Tensor2TensorFinish)
    banned_ids: tuple[int, ...] = ()  # never produced
    # The toolkit's own max_length when a request gives none: base + per_source_token * source tokens.
    length_base: int = 100
    length_per_source_token: int = 1
    length_counts_start: bool = False  # whether max_length and min_length count the start token
