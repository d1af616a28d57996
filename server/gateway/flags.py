"""The flags of t2x-gateway, under OpenNMT's names and with its defaults."""

import math
from collections.abc import Iterator
from dataclasses import Field, dataclass, fields, replace
from pathlib import Path
from typing import Any

from t2x.exporter.importers.request import ImportRequest
from t2x.exporter.settings import ExportSettings
from t2x.exporter.tokenizers.opennmt.settings import TokenizerSettings
from t2x.signatures.options import TRANSLATE_OPTIONS

_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}


@dataclass(frozen=True)
class Flag:
    name: str
    default: Any  # None or "" when unset; a tuple for a flag that takes a list
    help: str
    type: type  # of the value, or of each one in a list: bool, int, float, str or Path
    choices: tuple[str, ...] = ()
    minimum: float = -math.inf
    maximum: float = math.inf
    group: str = ""

    @property
    def is_list(self) -> bool:
        return isinstance(self.default, tuple)

    def read(self, text: str) -> Any:
        """Raises ValueError for anything but what `expected` says."""
        if self.is_list:
            return tuple(map(self._read_one, text.replace(",", " ").split()))
        if not text and self.default in (None, ""):
            return self.default
        return self._read_one(text)

    def _read_one(self, text: str) -> Any:
        if self.type is bool and text in _BOOLEANS:
            return _BOOLEANS[text]
        if self.type in (int, float):
            number = float(text)
            is_finite = math.isfinite(number)
            if number == self.default and not is_finite:
                return number
            if is_finite and self.minimum <= number <= self.maximum and self.type(number) == number:
                return self.type(number)
        if self.type in (str, Path) and (text in self.choices or not self.choices):
            text.encode()  # bytes of a command line that are not UTF-8
            return text
        raise ValueError(text)

    def expected(self) -> str:
        span = f" from {self.minimum}" if math.isfinite(self.minimum) else ""
        span += f" to {self.maximum}" if math.isfinite(self.maximum) else ""
        span += ", or inf" if self.default == math.inf else ""
        kinds = {
            bool: "true or false",
            int: f"a whole number{span}",
            float: f"a number{span}",
            Path: "a path",
        }
        one = f"one of {', '.join(self.choices)}" if self.choices else kinds.get(self.type, "text")
        return f"a list, each {one}" if self.is_list else one


def spelled(value: Any) -> str:
    """A value as `Flag.read` takes it."""
    if isinstance(value, tuple | list):
        return " ".join(map(spelled, value))
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


# The flags that are sent with each row, and OpenNMT's default for each.
_SEARCH_DEFAULTS = {
    "beam_size": 5,
    "max_sent_length": 250,
    "n_best": 1,
    "length_norm": 0.0,
    "coverage_norm": 0.0,
    "eos_norm": 0.0,
    "max_num_unks": math.inf,
    "pre_filter_factor": 1,
    "replace_unk": False,
    "replace_unk_tagged": False,
    "lexical_constraints": False,
    "limit_lexical_constraints": False,
    "placeholder_constraints": False,
    "lm_weight": 0.1,
}
SEARCH_OPTIONS = {name: name for name in _SEARCH_DEFAULTS} | {"max_sent_length": "max_length"}
LANGUAGE_FLAGS = ("source_lang", "target_lang")

# The flags that go into an export, and so need a checkpoint. OpenNMT's -model and -config mean other things.
TOKENIZER_FIELDS = fields(TokenizerSettings)
FILE_FIELDS = [field for field in fields(ExportSettings) if field.metadata.get("type") is Path]
SOURCE_FIELDS = [
    field
    for field in fields(ImportRequest)
    if field.metadata and field.name not in ("model", "config", "t2t_usr_dir")
]


def _search_flags() -> Iterator[Flag]:
    for name, default in _SEARCH_DEFAULTS.items():
        option = TRANSLATE_OPTIONS[SEARCH_OPTIONS[name]]
        maximum = 2**31 - 1 if isinstance(option.maximum, str) else option.maximum
        yield Flag(name, default, option.help, option.type, minimum=max(option.minimum, 0), maximum=maximum)


def _from_field(field: Field[Any]) -> Flag:
    kind = str if field.metadata["type"] is tuple else field.metadata["type"]
    choices, minimum = field.metadata.get("choices", ()), 1 if kind is int else -math.inf
    return Flag(field.name, field.default, field.metadata["help"], kind, choices, minimum)


_GROUPS = {
    "General": [
        Flag("h", False, "print this help and exit", bool),
        Flag("md", False, "print this help as Markdown and exit", bool),
        Flag("version", False, "print the version and exit", bool),
        Flag("config", "", "a file of `name = value` lines, which override the command line", Path),
        Flag("save_config", "", "write every option to this file, and carry on", Path),
        Flag("hook_file", "", "a Python file of hooks", Path),
    ],
    "Server": [
        Flag("host", "127.0.0.1", "the address to listen on", str),
        Flag("port", 7784, "the port to listen on", int, minimum=1, maximum=65535),
        Flag("withAttn", False, "add tokens and attention to every answer", bool),
        Flag("batch_size", 64, "a request is translated in slices of this many sentences", int, minimum=1),
        Flag("max_body_bytes", 2**24, "the largest request; a larger one gets 413", int, minimum=1),
        Flag("num_threads", 4, "requests translated at once; more wait", int, minimum=1),
        Flag("max_waiting", 128, "requests that may wait; more get 503", int, minimum=0),
        Flag("timeout", 300.0, "seconds that one slice may take", float, minimum=0.001, maximum=86400),
    ],
    "Model": [
        Flag("model", "", "a checkpoint or an export; with -server, the name of the served model", str),
        Flag("server", "", "the URL of a model server that runs the model: http://… or grpc://…", str),
        *map(_from_field, FILE_FIELDS),
    ],
    "Search": [
        *_search_flags(),
        Flag("dump_input_encoding", False, "answer with each input's encoding, and do not translate", bool),
        Flag("save_beam_to", "", "a JSON file that gets the beam of every search", Path),
    ],
    "Tokenizer": list(map(_from_field, TOKENIZER_FIELDS)),
    "Device": [
        Flag("gpuid", (0,), "GPUs, counted from 1, of which the first is used; 0 is the CPU", int, minimum=0),
        Flag("fallback_to_cpu", False, "use the CPU if that GPU is not there", bool),
        Flag("fp16", False, "compute in half precision on a GPU", bool),
        Flag("no_nccl", False, "accepted; it only ever concerned training", bool),
    ],
    "Logger": [
        Flag("log_file", "", "append the log to this file; one named *.json is written anew as JSON", Path),
        Flag("disable_logs", False, "log nothing", bool),
        Flag(
            "log_level", "INFO", "the least level logged", str, ("DEBUG", "INFO", "WARNING", "ERROR", "NONE")
        ),
        Flag("log_tag", "", "text put before each line of the log", str),
    ],
    "Other toolkits": list(map(_from_field, SOURCE_FIELDS)),
}
FLAGS = {flag.name: replace(flag, group=group) for group, flags in _GROUPS.items() for flag in flags}
