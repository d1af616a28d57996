"""A checkpoint's generation settings, as search rules and request defaults."""

from collections.abc import Mapping
from typing import Any

from t2x.exporter.errors import ExportError
from t2x.exporter.importers.config import Config
from t2x.exporter.importers.huggingface.repository import CONFIG, Repository
from t2x.exporter.search.rules import SearchRules, TransformersFinish
from t2x.signatures.options import Value

_DEFAULT_NEW_TOKENS = 20
# Settings of `generate` that change the output and that the search lacks, with the value that turns each off.
_UNSUPPORTED: dict[str, object] = {
    "bad_words_ids": [],
    "begin_suppress_tokens": [],
    "constraints": [],
    "diversity_penalty": 0,
    "dola_layers": None,
    "encoder_no_repeat_ngram_size": 0,
    "encoder_repetition_penalty": 1,
    "exponential_decay_length_penalty": None,
    "force_words_ids": [],
    "forced_bos_token_id": None,
    "forced_decoder_ids": [],
    "forced_eos_token_id": None,
    "guidance_scale": 1,
    "max_time": None,
    "no_repeat_ngram_size": 0,
    "num_beam_groups": 1,
    "penalty_alpha": 0,
    "renormalize_logits": False,
    "repetition_penalty": 1,
    "sequence_bias": [],
    "stop_strings": [],
    "suppress_tokens": [],
    "token_healing": False,
    "watermarking_config": None,
}
_UNSUPPORTED_IN_SAMPLING: dict[str, object] = {
    "epsilon_cutoff": 0,
    "eta_cutoff": 0,
    "min_p": 0,
    "num_beams": 1,
    "num_return_sequences": 1,
    "top_h": None,
    "typical_p": 1,
}


def read_generation(repository: Repository, task: Mapping[str, Any]) -> Config:
    """generation_config.json, or config.json for a model older than that file; a task's settings win."""
    model = repository.settings(CONFIG)
    own = repository.settings("generation_config.json", required=False)
    base = own if own.values else model
    token_ids = {name: model.values.get(name) for name in ("decoder_start_token_id", "eos_token_id")}
    given = {name: value for name, value in {**base.values, **task}.items() if value is not None}
    config = Config(token_ids | given, f"{base.origin} or the task's settings" if task else base.origin)

    sampling = _UNSUPPORTED_IN_SAMPLING if config.get("do_sample", bool, False) else {}
    for name, off in (_UNSUPPORTED | sampling).items():
        if config.values.get(name, off) != off:
            raise ExportError(
                f"The generation setting {name}={config.values[name]!r} in {config.origin} is not supported"
                f"{' with do_sample' if name in sampling else ''}; "
                "remove it in a local copy to export without it."
            )
    return config


def search_rules(config: Config, vocab_size: int, *, start_id: int, end_id: int) -> SearchRules:
    """`start_id` and `end_id` are the family's own, for a checkpoint that names none."""
    early_stopping = config.values.get("early_stopping", False)
    if early_stopping not in (True, False, "never"):
        raise config.unsupported("early_stopping", 'true, false or "never"')
    if "max_length" in config.values and "max_new_tokens" not in config.values:
        max_length = config.size("max_length")
    else:
        max_length = config.size("max_new_tokens", _DEFAULT_NEW_TOKENS) + 1
    return SearchRules(
        start_id=_token_id(config, "decoder_start_token_id", start_id, vocab_size),
        end_id=_token_id(config, "eos_token_id", end_id, vocab_size),
        finish=TransformersFinish(early_stopping),
        length_base=max_length,
        length_per_source_token=0,
        length_counts_start=True,
    )


def request_defaults(config: Config) -> dict[str, Value]:
    defaults: dict[str, Value] = {
        "beam_size": config.size("num_beams", 1),
        "length_norm": config.get("length_penalty", float, 1.0),
        "min_length": config.get("min_length", int, 0),
    }
    if "min_new_tokens" in config.values:
        defaults["min_length"] = config.get("min_new_tokens", int) + 1
    if (n_best := config.size("num_return_sequences", 1)) > 1:
        defaults["n_best"] = n_best
    if config.get("do_sample", bool, False):
        defaults["temperature"] = config.get("temperature", float, 1.0)
        defaults["top_k"] = config.get("top_k", int, 50)
        defaults["top_p"] = config.get("top_p", float, 1.0)
    return defaults


def _token_id(config: Config, name: str, default: int, vocab_size: int) -> int:
    match config.values.get(name):
        case None:
            return default
        case int(id_) | [int(id_)] if 0 <= id_ < vocab_size:
            return id_
    raise config.unsupported(name, f"one id below {vocab_size}")
