"""OpenNMT's Torch modules as settings of the recurrent network."""

from typing import Literal, NamedTuple

import numpy as np

from t2x.exporter.importers.opennmt_lua.checkpoint import (
    END_ID,
    Checkpoint,
    Dictionaries,
    by_input,
    find_modules,
    spelled,
)
from t2x.exporter.importers.opennmt_lua.torch7 import Table
from t2x.exporter.networks.recurrent_spec import Features, Merge, RecurrentEncoder, RecurrentSpec
from t2x.exporter.networks.spec import Array, Dense, RecurrentLayer

_CELLS: dict[str | None, Literal["lstm", "gru"]] = {"onmt.LSTM": "lstm", "onmt.GRU": "gru"}
# Where OpenNMT keeps each gate of `RecurrentLayer`.
_GATES = {"lstm": [0, 1, 3, 2], "gru": [1, 0, 2]}
_LINEAR = ("nn.Linear", "nn.LinearNoBias")


class _Inputs(NamedTuple):
    embedding: Array
    features: Features
    width: int


def language_model(checkpoint: Checkpoint, dictionaries: Dictionaries) -> RecurrentSpec:
    stack, *backward = _directions(checkpoint)
    if backward:
        raise checkpoint.unsupported("a language model in two directions", "left-to-right ones")
    inputs = _inputs(checkpoint, stack, dictionaries, "encoder")
    layers = _layers(checkpoint, stack, inputs.width, "encoder")
    return _predictor(checkpoint, inputs, layers, checkpoint.table("models", "generator"), dictionaries)


def translation_model(checkpoint: Checkpoint, source: Dictionaries, target: Dictionaries) -> RecurrentSpec:
    stacks = _directions(checkpoint)
    # The directions share their embeddings.
    source_inputs = _inputs(checkpoint, stacks[0], source, "encoder")
    directions = tuple(_layers(checkpoint, stack, source_inputs.width, "encoder") for stack in stacks)
    merge: Merge = "concat" if checkpoint.options["brnn_merge"] == "concat" else "sum"
    units = _units(directions[0]) * (len(directions) if merge == "concat" else 1)

    decoder = checkpoint.table("models", "decoder", "modules", 1)
    input_feeding = str(checkpoint.options["input_feed"]) in ("None", "True", "1")
    inputs = _inputs(checkpoint, decoder, target, "decoder")
    layers = _layers(checkpoint, decoder, inputs.width + units * input_feeding, "decoder")
    shapes = {(len(stack), stack[0].kind) for stack in (*directions, layers)}
    if len(shapes) > 1 or _units(layers) != units or _units(directions[0]) != _units(directions[-1]):
        raise checkpoint.foreign("an encoder whose states do not fit its decoder")
    [attention] = checkpoint.modules(decoder, ("onmt.GlobalAttention",), 1, "decoder")
    query, combine = checkpoint.modules(attention, _LINEAR, 2, "attention")
    encoder = RecurrentEncoder(
        embedding=source_inputs.embedding,
        features=source_inputs.features,
        directions=directions,
        merge=merge,
        query=checkpoint.dense(query, units, units, "attention"),
        combine=checkpoint.dense(combine, 2 * units, units, "attention"),
        input_feeding=input_feeding,
    )
    generator = checkpoint.table("models", "decoder", "modules", 2)
    return _predictor(checkpoint, inputs, layers, generator, target, encoder)


def _directions(checkpoint: Checkpoint) -> list[Table]:
    encoder = checkpoint.table("models", "encoder")
    if str(encoder["name"]) not in ("None", "Encoder", "BiEncoder"):
        raise checkpoint.unsupported(f"a {spelled(encoder['name'])}", "an Encoder or a BiEncoder")
    two_way = len(checkpoint.table("models", "encoder", "modules").as_list()) == 2
    return [checkpoint.table("models", "encoder", "modules", number + 1) for number in range(1 + two_way)]


def _inputs(checkpoint: Checkpoint, stack: Table, dictionaries: Dictionaries, side: str) -> _Inputs:
    def table(lookup: Table, entries: tuple[str, ...]) -> Array:
        return checkpoint.weight(lookup, "weight", (len(entries), None), f"{side}'s embeddings")

    words, *lookups = checkpoint.modules(stack, ("nn.LookupTable",), 1 + len(dictionaries.features), side)
    for embedder in find_modules(stack, ("onmt.FeaturesEmbedding",)):
        for graph in find_modules(embedder, ("nn.gModule",)):
            lookups = by_input(graph, lookups)
    embedding = table(words, dictionaries.words)
    tables = tuple(map(table, lookups, dictionaries.features))
    widths = [embeddings.shape[1] for embeddings in tables]
    if checkpoint.options["feat_merge"] == "sum":
        return _Inputs(embedding, Features(tables, "sum"), embedding.shape[1] + sum(set(widths)))
    return _Inputs(embedding, Features(tables, "concat"), embedding.shape[1] + sum(widths))


def _layers(checkpoint: Checkpoint, stack: Table, width: int, side: str) -> tuple[RecurrentLayer, ...]:
    [cells] = checkpoint.modules(stack, ("onmt.LSTM", "onmt.GRU"), 1, side)
    [all_layers] = checkpoint.modules(cells, ("nn.gModule",), 1, f"{side}'s cells")
    kind = _CELLS[cells.kind]
    gates = _GATES[kind]
    layers: list[RecurrentLayer] = []
    for graph in find_modules(all_layers, ("nn.gModule",)):
        place = f"{side}'s layer {len(layers) + 1}"
        # A cell's inputs are its states and then x, but it lists the product of x first.
        carried, fresh = by_input(graph, checkpoint.modules(graph, _LINEAR, 2, place)[::-1])
        units = width if layers else checkpoint.weight(carried, "weight", (None, None), place).shape[1]
        columns = np.arange(len(gates) * units).reshape(-1, units)[gates].ravel()
        products = [
            checkpoint.dense(linear, inputs, len(columns), place)
            for linear, inputs in ((fresh, width), (carried, units))
        ]
        layers.append(RecurrentLayer(kind, *(_pick_columns(product, columns) for product in products)))
        width = units
    if not layers:
        raise checkpoint.foreign(f"no layers in its {side}")
    return tuple(layers)


def _pick_columns(dense: Dense, columns: np.ndarray) -> Dense:
    return Dense(dense.kernel[:, columns], None if dense.bias is None else dense.bias[columns])


def _units(layers: tuple[RecurrentLayer, ...]) -> int:
    return len(layers[-1].recurrent.kernel)


def _predictor(
    checkpoint: Checkpoint,
    inputs: _Inputs,
    layers: tuple[RecurrentLayer, ...],
    generator: Table,
    dictionaries: Dictionaries,
    encoder: RecurrentEncoder | None = None,
) -> RecurrentSpec:
    if dictionaries.features and checkpoint.options["time_shift_feature"] is False:
        raise checkpoint.unsupported("-time_shift_feature false", "-time_shift_feature true")
    vocabularies = (dictionaries.words, *dictionaries.features)
    linears = checkpoint.modules(generator, _LINEAR, len(vocabularies), "generator")
    output, *feature_outputs = (
        checkpoint.dense(linear, _units(layers), len(entries), "generator")
        for linear, entries in zip(linears, vocabularies, strict=True)
    )
    return RecurrentSpec(
        inputs.embedding,
        layers,
        output,
        encoder=encoder,
        features=inputs.features,
        feature_outputs=tuple(feature_outputs),
        first_feature=END_ID,
    )
