"""A language model's BPE tokenizer, with the steps that its tokenizer.json lists around the vocabulary."""

from dataclasses import replace
from typing import Any, cast, get_args

import regex

from t2x.exporter.errors import ExportError
from t2x.exporter.importers.config import Config
from t2x.exporter.importers.huggingface import vocabularies
from t2x.exporter.tokenizers.byte_bpe import GPT2_WORDS, ByteBpeSpec
from t2x.exporter.tokenizers.byte_fallback import ByteFallbackSpec, ExtraSpace, Prefixed
from t2x.exporter.tokenizers.sentencepiece import WORD_START
from t2x.exporter.tokenizers.splitting import Split, read_split

File = dict[str, Any]  # what tokenizer.json holds

_LISTS = {"normalizer": "normalizers", "pre_tokenizer": "pretokenizers", "post_processor": "processors"}
_PREPEND = {"type": "Prepend", "prepend": WORD_START}
_MARK_SPACES = {"type": "Replace", "pattern": {"String": " "}, "content": WORD_START}
_DOUBLE_FIRST = {"type": "Replace", "pattern": {"Regex": rf"\A{WORD_START}"}, "content": WORD_START * 2}


def is_byte_level(file: File) -> bool:
    return "ByteLevel" in map(_kind, _steps(file, "pre_tokenizer"))


def read_pipeline(file: File) -> ByteBpeSpec | ByteFallbackSpec:
    """Without the added tokens. A step that the graph cannot take is refused by name."""
    model = Config(file["model"], "tokenizer.json")
    for name in "dropout", "continuing_subword_prefix", "end_of_word_suffix":
        if model.values.get(name):
            raise model.unsupported(name, "none")
    return _byte_level(file, model) if is_byte_level(file) else _byte_fallback(file)


def template_ids(file: File) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """What the post-processor puts before a text, and after it."""
    start: list[int] = []
    end: list[int] = []
    for step in _steps(file, "post_processor"):
        if _kind(step) == "TemplateProcessing":
            side = start
            for item in step.get("single", list):
                if "SpecialToken" in item:
                    side += step.get("special_tokens", dict)[item["SpecialToken"]["id"]]["ids"]
                else:
                    side = end
        elif _kind(step) != "ByteLevel":  # which only trims offsets
            raise step.unsupported("type", "TemplateProcessing or ByteLevel")
    return tuple(start), tuple(end)


def _byte_level(file: File, model: Config) -> ByteBpeSpec:
    normalizers = _steps(file, "normalizer")
    for step in normalizers:
        if _kind(step) != "NFC":
            raise step.unsupported("type", "NFC or no normalizer in a byte-level tokenizer")
    *cuts, last = _steps(file, "pre_tokenizer")
    splits = [_split(step) for step in cuts]
    adds_space = last.get("add_prefix_space", bool, False)
    if adds_space and cuts:
        raise last.unsupported("add_prefix_space", "false after another pre-tokenizer")
    return replace(
        vocabularies.bytes_from_json(file),
        composes=bool(normalizers),
        adds_space=adds_space,
        splits=(*splits, *([read_split(GPT2_WORDS)] if last.get("use_regex", bool, True) else [])),
        prefers_whole_words=model.get("ignore_merges", bool, False),
    )


def _split(step: Config) -> Split:
    if _kind(step) == "Digits":
        return Split(r"\pN" if step.get("individual_digits", bool, False) else r"\pN+")
    if _kind(step) != "Split":
        raise step.unsupported("type", "only Split and Digits, and then ByteLevel")
    if step.get("behavior", str) != "Isolated":
        raise step.unsupported("behavior", "Isolated")
    pattern = step.get("pattern", dict)
    try:
        return read_split(pattern.get("Regex") or regex.escape(pattern["String"]))
    except (ValueError, regex.error):
        raise step.unsupported(
            "pattern", r"one that RE2 can match, which looks ahead only as GPT-2's does, with \s+(?!\S)"
        ) from None


def _byte_fallback(file: File) -> ByteFallbackSpec:
    """Older files mark the spaces in a normalizer, and newer ones in a pre-tokenizer."""
    normalizers, cuts = _steps(file, "normalizer"), _steps(file, "pre_tokenizer")
    for step in normalizers:
        if step.values not in (_PREPEND, _MARK_SPACES, _DOUBLE_FIRST):
            raise step.unsupported("type", f"only a Prepend of {WORD_START}, and a Replace of spaces by it")
    for step in cuts:
        if _kind(step) != "Metaspace" or step.get("replacement", str) != WORD_START:
            raise step.unsupported("type", f"ByteLevel, or Metaspace with {WORD_START}")
    rewrites = [step.values for step in normalizers]
    if not cuts and _MARK_SPACES not in rewrites:
        raise ExportError(
            "tokenizer.json has neither a ByteLevel nor a Metaspace pre_tokenizer, one of which t2x expects; "
            "use the tokenizer that the model was trained with."
        )
    spec = replace(vocabularies.fallback_from_json(file), prefixed="never")
    for step in cuts:
        scheme = step.get(
            "prepend_scheme", str, "always" if step.get("add_prefix_space", bool, True) else "never"
        )
        if scheme not in get_args(Prefixed):
            raise step.unsupported("prepend_scheme", " or ".join(get_args(Prefixed)))
        spec = replace(spec, prefixed=cast(Prefixed, scheme), cuts_at_spaces=step.get("split", bool, True))
    if _PREPEND in rewrites or _DOUBLE_FIRST in rewrites:
        late = [token["content"] for token in file.get("added_tokens", []) if token.get("normalized")]
        extra_space: ExtraSpace = "always" if _PREPEND in rewrites else "before a space"
        return replace(spec, extra_space=extra_space, late_tokens=frozenset(late))
    return replace(spec, drops_first_space=spec.prefixed != "never")


def _steps(file: File, stage: str) -> list[Config]:
    def flat(step: Any) -> list[Any]:
        if step["type"] != "Sequence":
            return [step]
        return [leaf for inner in step[_LISTS[stage]] for leaf in flat(inner)]

    steps = flat(file[stage]) if file.get(stage) else []
    return [Config(step, f"the {stage} of tokenizer.json") for step in steps]


def _kind(step: Config) -> str:
    return step.get("type", str)
