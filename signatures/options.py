"""The one table of request options.

Command-line flags, client keywords, the in-graph parser and the reference page all derive from it. The table
is written as typed dictionaries so that type checkers read it too: `**options: Unpack[TranslateOptions]`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple, TypedDict, get_args, get_type_hints
from urllib.parse import quote, urlencode

from t2x.signatures.limits import Limits

Value = bool | int | float | str
Glossary = str | Mapping[str, str]
Texts = str | Sequence[str]


class _Row(NamedTuple):
    default: Value | None
    help: str
    minimum: float = 0
    maximum: float | str = 2**31 - 1
    choices: tuple[str, ...] | None = None
    most_values: int = 1


class _SharedOptions(TypedDict, total=False):
    raw: Annotated[
        bool, _Row(False, "hand the text to the tokenizer untouched and decode as the toolkit does")
    ]


class ScoreOptions(_SharedOptions, total=False):
    source_lang: Annotated[str, _Row(None, "the language of the text, for a multilingual model", 0, 64)]
    target_lang: Annotated[str, _Row(None, "the language to translate into, for a multilingual model", 0, 64)]
    format: Annotated[str, _Row("text", "html keeps markup as it is", choices=("text", "html"))]
    pretokenized: Annotated[bool, _Row(False, "the text is already OpenNMT tokens, parted by spaces")]
    feats: Annotated[str, _Row("", "features added to every source token, parted by ￨", 0, 256)]


class SampleOptions(_SharedOptions, total=False):
    beam_size: Annotated[int, _Row(1, "hypotheses kept at each step; 1 is greedy search", 1, "max_beam_size")]
    min_length: Annotated[int, _Row(0, "the fewest output tokens", 0, "max_output_tokens")]
    length_norm: Annotated[float, _Row(0.0, "exponent of the length penalty; higher favours longer", -10, 10)]
    repetition_penalty: Annotated[
        float, _Row(1.0, "above 1, makes tokens already seen less likely", 0.01, 100)
    ]
    no_repeat_ngram_size: Annotated[int, _Row(0, "no run of this many tokens occurs twice; 0 is off", 0, 32)]
    temperature: Annotated[
        float, _Row(0.0, "sample at this temperature; 0 takes the likeliest token", 0, 100)
    ]
    top_k: Annotated[int, _Row(0, "sample among this many likeliest tokens; 0 means all")]
    top_p: Annotated[float, _Row(1.0, "sample among the likeliest tokens that add up to this share", 0, 1)]
    seed: Annotated[int, _Row(None, "makes sampling repeatable; without it each call differs", 0, 2**64 - 1)]
    stop: Annotated[Texts, _Row("", "end the output just before this text", 0, 256, most_values=16)]


class TranslateOptions(ScoreOptions, SampleOptions, total=False):
    n_best: Annotated[int, _Row(1, "translations returned, at most beam_size", 1, "max_n_best")]
    max_length: Annotated[int, _Row(None, "the most output tokens", 1, "max_output_tokens")]
    prefix: Annotated[str, _Row("", "text that the translation must start with", 0, "max_options_bytes")]
    glossary: Annotated[
        Glossary, _Row("", "terms to enforce, one a line: source, a tab, target", 0, "max_options_bytes")
    ]
    coverage_norm: Annotated[float, _Row(0.0, "weight of the penalty for unattended source tokens", 0, 100)]
    eos_norm: Annotated[float, _Row(0.0, "above 0, weighs the end token by source / output length", 0, 100)]
    max_num_unks: Annotated[int, _Row(None, "the most unknown tokens in an output", 1)]
    pre_filter_factor: Annotated[
        int, _Row(1, "OpenNMT (Lua) filters the best beam_size times this many candidates", 1, 10**6)
    ]
    replace_unk: Annotated[bool, _Row(False, "an unknown token becomes the source token most attended")]
    replace_unk_tagged: Annotated[bool, _Row(False, "as replace_unk, but written ｟unk:token｠")]
    lexical_constraints: Annotated[bool, _Row(False, "require the phrase table's entry for each source word")]
    limit_lexical_constraints: Annotated[
        bool, _Row(False, "allow a required phrase no more often than required")
    ]
    placeholder_constraints: Annotated[bool, _Row(False, "require each ｟placeholder｠ of the source once")]
    lm_weight: Annotated[float, _Row(0.1, "weight of the export's language model", 0, 100)]


class InspectOptions(TranslateOptions, total=False):
    attention: Annotated[bool, _Row(False, "report each output token's attention")]
    beam_trace: Annotated[bool, _Row(False, "report the beam at each step")]
    encoding: Annotated[bool, _Row(False, "report the encoding of the input")]
    search: Annotated[bool, _Row(True, "false skips the search")]


@dataclass(frozen=True)
class Option:
    name: str
    type: type
    default: Value | None  # None: the option has no fixed default. A checkpoint may bring its own.
    help: str
    minimum: float
    maximum: float | str  # a number or a field of Limits; for text, a size in bytes
    choices: tuple[str, ...] | None  # the only texts that it takes
    most_values: int = 1  # how often a row may name it; above 1, each mention counts and not just the last

    def highest(self, limits: Limits) -> float:
        return getattr(limits, self.maximum) if isinstance(self.maximum, str) else self.maximum

    def expected(self, limits: Limits) -> str:
        """The values that the option takes, in words."""
        if self.choices is not None:
            more = f" and {len(self.choices) - 20} more" if len(self.choices) > 20 else ""
            return f"one of {', '.join(self.choices[:20])}{more}" if self.choices else "absent for this model"
        span = f"from {self.minimum} to {self.highest(limits)}"
        several = f", or up to {self.most_values} such texts" if self.most_values > 1 else ""
        return {
            bool: "true or false",
            int: f"a whole number {span}",
            float: f"a number {span}",
            str: f"text of at most {self.highest(limits)} bytes{several}",
        }[self.type]

    def accepts(self, value: object, limits: Limits) -> bool:
        if self.choices is not None:
            return value in self.choices
        if isinstance(value, Mapping):
            terms = [*value, *value.values()]
            is_glossary = self.name == "glossary" and all(isinstance(term, str) for term in terms)
            return is_glossary and self.accepts(glossary_text(value), limits)
        if isinstance(value, list | tuple) and self.name == "stop":
            each_fits = all(isinstance(text, str) and self.accepts(text, limits) for text in value)
            return each_fits and len(value) <= self.most_values
        if isinstance(value, bool):
            return self.type is bool
        if isinstance(value, str):
            return self.type is str and len(value.encode()) <= self.highest(limits)
        if isinstance(value, int | float) and self.type in (float, type(value)):
            return self.minimum <= value <= self.highest(limits)
        return False


def _read_table(table: type) -> dict[str, Option]:
    rows = {name: get_args(hint) for name, hint in get_type_hints(table, include_extras=True).items()}
    return {
        name: Option(name, kind if kind in (bool, int, float) else str, *row)
        for name, (kind, row) in rows.items()
    }


TRANSLATE_OPTIONS = _read_table(TranslateOptions)
SAMPLE_OPTIONS = _read_table(SampleOptions)
INSPECT_OPTIONS = _read_table(InspectOptions)
OPTIONS = TRANSLATE_OPTIONS | SAMPLE_OPTIONS  # those that can be a model's defaults
NUM_GENERATE = Option("num_generate", int, None, "the most tokens in an answer", 0, "max_num_generate", None)
CHAT_OPTIONS = SAMPLE_OPTIONS | {NUM_GENERATE.name: NUM_GENERATE}


def as_texts(value: Texts | None) -> list[str]:
    """Those that are not empty, of an option that takes several."""
    return list(filter(None, [value] if isinstance(value, str) else value or ()))


def glossary_text(terms: Mapping[str, str]) -> str:
    """A glossary as the option takes it. Any whitespace inside a term becomes one space."""
    return "\n".join("\t".join(" ".join(term.split()) for term in entry) for entry in terms.items())


def encode_options(options: Mapping[str, object]) -> str:
    """One row's `options` input: a URL query string. None leaves an option at the model's default."""
    given = {name: _spelled(value) for name, value in options.items() if value is not None}
    return urlencode(given, doseq=True, quote_via=quote)


def _spelled(value: object) -> object:
    if isinstance(value, Mapping):
        return glossary_text(value)
    if isinstance(value, list | tuple):
        return value or ""  # which turns the model's default off
    return str(value).lower() if isinstance(value, bool) else value
