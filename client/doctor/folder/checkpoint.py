"""A Hugging Face checkpoint as Transformers runs it, for an export to be compared against.

Only its files are found as the exporter finds them. Tokenizing, the network and the search are Transformers'.
"""

import string
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import torch
import transformers

from t2x.client import InputError
from t2x.client.doctor.against.contenders import Answer, Question
from t2x.exporter.errors import ExportError
from t2x.exporter.importers.huggingface.places import Place, is_hub_name
from t2x.exporter.importers.huggingface.repository import CONFIG, Repository
from t2x.signatures.description import Description

_BATCH = 16
_MAX_LENGTH = 256
_GENERATE_NAMES = {
    "beam_size": "num_beams",
    "length_norm": "length_penalty",
    "repetition_penalty": "repetition_penalty",
    "no_repeat_ngram_size": "no_repeat_ngram_size",
}
_WRAPPED_NAMES = {r"^(_orig_mod\.|module\.)+": ""}


class Checkpoint:
    def __init__(self, source: str, base_model: str | None, export: Description) -> None:
        """It searches with the defaults of `export`, and gets the same words around each text."""
        self.name, self.warnings, self._export = source, list[str](), export
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        revision = export.commit if source == export.source and is_hub_name(source) else None
        try:
            repository = Repository(source, base_model, revision)
            vocab_size = repository.settings(CONFIG).values.get("vocab_size")
        except ExportError as error:
            raise InputError(f"--against takes an export or a Hugging Face checkpoint. {error}") from error
        try:
            self._model = self._load(repository, vocab_size)
            self._tokenizer = _from(transformers.AutoTokenizer, repository.layout.tokenizer)
        except (OSError, ValueError, RuntimeError, LookupError) as error:
            raise InputError(f"Transformers cannot load {source}: {str(error).splitlines()[0]}") from error
        self._has_encoder = self._model.config.is_encoder_decoder
        if self._has_encoder and export.task == "generation":
            raise InputError(f"The export is a language model, but {source} is not; name its own checkpoint.")
        if not self._has_encoder:
            self._tokenizer.pad_token = self._tokenizer.pad_token or self._tokenizer.convert_ids_to_tokens(0)
            self._tokenizer.padding_side = "left"
        self._positions = getattr(self._model.config, "max_position_embeddings", None) or 2**31
        commit = repository.layout.commit
        self.facts = f"{repository.name}{f' at {commit[:10]}' if commit else ''} in Transformers, float32"

    def question(self, usual: Question) -> Question:
        """`raw` leaves out t2x's handling of text. A checkpoint's own limit may cut each answer."""
        if self._export.task == "generation":
            return usual
        room = self._positions if self._has_encoder else self._positions // 2
        limit = self._export.defaults.get("max_length") or min(_MAX_LENGTH, room)
        return usual._replace(options={**usual.options, "raw": True, "max_length": limit})

    def answer(self, texts: Sequence[str], question: Question) -> list[Answer]:
        options = {**self._export.defaults, **question.options}
        settings, prefix = self._settings(options)
        ids = [self._prompt(text, prefix, question.is_chat) for text in texts]
        room = self._positions - options.get("num_generate", 0)
        most = min(room, self._export.limits.max_source_tokens)
        answers = [Answer(error=f"It has {len(row)} tokens, and the limit is {most}.") for row in ids]
        order = sorted((at for at, row in enumerate(ids) if len(row) <= most), key=lambda at: len(ids[at]))
        # These penalties would count a language model's padding as text.
        is_penalised = settings["repetition_penalty"] != 1 or settings["no_repeat_ngram_size"]
        size = 1 if is_penalised and not self._has_encoder else _BATCH
        for start in range(0, len(order), size):
            batch = order[start : start + size]
            inputs = self._tokenizer.pad({"input_ids": [ids[at] for at in batch]}, return_tensors="pt")
            outputs = self._model.generate(**inputs, **settings)
            for at, output in zip(batch, outputs.tolist(), strict=True):
                added = output if self._has_encoder else output[inputs["input_ids"].shape[1] :]
                answers[at] = Answer(self._text(ids[at], added, question.is_chat))
        return answers

    def _load(self, repository: Repository, vocab_size: int | None) -> Any:
        layout = repository.layout
        has_encoder = _from(transformers.AutoConfig, layout.model).is_encoder_decoder
        kind = transformers.AutoModelForSeq2SeqLM if has_encoder else transformers.AutoModelForCausalLM
        model, loading = _from(
            kind, layout.model, dtype=torch.float32, key_mapping=_WRAPPED_NAMES, output_loading_info=True
        )
        if missing := sorted(loading["missing_keys"]):
            self.warnings.append(f"Transformers found no {missing[0]} in {self.name}, and made one up.")
        if layout.own is layout.model:  # Transformers takes an adapter that lies beside the weights
            return model
        from peft import PeftModel

        if vocab_size and vocab_size != model.config.vocab_size:
            model.resize_token_embeddings(vocab_size)
        return PeftModel.from_pretrained(model, layout.own.source, revision=layout.own.commit).eval()

    def _settings(self, options: dict[str, Any]) -> tuple[dict[str, Any], str]:
        """The keywords of `generate`, and the text before each line."""
        settings, prefix = self._language_settings(options.get("source_lang"), options.get("target_lang"))
        settings |= {name: options.get(option) for option, name in _GENERATE_NAMES.items()}
        settings = {name: value for name, value in settings.items() if value is not None}
        settings = {"repetition_penalty": 1.0, "no_repeat_ngram_size": 0} | settings
        settings |= {
            "do_sample": False,
            "num_return_sequences": 1,
            "pad_token_id": self._tokenizer.pad_token_id,
        }
        # An encoder-decoder's lengths count its start token.
        longest, shortest = (
            options.get("num_generate") or options["max_length"],
            options.get("min_length") or 0,
        )
        settings["max_new_tokens"] = longest - self._has_encoder
        settings["min_length" if self._has_encoder else "min_new_tokens"] = shortest
        return settings, prefix

    def _language_settings(self, source: str | None, target: str | None) -> tuple[dict[str, Any], str]:
        """As each family's documentation asks for a language."""
        export, tokenizer, config = self._export, self._tokenizer, self._model.config
        source, target = source or export.source_lang, target or export.target_lang
        prefix = export.source_prefix or ""
        tasks = getattr(config, "task_specific_params", None) or {}
        if task := tasks.get(f"translation_{source}_to_{target}"):
            # An older export does not record its prefix, and a request may name another task.
            if export.source_prefix is None or target != export.target_lang:
                prefix = task.get("prefix", "")
            return {"early_stopping": task.get("early_stopping")}, prefix
        vocabulary = tokenizer.get_vocab()
        if f">>{target}<<" in vocabulary:
            return {}, f">>{target}<< {prefix}"
        if not hasattr(tokenizer, "src_lang"):
            return {}, prefix
        ids = {code: vocabulary.get(code or "", vocabulary.get(f"__{code}__")) for code in (source, target)}
        for code, id_ in ids.items():
            if id_ is None:
                raise InputError(f"{self.name} has no language {code}; name the export's own checkpoint.")
        tokenizer.src_lang, generation = source, self._model.generation_config
        is_first_mbart = type(tokenizer).__name__.removesuffix("Fast") == "MBartTokenizer"
        starts = is_first_mbart and generation.decoder_start_token_id != generation.eos_token_id
        return {"decoder_start_token_id" if starts else "forced_bos_token_id": ids[target]}, prefix

    def _prompt(self, text: str, prefix: str, is_chat: bool) -> list[int]:
        tokenizer = self._tokenizer
        if is_chat:
            if not tokenizer.chat_template:
                raise InputError(
                    f"The export has a chat template, but {self.name} has none; name its own checkpoint."
                )
            message = {"role": "user", "content": text}
            text = tokenizer.apply_chat_template([message], add_generation_prompt=True, tokenize=False)
        # A chat template brings its own start token, also as part of a translator's prefix.
        is_templated = is_chat or (self._is_prompted_translator and tokenizer.chat_template)
        whole = prefix + text + self._export.source_suffix
        return tokenizer(whole, add_special_tokens=not is_templated).input_ids

    def _text(self, prompt: list[int], added: list[int], is_chat: bool) -> str:
        def decoded(ids: list[int]) -> str:
            return self._tokenizer.decode(ids, skip_special_tokens=True)

        if self._has_encoder:
            return decoded(added)
        # An end token need not be special, and padding follows it.
        ends = self._model.generation_config.eos_token_id
        added = list(takewhile(lambda id_: id_ not in (ends if isinstance(ends, list) else [ends]), added))
        if self._is_prompted_translator:
            text = decoded(added).strip(string.whitespace)
            return text if self._tokenizer.chat_template else text.partition("\n")[0]
        # On its own, a continuation may lose its first space.
        return decoded(added) if is_chat else decoded(prompt + added).removeprefix(decoded(prompt))

    @property
    def _is_prompted_translator(self) -> bool:
        return not self._has_encoder and self._export.task == "translation"


def _from(kind: Any, place: Place, **settings: Any) -> Any:
    return kind.from_pretrained(
        place.source,
        revision=place.commit,
        local_files_only=place.is_cache,
        trust_remote_code=False,
        **settings,
    )
