"""Names languages, and tells which one a text is in."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cache
from threading import Lock
from typing import Any, NamedTuple

from babel import Locale

from t2x.client._languages import language_of

ENGLISH = "en"
_ENOUGH_CHARACTERS = 1000
_NOT_WORDS = re.compile(r"<[^<>]*>|&\w+;|\{[^{}]*\}|(?<![\w.-])[\w.-]+(?:@|://)[!-~]+", re.ASCII)
_NO_LANGUAGE = "zxx"
# A word or two fit many languages, so what callers are likely to send decides. A sentence outweighs this.
_SERVED, _TARGET, _OTHER, _ENGLISH_BONUS = 1.0, 0.5, 0.05, 1.2
# Among many served languages, some fit "Hello" better by chance, so the widespread ones come first.
# Not in a longer text, where that would turn Galician into Spanish.
_MANY_SERVED, _SHORT_CHARACTERS = 10, 30
_WIDESPREAD = ("ar", "de", "es", "fr", "hi", "it", "ja", "ko", "nl", "pl", "pt", "ru", "tr", "uk", "zh")
_AMONG_MANY, _LESS_WIDESPREAD = dict.fromkeys(_WIDESPREAD, 1.0) | {ENGLISH: 2.0}, 0.25
_LIKELY, _SURE = 0.5, 0.95
_MOST_TEXTS = 0.75
_loading = Lock()


class Detection(NamedTuple):
    language: str
    confidence: float  # from 0 to 1


def name_of(tag: str) -> str:
    """In English."""
    english = Locale(ENGLISH)
    language, _, script = tag.partition("-")
    name = english.languages.get(language, language)
    return f"{name} ({english.scripts.get(script, script)})" if script else name


class Detector:
    """Takes half a second to load at its first use."""

    def __init__(self, served: Collection[str], target: str | None = None) -> None:
        weights = dict.fromkeys(served, _SERVED) | ({target: _TARGET} if target else {})
        # The library tells no scripts apart, so its "zh" is whichever Chinese is served.
        tags = {tag.partition("-")[0]: tag for tag in sorted(weights, reverse=True)}
        self._serves_many = len(served) > _MANY_SERVED
        self._expected = {language: (tag, weights[tag]) for language, tag in tags.items()}

    @staticmethod
    def is_loaded() -> bool:
        return _identifier.cache_info().currsize > 0

    def detect(self, texts: Sequence[str]) -> list[Detection]:
        """A text that is in doubt, as a name or a single word is, goes with most of the others."""
        found = list(map(self._detect, texts))
        expected = {tag for tag, _ in self._expected.values()}
        counts = Counter(each.language for each in found if each.language in expected)
        if not counts:
            return found
        [(usual, count)] = counts.most_common(1)

        def is_in_doubt(each: Detection) -> bool:
            if each.language not in expected:
                return each.confidence < _SURE
            return each.language != usual and each.confidence < _LIKELY and count >= _MOST_TEXTS * len(found)

        return [Detection(usual, 0.0) if is_in_doubt(each) else each for each in found]

    def _detect(self, text: str) -> Detection:
        with _loading:
            identifier, labels = _identifier()
        words = _NOT_WORDS.sub(" ", text[: 8 * _ENOUGH_CHARACTERS]).strip()[:_ENOUGH_CHARACTERS]
        chances = dict(identifier.rank(words))  # the likeliest first
        chances.pop(_NO_LANGUAGE)
        scores, rest = {}, 1.0
        for label in dict.fromkeys([next(iter(chances)), *filter(None, map(labels.get, self._expected))]):
            language = language_of(label)
            tag, weight = self._expected.get(language, (language, _OTHER))
            if self._serves_many and len(words) < _SHORT_CHARACTERS and language in self._expected:
                weight *= _AMONG_MANY.get(language, _LESS_WIDESPREAD)
            scores[tag] = chances[label] * weight * (_ENGLISH_BONUS if tag == ENGLISH else 1)
            rest -= chances[label]
        best = max(scores, key=scores.__getitem__)
        total = sum(scores.values()) + max(rest, 0.0) * _OTHER
        has_letters = any(map(str.isalpha, words))
        return Detection(best, scores[best] / total if has_letters and total else 0.0)


@cache
def _identifier() -> tuple[Any, dict[str, str]]:
    """The library's model, and its label for each language."""
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    return identifier, {language_of(label): label for label in identifier.labels}
