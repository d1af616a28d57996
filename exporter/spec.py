"""What an importer returns: everything about a model as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from t2x.exporter.networks.recurrent_spec import RecurrentSpec
from t2x.exporter.networks.spec import CustomNetwork, TransformerSpec
from t2x.exporter.search.rules import SearchRules
from t2x.exporter.tokenizers.base import TokenizerSpec
from t2x.signatures.chat import ChatTemplate
from t2x.signatures.options import Value


@dataclass(frozen=True, kw_only=True)
class Language:
    """How a multilingual model is told that a row's source, or its target, is in this language."""

    source_prefix: str | None = None  # of a target: takes the place of ModelSpec.source_prefix
    opening_id: int | None = None  # of a source: before all its ids
    closing_id: int | None = None  # of a source: after all its ids
    start_id: int | None = None  # of a target: takes the place of SearchRules.start_id
    forced_first_id: int | None = None  # of a target: takes the place of SearchRules.forced_first_id


@dataclass(frozen=True, kw_only=True)
class ModelSpec:
    network: TransformerSpec | RecurrentSpec | CustomNetwork
    source_tokenizer: TokenizerSpec
    target_tokenizer: TokenizerSpec  # the same object as source_tokenizer when there is one vocabulary
    rules: SearchRules
    task: Literal["translation", "generation"] = "translation"
    toolkit: str = "custom"
    source: str = "custom"  # a model's name or its folder's name, never a full path
    commit: str | None = None  # of a model that was fetched from Hugging Face
    notes: tuple[str, ...] = ()  # sentences on what the importer chose for the user, such as a checkpoint
    source_lang: str | None = None  # for a multilingual model, the default among source_langs
    target_lang: str | None = None
    source_langs: Mapping[str, Language] = field(default_factory=dict)
    target_langs: Mapping[str, Language] = field(default_factory=dict)
    splits_sentences: bool = True  # false for a model that reads its input untouched, such as a summariser
    source_prefix: str = ""  # text put before each source
    source_suffix: str = ""  # and after it, by a language model that translates
    answers_in_a_line: bool = False  # whether a line break ends a translation, for want of an end token
    source_start_ids: tuple[int, ...] = ()
    source_end_ids: tuple[int, ...] = ()
    # The labels of each word feature, by id. Only OpenNMT's tokenizer carries features.
    source_features: tuple[tuple[str, ...], ...] = ()
    target_features: tuple[tuple[str, ...], ...] = ()
    defaults: Mapping[str, Value] = field(default_factory=dict)  # the checkpoint's own request options
    max_positions: int | None = None  # the model's own limit on source and output tokens
    num_generate: int | None = None  # the tokens that a language model's checkpoint asks to add
    chat: ChatTemplate | None = None

    @property
    def continues_prompts(self) -> bool:
        """Whether the output goes on from the source's last token, as a language model's does."""
        return self.task == "generation" or bool(self.source_suffix)

    @property
    def needs_target_lang(self) -> bool:
        """A T5 model with several tasks does not: it reads whole texts, which bring their own prompt."""
        return bool(self.target_langs) and self.splits_sentences and not self.target_lang


class LanguageModelSpec(NamedTuple):
    network: RecurrentSpec
    words: tuple[str, ...]
    features: tuple[tuple[str, ...], ...]
    special_ids: tuple[int, int, int]  # start, end and unknown


class DecodingFiles(NamedTuple):
    """What the files in `ExportSettings` hold."""

    phrase_table: Mapping[str, str] | None = None
    subdict: set[str] | None = None
    lm: LanguageModelSpec | None = None
