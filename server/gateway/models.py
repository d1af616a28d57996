"""The gateway's models, and which of them translate from one language to another."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from grpc import StatusCode

from t2x.client._languages import closest_code, language_of, standard_tag
from t2x.server.errors import RequestError
from t2x.server.gateway.backend import Backend
from t2x.server.gateway.languages import ENGLISH
from t2x.signatures.options import Value

DEFAULT_NAME = "default"
_LISTED = 12  # languages in a message


class NoSuchModelError(RequestError):
    pass


class Leg(NamedTuple):
    """One model's part of a translation."""

    backend: Backend
    source: str | None  # None where the model does not say
    target: str | None
    options: Mapping[str, Value]  # the languages as the model spells them, and what the flags set


class Models(Mapping[str, Backend]):
    """By name, in the order of -model. Languages are `language_of` tags, and arguments may be any code."""

    def __init__(self, backends: Iterable[Backend]) -> None:
        self._backends = {backend.name: backend for backend in backends}
        # It answers OpenNMT's requests, which name no model and no language.
        self.first = min(self.values(), key=lambda backend: backend.description.task != "translation")

    def __getitem__(self, name: str) -> Backend:
        return self._backends[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._backends)

    def __len__(self) -> int:
        return len(self._backends)

    def named(self, name: str) -> Backend:
        if name in self or name == DEFAULT_NAME:
            return self.get(name, self.first)
        message = f"There is no model {name[:80]!r}; expected one of {', '.join(self)}."
        raise NoSuchModelError(message, StatusCode.NOT_FOUND)

    def targets(self) -> dict[str, list[str]]:
        """For each source language, those that it can be translated into."""
        direct: dict[str, set[str]] = {}
        for backend in self.values():
            for source in backend.sources.tags:
                direct.setdefault(source, set()).update(backend.targets.tags)
        onward = direct.get(ENGLISH, set())
        reached = {
            source: sorted((targets | onward if ENGLISH in targets else targets) - {source})
            for source, targets in sorted(direct.items())
        }
        return {source: targets for source, targets in reached.items() if targets}

    def sources(self, target: str) -> set[str]:
        """The languages that can be translated into this one. Raises RequestError if no model knows it."""
        tag = language_of(target)
        direct = self._direct_sources(tag)
        if not direct and not any(tag in backend.sources.tags for backend in self.values()):
            targets = {tag for backend in self.values() for tag in backend.targets.tags}
            raise RequestError(f"The target language {target!r} is not supported; {_choices(targets)}.")
        return (direct | self._direct_sources(ENGLISH) if ENGLISH in direct else direct) - {tag}

    def route(self, source: str | None, target: str | None, model: str | None = None) -> list[Leg]:
        """No leg within one language, and two through English. Only a named model has default languages."""
        if model is not None:
            return [_leg_of(self.named(model), source, target)]
        if not source or not target:
            raise RequestError("The request names no target language; add one.")
        sources = self.sources(target)
        if language_of(source) == language_of(target):
            return []
        if language_of(source) not in sources:
            raise RequestError(
                f"The source language {source!r} is not supported for {target!r}; {_choices(sources)}."
            )
        direct = self._best_leg(source, target)
        legs = [direct] if direct else [self._best_leg(source, ENGLISH), self._best_leg(ENGLISH, target)]
        return [leg for leg in legs if leg]

    def _direct_sources(self, target: str) -> set[str]:
        return {tag for each in self.values() if target in each.targets.tags for tag in each.sources.tags}

    def _best_leg(self, source: str, target: str) -> Leg | None:
        """From the first model that has the pair, unless a later one has the very region, such as pt-BR."""
        by_target: dict[str, Backend] = {}
        for backend in self.values():
            if backend.sources.code_for(source) and (code := backend.targets.code_for(target)):
                by_target.setdefault(code, backend)
        names_region = language_of(target) != standard_tag(target)
        code = closest_code(target, by_target) if names_region else next(iter(by_target), None)
        return _leg_of(by_target[code], source, target) if code else None


def _leg_of(backend: Backend, source: str | None, target: str | None) -> Leg:
    options = dict(backend.search)
    tags = []
    for name, wanted, side in (
        ("source_lang", source, backend.sources),
        ("target_lang", target, backend.targets),
    ):
        code = side.code_for(wanted) if wanted else side.default
        if wanted and side.tags and not code:
            raise RequestError(f"The model {backend.name} has no {name} {wanted!r}; {_choices(side.tags)}.")
        if code in side.accepted:
            options[name] = code
        tags.append(language_of(code) if code else None)
    return Leg(backend, tags[0], tags[1], options)


def _choices(tags: Iterable[str]) -> str:
    listed = sorted(tags)
    if not listed:
        return "no model here translates into it"
    more = f" and {len(listed) - _LISTED} more" if len(listed) > _LISTED else ""
    return f"expected {'one of ' * (len(listed) > 1)}{', '.join(listed[:_LISTED])}{more}"
