"""The search loop with its runs of steps compiled by XLA. Otherwise a GPU waits for each op's launch.

Before each run the sentences still in the loop are padded to the first shape that holds them, and the run
goes on until the cache is full or a smaller shape would do. What no shape holds takes ordinary runs.
"""

from collections.abc import Callable

import tensorflow as tf

from t2x.exporter.networks.transformer import DecoderState, Transformer
from t2x.exporter.ops.tracing import compiled, repeat_while, resize, row_lengths, take_rows
from t2x.exporter.ops.vectors import as_int
from t2x.exporter.search.finish import Finish
from t2x.exporter.search.loop import Run, Search, Sentences
from t2x.exporter.search.sampling import uniform
from t2x.exporter.search.select import Select
from t2x.exporter.search.shapes import Shape, Shapes
from t2x.exporter.search.state import NO_TOKEN, DecodeParams, params_from

# The parameters that the compiled steps take as they are.
_NUMBERS = (
    "forced_first",
    "max_steps",
    "min_steps",
    "length_norm",
    "n_best",
    "temperature",
    "top_k",
    "top_p",
)


class CompiledSearch(Search):
    network: Transformer

    def __init__(
        self,
        network: Transformer,
        select: Select,
        finish: Finish,
        has_ended: Callable[[tf.Tensor, DecodeParams], tf.Tensor],
        shapes: Shapes,
    ) -> None:
        super().__init__(network, select, finish, has_ended)
        self.shapes = shapes
        self._compiled_steps = compiled(self._fixed_steps)

    def uncompiled(self) -> Search:
        return Search(self.network, self.select, self.finish, self.has_ended)

    def _encode(self, source: tf.RaggedTensor, width: tf.Tensor, deadline: tf.Tensor) -> DecoderState:
        lengths = row_lengths(source)
        fits, shape = self.shapes.first_fit(tf.size(lengths), tf.reduce_max(lengths), 0)
        return tf.cond(
            fits,
            lambda: self.network.encode(
                tf.gather(source, _filled(tf.size(lengths), shape)), width, places=shape.places
            ),
            lambda: self.network.encode(source, width, deadline),
        )

    def _take_steps(self, run: Run, staying: tf.Tensor, params: DecodeParams) -> Run:
        state = run.network_state
        assert isinstance(state, DecoderState)
        places = tf.reduce_max(params.guidance.source_length)
        slots = state.cache.groups_in_use(staying) * self.shapes.beam
        fits, shape = self.shapes.first_fit(tf.size(staying), places, slots)
        ordinary = super()._take_steps
        return tf.cond(
            fits,
            lambda: self._run_in_shape(run, state, staying, params, shape),
            lambda: ordinary(run, staying, params),
        )

    def _run_in_shape(
        self, run: Run, state: DecoderState, staying: tf.Tensor, params: DecodeParams, shape: Shape
    ) -> Run:
        count = tf.size(staying)
        filled = _filled(count, shape)
        rows, params = take_rows((staying, params), filled)
        state = self.network.keep_in_shape(state, rows, run.position, shape.places, shape.slots)
        # The tokens stand at the end of a window that is as wide as the cache, and move left at each step.
        window = [[0, 0], [0, 0], [shape.slots - run.position, 0]]
        beams = _with_tokens(
            take_rows(run.beams, rows), lambda ids: tf.pad(ids, window, constant_values=NO_TOKEN)
        )
        beams = beams._replace(done=tf.range(shape.rows) >= count)

        fixed = {name: getattr(params, name) for name in _NUMBERS}
        fixed["prefix"] = resize(params.prefix, 1, shape.slots, NO_TOKEN)
        if self.shapes.beam == 1:
            fixed["seed"] = tf.cond(
                tf.reduce_any(params.temperature > 0),
                lambda: uniform(params.seed[:, None], params.steps_before[:, None] + tf.range(shape.slots)),
                lambda: tf.zeros([shape.rows, shape.slots], tf.float64),
            )
        run = self._compiled_steps(Run(run.position, beams, state), fixed, self.shapes.rows_below(count))
        beams = _with_tokens(run.beams, lambda ids: ids[:, :, -run.position :])
        return run._replace(beams=tf.nest.map_structure(lambda tensor: tensor[:count], beams))

    def _fixed_steps(self, first: Run, fixed: dict[str, tf.Tensor], few: tf.Tensor) -> Run:
        """Steps until the cache is full, or only `few` sentences are not done."""
        params = params_from(fixed)

        def goes_on(run: Run) -> tf.Tensor:
            assert isinstance(run.network_state, DecoderState)
            return run.network_state.cache.has_room() & (tf.reduce_sum(as_int(~run.beams.done)) > few)

        def step(run: Run) -> Run:
            run = self._step(run, params)
            return run._replace(beams=_with_tokens(run.beams, lambda ids: ids[:, :, 1:]))

        return repeat_while(goes_on, step, first)


def _filled(count: tf.Tensor, shape: Shape) -> tf.Tensor:
    """Indices of `count` rows, with the last repeated until they fill the shape."""
    return tf.minimum(tf.range(shape.rows), count - 1)


def _with_tokens(beams: Sentences, change: Callable[[tf.Tensor], tf.Tensor]) -> Sentences:
    live, finished = (each._replace(tokens=change(each.tokens)) for each in (beams.live, beams.finished))
    return beams._replace(live=live, finished=finished)
