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
        from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

        self.tokenizer = AutoTokenizer.from_pretrained(source)
        self.model = AutoModelForSeq2SeqLM.from_pretrained(source, dtype=torch.float32)

    def translate(self, text, **options):
        """For a text or a list of them: the translations, best first, and for a beam search their scores."""
        output = self.model.generate(
            **self.tokenizer(text, padding=True, return_tensors="pt"),
            **{_GENERATE_NAMES.get(name, name): value for name, value in options.items()},
            output_scores=True,
            return_dict_in_generate=True,
        )
        scores = getattr(output, "sequences_scores", None)
        return {
            "texts": self.tokenizer.batch_decode(output.sequences, skip_special_tokens=True),
            "scores": None if scores is None else [round(score, 5) for score in scores.tolist()],
        }
