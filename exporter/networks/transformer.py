"""The one Transformer. Toolkits differ only in its settings."""

import math
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from t2x.exporter.networks.arithmetic import Arithmetic
from t2x.exporter.networks.cache import SLOT_RUN, Cache, CacheWriter, slots_for
from t2x.exporter.networks.heads import HIDDEN, Beams, Sequences
from t2x.exporter.networks.layers import AttentionMask, KeysAndValues, Style, WideMixer
from t2x.exporter.networks.linear import Embedding, Scaled
from t2x.exporter.networks.onednn import without_kernel_copies
from t2x.exporter.networks.output import OutputLayer
from t2x.exporter.networks.spec import Array, Dense, TransformerSpec
from t2x.exporter.networks.stack import Memory, Remember, Stack
from t2x.exporter.networks.weights import OwnVariable, PackedWeights
from t2x.exporter.ops.concurrency import give_way, is_past, once
from t2x.exporter.ops.ragged import row_ids
from t2x.exporter.ops.tracing import (
    compiled,
    repeat_while,
    resize,
    round_up,
    row_lengths,
    take_rows,
    traced_once,
    true_indices,
)

# Prompts are read in chunks, so that memory follows their length and not its square. A chunk has so many
# places of each prompt: the fewest that hold the longest prompt, or that make a whole run of tokens in all.
_CHUNK_SIZES = np.array([16, 32, 64, 128, SLOT_RUN], np.int32)


class DecoderState(NamedTuple):
    memory: Memory  # without layers in a language model
    cache: Cache
    first_positions: tf.Tensor  # [batch]: after the prompt, in a language model
    attention: tf.Tensor  # [batch, heads, beam, source places], at the last step


class PackedLogits(NamedTuple):
    logits: Scaled  # [rows, vocab], up to a constant in each row
    filled: tf.Tensor  # [rows]: the hypothesis of each row, counted through the batch
    rows: tf.Tensor  # [batch, beam]: the row of each hypothesis


class _Output(NamedTuple):
    """The decoder's, packed as `PackedLogits` are."""

    values: tf.Tensor  # [rows, width]
    filled: tf.Tensor
    rows: tf.Tensor


class Transformer(tf.Module):
    def __init__(self, spec: TransformerSpec, arithmetic: Arithmetic) -> None:
        super().__init__()
        self.vocab_size = len(spec.output_embedding)
        self.source_vocab_size = len((spec.encoder or spec.decoder).embedding)
        # A stream reads its earlier tokens again as a prompt, so a step must give them the same bits.
        self._spare_queries = (
            0 if spec.encoder else math.ceil(arithmetic.spare_rows / spec.query_heads_per_key)
        )
        self._stored = arithmetic.stored
        self._attention_head = spec.attention_head
        weights = PackedWeights()
        # XLA would copy each weight out of its pack at every step.
        style = Style(spec, arithmetic, weights.add if arithmetic.on_cpu else OwnVariable)
        self._heads = style.key_heads
        last_norm = spec.decoder.final_norm or spec.decoder.layers[-1].feed_forward.norm
        # An embedding is a kernel [width, vocab], which makes the output product a third faster on a CPU.
        self._output = OutputLayer(style, Dense(spec.output_embedding.T, spec.output_bias), last_norm.scale)
        self._mixer = None if spec.output_mixing is None else WideMixer(style, spec.output_mixing)
        stored: dict[int, Embedding] = {id(spec.output_embedding): self._output}

        def embedding(table: Array) -> Embedding:
            if id(table) not in stored:
                stored[id(table)] = style.linear(Dense(table.T))
            return stored[id(table)]

        self._encoder = (
            Stack(style, spec.encoder, embedding(spec.encoder.embedding)) if spec.encoder else None
        )
        self._decoder = Stack(style, spec.decoder, embedding(spec.decoder.embedding), spec.output_scale)
        self._weights = weights.pack()
        # What a sentence's keys and values take, for each slot or source place.
        self.bytes_per_place = 2 * self._heads * sum(self._decoder.depths) * arithmetic.stored.size
        self._read_source = traced_once(self._memorize, inline=False)
        self._read_prompts = traced_once(self._read_in_chunks)
        self._read_padded_source = compiled(self._memorize)
        self._read_padded_prompt = compiled(self._read_at_once)
        # Prompts and steps share one copy of the layers, and so of the weights that oneDNN keeps arranged.
        self._advance = traced_once(self._run_decoder, inline=False)
        self._relative_logits = traced_once(self._output.relative_logits, inline=False)

    def encode(
        self,
        source: tf.RaggedTensor,
        beam: tf.Tensor,
        deadline: tf.Tensor | None = None,
        *,
        places: tf.Tensor | None = None,
    ) -> DecoderState:
        """With `places`, the source is padded to that many and read by a compiled function."""
        lengths = row_lengths(source)
        batch = tf.size(lengths)
        padded = None if places is None else resize(source.to_tensor(-1), 1, places, -1)
        if self._encoder:
            memory = self._read_source(source) if padded is None else self._read_padded_source(padded)
            cache = Cache.empty(batch, beam, self._heads, self._decoder.depths, self._stored)
        else:
            memory = _no_memory(batch)
            deadline = tf.constant(math.inf, tf.float64) if deadline is None else deadline
            prompts = (
                self._read_prompts(source, deadline) if padded is None else self._read_padded_prompt(padded)
            )
            cache = Cache.of_prompts(prompts, lengths, beam)
        # Adding tensors of one shape is several times faster than broadcasting at each step.
        padding = tf.broadcast_to(memory.padding, [batch, self._heads, beam, tf.shape(memory.padding)[3]])
        first_positions = tf.zeros_like(lengths) if self._encoder else lengths
        return DecoderState(memory._replace(padding=padding), cache, first_positions, tf.zeros_like(padding))

    def keep(
        self, state: DecoderState, rows: tf.Tensor, position: tf.Tensor, steps: tf.Tensor
    ) -> DecoderState:
        all_stay = tf.size(rows) == tf.size(state.first_positions)
        memory = tf.cond(all_stay, lambda: state.memory, lambda: take_rows(state.memory, rows))

        def compact() -> Cache:
            beam, groups = tf.shape(state.cache.ancestry)[1], state.cache.groups_in_use(rows)
            return state.cache.compact(rows, position, groups, slots_for(tf.reduce_max(groups) + steps, beam))

        cache = tf.cond(all_stay & state.cache.has_room(steps), lambda: state.cache, compact)
        return DecoderState(memory, cache, *take_rows((state.first_positions, state.attention), rows))

    def keep_in_shape(
        self, state: DecoderState, rows: tf.Tensor, position: tf.Tensor, places: tf.Tensor, slots: tf.Tensor
    ) -> DecoderState:
        """As `keep`, but with exactly this many source places and cache slots."""
        (layers, padding), first_positions = take_rows((state.memory, state.first_positions), rows)
        if self._encoder:
            layers = tuple(
                KeysAndValues(resize(keys, 3, places), resize(values, 2, places)) for keys, values in layers
            )
            padding = resize(padding, 3, places, HIDDEN)
        groups = tf.fill(tf.shape(rows), tf.reduce_max(state.cache.groups_in_use(rows)))
        cache = state.cache.compact(rows, position, groups, slots)
        return DecoderState(Memory(layers, padding), cache, first_positions, tf.zeros_like(padding))

    def step(
        self, state: DecoderState, tokens: tf.Tensor, position: tf.Tensor
    ) -> tuple[tf.Tensor, DecoderState]:
        output, state = self._advance(state, tf.maximum(tokens, 0), tf.reshape(position, [1, 1]))
        return self._output.logits(output.values, self._relative_logits(output.values)), state

    def packed_step(
        self, state: DecoderState, tokens: tf.Tensor, position: tf.Tensor
    ) -> tuple[PackedLogits, DecoderState]:
        """Passes over the hypotheses whose token is negative; at least one must not be."""
        output, state = self._advance(state, tokens, tf.reshape(position, [1, 1]))
        return PackedLogits(self._relative_logits(output.values), output.filled, output.rows), state

    def reorder(self, state: DecoderState, parents: tf.Tensor) -> DecoderState:
        return state._replace(cache=state.cache.reorder(parents))

    def attention(self, state: DecoderState) -> tf.Tensor:
        """[batch, beam, source places] at the last step, before `reorder`. Places past the source hold 0."""
        if self._attention_head is None:
            return tf.reduce_mean(state.attention, axis=1)
        return state.attention[:, self._attention_head]

    @without_kernel_copies()
    def encoding(self, source: tf.RaggedTensor) -> tf.Tensor:
        """The mean of the encoder's output, [batch, width]."""
        return tf.math.segment_mean(self._encode(Sequences(source, self._heads)), row_ids(source))

    @without_kernel_copies()
    def forced_logits(self, source: tf.RaggedTensor, inputs: tf.RaggedTensor) -> tf.Tensor:
        if self._encoder:
            x = self._decode_whole(inputs, self._read_source(source))
        else:
            is_input = tf.concat([tf.zeros_like(source), tf.ones_like(inputs)], axis=1).values > 0
            x = tf.gather(self._decode_whole(tf.concat([source, inputs], axis=1)), true_indices(is_input))
        x = self._mixed(x)
        return self._output.logits(x, self._output.relative_logits(x))

    def _encode(self, source: Sequences) -> tf.Tensor:
        assert self._encoder
        mask = AttentionMask(source.padding, source.distances)
        return self._encoder(source.ids, source.positions, source.layout, mask)[0]

    @without_kernel_copies()
    def _memorize(self, ids: tf.RaggedTensor | tf.Tensor) -> Memory:
        source = Sequences(ids, self._heads)
        return Memory(self._decoder.memorize(self._encode(source), source.key_layout), source.padding)

    def _read_in_chunks(self, prompts: tf.RaggedTensor, deadline: tf.Tensor) -> tuple[KeysAndValues, ...]:
        lengths = row_lengths(prompts)
        batch, longest = tf.size(lengths), tf.reduce_max(lengths)
        size = tf.reduce_min(
            tf.where(tf.minimum(longest, SLOT_RUN // batch) <= _CHUNK_SIZES, _CHUNK_SIZES, SLOT_RUN)
        )
        ids = resize(prompts.to_tensor(-1), 1, round_up(longest, size), -1)
        memory = _no_memory(batch)

        def read(
            start: tf.Tensor, layers: tuple[KeysAndValues, ...]
        ) -> tuple[tf.Tensor, tuple[KeysAndValues, ...]]:
            cache = Cache.for_chunk(layers, lengths, start, size)
            state = DecoderState(memory, cache, lengths, memory.padding)
            output, state = self._advance(
                state, ids[:, start : start + size], cache.positions[:, start : start + size]
            )
            return give_way(once([output.rows], start + size)), state.cache.layers

        empty = Cache.empty(batch, 1, self._heads, self._decoder.depths, self._stored)
        first = tf.constant(0), empty.layers
        return repeat_while(
            lambda now: (now[0] < longest) & ~is_past(deadline, by=now[0]), lambda now: read(*now), first
        )[1]

    def _read_at_once(self, prompts: tf.Tensor) -> tuple[KeysAndValues, ...]:
        layers = []

        def remember(layer: int, new: KeysAndValues) -> KeysAndValues:
            layers.append(new)
            return new

        self._decode_whole(prompts, remember=remember)
        return tuple(layers)

    def _decode_whole(
        self, ids: tf.RaggedTensor | tf.Tensor, memory: Memory | None = None, remember: Remember | None = None
    ) -> tf.Tensor:
        target = Sequences(ids, self._heads)
        mask = AttentionMask(tf.where(target.distances > 0, HIDDEN, 0.0)[:, None], target.distances)
        return self._decoder(target.ids, target.positions, target.layout, mask, memory, remember)[0]

    def _run_decoder(
        self, state: DecoderState, tokens: tf.Tensor, positions: tf.Tensor
    ) -> tuple[_Output, DecoderState]:
        """`positions` are [1, 1], or in a prompt [batch, beam]. They count from the prompt's end."""
        writer = CacheWriter(state.cache, self._heads)
        bias, queries = writer.ancestry, None
        distances = state.cache.positions[:, None] - positions[:, :, None]
        if self._spare_queries:
            beam = tf.shape(tokens)[1]
            queries = tf.range(beam + self._spare_queries) % beam
            bias = tf.gather(bias, queries, axis=1)
            distances = tf.gather(distances, queries % tf.shape(distances)[1], axis=1)
        mask = AttentionMask(bias[:, None], distances)
        beams = Beams(tokens, self._heads, queries)
        if self._encoder:
            by_row, memory = positions[0], state.memory
        else:
            from_start = tf.broadcast_to(state.first_positions[:, None] + positions, tf.shape(tokens))
            by_row, memory = tf.gather(tf.reshape(from_start, [-1]), beams.filled), None
        x, attention = self._decoder(beams.ids, by_row, beams.layout, mask, memory, writer.remember)
        state = state._replace(
            cache=writer.finish(), attention=state.attention if attention is None else attention
        )
        return _Output(self._mixed(x), beams.filled, beams.rows), state

    def _mixed(self, x: tf.Tensor) -> tf.Tensor:
        return self._mixer(x) if self._mixer else x


def _no_memory(batch: tf.Tensor) -> Memory:
    return Memory((), tf.zeros([batch, 1, 1, 1]))
