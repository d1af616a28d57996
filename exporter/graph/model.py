"""A model's parts as TensorFlow modules, with the export's defaults and limits."""

from dataclasses import replace

import tensorflow as tf

from t2x.exporter.errors import ExportError
from t2x.exporter.graph.languages import Languages, Options
from t2x.exporter.networks.base import Network
from t2x.exporter.networks.custom import Custom
from t2x.exporter.networks.int8 import Int8Linear
from t2x.exporter.networks.linear import FloatLinear, Linear
from t2x.exporter.networks.recurrent import Recurrent
from t2x.exporter.networks.spec import CustomNetwork, RecurrentSpec
from t2x.exporter.networks.transformer import Transformer
from t2x.exporter.settings import ExportSettings
from t2x.exporter.spec import ModelSpec
from t2x.signatures.limits import Limits
from t2x.signatures.options import SAMPLE_OPTIONS, TRANSLATE_OPTIONS, Option


class Model:
    def __init__(self, spec: ModelSpec, settings: ExportSettings) -> None:
        self.spec = spec
        self.settings = settings
        self.limits = limits_for(spec, settings)
        self.languages = Languages(spec)
        self.network = _build_network(spec, settings)
        self.source_tokenizer = spec.source_tokenizer.build()
        one_vocabulary = spec.target_tokenizer is spec.source_tokenizer
        self.target_tokenizer = self.source_tokenizer if one_vocabulary else spec.target_tokenizer.build()

    def saved_parts(self) -> tf.Module:
        root = tf.Module()
        root.parts = [self.network, self.source_tokenizer, self.target_tokenizer]
        return root

    def source_ids(self, text: tf.Tensor, options: Options) -> tf.RaggedTensor:
        return self.languages.source_ids(self.source_tokenizer, text, options)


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
    capped = ("max_source_tokens", "max_output_tokens", "max_num_generate")
    return replace(
        settings.limits, **{name: min(getattr(settings.limits, name), spec.max_positions) for name in capped}
    )


def _build_network(spec: ModelSpec, settings: ExportSettings) -> Network:
    linear: type[Linear] = Int8Linear if settings.quantize else FloatLinear
    if isinstance(spec.network, CustomNetwork):
        if settings.quantize:
            raise ExportError(
                "int8 was asked for a custom network, but t2x quantizes only its own; leave it out."
            )
        return Custom(spec.network)
    if isinstance(spec.network, RecurrentSpec):
        return Recurrent(spec.network, linear)
    return Transformer(spec.network, linear)
