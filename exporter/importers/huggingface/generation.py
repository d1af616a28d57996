"""A checkpoint's generation settings, as search rules and request defaults."""

from collections.abc import Mapping
from itertools import chain
from typing import Any

from t2x.exporter.errors import ExportError
from t2x.exporter.importers.config import Config, brief
from t2x.exporter.importers.huggingface.repository import CONFIG, Repository
from t2x.exporter.search.rules import SearchRules, TransformersFinish
from t2x.signatures.options import Value

_DEFAULT_NEW_TOKENS = 20
# Settings of `generate` that change the output and that the search lacks, with the value that turns each off.
_UNSUPPORTED: dict[str, object] = {
    "begin_suppress_tokens": [],
    "constraints": [],
    "diversity_penalty": 0,
    "dola_layers": None,
    "encoder_no_repeat_ngram_size": 0,
    "encoder_repetition_penalty": 1,
    "exponential_decay_length_penalty": None,
    "force_words_ids": [],
    "forced_decoder_ids": [],
    "guidance_scale": 1,
    "max_time": None,
    "num_beam_groups": 1,
    "penalty_alpha": 0,
    "sequence_bias": [],
    "stop_strings": [],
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
# In Transformers these count the prompt, or act on the first token after a prompt of one.
_UNSUPPORTED_AFTER_A_PROMPT: dict[str, object] = {
    "forced_bos_token_id": None,
    "min_length": 0,
    "num_return_sequences": 1,
}
_NEEDED_IDS = ("bos_token_id", "decoder_start_token_id", "eos_token_id")


class Generation:
    def __init__(
        self,
        repository: Repository,
        vocab_size: int,
        token_ids: Mapping[str, int],
        task: Mapping[str, Any] | None = None,
        *,
        is_language_model: bool = False,
    ) -> None:
        """Reads generation_config.json, or config.json for a model older than that file.

        `token_ids` are the family's, where config.json is silent. A task's settings win over all others.
        """
        self._vocab_size = vocab_size
        self._is_language_model = is_language_model
        model = Config({**token_ids, **repository.settings(CONFIG).values}, CONFIG)
        own = repository.settings("generation_config.json", required=False)
        base = own if own.values else model
        needed = [(name, source.get(name)) for source in (token_ids, model.values) for name in _NEEDED_IDS]
        given = [*needed, *base.values.items(), *(task or {}).items()]
        self._config = Config(
            {name: value for name, value in given if value is not None},
            f"{base.origin} or the task's settings" if task else base.origin,
        )
        self._refuse(_UNSUPPORTED, "")
        if self._config.get("do_sample", bool, False):
            self._refuse(_UNSUPPORTED_IN_SAMPLING, " with do_sample")
        if is_language_model:
            self._refuse(_UNSUPPORTED_AFTER_A_PROMPT, " in a language model")

    def rules(self) -> SearchRules:
        config = self._config
        early_stopping = config.values.get("early_stopping", False)
        if early_stopping not in (True, False, "never"):
            raise config.unsupported("early_stopping", 'true, false or "never"')
        if "max_length" in config.values and "max_new_tokens" not in config.values:
            max_length = config.size("max_length")
        else:
            max_length = config.size("max_new_tokens", _DEFAULT_NEW_TOKENS) + 1
        end_ids, forced_end = self._end_ids(), self._token_id("forced_eos_token_id")
        end_id = end_ids[0] if end_ids else None
        if forced_end not in (None, *end_ids):
            raise config.unsupported("forced_eos_token_id", f"the end token, {end_id}")
        starts = ["bos_token_id"] if self._is_language_model else ["decoder_start_token_id", "bos_token_id"]
        banned = self._banned(end_ids)
        return SearchRules(
            start_id=next(id_ for id_ in chain(map(self._token_id, starts), end_ids, [0]) if id_ is not None),
            end_id=end_id,
            other_end_ids=end_ids[1:],
            finish=TransformersFinish(early_stopping),
            banned_ids=tuple(phrase[0] for phrase in banned if len(phrase) == 1),
            banned_phrases=tuple(phrase for phrase in banned if len(phrase) > 1),
            forced_first_id=self._token_id("forced_bos_token_id"),
            forces_end=forced_end is not None,
            renormalizes=config.get("renormalize_logits", bool, False),
            length_base=max_length,
            length_per_source_token=0,
            length_counts_start=not self._is_language_model,
        )

    def defaults(self) -> dict[str, Value]:
        config = self._config
        defaults: dict[str, Value] = {
            "beam_size": config.size("num_beams", 1),
            "length_norm": config.get("length_penalty", float, 1.0),
            "min_length": config.get("min_length", int, 0),
        }
        if "min_new_tokens" in config.values:
            defaults["min_length"] = config.get("min_new_tokens", int) + (not self._is_language_model)
        if (n_best := config.size("num_return_sequences", 1)) > 1:
            defaults["n_best"] = n_best
        if (penalty := config.get("repetition_penalty", float, 1.0)) != 1:
            defaults["repetition_penalty"] = penalty
        if ngram_size := config.get("no_repeat_ngram_size", int, 0):
            defaults["no_repeat_ngram_size"] = ngram_size
        if config.get("do_sample", bool, False):
            defaults["temperature"] = config.get("temperature", float, 1.0)
            defaults["top_k"] = config.get("top_k", int, 50)
            defaults["top_p"] = config.get("top_p", float, 1.0)
        return defaults

    def new_tokens(self) -> int | None:
        """How many tokens a language model is set to add, if it is."""
        given = [name for name in ("max_new_tokens", "max_length") if name in self._config.values]
        return self._config.size(given[0]) if given else None

    def _refuse(self, settings: Mapping[str, object], when: str) -> None:
        for name, off in settings.items():
            if (value := self._config.values.get(name, off)) != off:
                raise ExportError(
                    f"The generation setting {name}={brief(value)} in {self._config.origin} is not "
                    f"supported{when}; remove it in a local copy to export without it."
                )

    def _end_ids(self) -> tuple[int, ...]:
        ids = self._config.values.get("eos_token_id")
        if not (self._is_language_model and isinstance(ids, list)):
            return () if (id_ := self._token_id("eos_token_id")) is None else (id_,)
        if not all(map(self._is_id, ids)):
            raise self._config.unsupported("eos_token_id", f"ids below {self._vocab_size}")
        return tuple(dict.fromkeys(ids))

    def _banned(self, end_ids: tuple[int, ...]) -> list[tuple[int, ...]]:
        phrases = self._config.get("bad_words_ids", list, [])
        tokens = self._config.get("suppress_tokens", list, [])
        if not all(isinstance(ids, list) and ids and all(map(self._is_id, ids)) for ids in phrases):
            raise self._config.unsupported("bad_words_ids", f"lists of ids below {self._vocab_size}")
        if not all(map(self._is_id, tokens)):
            raise self._config.unsupported("suppress_tokens", f"ids below {self._vocab_size}")
        # Transformers never takes an end token for a bad word.
        bad_words = set(map(tuple, phrases)) - {(id_,) for id_ in end_ids}
        return sorted(bad_words | {(id_,) for id_ in tokens})

    def _is_id(self, value: object) -> bool:
        return type(value) is int and 0 <= value < self._vocab_size

    def _token_id(self, name: str) -> int | None:
        match self._config.values.get(name):
            case None:
                return None
            case int(id_) | [int(id_)] if self._is_id(id_):
                return id_
        raise self._config.unsupported(name, f"one id below {self._vocab_size}")
