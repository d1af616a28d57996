"""Holds each compiled shape to scores recorded at export, since a faulty kernel gives fluent, wrong text.

The search is made to follow given tokens, so that rounding cannot send it another way, and picks the last one
itself. Its best score is then the same for any beam. A record is a line of text: "check", the beam, the
shape's rows and places, and the score of each probe.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import tensorflow as tf

from t2x.exporter.ops.row_errors import error_where, refuse_call
from t2x.exporter.ops.tracing import row_lengths, traced_once
from t2x.exporter.search.compiled import CompiledSearch
from t2x.exporter.search.loop import Search
from t2x.exporter.search.state import NO_TOKEN, params_from

RECORD_START = "check "

_PROBES = 8  # different sources; a larger batch repeats them
_STEPS = 6
_TOLERANCE = 0.25  # of a score, which is a sum of log-probabilities


class ShapeCheck:
    def __init__(self, searches: Sequence[CompiledSearch], end_ids: Sequence[int]) -> None:
        self._searches = searches
        self._shapes = [(each.shapes.beam, shape) for each in searches for shape in each.shapes.listed]
        network = searches[0].network
        known = np.arange(min(network.source_vocab_size, network.vocab_size), dtype=np.int32)
        usable = np.setdiff1d(known, end_ids)
        self._ids = np.random.default_rng(0).choice(usable, (_PROBES, max(s.places for _, s in self._shapes)))

    def records(self) -> list[str]:
        """One for each shape, from the same search without XLA."""
        search, widths = self._searches[0].uncompiled(), {shape.places for _, shape in self._shapes}
        scores = {places: self._scores(search, 1, _PROBES, places).numpy() for places in widths}
        return [
            RECORD_START + " ".join(map(str, [beam, shape.rows, shape.places, *scores[shape.places]]))
            for beam, shape in self._shapes
        ]

    def __call__(self, record: tf.Tensor) -> tf.Tensor:
        """Returns the record, or fails the call if any row of its shape gets another score."""
        numbers = tf.strings.to_number(tf.strings.split(record)[1:])
        # Anybody may send a record, so it can only choose among the shapes.
        table = tf.constant([(beam, shape.rows, shape.places) for beam, shape in self._shapes])
        named = tf.reduce_all(table == tf.cast(numbers[:3], tf.int32), axis=1)
        beam, rows, places = tf.unstack(table[tf.argmax(named, output_type=tf.int32)])

        # A server with XLA off says only "XLA compilation disabled", and names the function that needed it.
        def this_model_needs_the_server_flag_xla_gpu_compilation_enabled(
            beam: tf.Tensor, rows: tf.Tensor, places: tf.Tensor
        ) -> tf.Tensor:
            branches = [
                partial(self._scores, each, each.shapes.beam, rows, places) for each in self._searches
            ]
            beams = tf.constant([each.shapes.beam for each in self._searches])
            return tf.switch_case(tf.argmax(beams == beam, output_type=tf.int32), branches)

        run = traced_once(this_model_needs_the_server_flag_xla_gpu_compilation_enabled, inline=False)
        gaps = run(beam, rows, places) - tf.gather(numbers[3:], tf.range(rows) % _PROBES)
        errors = error_where(
            ~(tf.abs(gaps) <= _TOLERANCE),
            "The compiled search for ",
            rows,
            " sentences of ",
            places,
            " tokens does not give the answers recorded at export; empty the cache of compiled programs, try "
            "another driver or server version, or export with --device cpu.",
        )
        return refuse_call(errors, record)

    def _scores(self, search: Search, beam: int, rows: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
        """[rows]. The first probe fills the places, and the others are ever shorter."""
        probes = tf.range(rows) % _PROBES
        ids, zeros, ones = tf.gather(self._ids, probes), tf.zeros([rows]), tf.ones([rows], tf.int32)
        source = tf.RaggedTensor.from_tensor(ids, places - places * probes // _PROBES)
        known = {
            "first_token": ids[:, -1],
            "prefix": ids[:, -_STEPS:-1],
            "forced_first": ones * NO_TOKEN,
            "steps_before": ones * 0,
            "max_steps": ones * _STEPS,
            "min_steps": ones * _STEPS,
            "length_norm": zeros,
            "n_best": ones,
            "temperature": zeros,
            "top_k": ones,
            "top_p": zeros,
            "seed": tf.fill([rows], ""),
            "deadline": tf.fill([rows], np.float64("inf")),
            "source_length": row_lengths(source),
        }
        return search(source, params_from(known), tf.constant(beam)).finished.scores[:, 0]
