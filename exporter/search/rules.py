"""A toolkit's search rules as plain data."""

from dataclasses import dataclass, field
from typing import Literal

RETRY_BEAM = 4  # a translation that fails a check is searched again with at least this beam


@dataclass(frozen=True)
class Tensor2TensorFinish:
    """Scores are log-probability / ((5 + length) / 6) ** length_norm; stops when no live beam can win."""


@dataclass(frozen=True)
class TransformersFinish:
    """Scores are log-probability / length ** length_norm; stops as `generate` does."""

    early_stopping: bool | Literal["never"] = False


@dataclass(frozen=True)
class OpenNmtLuaFinish:
    """An ended hypothesis leaves the beam; stops when no live one is among the best n_best."""


@dataclass(frozen=True)
class OpenNmtTfFinish:
    """An ended hypothesis keeps its place in the beam; stops when all have ended. Scores are plain sums."""


FinishRule = Tensor2TensorFinish | TransformersFinish | OpenNmtLuaFinish | OpenNmtTfFinish


@dataclass(frozen=True, kw_only=True)
class SearchRules:
    start_id: int  # the decoder's first input; a language model reads it only in place of an empty prompt
    end_id: int | None  # None: only the length limit ends the output
    other_end_ids: tuple[int, ...] = ()  # a language model may have several
    finish: FinishRule = field(default_factory=Tensor2TensorFinish)
    banned_ids: tuple[int, ...] = ()  # never produced
    banned_phrases: tuple[tuple[int, ...], ...] = ()  # runs of two or more ids that are never completed
    forced_first_id: int | None = None  # the first output, taken as certain
    forces_end: bool = False  # whether the last step that the length limit allows is a certain end token
    renormalizes: bool = False  # whether probabilities add up to 1 again after the bans and penalties
    # The toolkit's own max_length when a request gives none: base + per_source_token * source tokens.
    length_base: int = 100
    length_per_source_token: int = 1
    length_counts_start: bool = False  # whether max_length and min_length count the start token
    # How OpenNMT (Lua) differs from the others:
    scores_past_limit: bool = False  # a step past max_length is scored, and its token is cut off
    filters_extensions: bool = False  # bans act on the best extensions, not on the logits
    constrains_tokens: bool = False  # constraints are single tokens, which the search may give up

    @property
    def end_ids(self) -> tuple[int, ...]:
        return () if self.end_id is None else (self.end_id, *self.other_end_ids)
