"""How rows of text become a signature's inputs, and its outputs become results."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Generic, TypeVar

from t2x.client._errors import InputError
from t2x.client._jobs.option_check import checked_options
from t2x.client._jobs.request_size import ROW_WEIGHT
from t2x.client._languages import closest_code
from t2x.client._results import (
    FailedScore,
    FailedTranslation,
    Hypothesis,
    Result,
    Score,
    Translation,
)
from t2x.client._wire.dtypes import STRING, Array
from t2x.client._wire.metadata import Metadata, Signature
from t2x.signatures import contract
from t2x.signatures.description import Description
from t2x.signatures.limits import Limits
from t2x.signatures.options import TRANSLATE_OPTIONS, Option, ScoreOptions, encode_options

R = TypeVar("R", bound=Result)
Options = Mapping[str, Any]
TextRow = str | tuple[str, Options]  # a row's own options stand above those of the call
PairRow = tuple[str, str] | tuple[str, str, Options]

_SCORE_OPTIONS = {name: TRANSLATE_OPTIONS[name] for name in ScoreOptions.__annotations__}
# The first release's exports lack these.
_LATER_OUTPUTS = {"warnings", "finish_reason", "prompt_tokens", "completion_tokens"}


@dataclass
class Task(Generic[R]):
    signature: str
    text_inputs: tuple[str, ...]  # a row has a text for each
    option_inputs: Callable[[Options], Mapping[str, str | int]]  # the other inputs; raises InputError
    options: Options  # those of the call
    read: Callable[[Mapping[str, Array]], list[R]]
    failure: Callable[[str], R]
    limits: Limits
    _input_names: tuple[str, ...] = field(init=False)
    _usual: tuple[tuple[str | int, ...], int] = field(init=False)

    def __post_init__(self) -> None:
        self._input_names = (*self.text_inputs, *self.option_inputs(self.options))
        self._usual = self._prepare_options(self.options)

    def prepare(self, row: Any) -> tuple[tuple[Any, ...], int]:
        """A row's value for each input, and its weight. Raises InputError for a row that cannot be sent."""
        count, (others, weight) = len(self.text_inputs), self._usual
        if count == 1 and not isinstance(row, (tuple, list)):
            return (row, *others), weight + text_size(row, self.limits)
        texts = row if isinstance(row, (tuple, list)) else ()
        if len(texts) == count + 1 and isinstance(texts[-1], Mapping):
            texts, (others, weight) = texts[:-1], self._prepare_options({**self.options, **texts[-1]})
        elif count == 1 or len(texts) != count:
            raise InputError(f"The row is not a ({', '.join((*self.text_inputs, 'options')[:2])}) pair.")
        return (*texts, *others), weight + sum(text_size(text, self.limits) for text in texts)

    def inputs(self, rows: list[tuple[Any, ...]]) -> dict[str, Any]:
        return dict(zip(self._input_names, zip(*rows, strict=True), strict=True))

    def _prepare_options(self, options: Options) -> tuple[tuple[str | int, ...], int]:
        values = tuple(self.option_inputs(options).values())
        # A token to generate weighs as much as a byte to read.
        return values, ROW_WEIGHT + sum(len(value) if isinstance(value, str) else value for value in values)


def text_size(text: Any, limits: Limits) -> int:
    """In bytes. Raises InputError for what is no text that the model takes."""
    try:
        size = len(str.encode(text))
    except TypeError:
        raise InputError(f"The row is of type {type(text).__name__}; expected text (str).") from None
    except UnicodeEncodeError:
        raise InputError("The row is not valid Unicode; check how it was decoded.") from None
    if size > (limit := limits.max_row_bytes):
        raise InputError(f"The row has {size} bytes; the model takes at most {limit}, so split it up.")
    return size


def translation_task(
    options: Options, metadata: Metadata, description: Description | None
) -> Task[Translation]:
    if description and description.task == "generation":
        raise InputError(f"Model {metadata.name!r} is a language model; call it with Generator.")
    if not offers(metadata, contract.TRANSLATE):
        return _plain_text_task(options, metadata.signature(), description)
    limits = limits_of(description)
    inputs = partial(_options_input, options_taken(TRANSLATE_OPTIONS, description), description)
    return Task(
        contract.TRANSLATE.name, ("sentence",), inputs, options, _read_translations, FailedTranslation, limits
    )


def scoring_task(options: Options, metadata: Metadata, description: Description | None) -> Task[Score]:
    if not offers(metadata, contract.SCORE):
        raise InputError(
            f"Model {metadata.name!r} cannot score; that needs a translation model from t2x-export."
        )
    limits = limits_of(description)
    inputs = partial(_options_input, _SCORE_OPTIONS, description)
    return Task(
        contract.SCORE.name, ("sentence", "target"), inputs, options, _read_scores, FailedScore, limits
    )


def _plain_text_task(
    options: Options, signature: Signature, description: Description | None
) -> Task[Translation]:
    """For any other model whose default signature maps a batch of text to a batch of text."""
    inputs = [name for name in signature.inputs if name not in signature.defaults]
    outputs = [name for name, spec in signature.outputs.items() if spec.dtype is STRING]
    takes_text = len(inputs) == 1 and signature.inputs[inputs[0]].dtype is STRING
    if (
        not takes_text
        or signature.names_examples(inputs[0])
        or len(outputs) != 1
        or not all(spec.fits((2,)) for spec in (signature.inputs[inputs[0]], signature.outputs[outputs[0]]))
    ):
        raise InputError(
            "The model has no translate signature, and its serving_default does not map a batch of text to "
            "a batch of text; t2x-doctor shows what it takes, and Client can call it."
        )

    def read(columns: Mapping[str, Array]) -> list[Translation]:
        texts = columns[outputs[0]].tolist()
        return [Translation(text, None, [Hypothesis(text, None)], False, []) for text in texts]

    return Task(
        signature.name, (inputs[0],), _no_options, options, read, FailedTranslation, limits_of(description)
    )


def offers(metadata: Metadata, wanted: contract.Signature) -> bool:
    found = metadata.signatures.get(wanted.name)
    needed = {*wanted.outputs} - _LATER_OUTPUTS
    return bool(found and found.inputs.keys() == wanted.inputs.keys() and found.outputs.keys() >= needed)


def limits_of(description: Description | None) -> Limits:
    return description.limits if description else Limits()


def options_taken(table: Mapping[str, Option], description: Description | None) -> dict[str, Option]:
    """An export that takes one stop text would heed only the last of several."""
    return {**table, "stop": replace(table["stop"], most_values=description.max_stops if description else 1)}


def _options_input(
    table: Mapping[str, Option], description: Description | None, options: Options
) -> dict[str, str | int]:
    given = checked_options(options, table, limits_of(description))
    for name in "source_lang", "target_lang":
        if description and given.get(name):  # the model itself refuses a language that it lacks
            given[name] = closest_code(given[name], description.language_codes(name)) or given[name]
    return {"options": encode_options(given)}


def _no_options(options: Options) -> dict[str, str | int]:
    if given := [name for name, value in options.items() if value is not None]:
        raise InputError(
            f"The model has no translate signature, so it takes no options; leave out {given[0]}."
        )
    return {}


def _read_translations(outputs: Mapping[str, Array]) -> list[Translation]:
    counts = outputs["count"].clip(min=1)
    texts, scores = (outputs[name][:, : counts.max()].tolist() for name in ("translations", "scores"))
    others = (outputs[name].tolist() for name in ("truncated", "error", "warnings") if name in outputs)
    return list(map(_translation, texts, scores, counts.tolist(), *others))


def _translation(
    texts: list[str], scores: list[float], count: int, truncated: bool, error: str, warnings: str = ""
) -> Translation:
    if error:
        return FailedTranslation(error)
    alternatives = list(map(Hypothesis, texts[:count], scores))
    lines = warnings.strip("\n").split("\n") if warnings else []
    return Translation(texts[0], scores[0], alternatives, truncated, lines)


def _read_scores(outputs: Mapping[str, Array]) -> list[Score]:
    rows = zip(*(outputs[name].tolist() for name in contract.SCORE.outputs), strict=True)
    return [FailedScore(error) if error else Score(log_prob, length) for log_prob, length, error in rows]
