"""The translator's two calls: the models for a text, and the translation of a file."""

import base64
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

from t2x.client._languages import language_of
from t2x.server.errors import RequestError
from t2x.server.gateway.fields import FieldError, Fields, read_json
from t2x.server.gateway.languages import name_of
from t2x.server.gateway.models import Leg
from t2x.server.gateway.routing import Routing
from t2x.server.gateway.web import Call
from t2x.signatures.options import TRANSLATE_OPTIONS

_DETECT = "auto"
_MOST_REMARKS = 50


async def route(routing: Routing, fields: Fields) -> dict[str, Any]:
    """The calls that translate a text, in turn. There is none for a text in the target language."""
    source, target, model = _request(fields)
    detected = None
    if source == _DETECT:
        [(detected, _)] = await routing.detect([fields.text("text")], target)
        source = detected
    is_done = source and target and language_of(source) == language_of(target)
    legs = [] if is_done else _legs(routing, source, target, model, is_detected=bool(detected))
    return {
        "legs": [{"model": leg.backend.name, "options": leg.options} for leg in legs],
        "languages": _names([legs[0].source, *(leg.target for leg in legs)] if legs else [source]),
        "detected": detected,
    }


async def translate_file(routing: Routing, call: Call) -> dict[str, Any]:
    """The file comes back in the answer, beside its report, so the gateway keeps nothing."""
    fields = await call.fields()
    (source, target, model), (name, data) = _request(fields), fields.file("file")
    options = read_json(fields.text("options", "{}").encode())
    if not isinstance(options, dict):
        raise FieldError("options", "is not a JSON object; expected one with the model's options")
    # Only a model's options may pass, and not the client's own keywords, such as `headers`.
    if unknown := options.keys() - TRANSLATE_OPTIONS.keys():
        raise FieldError(min(unknown), "is not an option; leave it out")
    done = await routing.file(name, data, source, target, model, **options)
    call.count_for(done.legs)

    report, path = done.report, PurePath(name)
    count = report.units - len(report.failures)
    if report.failures and not count:
        raise RequestError(f"Nothing in {name} could be translated: {report.failures[0].message}")
    remarks = done.remarks
    more = [f"There are {len(remarks) - _MOST_REMARKS} more."] if len(remarks) > _MOST_REMARKS else []
    return {
        "name": f"{path.stem}.{target or 'translated'}{path.suffix}",
        "base64": base64.b64encode(done.data).decode(),
        "summary": f"{count} of {report.units} passages translated"
        if count
        else "nothing needed translating",
        "warnings": remarks[:_MOST_REMARKS] + more,
        "languages": _names([done.source, target]),
        "detected": done.source if source == _DETECT else None,
    }


def _request(fields: Fields) -> tuple[str | None, str | None, str | None]:
    """The source, the target and the model. Each is None if the page leaves it open."""
    return fields.text("source") or None, fields.text("target") or None, fields.text("model") or None


def _legs(
    routing: Routing, source: str | None, target: str | None, model: str | None, *, is_detected: bool
) -> list[Leg]:
    try:
        return routing.models.route(source, target, model)
    except RequestError:
        if not (source and target):
            raise
    # The page's users know languages by name, and not by code.
    pair = " into ".join(_names([source, target]))
    advice = (
        "if the text is in another language, choose that one" if is_detected else "choose other languages"
    )
    raise RequestError(
        f"{'This model does not translate' if model else 'No model translates'} {pair}; {advice}."
    )


def _names(tags: Sequence[str | None]) -> list[str]:
    return [name_of(language_of(tag)) for tag in tags if tag]
