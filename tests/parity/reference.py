"""Asking Transformers for the answer to a t2x request."""

from pathlib import Path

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
