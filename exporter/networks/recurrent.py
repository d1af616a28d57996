"""The one recurrent network: a language model of GRU or LSTM layers."""

import tensorflow as tf

from t2x.exporter.networks.linear import Linear, Scaled
from t2x.exporter.networks.row_state import RowStateNetwork
from t2x.exporter.networks.spec import RecurrentLayer, RecurrentSpec
from t2x.exporter.networks.weights import weight
from t2x.exporter.tracing import repeat_while, row_lengths

CellState = tuple[tf.Tensor, ...]  # the output [rows, units], then an LSTM's memory


class Cell(tf.Module):
    def __init__(self, layer: RecurrentLayer, linear: type[Linear]) -> None:
        super().__init__()
        self._is_gru = layer.kind == "gru"
        self._units = len(layer.recurrent.kernel)
        self._input = linear(layer.input)
        self._recurrent = linear(layer.recurrent)

    def zeros(self, rows: tf.Tensor) -> CellState:
        return (tf.zeros([rows, self._units]),) * (1 if self._is_gru else 2)

    def __call__(self, x: tf.Tensor, state: CellState) -> CellState:
        fresh = self._input(Scaled(x)).resolve()
        carried = self._recurrent(Scaled(state[0])).resolve()
        if self._is_gru:
            fresh_gates, fresh_candidate = tf.split(fresh, [2 * self._units, self._units], axis=1)
            carried_gates, carried_candidate = tf.split(carried, [2 * self._units, self._units], axis=1)
            update, reset = tf.split(tf.sigmoid(fresh_gates + carried_gates), 2, axis=1)
            return (update * state[0] + (1 - update) * tf.tanh(fresh_candidate + reset * carried_candidate),)
        admit, forget, candidate, emit = tf.split(fresh + carried, 4, axis=1)
        memory = tf.sigmoid(forget) * state[1] + tf.sigmoid(admit) * tf.tanh(candidate)
        return tf.sigmoid(emit) * tf.tanh(memory), memory


class Recurrent(RowStateNetwork):
    def __init__(self, spec: RecurrentSpec, linear: type[Linear]) -> None:
        super().__init__()
        self._embedding = weight(spec.embedding)
        self._cells = [Cell(layer, linear) for layer in spec.layers]
        self._output = linear(spec.output)

    def start(self, source: tf.RaggedTensor) -> tuple[CellState, ...]:
        """Reads the prompts. A row whose prompt has ended keeps its state while the longer ones go on."""
        padded, lengths = source.to_tensor(), row_lengths(source)

        def read(
            position: tf.Tensor, states: tuple[CellState, ...]
        ) -> tuple[tf.Tensor, tuple[CellState, ...]]:
            reading = (position < lengths)[:, None]
            after = self._run_cells(states, padded[:, position])
            return position + 1, tf.nest.map_structure(lambda *both: tf.where(reading, *both), after, states)

        first = (tf.constant(0), tuple(cell.zeros(tf.size(lengths)) for cell in self._cells))
        return repeat_while(lambda now: now[0] < tf.shape(padded)[1], lambda now: read(*now), first)[1]

    def advance(
        self, tensors: tuple[CellState, ...], tokens: tf.Tensor, position: tf.Tensor
    ) -> tuple[tf.Tensor, tuple[CellState, ...]]:
        states = self._run_cells(tensors, tokens)
        return self._output(Scaled(states[-1][0])).resolve(), states

    def _run_cells(self, states: tuple[CellState, ...], tokens: tf.Tensor) -> tuple[CellState, ...]:
        x = tf.gather(self._embedding, tokens)
        after = []
        for cell, state in zip(self._cells, states, strict=True):
            after.append(cell(x, state))
            x = after[-1][0]
        return tuple(after)
