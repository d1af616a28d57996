"""The tutorials' fixtures, and small models saved the way that the tutorials save theirs."""

import json
from pathlib import Path

import keras
import tensorflow as tf

from t2x.exporter.importers import ImportRequest, import_model

TRANSFORMER = Path(__file__).parent / "fixtures" / "tf-tutorial-transformer"
CHAR_RNN = Path(__file__).parent / "fixtures" / "tf-tutorial-char-rnn"
VOCABULARIES = {
    "vocab": TRANSFORMER / "keras2/translator/assets/pt_vocab.txt",
    "target_vocab": TRANSFORMER / "keras2/translator/assets/en_vocab.txt",
}


def read_cases(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def load(source, **flags):
    return import_model(ImportRequest(source=str(source), **flags))


class CharacterModel(keras.Model):
    """Recurrent layers under the attribute names that they are given by."""

    def __init__(self, vocab_size, **recurrent):
        super().__init__()
        self.embedding = keras.layers.Embedding(vocab_size, 6)
        for name, layer in recurrent.items():
            setattr(self, name, layer)
        self.dense = keras.layers.Dense(vocab_size)
        self.order = " ".join(recurrent)
        self(tf.ones([1, 1], tf.int32))

    def call(self, ids):
        x = self.embedding(ids)
        for name in self.order.split():
            x = getattr(self, name)(x)
        return self.dense(x)


class OneStep(tf.Module):
    """Picks the next character. Its vocabulary lives only in lookup tables, and it has no signature."""

    def __init__(self, model, characters):
        self.model = model
        self.to_ids = keras.layers.StringLookup(vocabulary=characters)
        self.to_characters = keras.layers.StringLookup(vocabulary=characters, invert=True)
        self.generate_one_step(tf.constant(["a"]))

    @tf.function(autograph=False)
    def generate_one_step(self, inputs, states=None):
        ids = self.to_ids(tf.strings.unicode_split(inputs, "UTF-8").to_tensor())
        return self.to_characters(tf.argmax(self.model(ids)[:, -1, 1:], -1) + 1), states
