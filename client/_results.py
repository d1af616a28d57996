"""One row's result, as a dataclass. `version` is the version of the model that answered.

A failed row's result has only `error` and `version` as fields, and raises RowError if its values are read.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

from t2x.client._errors import RowError


class Hypothesis(NamedTuple):
    text: str
    score: float | None  # None from a model that gives no scores


class Result:
    error: str | None
    version: int | None

    def raise_for_error(self) -> None:
        if self.error:
            _refuse(self)


@dataclass
class Translation(Result):
    text: str
    score: float | None
    alternatives: list[Hypothesis]  # the `n_best` translations, the best one first
    truncated: bool  # whether a limit cut the output
    warnings: list[str]  # what the model could not repair
    error: str | None = None
    version: int | None = None


@dataclass
class Score(Result):
    log_prob: float
    length: int  # the number of target tokens that were scored
    error: str | None = None
    version: int | None = None


@dataclass
class Generation(Result):
    text: str  # the start string and its continuation; or a reply alone
    error: str | None = None
    version: int | None = None
    # An export of the first release gives none of these.
    finish_reason: str | None = None  # "stop" for an end token or a stop text, "length" for num_generate
    prompt_tokens: int | None = None
    completion_tokens: int | None = None  # with the end token


def _refuse(result: Result) -> NoReturn:
    raise RowError(f"This row failed, so check its .error before its values: {result.error}")


_UNREADABLE: Any = property(_refuse)


@dataclass
class _Failure(Result):
    """As the first base of a class, it supplies the fields, so `asdict` reads no value that would raise."""

    error: str | None
    version: int | None = None


class FailedTranslation(_Failure, Translation):
    text = score = alternatives = _UNREADABLE
    truncated = False
    warnings: Any = property(lambda _: [])


class FailedScore(_Failure, Score):
    log_prob = length = _UNREADABLE


class FailedGeneration(_Failure, Generation):
    text = _UNREADABLE
