"""A model's parts as TensorFlow modules, with the export's defaults and limits."""

from dataclasses import replace

import numpy as np
import tensorflow as tf

from t2x.exporter.errors import ExportError
from t2x.exporter.model.decoding_aids import DecodingAids
from t2x.exporter.model.languages import Languages
from t2x.exporter.model.source_reader import OpenNmtReader, SourceReader
from t2x.exporter.model.target_writer import OpenNmtWriter, TargetWriter
from t2x.exporter.model.vocabulary import Vocabulary
from t2x.exporter.networks.arithmetic import (
    FLOAT32,
    GPU_FLOAT16,
    GPU_FLOAT32,
    INT8,
    INT8_WITHOUT_VNNI,
    Arithmetic,
)
from t2x.exporter.networks.base import Attending, Network
from t2x.exporter.networks.custom import Custom
from t2x.exporter.networks.onednn import has_vnni
from t2x.exporter.networks.outliers import spread_outliers
from t2x.exporter.networks.recurrent import Recurrent
from t2x.exporter.networks.recurrent_spec import RecurrentSpec
from t2x.exporter.networks.spec import CustomNetwork
from t2x.exporter.networks.transformer import Transformer
from t2x.exporter.ops.concurrency import Cores
from t2x.exporter.search.guidance import TokenFacts
from t2x.exporter.search.rules import RETRY_BEAM
from t2x.exporter.search.shapes import Shapes
from t2x.exporter.search.variants import Variants
from t2x.exporter.settings import ExportSettings
from t2x.exporter.spec import DecodingFiles, ModelSpec
from t2x.exporter.tokenizers.opennmt.settings import PLACEHOLDER_OPEN
from t2x.exporter.tokenizers.opennmt.tokenizer import OpenNmtSpec
from t2x.signatures.limits import Limits, Unchosen
from t2x.signatures.options import SAMPLE_OPTIONS, TRANSLATE_OPTIONS, Option

_GPU_FACTOR = 8  # a GPU's uncompiled batches are this many times as large


class Model:
    def __init__(self, spec: ModelSpec, settings: ExportSettings, files: DecodingFiles) -> None:
        self.spec = spec
        self.settings = settings
        self.cores = Cores(settings.parallel_batches)
        self.batch_factor = _GPU_FACTOR if settings.device == "gpu" else 1
        self.limits = limits_for(spec, settings)
        self.languages = Languages(spec)
        self.network = build_network(spec, settings)
        self.attending = (
            self.network if _has_attention(spec) and isinstance(self.network, Attending) else None
        )

        self.source = Vocabulary(spec.source_tokenizer)
        one_vocabulary = spec.target_tokenizer is spec.source_tokenizer
        self.target = self.source if one_vocabulary else Vocabulary(spec.target_tokenizer)
        self.source_tokenizer, self.target_tokenizer = self.source.tokenizer, self.target.tokenizer
        reader = OpenNmtReader if isinstance(spec.source_tokenizer, OpenNmtSpec) else SourceReader
        writer = OpenNmtWriter if isinstance(spec.target_tokenizer, OpenNmtSpec) else TargetWriter
        self.reader, self.writer = reader(spec, self.source), writer(spec, self.target)
        self.target_entries = self.target.entries(self.network.vocab_size)
        linear = _arithmetic(settings).linear
        self.aids = DecodingAids(spec, settings, files, self.target_entries, self.target.unknown_id, linear)
        self.searches = Variants(
            self.network,
            spec.rules,
            self.languages.forces_first,
            self.target_tokenizer,
            self.target.unknown_id,
        )
        self.compiled_searches = list(
            map(self.searches.compiled, _compiled_shapes(spec, settings, self.network))
        )

    def saved_parts(self) -> tf.Module:
        root, aids = tf.Module(), self.aids
        root.parts = [self.network, self.source_tokenizer, self.target_tokenizer, self.reader]
        root.aids = [aids.phrase_table, aids.terms, aids.lm and aids.lm.network]
        return root

    def room_for_text(self) -> int:
        """The source tokens that are left beside the longest prefix. Call it outside any traced function."""
        spec, languages = self.spec, [*self.spec.source_langs.values(), *self.spec.target_langs.values()]
        prefixes = [spec.source_prefix, *filter(None, (each.source_prefix for each in languages))]
        lengths = self.source_tokenizer.tokenize(tf.constant([*prefixes, spec.source_suffix])).row_lengths()
        longest = int(tf.reduce_max(lengths[:-1]) + lengths[-1])
        if spec.continues_prompts and longest >= self.limits.max_source_tokens:
            raise ExportError(
                f"The prompt takes {longest} of the {self.limits.max_source_tokens} tokens that a source may "
                "have; shorten --source_prefix, or raise --max_source_tokens if the model has the positions."
            )
        has_code = any(each.opening_id is not None or each.closing_id is not None for each in languages)
        return (
            self.limits.max_source_tokens
            - longest
            - has_code
            - len(spec.source_start_ids + spec.source_end_ids)
        )

    def token_facts(self) -> TokenFacts:
        """Call it outside any traced function: it tries the tokenizer out."""
        continues_word, leaves_word_open = self.target.word_edges(len(self.target_entries))
        return TokenFacts(
            in_subdict=self.aids.in_subdict,
            is_placeholder=np.array([PLACEHOLDER_OPEN in entry for entry in self.target_entries]),
            continues_word=continues_word,
            leaves_word_open=leaves_word_open,
        )


def _compiled_shapes(spec: ModelSpec, settings: ExportSettings, network: Network) -> list[Shapes]:
    """A compiled search cannot look back for a banned phrase."""
    if settings.device != "gpu" or not isinstance(network, Transformer) or spec.rules.banned_phrases:
        return []
    default = int({**spec.defaults, **settings.defaults}.get("beam_size", 1))
    on_retry = max(default, RETRY_BEAM) if spec.task == "translation" else 1
    kind = "generation" if spec.continues_prompts else "translation"
    return [Shapes(network, kind, beam) for beam in sorted({1, default, on_retry})]


def _has_attention(spec: ModelSpec) -> bool:
    return getattr(spec.network, "encoder", None) is not None


def unsupported_options(spec: ModelSpec, settings: ExportSettings) -> dict[str, str]:
    """The options that must stay off in this export, each with the sentence that says why."""
    lacks = {}
    if not _has_attention(spec):
        for name in ("coverage_norm", "replace_unk", "replace_unk_tagged", "attention", "encoding"):
            lacks[name] = "a network that shows its attention, but this one does not; leave it out"
    if not isinstance(spec.source_tokenizer, OpenNmtSpec):
        lacks["pretokenized"] = "OpenNMT's tokenizer, but this model has another; send plain text"
    for name, file in (("lexical_constraints", "phrase_table"), ("lm_weight", "lm_model")):
        if not getattr(settings, file):
            lacks[name] = f"a {file}, but the export has none; export the model with --{file}"
    return {name: f"{name} needs {reason}." for name, reason in lacks.items()}


def options_for(spec: ModelSpec) -> dict[str, Option]:
    """The request options that this model takes."""
    if spec.task == "generation":
        return SAMPLE_OPTIONS
    known = {
        "source_lang": spec.source_langs or filter(None, [spec.source_lang]),
        "target_lang": spec.target_langs or filter(None, [spec.target_lang]),
    }
    return TRANSLATE_OPTIONS | {
        name: replace(TRANSLATE_OPTIONS[name], choices=tuple(languages), default=getattr(spec, name))
        for name, languages in known.items()
    }


def limits_for(spec: ModelSpec, settings: ExportSettings) -> Limits:
    if spec.max_positions is None:
        return settings.limits
    limits = settings.limits
    if spec.task == "generation" and isinstance(limits.max_source_tokens, Unchosen):
        limits = replace(limits, max_source_tokens=spec.max_positions)
    elif spec.task == "translation" and spec.continues_prompts:  # the two sides share the positions
        source = min(limits.max_source_tokens, spec.max_positions // 2)
        output = min(limits.max_output_tokens, spec.max_positions - source)
        limits = replace(limits, max_source_tokens=source, max_output_tokens=output)
    capped = ("max_source_tokens", "max_output_tokens", "max_num_generate")
    return replace(limits, **{name: min(getattr(limits, name), spec.max_positions) for name in capped})


def _arithmetic(settings: ExportSettings) -> Arithmetic:
    if settings.device == "gpu":
        return GPU_FLOAT16 if settings.quantize else GPU_FLOAT32
    if not settings.quantize:
        return FLOAT32
    return INT8 if has_vnni() else INT8_WITHOUT_VNNI


def build_network(spec: ModelSpec, settings: ExportSettings) -> Network:
    if isinstance(spec.network, CustomNetwork):
        if settings.quantize:
            raise ExportError(
                f"{settings.quantize} was asked for a custom network, but t2x quantizes only its own; "
                "leave it out."
            )
        return Custom(spec.network)
    if isinstance(spec.network, RecurrentSpec):
        return Recurrent(spec.network, _arithmetic(settings).linear)
    network = spread_outliers(spec.network) if settings.quantize == "int8" else spec.network
    return Transformer(network, _arithmetic(settings))
