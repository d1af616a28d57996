"""The search loop with its runs of steps compiled by XLA. Otherwise a GPU waits for each op's launch.

Before each run the sentences still in the loop are padded to the first shape that holds them, and the run
goes on until the cache is full or few of them remain. What no shape holds takes ordinary runs.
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

# A batch moves to a smaller shape when this many sentences remain. Moving takes as long as several steps, and
# a step of so few is mostly the launching of its kernels, so it pays neither earlier nor again later.
_FEW = 16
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
        places = tf.reduce_max(params.guidance.source_length)
        slots = tf.reduce_max(state.cache.groups_in_use(staying)) * self.shapes.beam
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
        position, beams, cache = self._compiled_steps(run.position, beams, state, fixed)
        beams = _with_tokens(beams, lambda ids: ids[:, :, -position:])
        beams = tf.nest.map_structure(lambda tensor: tensor[:count], beams)
        return Run(position, beams, state._replace(cache=cache))

    def _fixed_steps(
        self, position: tf.Tensor, beams: Sentences, state: DecoderState, fixed: dict[str, tf.Tensor]
    ) -> Run:
        """The run's network state is the cache alone, since XLA would copy whatever else it returned."""
        params, few = params_from(fixed), tf.where(_going(beams) > _FEW, _FEW, 0)

        def goes_on(run: Run) -> tf.Tensor:
            return run.network_state.has_room() & (_going(run.beams) > few)

        def step(run: Run) -> Run:
            whole = run._replace(network_state=state._replace(cache=run.network_state))
            position, beams, after = self._step(whole, params)
            return Run(position, _with_tokens(beams, lambda ids: ids[:, :, 1:]), after.cache)

        return repeat_while(goes_on, step, Run(position, beams, state.cache))


def _going(beams: Sentences) -> tf.Tensor:
    return tf.reduce_sum(as_int(~beams.done))


def _filled(count: tf.Tensor, shape: Shape) -> tf.Tensor:
    """Indices of `count` rows, with the last repeated until they fill the shape."""
    return tf.minimum(tf.range(shape.rows), count - 1)


def _with_tokens(beams: Sentences, change: Callable[[tf.Tensor], tf.Tensor]) -> Sentences:
    live, finished = (each._replace(tokens=change(each.tokens)) for each in (beams.live, beams.finished))
    return beams._replace(live=live, finished=finished)
