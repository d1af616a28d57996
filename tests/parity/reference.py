"""Asking Transformers for the answer to a t2x request."""

import hashlib
import json
import os
from functools import cache
from importlib.metadata import version
from pathlib import Path

from tests.checkpoints import shared_path

_ANSWERS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "t2x" / "parity"
_BATCH = 10
_GENERATE_NAMES = {
    "beam_size": "num_beams",
    "length_norm": "length_penalty",
    "n_best": "num_return_sequences",
}


class Reference:
    def __init__(self, source: str | Path):
        import torch
        from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

        self.tokenizer = AutoTokenizer.from_pretrained(source)
        has_encoder = AutoConfig.from_pretrained(source).is_encoder_decoder
        kind = AutoModelForSeq2SeqLM if has_encoder else AutoModelForCausalLM
        self.model = kind.from_pretrained(source, dtype=torch.float32)
        if not has_encoder:
            self.tokenizer.pad_token, self.tokenizer.padding_side = self.tokenizer.eos_token, "left"
        self._usual_source_lang = getattr(self.tokenizer, "src_lang", None)

    def translate(self, text, source_lang=None, target_lang=None, **options):
        """For a text or a list of them: the outputs, best first, and for a beam search their scores."""
        if self._usual_source_lang:
            self.tokenizer.src_lang = source_lang or self._usual_source_lang
        if target_lang:
            text, settings = self._ask_for(target_lang, text)
            options |= settings
        output = self.model.generate(
            **self.tokenizer(text, padding=not isinstance(text, str), return_tensors="pt"),
            **{_GENERATE_NAMES.get(name, name): value for name, value in options.items()},
            output_scores=True,
            return_dict_in_generate=True,
        )
        scores = getattr(output, "sequences_scores", None)
        return {
            "ids": output.sequences.tolist(),
            "texts": self.tokenizer.batch_decode(output.sequences, skip_special_tokens=True),
            "scores": None if scores is None else [round(score, 5) for score in scores.tolist()],
        }

    def _ask_for(self, language, text):
        """The text and the settings that each family's documentation gives for a target language."""
        kind = type(self.tokenizer).__name__
        if kind == "MarianTokenizer":
            return f">>{language}<< {text}", {}
        if kind == "T5Tokenizer":
            return self.model.config.task_specific_params[f"translation_en_to_{language}"][
                "prefix"
            ] + text, {}
        token = self.tokenizer.convert_tokens_to_ids(
            f"__{language}__" if kind == "M2M100Tokenizer" else language
        )
        return text, {"decoder_start_token_id" if kind == "MBartTokenizer" else "forced_bos_token_id": token}


reference_of = cache(Reference)


def news(language):
    return shared_path(f"data/ntrex/news.{language}").read_text(encoding="utf-8").splitlines()


def kept_answers(model, texts, **options):
    """The best output for each text. Kept on disk, because Transformers needs minutes for all of them."""

    def path(text):
        key = json.dumps([version("transformers"), model, text, options], sort_keys=True)
        return _ANSWERS / hashlib.sha256(key.encode()).hexdigest()

    _ANSWERS.mkdir(parents=True, exist_ok=True)
    missing = sorted((text for text in texts if not path(text).exists()), key=len)
    # Padding a language model's prompts changed one of Transformers' own beam answers in fifty.
    size = _BATCH if not missing or reference_of(model).model.config.is_encoder_decoder else 1
    for start in range(0, len(missing), size):
        batch = missing[start : start + size]
        for text, answer in zip(batch, reference_of(model).translate(batch, **options)["texts"], strict=True):
            path(text).write_bytes(answer.encode())
    return [path(text).read_bytes().decode() for text in texts]
