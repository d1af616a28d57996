"""Trains a small Keras model to spell words backwards, and exports it: python own_network.py DIR"""

import sys

import keras
import numpy as np
import tensorflow as tf

from t2x.exporter.api import CharacterSpec, CustomNetwork, ModelSpec, SearchRules, export

UNKNOWN, START, END = 0, 1, 2
CHARACTERS = ("", "", "", *"abcdef")

keras.utils.set_random_seed(1)
embed = keras.layers.Embedding(len(CHARACTERS), 16)
encoder = keras.layers.GRU(64)
decoder = keras.layers.GRU(64, return_sequences=True)
project = keras.layers.Dense(len(CHARACTERS))

source, so_far = keras.Input([None], dtype="int32"), keras.Input([None], dtype="int32")
model = keras.Model([source, so_far], project(decoder(embed(so_far), initial_state=encoder(embed(source)))))
model.compile(keras.optimizers.Adam(0.01), keras.losses.SparseCategoricalCrossentropy(from_logits=True))
words = np.random.randint(3, len(CHARACTERS), [8000, 3])
targets = np.pad(words[:, ::-1], [(0, 0), (1, 1)], constant_values=(START, END))
model.fit([words, targets[:, :-1]], targets[:, 1:], epochs=2, verbose=0)


def encode(ids: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """Padded ids [batch, tokens] to the state: any structure of tensors that lead with the batch axis."""
    return encoder(embed(ids), mask=mask)


def step(state: tf.Tensor, tokens: tf.Tensor, position: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The last tokens [batch] to logits [batch, vocab] and the next state."""
    output, _ = decoder.cell(embed(tokens), [state])
    return project(output), output


tokenizer = CharacterSpec(CHARACTERS, unknown_id=UNKNOWN)
spec = ModelSpec(
    network=CustomNetwork(encode, step),
    source_tokenizer=tokenizer,
    target_tokenizer=tokenizer,
    rules=SearchRules(start_id=START, end_id=END),
    defaults={"beam_size": 4},
)
print(export(spec, sys.argv[1]))
