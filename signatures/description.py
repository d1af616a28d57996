"""What an export says about itself, in `assets.extra/` and through its `describe` signature."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Literal, Self

from t2x.signatures.limits import Limits
from t2x.signatures.options import Value

FORMAT_VERSION = 1
DESCRIPTION_FILE = "assets.extra/t2x.json"
OLDEST_SERVER = "2.13"

Task = Literal["translation", "generation", "wrapped"]


@dataclass(frozen=True)
class Description:
    task: Task
    toolkit: str
    source: str  # a model's name or its folder's name, never a full path
    source_lang: str | None = None
    target_lang: str | None = None
    defaults: Mapping[str, Value | None] = field(default_factory=dict)
    limits: Limits = field(default_factory=Limits)
    quantization: str | None = None
    parallel_batches: int | None = None  # None: as many as the server has cores
    oldest_server: str = OLDEST_SERVER
    format_version: int = FORMAT_VERSION
    # The codes that a row's options can choose from; empty unless the model is multilingual.
    source_langs: tuple[str, ...] = ()
    target_langs: tuple[str, ...] = ()
    device: str = "cpu"  # what it was exported for
    commit: str | None = None  # of a model that was fetched from Hugging Face

    def language_codes(self, option: str) -> tuple[str, ...]:
        """What a row's `source_lang` or `target_lang` can be. Any source goes with any target."""
        default = getattr(self, option)
        return getattr(self, f"{option}s") or ((default,) if default else ())

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=2)

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        facts = _known_fields(cls, json.loads(text))
        facts["limits"] = Limits(**_known_fields(Limits, facts["limits"]))
        for name in "source_langs", "target_langs":
            facts[name] = tuple(facts.get(name, ()))
        return cls(**facts)


def _known_fields(kind: type, facts: Mapping[str, Any]) -> dict[str, Any]:
    # A server may hold an export that is newer than this client.
    return {entry.name: facts[entry.name] for entry in fields(kind) if entry.name in facts}
