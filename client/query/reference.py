"""Scores a run's translations against reference translations, with sacreBLEU."""

import unicodedata
from importlib.util import find_spec
from itertools import chain
from pathlib import Path

import orjson

from t2x.client import InputError
from t2x.client.query import line_input

# Without their own tokenizer, a whole sentence in these languages counts as one word.
_BLEU_TOKENIZERS = dict.fromkeys(("zh", "zho", "cmn", "yue"), "zh") | dict.fromkeys(
    ("ja", "jpn", "th", "tha", "km", "khm", "lo", "lao", "my", "mya"), "char"
)


class Reference:
    def __init__(self, path: Path, encoding: str, output_format: str) -> None:
        if not find_spec("sacrebleu"):  # an extra of t2x-client
            raise InputError("--reference needs sacrebleu, which is absent; run pip install sacrebleu.")
        self._path = path
        self._output_format = output_format
        self._translations: list[str] = []
        try:
            with path.open("rb") as file:
                self._lines = list(chain.from_iterable(line_input.read_file(file, encoding)))
        except InputError as error:
            raise InputError(str(error).replace("the input", str(path), 1)) from None
        if not self._lines:
            raise InputError(f"The reference {path} is empty; give one translation for each input line.")

    def check_line_count(self, count: int) -> None:
        if count != len(self._lines):
            raise InputError(
                f"The input has {count} lines and the reference {self._path} has {len(self._lines)}; "
                "give one translation for each input line."
            )

    def add_output(self, output: bytes) -> None:
        """Whole lines, as they were written. A line that failed counts as empty."""
        lines = output.decode(errors="replace").split("\n")[:-1]
        is_json = self._output_format == "jsonl"
        self._translations += [orjson.loads(line).get("text", "") if is_json else line for line in lines]

    def scores(self, target_lang: str | None, is_page: bool) -> list[str]:
        """A line for each metric, with the signature that says how to compute it again."""
        from sacrebleu.metrics import BLEU, CHRF  # slow to import

        if not is_page:
            self.check_line_count(len(self._translations))
        # sacreBLEU compares code points, and some programs save an accent apart from its letter.
        translations, references = (
            [unicodedata.normalize("NFC", text) for text in (["\n".join(texts)] if is_page else texts)]
            for texts in (self._translations, self._lines)
        )
        language = (target_lang or "").replace("-", "_").partition("_")[0]
        lines = []
        for name, metric in (("BLEU", BLEU(tokenize=_BLEU_TOKENIZERS.get(language))), ("chrF", CHRF())):
            score = metric.corpus_score(translations, [references]).score
            lines.append(f"{name} = {score:.2f} ({metric.get_signature()})")
        return lines
