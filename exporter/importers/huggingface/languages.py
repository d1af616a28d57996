"""The languages of Marian, mBART, M2M-100 and NLLB models, and how each model is told of them."""

from collections.abc import Mapping
from typing import NamedTuple

from t2x.exporter.errors import ExportError
from t2x.exporter.importers.huggingface.tokenizer import Tokenizers
from t2x.exporter.importers.request import ImportRequest
from t2x.exporter.search.rules import SearchRules
from t2x.exporter.spec import Language

_ENGLISH = ("en", "en_XX", "eng_Latn")


class Languages(NamedTuple):
    source: str | None  # the defaults
    target: str | None
    sources: Mapping[str, Language]  # empty where the model is not told
    targets: Mapping[str, Language]


def read_languages(tokenizers: Tokenizers, rules: SearchRules, request: ImportRequest) -> Languages:
    ids, settings = tokenizers.language_ids, tokenizers.settings
    if tokenizers.kind == "MarianTokenizer":
        targets = {code: Language(source_prefix=f">>{code}<< {request.source_prefix or ''}") for code in ids}
        own = settings.get("target_lang", str, "")
        only = next(iter(ids)) if len(ids) == 1 else None
        target = request.target_lang or only or (own if own in ids or not ids else None)
        source = request.source_lang or settings.get("source_lang", str, "")
        return Languages(source or None, _known("target_lang", target or None, targets), {}, targets)

    is_first_mbart = tokenizers.kind == "MBartTokenizer"
    code_is_last = is_first_mbart or settings.get("legacy_behaviour", bool, False)
    code_starts_output = is_first_mbart and rules.start_id != rules.end_id
    sources = {
        code: Language(closing_id=id_) if code_is_last else Language(opening_id=id_)
        for code, id_ in ids.items()
    }
    targets = {
        code: Language(start_id=id_) if code_starts_output else Language(forced_first_id=id_)
        for code, id_ in ids.items()
    }
    english = next((code for code in _ENGLISH if code in ids), "")
    source = request.source_lang or settings.get("src_lang", str, english)
    built_in = next((code for code, id_ in ids.items() if id_ in (rules.start_id, rules.forced_first_id)), "")
    target = request.target_lang or built_in or settings.get("tgt_lang", str, "")
    return Languages(
        _known("source_lang", source or None, sources),
        _known("target_lang", target or None, targets),
        sources,
        targets,
    )


def _known(flag: str, code: str | None, languages: Mapping[str, Language]) -> str | None:
    if code is None or not languages or code in languages:
        return code
    alike = [known for known in languages if known.startswith(code[:2].lower())] or list(languages)
    raise ExportError(
        f"The model has no language {code!r}; set --{flag} to one of its {len(languages)} codes, "
        f"such as {', '.join(alike[:12])}."
    )
