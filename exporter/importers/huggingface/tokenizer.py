"""A model's tokenizers, as each of Transformers' tokenizer classes sets them up."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

from t2x.exporter.errors import ExportError
from t2x.exporter.importers.config import Config
from t2x.exporter.importers.files import read_json_object
from t2x.exporter.importers.huggingface import added_tokens, language_codes, pipeline, vocabularies
from t2x.exporter.importers.huggingface.added_tokens import Token
from t2x.exporter.importers.huggingface.repository import CONFIG, Repository
from t2x.exporter.tokenizers.added_tokens import AddedTokens
from t2x.exporter.tokenizers.base import TokenizerSpec
from t2x.exporter.tokenizers.byte_bpe import ByteBpeSpec
from t2x.exporter.tokenizers.byte_fallback import ByteFallbackSpec, ExtraSpace
from t2x.exporter.tokenizers.sentencepiece import RenumberedSentencePieceSpec, SentencePieceSpec
from t2x.exporter.tokenizers.splitting import read_split

_Bpe = TypeVar("_Bpe", bound=ByteBpeSpec | ByteFallbackSpec)

_JSON = "tokenizer.json"
_LLAMA_MODEL = "tokenizer.model"
_FAIRSEQ_MODEL = "sentencepiece.bpe.model"
_USUAL_SENTINELS = 100
_AS_SAVED = "TokenizersBackend"  # the class that follows tokenizer.json in every step
_ALIASES = {
    "BartTokenizer": "RobertaTokenizer",
    "MT5Tokenizer": "T5Tokenizer",
    "CodeLlamaTokenizer": _AS_SAVED,
    "PreTrainedTokenizer": _AS_SAVED,
}
# For these model types, Transformers pays no heed to the class that a checkpoint names.
_BY_MODEL_TYPE = {"mistral": _AS_SAVED, "qwen2": "Qwen2Tokenizer"}
_QWEN2_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_BASIC_ROLES = {"eos_token": "</s>", "unk_token": "<unk>", "pad_token": "<pad>"}
_FAIRSEQ_ROLES = _BASIC_ROLES | {"bos_token": "<s>", "sep_token": "</s>"}
_MASKED_ROLES = _FAIRSEQ_ROLES | {"cls_token": "<s>", "mask_token": {"content": "<mask>", "lstrip": True}}
_LLAMA_ROLES = {"bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>"}
_GPT2_ROLES = dict.fromkeys(("bos_token", "eos_token", "unk_token"), "<|endoftext|>")
_QWEN2_ROLES = dict.fromkeys(("eos_token", "unk_token", "pad_token"), "<|endoftext|>")


@dataclass(frozen=True, kw_only=True)
class Tokenizers:
    kind: str  # the class in Transformers
    settings: Config
    source: TokenizerSpec
    target: TokenizerSpec
    start_ids: tuple[int, ...] = ()  # put around each source
    end_ids: tuple[int, ...] = ()
    language_ids: Mapping[str, int] = field(default_factory=dict)


def read_tokenizers(repository: Repository, usual: str, source_size: int, target_size: int) -> Tokenizers:
    """`usual` is the class for a model that names none. The sizes are those of the network's tables."""
    own = repository.settings("tokenizer_config.json", required=False)
    config = repository.settings(CONFIG)
    naming = own if own.values.get("tokenizer_class") else config
    kind = naming.get("tokenizer_class", str, usual).removesuffix("Fast")
    kind = _BY_MODEL_TYPE.get(config.get("model_type", str, ""), _ALIASES.get(kind, kind))
    if kind not in _KINDS:
        raise naming.unsupported("tokenizer_class", f"one of {', '.join(_KINDS)}")
    read, roles = _KINDS[kind]
    is_older = "added_tokens_decoder" not in own.values
    older = repository.settings("special_tokens_map.json", required=False).values if is_older else {}
    given = {name: value for name, value in (*own.values.items(), *older.items()) if value is not None}
    try:
        return read(
            _Reader(repository, kind, Config({**roles, **given}, own.origin), source_size, target_size)
        )
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
        raise ExportError(
            f"The files of {repository.name} are not a whole {kind} ({type(error).__name__}: {error}); "
            "download or copy them again."
        ) from error


@dataclass
class _Reader:
    repository: Repository
    kind: str
    settings: Config
    source_size: int
    target_size: int

    def t5(self) -> Tokenizers:
        count = self.settings.get("extra_ids", int, _USUAL_SENTINELS)
        if count > max(self.source_size, _USUAL_SENTINELS):
            raise self.settings.unsupported("extra_ids", f"at most the vocab_size, {self.source_size}")
        sentinels = [f"<extra_id_{number}>" for number in reversed(range(count))]
        spec = self._pieces("spiece.model", "unigram", sentinels, special=r"<extra_id_\d+>")
        return self._one_vocabulary(replace(spec, tidy_spaces=self._tidy_spaces()))

    def mbart(self) -> Tokenizers:
        code = "[a-z]{2}_[A-Z]{2}"
        spec = self._pieces(_FAIRSEQ_MODEL, "unigram", [*language_codes.MBART[self.kind], "<mask>"], code)
        spec = replace(
            spec, tidy_spaces=self._tidy_spaces(), any_whitespace_parts_words=self.kind == "MBartTokenizer"
        )
        return self._one_vocabulary(spec, self._languages(spec.added.ids, f"({code})"))

    def nllb(self) -> Tokenizers:
        code = "[a-z]{3}_[A-Z][a-z]{3}"
        named = [token["content"] for token in added_tokens.special_tokens(self.settings)]
        codes = [text for text in named if re.fullmatch(code, text)]
        spec = self._pieces(_FAIRSEQ_MODEL, "bpe", [*codes, "<mask>"], code)
        spec = replace(spec, any_whitespace_parts_words=False, keeps_last_space=True)
        if not (languages := self._languages(spec.added.ids, f"({code})")):
            raise ValueError("no language codes are listed")
        return self._one_vocabulary(spec, languages)

    def m2m_100(self) -> Tokenizers:
        codes = language_codes.M2M_100.get(self.settings.get("language_codes", str, "m2m100"))
        if codes is None:
            raise self.settings.unsupported("language_codes", " or ".join(language_codes.M2M_100))
        ids = vocabularies.read_ids(self.repository.require("vocab.json"))
        languages = {code: id_ for id_, code in enumerate(codes, len(ids)) if id_ < self.target_size}
        spec = self._renumbered(_FAIRSEQ_MODEL, ids, self.source_size)
        own = set(languages.values())
        added = replace(
            spec.added, hidden_ids=spec.added.hidden_ids | own, control_ids=spec.added.control_ids | own
        )
        return self._one_vocabulary(replace(spec, added=added), languages)

    def marian(self) -> Tokenizers:
        ids = target_ids = vocabularies.read_ids(self.repository.require("vocab.json"))
        if self.settings.get("separate_vocabs", bool, False):
            target_ids = vocabularies.read_ids(self.repository.require("target_vocab.json"))
        source = replace(self._renumbered("source.spm", ids, self.source_size), reads_language_tags=True)
        # The listed ids of added tokens are the source vocabulary's.
        target = self._renumbered("target.spm", target_ids, self.target_size, listed=target_ids is ids)
        languages = self._languages(ids, ">>(.+)<<")
        return replace(self._one_vocabulary(source, languages), target=target)

    def gpt2(self) -> Tokenizers:
        spec = self._with_added(self._bytes())
        template = (self._file.get("post_processor") or {}).get("single") or [{}]
        adds_start = self.settings.get("add_bos_token", bool, "SpecialToken" in template[0])
        return self._enclosed(spec, self._ids(spec.added, "bos_token") if adds_start else ())

    def roberta(self) -> Tokenizers:
        spec = self._with_added(self._bytes())
        return self._enclosed(spec, self._ids(spec.added, "cls_token"), self._ids(spec.added, "sep_token"))

    def qwen2(self) -> Tokenizers:
        if self._file and not pipeline.is_byte_level(self._file):
            return self.as_saved()
        spec = replace(self._bytes(), composes=True, splits=(read_split(_QWEN2_WORDS),))
        if spec.adds_space:
            raise self.settings.unsupported("add_prefix_space", "false")
        return self._enclosed(self._with_added(spec), *pipeline.template_ids(self._file))

    def llama(self) -> Tokenizers:
        if not self._file:
            return self._from_llama_model(legacy=self.settings.get("legacy", bool, False))
        if pipeline.is_byte_level(self._file):
            return self.as_saved()
        spec = vocabularies.fallback_from_json(self._file)
        spec = self._prefixed(spec, legacy=self.settings.get("legacy", bool, False))
        return self._enclosed(self._with_added(spec), *pipeline.template_ids(self._file))

    def as_saved(self) -> Tokenizers:
        if self._file:
            spec = self._with_added(pipeline.read_pipeline(self._file))
            return self._enclosed(spec, *pipeline.template_ids(self._file))
        if self.repository.find("vocab.json"):
            return self.gpt2()
        legacy = self.settings.get("legacy", bool, True)
        return self._from_llama_model(legacy=legacy, extra_space="before a space" if legacy else "never")

    @cached_property
    def _file(self) -> pipeline.File:
        """Empty if the model has no tokenizer.json."""
        return read_json_object(path) if (path := self.repository.find(_JSON)) else {}

    def _bytes(self) -> ByteBpeSpec:
        if self._file:
            spec = vocabularies.bytes_from_json(self._file)
        else:
            vocab = self.repository.require(_JSON, "vocab.json")
            spec = vocabularies.bytes_from_files(vocab, self.repository.require("merges.txt"))
        return replace(spec, adds_space=self.settings.get("add_prefix_space", bool, False))

    def _from_llama_model(self, *, legacy: bool, extra_space: ExtraSpace = "never") -> Tokenizers:
        spec, tokens = vocabularies.fallback_from_model(self.repository.require(_JSON, _LLAMA_MODEL))
        self.settings = Config({**_LLAMA_ROLES, **self.settings.values}, self.settings.origin)
        spec = self._prefixed(replace(spec, extra_space=extra_space), legacy=legacy)
        spec = replace(spec, added=self._added(spec.ids, self.source_size, tokens, _LLAMA_MODEL))
        adds_start = self.settings.get("add_bos_token", bool, True)
        return self._enclosed(spec, self._ids(spec.added, "bos_token") if adds_start else ())

    def _prefixed(self, spec: ByteFallbackSpec, *, legacy: bool) -> ByteFallbackSpec:
        if not self.settings.get("add_prefix_space", bool, spec.prefixed != "never"):
            return replace(spec, extra_space="never", prefixed="never", drops_first_space=False)
        return replace(spec, prefixed="always" if legacy else "first")

    def _with_added(self, spec: _Bpe) -> _Bpe:
        tokens, name = self._file.get("added_tokens", []), _JSON if self._file else "vocab.json"
        return replace(spec, added=self._added(spec.ids, self.source_size, tokens, name))

    def _enclosed(self, spec: TokenizerSpec, start: tuple[int, ...], end: tuple[int, ...] = ()) -> Tokenizers:
        if not all(type(id_) is int and 0 <= id_ < self.source_size for id_ in (*start, *end)):
            raise ValueError(f"a text is put between the ids {start} and {end}")
        return Tokenizers(
            kind=self.kind, settings=self.settings, source=spec, target=spec, start_ids=start, end_ids=end
        )

    def _pieces(
        self, model_file: str, algorithm: vocabularies.Algorithm, appended: list[str], special: str
    ) -> SentencePieceSpec:
        """`appended` follows the pieces of a SentencePiece file. Entries that match `special` are special."""
        path = self.repository.require(_JSON, model_file)
        if path.name == _JSON:
            file = read_json_object(path)
            spec, tokens = vocabularies.pieces_from_json(file, algorithm), file.get("added_tokens", [])
        else:
            spec, tokens = vocabularies.pieces_from_model(
                path, algorithm, appended, fairseq_order=model_file == _FAIRSEQ_MODEL
            )
        ids = {text: id_ for id_, (text, _) in enumerate(spec.pieces)}
        tokens += [
            {"content": text, "special": True, "control": True}
            for text in filter(re.compile(special).fullmatch, ids)
        ]
        return replace(spec, added=self._added(ids, self.source_size, tokens, path.name))

    def _renumbered(
        self, model_file: str, ids: Mapping[str, int], size: int, *, listed: bool = True
    ) -> RenumberedSentencePieceSpec:
        path = self.repository.require(model_file)
        added = self._added(ids, size, [], path.name, listed=listed)
        return RenumberedSentencePieceSpec(
            model=vocabularies.read_sentencepiece(path).SerializeToString(),
            ids=ids,
            unknown_id=self._ids(added, "unk_token")[0],
            added=added,
            tidy_spaces=self._tidy_spaces(),
        )

    def _added(
        self, ids: Mapping[str, int], size: int, tokens: list[Token], file_name: str, *, listed: bool = True
    ) -> AddedTokens:
        own = added_tokens.listed_tokens(self.repository, self.settings) if listed else []
        tokens = [*own, *tokens, *added_tokens.special_tokens(self.settings)]
        texts = {token["content"] for token in tokens}
        # Only added tokens may follow the network's last row.
        if any(id_ >= size + len(texts) * (text in texts) for text, id_ in ids.items()):
            raise ExportError(
                f"The tokenizer ({file_name}) has {max(ids.values()) + 1} tokens but the model's "
                f"vocab_size is {size}; use the tokenizer that the model was trained with."
            )
        return added_tokens.gather(tokens, ids, size)

    def _one_vocabulary(
        self,
        spec: SentencePieceSpec | RenumberedSentencePieceSpec,
        languages: Mapping[str, int] | None = None,
    ) -> Tokenizers:
        tokenizers = self._enclosed(spec, (), self._ids(spec.added, "eos_token"))
        return replace(tokenizers, language_ids=languages or {})

    def _ids(self, added: AddedTokens, role: str) -> tuple[int, ...]:
        return (added.ids[added_tokens.as_token(self.settings.values[role])["content"]],)

    def _tidy_spaces(self) -> bool:
        return self.settings.get("clean_up_tokenization_spaces", bool, False)

    @staticmethod
    def _languages(ids: Mapping[str, int], pattern: str) -> dict[str, int]:
        return {match[1]: id_ for text, id_ in ids.items() if (match := re.fullmatch(pattern, text))}


# How each class is read, and its special tokens where the settings name none.
_KINDS: dict[str, tuple[Callable[[_Reader], Tokenizers], Mapping[str, Any]]] = {
    "GPT2Tokenizer": (_Reader.gpt2, _GPT2_ROLES),
    "LlamaTokenizer": (_Reader.llama, {}),
    "M2M100Tokenizer": (_Reader.m2m_100, _FAIRSEQ_ROLES),
    "MarianTokenizer": (_Reader.marian, _BASIC_ROLES),
    "MBart50Tokenizer": (_Reader.mbart, _MASKED_ROLES),
    "MBartTokenizer": (_Reader.mbart, _MASKED_ROLES),
    "NllbTokenizer": (_Reader.nllb, _MASKED_ROLES),
    "Qwen2Tokenizer": (_Reader.qwen2, _QWEN2_ROLES),
    "RobertaTokenizer": (_Reader.roberta, _MASKED_ROLES | {"mask_token": "<mask>"}),
    "T5Tokenizer": (_Reader.t5, _BASIC_ROLES),
    _AS_SAVED: (_Reader.as_saved, {}),
}
