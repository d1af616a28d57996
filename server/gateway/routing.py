"""Translates texts and files with whichever models their languages need."""

import asyncio
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Any, NamedTuple

from grpc import StatusCode

from t2x.client import FileReport, Hypothesis, Translation
from t2x.client._documents.job import DocumentJob
from t2x.client._documents.kinds import KINDS, choose_kind
from t2x.client._languages import language_of, standard_tag
from t2x.client._results import FailedTranslation
from t2x.server.errors import RequestError
from t2x.server.gateway.backend import CUT_SHORT, Backend, row_error
from t2x.server.gateway.languages import Detection, Detector, name_of
from t2x.server.gateway.models import Leg, Models

_PLAIN_ENDINGS = ("", ".txt", ".text")
FILE_ENDINGS = sorted(
    {".txt", *(PurePath(name).suffix for kind in KINDS.values() for name in kind.file_names)}
)
_LONGEST_CODE = 64
_SAMPLED_ROWS = 200  # of a file, to tell its language
_FOR_EVERY_LEG = ("format", "raw")


class Routed(NamedTuple):
    text: str
    alternatives: list[Hypothesis]  # the best one first
    warnings: list[str]
    source: str | None
    confidence: float | None  # None unless the source was detected
    legs: list[Leg]


class RoutedFile(NamedTuple):
    name: str
    data: bytes
    report: FileReport
    source: str | None
    characters: int  # of the text that was translated
    legs: list[Leg]

    @property
    def remarks(self) -> list[str]:
        """What stayed as it was, and what could not be repaired."""
        return list(map(str, self.report.failures + self.report.warnings))


class Routing:
    """A source that is None, empty or "auto" is detected. Raises RequestError, or the client's errors."""

    def __init__(self, models: Models) -> None:
        self.models = models

    async def detect(
        self, texts: Sequence[str], target: str | None = None, model: str | None = None
    ) -> list[Detection]:
        if model is not None:
            detector = Detector(self.models.named(model).sources.tags)
        elif target:
            detector = Detector(self.models.sources(target), language_of(target))
        else:
            sides = (side for each in self.models.values() for side in (each.sources, each.targets))
            detector = Detector({tag for side in sides for tag in side.tags})
        if len(texts) == 1 and detector.is_loaded():  # quicker than handing it to a thread
            return detector.detect(texts)
        return await asyncio.to_thread(detector.detect, texts)

    async def texts(
        self,
        texts: Sequence[str],
        source: str | None,
        target: str | None,
        model: str | None = None,
        **options: Any,
    ) -> list[Routed]:
        """Each text's language is detected by itself."""
        self._check(source, target, model)
        most = max(backend.description.limits.max_rows for backend in self.models.values())
        if len(texts) > most:
            raise RequestError(f"The request has {len(texts)} texts; send at most {most} at once.")
        found: Sequence[tuple[str | None, float | None]]
        if self._is_detected(source, model):
            found = await self.detect(texts, target, model)
        else:
            found = [(_given(source), None)] * len(texts)
        places: dict[str | None, list[int]] = {}
        for place, (language, _) in enumerate(found):
            places.setdefault(language, []).append(place)
        routes = {
            language: self._route(language, source, target, model, f"Text {first + 1}")
            for language, (first, *_) in places.items()
        }

        routed = {}
        for language, legs in routes.items():
            results = await _along(legs, [texts[place] for place in places[language]], options)
            tag = legs[0].source if legs else language and language_of(language)
            for place, result in zip(places[language], results, strict=True):
                if result.error:
                    raise row_error(f"Text {place + 1}", result.error)
                warnings = result.warnings + [CUT_SHORT] * result.truncated
                routed[place] = Routed(result.text, result.alternatives, warnings, tag, found[place][1], legs)
        return [routed[place] for place in range(len(texts))]

    async def file(
        self,
        name: str,
        data: bytes,
        source: str | None,
        target: str | None,
        model: str | None = None,
        **options: Any,
    ) -> RoutedFile:
        """The client's job for a file, held in memory. Only its rows go through English, never the file."""
        self.check_file(name, source, target, model)
        language = _given(source)
        if self._is_detected(source, model):
            rows = (await _job(name, data, self.models.first, None, target)).rows
            sample = sorted(rows[:_SAMPLED_ROWS], key=len, reverse=True)
            [(language, _)] = await self.detect(["\n".join(sample)], target, model)
        legs = self._route(language, source, target, model, "The file")
        if not legs:
            return RoutedFile(name, data, FileReport(choose_kind(PurePath(name))), language, 0, legs)
        job = await _job(name, data, legs[0].backend, legs[0].source, target or legs[-1].target)
        for result in await _along(legs, job.rows, options | {"format": "text"}):
            job.add(_as_failure(result.error) if result.error else result)
        translated, report = await asyncio.to_thread(job.finish)
        return RoutedFile(name, translated, report, legs[0].source, sum(map(len, job.rows)), legs)

    def check_file(self, name: str, source: str | None, target: str | None, model: str | None = None) -> None:
        """What can be known before the file is read."""
        file = PurePath(name.lower())
        if choose_kind(file) == "lines" and file.suffix not in _PLAIN_ENDINGS:
            endings = ", ".join(FILE_ENDINGS)
            raise RequestError(f"A file ending in {file.suffix[:20]} is not supported; expected {endings}.")
        self._check(source, target, model)
        if _given(source):
            self.models.route(source, target, model)
        elif target and model is None:
            self.models.sources(target)

    def _route(
        self, language: str | None, source: str | None, target: str | None, model: str | None, which: str
    ) -> list[Leg]:
        """`language` is the `source` that was asked for, or the one that was detected in its place."""
        try:
            return self.models.route(language, target, model)
        except RequestError as error:
            if not language or _given(source):
                raise
            raise RequestError(
                f"{which} seems to be in {name_of(language)}; if it is not, name its language. {error}"
            ) from None

    def _check(self, source: str | None, target: str | None, model: str | None) -> None:
        if max(len(source or ""), len(target or "")) > _LONGEST_CODE:
            raise RequestError(
                f"A language code has over {_LONGEST_CODE} characters; expected one such as de."
            )
        if not target and model is None:
            raise RequestError("The request names no target language; add one.")

    def _is_detected(self, source: str | None, model: str | None) -> bool:
        has_choice = model is None or len(self.models.named(model).sources.tags) > 1
        return has_choice and not _given(source)


def _given(source: str | None) -> str | None:
    return source if source and source.lower() != "auto" else None


def _as_failure(reason: str) -> Translation:
    """A unit that the model refuses stays as it was. One that only lacked time fails the file."""
    error = row_error("The text", reason)
    if error.code != StatusCode.INVALID_ARGUMENT:
        raise error
    return FailedTranslation(str(error))


async def _job(
    name: str, data: bytes, reader: Backend, source: str | None, target: str | None
) -> DocumentJob:
    languages = {"source_lang": source, "target_lang": target and standard_tag(target)}
    kind = choose_kind(PurePath(name))
    return await asyncio.to_thread(DocumentJob, data, name, kind, "utf-8", reader.description, languages)


async def _along(legs: Sequence[Leg], texts: Sequence[str], options: Mapping[str, Any]) -> list[Translation]:
    """A text that fails on one leg goes no further, and the warnings of all legs add up."""
    results = [Translation(text, None, [Hypothesis(text, None)], False, []) for text in texts]
    shared = {name: options[name] for name in _FOR_EVERY_LEG if name in options}
    for number, leg in enumerate(legs, 1):
        places = [place for place, result in enumerate(results) if not result.error]
        asked = _fitted({**leg.options, **(options if number == len(legs) else shared)}, leg)
        answers = await leg.backend.translate([results[place].text for place in places], asked)
        for place, answer in zip(places, answers, strict=True):
            if not answer.error:
                answer.warnings[:0] = results[place].warnings
                answer.truncated |= results[place].truncated
            results[place] = answer
    return results


def _fitted(options: dict[str, Any], leg: Leg) -> dict[str, Any]:
    """`at_most` asks for as many alternatives as the model can give, up to that number."""
    if (wanted := options.pop("at_most", 1)) > 1:
        description = leg.backend.description
        options["n_best"] = min(wanted, description.limits.max_n_best, description.limits.max_beam_size)
        beam_size = options.get("beam_size") or description.defaults.get("beam_size") or 1
        options["beam_size"] = max(int(beam_size), options["n_best"])
    return options
