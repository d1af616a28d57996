"""The one Transformer. Toolkits differ only in its settings."""

from typing import NamedTuple

import tensorflow as tf

from t2x.exporter.networks.cache import Cache, CacheWriter
from t2x.exporter.networks.heads import HIDDEN, Layout, Sequences
from t2x.exporter.networks.layers import Sight, Style
from t2x.exporter.networks.linear import Linear, Scaled
from t2x.exporter.networks.spec import Array, Dense, TransformerSpec
from t2x.exporter.networks.stack import Memory, Stack
from t2x.exporter.tracing import take_rows, traced_once


class DecoderState(NamedTuple):
    memory: Memory
    cache: Cache


class Transformer(tf.Module):
    def __init__(self, spec: TransformerSpec, linear: type[Linear]) -> None:
        super().__init__()
        self._heads = spec.heads
        # Embeddings are stored as [width, vocab], which makes the output product a third faster.
        self._output = linear(Dense(spec.output_embedding.T, spec.output_bias))
        stored = {id(spec.output_embedding): self._output}

        def embedding(table: Array) -> Linear:
            if id(table) not in stored:
                stored[id(table)] = linear(Dense(table.T))
            return stored[id(table)]

        style = Style(spec, linear)
        self._encoder = Stack(style, spec.encoder, embedding(spec.encoder.embedding))
        self._decoder = Stack(style, spec.decoder, embedding(spec.decoder.embedding), spec.output_scale)
        self._read = traced_once(self._read_source, inline=False)
        self.step = traced_once(self._step, inline=False)

    def encode(self, source: tf.RaggedTensor, beam: tf.Tensor) -> DecoderState:
        memory = self._read(source)
        batch, _, _, places = tf.unstack(tf.shape(memory.padding))
        # Adding tensors of one shape is several times faster than broadcasting at each step.
        memory = memory._replace(padding=tf.broadcast_to(memory.padding, [batch, self._heads, beam, places]))
        return DecoderState(memory, Cache.empty(batch, beam, self._heads, self._decoder.depths))

    def keep(
        self, state: DecoderState, rows: tf.Tensor, position: tf.Tensor, steps: tf.Tensor
    ) -> DecoderState:
        all_stay = tf.size(rows) == tf.shape(state.memory.padding)[0]
        memory = tf.cond(all_stay, lambda: state.memory, lambda: take_rows(state.memory, rows))
        return DecoderState(memory, state.cache.compact(rows, position, steps))

    def reorder(self, state: DecoderState, parents: tf.Tensor) -> DecoderState:
        return state._replace(cache=state.cache.reorder(parents))

    def forced_logits(self, source: tf.RaggedTensor, inputs: tf.RaggedTensor) -> tf.Tensor:
        target = Sequences(inputs, self._heads)
        distances = _distances(target.places)
        sight = Sight(tf.where(distances > 0, HIDDEN, 0.0)[:, None], distances)
        x = self._decoder.embed(target.ids, target.positions)
        return self._output(Scaled(self._decoder(x, target.layout, sight, self._read(source)))).resolve()

    def _read_source(self, ids: tf.RaggedTensor) -> Memory:
        source = Sequences(ids, self._heads)
        x = self._encoder.embed(source.ids, source.positions)
        encoded = self._encoder(x, source.layout, Sight(source.padding, _distances(source.places)))
        return Memory(self._decoder.memorize(encoded, source.layout), source.padding)

    def _step(
        self, state: DecoderState, tokens: tf.Tensor, position: tf.Tensor
    ) -> tuple[tf.Tensor, DecoderState]:
        writer = CacheWriter(state.cache, self._heads)
        sight = Sight(writer.ancestry[:, None], state.cache.positions[:, None, :] - position)
        x = self._decoder.embed(tf.reshape(tokens, [-1]), position[None])
        x = self._decoder(x, Layout.of_beams(tokens, self._heads), sight, state.memory, writer.remember)
        return self._output(Scaled(x)).resolve(), state._replace(cache=writer.finish())


def _distances(places: tf.Tensor) -> tf.Tensor:
    """Key position - query position, [1, queries, keys]."""
    return (places - places[:, None])[None]
