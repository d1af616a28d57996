"""A model's parts as TensorFlow modules, with the export's defaults and limits."""

from collections.abc import Sequence
from dataclasses import replace

import tensorflow as tf

from t2x.exporter.errors import ExportError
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


class Model:
    def __init__(self, spec: ModelSpec, settings: ExportSettings) -> None:
        self.spec = spec
        self.settings = settings
        self.limits = limits_for(spec, settings)
        self.network = _build_network(spec, settings)
        self.source_tokenizer = spec.source_tokenizer.build()
        one_vocabulary = spec.target_tokenizer is spec.source_tokenizer
        self.target_tokenizer = self.source_tokenizer if one_vocabulary else spec.target_tokenizer.build()

    def saved_parts(self) -> tf.Module:
        root = tf.Module()
        root.parts = [self.network, self.source_tokenizer, self.target_tokenizer]
        return root

    def source_ids(self, text: tf.Tensor) -> tf.RaggedTensor:
        ids = self.source_tokenizer.tokenize(self.spec.source_prefix + text)
        return enclose(ids, self.spec.source_start_ids, self.spec.source_end_ids)


def enclose(ids: tf.RaggedTensor, start: Sequence[int] = (), end: Sequence[int] = ()) -> tf.RaggedTensor:
    """Each row of ids between the same start and end ids."""
    if not start and not end:
        return ids
    lengths = ids.row_lengths() + len(start) + len(end)
    first = tf.cumsum(lengths, exclusive=True)
    rows = ids.value_rowids()
    places = [tf.range(tf.size(rows, rows.dtype)) + rows * (len(start) + len(end)) + len(start)]
    places += [first + offset for offset in range(len(start))]
    places += [first + lengths + offset for offset in range(-len(end), 0)]
    values = [ids.values, *(tf.fill(tf.shape(lengths), token) for token in (*start, *end))]
    joined = tf.dynamic_stitch([tf.cast(place, tf.int32) for place in places], values)
    return tf.RaggedTensor.from_row_lengths(joined, lengths, validate=False)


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
