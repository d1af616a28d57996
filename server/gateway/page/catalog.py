"""What the page builds its forms from: each model's task, languages, options and inputs."""

import asyncio
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from t2x.client._languages import language_of
from t2x.server.errors import RequestError
from t2x.server.gateway.backend import Backend
from t2x.server.gateway.languages import name_of
from t2x.server.gateway.models import Models
from t2x.server.gateway.page.wrapped import input_boxes
from t2x.server.gateway.web import Call
from t2x.signatures.contract import INSPECT, TRANSLATE
from t2x.signatures.description import Description
from t2x.signatures.options import INSPECT_OPTIONS, OPTIONS, Option, encode_options

_LANGUAGES = ("source_lang", "target_lang")  # the page has lists for them
_NUM_GENERATE = Option("num_generate", int, None, "the most tokens to add", 1, "max_num_generate", None)
_OFFERED = OPTIONS | {_NUM_GENERATE.name: _NUM_GENERATE}


class Catalog:
    def __init__(self, models: Models) -> None:
        self._models = models
        self._refused: dict[str, tuple[Description, set[str]]] = {}  # by model, for the version last seen

    async def current(self, call: Call) -> dict[str, Any]:
        entries = await asyncio.gather(*(self._entry(backend, call) for backend in self._models.values()))
        tags = {tag for entry in entries for tag in entry["sources"] + entry["targets"]}
        return {"models": entries, "languages": {tag: name_of(tag) for tag in sorted(tags)}}

    async def _entry(self, backend: Backend, call: Call) -> dict[str, Any]:
        is_up = await backend.refresh()
        description = backend.description
        seen, refused = self._refused.get(backend.name, (None, set()))
        if is_up and seen != description:
            with suppress(RequestError):  # one model that fails must not keep the page from the others
                refused = await call.in_thread(_refused_options, backend)
                self._refused[backend.name] = description, refused
        hidden = {*_LANGUAGES, *refused, *_idle_options(description, refused)}
        offered = [name for name in description.defaults if name in _OFFERED and name not in hidden]
        return {
            "name": backend.name,
            "task": description.task,
            "about": " · ".join(
                filter(None, [description.source, description.toolkit, description.quantization])
            ),
            "path": f"v1/models/{quote(backend.name)}:predict",
            "sources": list(backend.sources.tags),
            "targets": list(backend.targets.tags),
            "target": backend.targets.default and language_of(backend.targets.default),
            "options": [_option_entry(_OFFERED[name], backend) for name in offered],
            "shows_attention": INSPECT.name in backend.signatures and "attention" not in refused,
            "can_chat": description.can_chat,
            "signatures": input_boxes(backend) if description.task == "wrapped" else {},
        }


def _refused_options(backend: Backend) -> set[str]:
    """A description lists every option, so the model is asked: each is turned on for an empty text."""
    if not {INSPECT.name, TRANSLATE.name} <= backend.signatures.keys():
        return set()
    switches = {name: option.type(1) for name, option in INSPECT_OPTIONS.items() if option.type is not str}
    # Without a search, a server has nothing to prepare for these rows.
    rows = [encode_options({name: on, "search": False}) for name, on in switches.items()]
    errors = backend.predict(INSPECT.name, {"sentence": [""] * len(rows), "options": rows})["error"]
    return {name for name, error in zip(switches, errors, strict=True) if error}


def _idle_options(description: Description, refused: set[str]) -> set[str]:
    """Those that the model takes, but that change nothing."""
    idle = {"feats": "pretokenized" in refused, "pre_filter_factor": description.toolkit != "opennmt-lua"}
    return {name for name, is_idle in idle.items() if is_idle}


def _option_entry(option: Option, backend: Backend) -> dict[str, Any]:
    return {
        "name": option.name,
        "type": option.type.__name__,
        "help": option.help,
        "choices": option.choices,
        "minimum": option.minimum,
        "maximum": option.highest(backend.description.limits),
        "start": backend.search.get(option.name, backend.description.defaults[option.name]),
    }
