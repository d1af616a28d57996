"""The flags of t2x-gateway, under OpenNMT's names and with its defaults."""

import math
import re
from dataclasses import Field, dataclass, fields, replace
from pathlib import Path
from typing import Any

from t2x.exporter.importers.request import ImportRequest
from t2x.exporter.settings import ExportSettings
from t2x.exporter.tokenizers.opennmt.settings import TokenizerSettings
from t2x.signatures.limits import Limits
from t2x.signatures.options import TRANSLATE_OPTIONS, Option

_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}
_NO_LIMITS = Limits(**{limit.name: 2**31 - 1 for limit in fields(Limits)})  # the model checks its own


@dataclass(frozen=True)
class Flag(Option):
    """An option as OpenNMT spells it. Its type may also be Path, and a tuple for a default makes a list."""

    default: Any
    minimum: float = -math.inf
    maximum: float | str = math.inf
    choices: tuple[str, ...] | None = None
    group: str = ""

    @property
    def is_list(self) -> bool:
        return isinstance(self.default, tuple)

    def read(self, text: str) -> Any:
        """Raises ValueError for anything but what `in_words` says."""
        if self.is_list:
            return tuple(map(self._read_one, text.replace(",", " ").split()))
        return self.default if text == spelled(self.default) else self._read_one(text)

    def _read_one(self, text: str) -> Any:
        text.encode()  # fails on bytes of a command line that are not UTF-8
        value: Any = _BOOLEANS.get(text.lower()) if self.type is bool else text
        if self.type in (int, float) and math.isfinite(number := float(text)):  # Lua has one kind of number
            value = int(number) if self.type is int and number.is_integer() else number
        if self.type is not Path and not self.accepts(value, _NO_LIMITS):
            raise ValueError(text)
        return value

    def in_words(self) -> str:
        one = "a path" if self.type is Path else self.expected(_NO_LIMITS)
        one = re.sub(" from -inf to inf| to inf| of at most inf bytes", "", one)
        one += ", or inf" if self.default == math.inf else ""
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


def _search_flag(name: str) -> Flag:
    option = TRANSLATE_OPTIONS[SEARCH_OPTIONS[name]]
    return Flag(
        name, option.type, _SEARCH_DEFAULTS[name], option.help, max(option.minimum, 0), option.maximum
    )


def _from_field(field: Field[Any]) -> Flag:
    kind = str if field.metadata["type"] is tuple else field.metadata["type"]
    minimum, choices = 1 if kind is int else -math.inf, field.metadata.get("choices") or None
    return Flag(field.name, kind, field.default, field.metadata["help"], minimum, choices=choices)


_GROUPS = {
    "General": [
        Flag("h", bool, False, "print this help and exit"),
        Flag("md", bool, False, "print this help as Markdown and exit"),
        Flag("version", bool, False, "print the version and exit"),
        Flag("config", Path, "", "a file of `name = value` lines, which override the command line"),
        Flag("save_config", Path, "", "write every option to this file, and carry on"),
        Flag("hook_file", Path, "", "a Python file of hooks"),
    ],
    "Server": [
        Flag("host", str, "127.0.0.1", "the address to listen on"),
        Flag("port", int, 7784, "the port to listen on", minimum=1, maximum=65535),
        Flag("api_key_file", Path, "", "a file of keys, one a line; callers then need one of them"),
        Flag("allow_origin", str, (), "other sites whose pages may use the gateway: https://example.com"),
        Flag("upload_seconds", float, 1800.0, "how long a translated file is kept", 0.001, 86400),
        Flag("withAttn", bool, False, "add tokens and attention to every answer"),
        Flag("batch_size", int, 64, "a request is translated in slices of this many sentences", minimum=1),
        Flag("max_body_bytes", int, 2**24, "the largest request; a larger one gets 413", minimum=1),
        Flag("num_threads", int, 32, "requests translated at once; more wait", minimum=1),
        Flag("max_waiting", int, 128, "requests that may wait; more get 503", minimum=0),
        Flag("timeout", float, 300.0, "seconds that one slice may take", minimum=0.001, maximum=86400),
    ],
    "Model": [
        Flag("model", str, "", "checkpoints or exports, or with -server served names, parted by commas"),
        Flag("server", str, "", "the URL of a model server that runs the model: http://… or grpc://…"),
        *map(_from_field, FILE_FIELDS),
    ],
    "Search": [
        *map(_search_flag, _SEARCH_DEFAULTS),
        Flag("dump_input_encoding", bool, False, "answer with each input's encoding, and do not translate"),
        Flag("save_beam_to", Path, "", "a JSON file that gets the beam of every search"),
    ],
    "Tokenizer": list(map(_from_field, TOKENIZER_FIELDS)),
    "Device": [
        Flag("gpuid", int, (0,), "GPUs, counted from 1, of which the first is used; 0 is the CPU", minimum=0),
        Flag("fallback_to_cpu", bool, False, "use the CPU if that GPU is not there"),
        Flag("fp16", bool, False, "compute in half precision on a GPU"),
        Flag("no_nccl", bool, False, "accepted; it only ever concerned training"),
    ],
    "Logger": [
        Flag("log_file", Path, "", "append the log to this file; one named *.json is written anew as JSON"),
        Flag("disable_logs", bool, False, "log nothing"),
        Flag(
            "log_level",
            str,
            "INFO",
            "the least level logged",
            choices=("DEBUG", "INFO", "WARNING", "ERROR", "NONE"),
        ),
        Flag("log_tag", str, "", "text put before each line of the log"),
    ],
    "Other toolkits": list(map(_from_field, SOURCE_FIELDS)),
}
FLAGS = {flag.name: replace(flag, group=group) for group, flags in _GROUPS.items() for flag in flags}
