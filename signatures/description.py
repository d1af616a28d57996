"""What an export says about itself, in `assets.extra/` and through its `describe` signature."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Literal, Self

from t2x.signatures.chat import ChatTemplate
from t2x.signatures.limits import Limits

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
    defaults: Mapping[str, Any] = field(default_factory=dict)
    limits: Limits = field(default_factory=Limits)
    quantization: str | None = None
    parallel_batches: int | None = None  # None: as many as the server has cores
    oldest_server: str = OLDEST_SERVER
    format_version: int = FORMAT_VERSION
    # The codes that a row's options can choose from; empty unless the model is multilingual.
    source_langs: tuple[str, ...] = ()
    target_langs: tuple[str, ...] = ()
    device: str = "cpu"  # what it was exported for
    chat: ChatTemplate | None = None
    max_stops: int = 1  # the texts that the option `stop` takes; the first release's exports take one
    commit: str | None = None  # of a model that was fetched from Hugging Face
    # What the model reads around each text. An export of the first release does not say.
    source_prefix: str | None = None
    source_suffix: str = ""

    def language_codes(self, option: str) -> tuple[str, ...]:
        """What a row's `source_lang` or `target_lang` can be. Any source goes with any target."""
        default = getattr(self, option)
        return getattr(self, f"{option}s") or ((default,) if default else ())

    @property
    def is_instruction_model(self) -> bool:
        """Whether it answers a whole text that says what to do, as Flan-T5 does."""
        is_plain = self.task == "translation" and not (self.target_lang or self.target_langs)
        return is_plain and self.toolkit == "transformers"

    @property
    def can_chat(self) -> bool:
        return self.chat is not None or self.is_instruction_model

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=2)

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        facts = _known_fields(cls, json.loads(text))
        facts["limits"] = Limits(**_known_fields(Limits, facts["limits"]))
        for name in "source_langs", "target_langs":
            facts[name] = tuple(facts.get(name, ()))
        if facts.get("chat"):
            facts["chat"] = ChatTemplate(**_known_fields(ChatTemplate, facts["chat"]))
        return cls(**facts)


def _known_fields(kind: type, facts: Mapping[str, Any]) -> dict[str, Any]:
    # A server may hold an export that is newer than this client.
    return {entry.name: facts[entry.name] for entry in fields(kind) if entry.name in facts}
