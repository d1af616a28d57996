"""Answers OpenNMT's request: hooks, then the model slice by slice, then hooks again."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import orjson

from t2x.exporter.tokenizers.opennmt.settings import FEATURE_MARK
from t2x.server.errors import RequestError
from t2x.server.gateway.backend import CUT_SHORT, Backend, Columns, row_code
from t2x.server.gateway.config.hooks import Hooks
from t2x.server.gateway.config.options import Options
from t2x.server.gateway.opennmt.beam_file import BeamFile
from t2x.server.gateway.opennmt.built_in_tokens import BuiltInTokens
from t2x.server.gateway.opennmt.protocol import Item, ranked_entry, read_items
from t2x.server.gateway.opennmt.sentences import NO_HYPOTHESIS, NO_SENTENCE, Report, as_one_sentence
from t2x.signatures.contract import INSPECT, TRANSLATE
from t2x.signatures.options import Value, encode_options

_log = logging.getLogger(__name__)
_LARGEST_ANSWER = 2**28
_OPENNMT = ("opennmt-lua", "opennmt-tf")


class _Row(NamedTuple):
    number: int  # the item's place in the request, from 1
    text: str
    options: Mapping[str, Value | None]

    def asking(self, **options: Value | None) -> "_Row":
        """None takes an option back."""
        return self._replace(options={**self.options, **options})


class RowError(RequestError):
    def __init__(self, number: int, reason: str) -> None:
        super().__init__(f"Item {number} cannot be translated: {reason}", row_code(reason))
        self.reason = reason


@dataclass
class Translation:
    backend: Backend
    options: Options
    search: Mapping[str, Value]  # the request options that the flags set
    hooks: Hooks
    bpe: object | None  # for the tokenize hook
    beam_file: BeamFile | None
    _built_in: BuiltInTokens | None = None

    def prepare(self) -> None:
        """Raises RowError if the model refuses the flags, as it then would for every request.

        A server takes seconds to prepare `inspect`, so without such flags that is left to the first request.
        """
        asks_more = self.search or self.beam_file or self.options.dump_input_encoding or self.options.withAttn
        if asks_more or self.backend.description.toolkit in _OPENNMT:
            self._inspect([_Row(1, "", self._row_options(Item("", (), False)))])
        if "post_tokenize" in self.hooks.names:
            self._built_in = BuiltInTokens.probe(
                lambda text, asked: self._inspect([_Row(1, text, asked)])[0]["source"]
            )

    def answer(self, body: bytes | bytearray) -> bytes:
        """Raises RequestError."""
        if INSPECT.name not in self.backend.signatures:
            raise RequestError("This gateway's model is not a translation model; try it at /ui.")
        items = list(enumerate(read_items(body, self.backend.description.limits.max_rows), 1))
        _log.debug("Translating %d sentence(s)", len(items))
        answers, beams, size = [], [], 0
        for start in range(0, len(items), self.options.batch_size):
            part = items[start : start + self.options.batch_size]
            _log.debug("Running a batch of %d", len(part))
            sentences, searches = self._translate(self._rows(part))
            beams += [search["beam"] for search in searches if self.beam_file and "beam" in search]
            for (_, item), sentence in zip(part, sentences, strict=True):
                answers.append(orjson.dumps(self._entries(item, sentence)))
                size += len(answers[-1])
            if size > _LARGEST_ANSWER:
                raise RequestError(
                    f"The answer would exceed {_LARGEST_ANSWER} bytes; send fewer items at once."
                )
        self._save(beams)
        return b"[" + b",".join(answers) + b"]"

    def _rows(self, items: Sequence[tuple[int, Item]]) -> list[_Row]:
        texts = [
            self.hooks.call("mpreprocess", self.options, item.src, otherwise=item.src) for _, item in items
        ]
        tokens = [self.hooks.call("tokenize", self.options, text, self.bpe) for text in texts]
        if built_in := self._built_in:
            unsplit = [at for at, own in enumerate(tokens) if own is None]
            rows = [_Row(items[at][0], texts[at], built_in.options()) for at in unsplit]
            for at, sentence in zip(unsplit, self._inspect(rows), strict=True):
                tokens[at] = built_in.recover(texts[at], sentence["source"])
            tokens = [self.hooks.call("post_tokenize", self.options, own, otherwise=own) for own in tokens]
        return [
            _Row(number, text, self._row_options(item))
            if own is None
            else _Row(number, " ".join(own), self._row_options(item) | {"pretokenized": True})
            for (number, item), text, own in zip(items, texts, tokens, strict=True)
        ]

    def _row_options(self, item: Item) -> dict[str, Value]:
        if self.options.dump_input_encoding:
            asked: dict[str, Value] = {"encoding": True, "search": False}
        else:
            asked = {"attention": self._wants_attention(item), "beam_trace": self.beam_file is not None}
        feats = {"feats": FEATURE_MARK.join(item.feats)} if any(item.feats) else {}
        return {**self.search, **asked, **feats}

    def _wants_attention(self, item: Item) -> bool:
        return item.with_attention or self.options.withAttn

    def _translate(self, rows: Sequence[_Row]) -> tuple[list[Report], list[Report]]:
        """A report for each row, and one for each search that they took.

        OpenNMT's own models answer as its server did. Any other would lose text that way, so it translates
        in the export's default mode, and `inspect` only adds the tokens.
        """
        if self.backend.description.toolkit in _OPENNMT or self.options.dump_input_encoding:
            sentences = self._inspect(rows)
            return sentences, sentences
        outputs = self._predict(TRANSLATE.name, [row.asking(attention=None, beam_trace=None) for row in rows])
        needs_tokens = self.beam_file is not None or "detokenize" in self.hooks.names
        asked = [row.asking(search=needs_tokens or bool(row.options["attention"])) for row in rows]
        reports = self._sentences(asked)
        joined = [
            as_one_sentence(report, _translations(outputs, at)) if row.text.strip() else NO_SENTENCE
            for at, (row, report) in enumerate(zip(rows, reports, strict=True))
        ]
        return joined, [sentence for report in reports for sentence in report]

    def _inspect(self, rows: Sequence[_Row]) -> list[Report]:
        """Each row as the one sentence that its toolkit would read."""
        return [
            next(iter(found), NO_SENTENCE) for found in self._sentences([r.asking(raw=True) for r in rows])
        ]

    def _sentences(self, rows: Sequence[_Row]) -> list[list[Report]]:
        details = self._predict(INSPECT.name, rows)["details"] if rows else []
        return [orjson.loads(text)["sentences"] for text in details]

    def _predict(self, signature: str, rows: Sequence[_Row]) -> Columns:
        inputs = {
            "sentence": [row.text if row.text.strip() else "" for row in rows],
            "options": [encode_options(row.options) for row in rows],
        }
        outputs = self.backend.predict(signature, inputs)
        for row, error in zip(rows, outputs["error"], strict=True):
            if error:
                raise RowError(row.number, error)
        return outputs

    def _entries(self, item: Item, sentence: Mapping[str, Any]) -> list[dict[str, Any]]:
        if self.options.dump_input_encoding:
            return [ranked_entry(1, sentence, NO_HYPOTHESIS, False) | {"encoding": sentence["encoding"]}]
        hypotheses = [self._detokenized(hypothesis) for hypothesis in sentence["hypotheses"]]
        if sentence is NO_SENTENCE:
            hypotheses = [NO_HYPOTHESIS] * self.options.n_best
        elif not hypotheses:
            hypotheses = [{**NO_HYPOTHESIS, "score": None}]
        return [
            ranked_entry(rank, sentence, hypothesis, self._wants_attention(item))
            for rank, hypothesis in enumerate(hypotheses, 1)
        ]

    def _detokenized(self, hypothesis: Report) -> Report:
        by_feature = [list(column) for column in zip(*hypothesis.get("features", []), strict=True)]
        text = self.hooks.call("detokenize", self.options, list(hypothesis["tokens"]), by_feature)
        return hypothesis if text is None else {**hypothesis, "text": text}

    def _save(self, beams: Sequence[Mapping[str, Any]]) -> None:
        try:
            if self.beam_file and beams:
                self.beam_file.add(beams)
        except OSError as error:  # the translations are still good
            _log.error("Cannot write %s (%s)", self.options.save_beam_to, error.strerror)


def _translations(outputs: Columns, row: int) -> list[Report]:
    """A row of the `translate` signature, as hypotheses. The first exports have no `warnings`."""
    warnings = outputs["warnings"][row].splitlines() if "warnings" in outputs else []
    if outputs["truncated"][row]:
        warnings.append(CUT_SHORT)
    found = list(zip(outputs["translations"][row], outputs["scores"][row], strict=True))
    return [
        {"text": text, "score": score, "warnings": warnings} for text, score in found[: outputs["count"][row]]
    ]
