"""Language codes that mean the same: `DE`, `de-DE`, `de_DE`, `ger` and `deu_Latn` are all German."""

import re
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

# What the registry keeps apart, and no model or caller does.
_SAME_LANGUAGE = {"no": "nb"}
_SAME_SCRIPT = {"Hang": "Kore"}
_ALIASES = {"zt": "zh-Hant", "pb": "pt-BR"}  # Argos Translate's, which LibreTranslate's clients send
_NO_REGION = "XX"  # mBART's, as in es_XX


class _Code(NamedTuple):
    language: str  # with its script if that is not the usual one: de, zh, zh-Hant
    region: str | None


def language_of(code: str) -> str:
    """The same short tag for all codes of one language in one script."""
    return _read(code).language


def standard_tag(code: str) -> str:
    """As `language_of`, with any region that the code names."""
    return "-".join(filter(None, _read(code)))


def closest_code(wanted: str, offered: Collection[str]) -> str | None:
    """The offered code for the same language: that of the same region, or else of none, or else the first."""
    if wanted in offered:
        return wanted
    language, region = _read(wanted)
    same = [code for code in offered if language_of(code) == language]
    return min(same, key=lambda code: (_read(code).region != region, bool(_read(code).region)), default=None)


@lru_cache(maxsize=2048)
def _read(code: str) -> _Code:
    from langcodes import Language  # slow to import, and a model's own codes need none of it

    try:
        given = Language.get(_ALIASES.get(code.lower(), code)).prefer_macrolanguage()
        script, usual = given.maximize().script, Language.make(given.language).maximize().script
    except ValueError:  # a model's own name for a group of languages, such as ROMANCE
        return _Code(re.sub("[^a-z0-9]+", "-", code.lower()), None)
    language = given.language or "und"
    language = _SAME_LANGUAGE.get(language, language)
    return _Code(
        language if _SAME_SCRIPT.get(script or "", script) == usual else f"{language}-{script}",
        None if given.territory == _NO_REGION else given.territory,
    )
