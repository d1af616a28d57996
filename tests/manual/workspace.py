"""A folder that has a tiny stand-in for each file and model that the manual names."""

import json
import shutil

import keras
import tensorflow as tf

from tests.adapters import add_adapter
from tests.chat_model import chat_checkpoint
from tests.checkpoints import T2T, T5
from tests.tiny_families import tiny_checkpoint
from tests.tutorials import CHAR_RNN, TRANSFORMER, VOCABULARIES, CharacterModel, OneStep

_LUA, _OPENNMT_TF = T2T.parent / "opennmt-lua", T2T.parent / "opennmt-tf/run"
# A Hugging Face name that is also a folder is not downloaded.
_COPIES = {
    "google-t5/t5-small": T5 / "original",
    "my-t5": T5 / "original",
    "my-run/checkpoint-500": T5 / "original",
    "t2t_train": T2T / "tiny-1.15.7/train",
    "t2t_data": T2T / "tiny-1.15.7/data",
    "model.t7": _LUA / "words.t7",
    "lm.t7": _LUA / "lm.t7",
    "phrases.txt": _LUA / "phrases.txt",
    "codes.bpe": _OPENNMT_TF / "bpe.codes",
    "run": _OPENNMT_TF,
    "translator": TRANSFORMER / "keras2/translator",
    "transformer.weights.h5": TRANSFORMER / "keras3/transformer.weights.h5",
    "pt_vocab.txt": VOCABULARIES["vocab"],
    "en_vocab.txt": VOCABULARIES["target_vocab"],
    "training_checkpoints": CHAR_RNN / "keras2/training_checkpoints",
}
_FAMILIES = {"facebook/nllb-200-distilled-600M": "nllb", "distilbert/distilgpt2": "gpt2"}
_CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_TEXTS = {
    "corpus.en": "Good morning.\nThank you.\n",
    "corpus.tsv": "a\tGood morning.\nb\tThank you.\n",
    "news.en": "Good morning.\nThank you.\n",
    "news.de": "Guten Morgen.\nDanke.\n",
    "guide.md": "# Thank you\n\nGood *morning*, `{name}`.\n",
    "django.po": 'msgid "Good morning, %s."\nmsgstr ""\n',
    "body.json": '{"instances": ["Good morning."]}',
}


def furnish(folder):
    for name, source in _COPIES.items():
        (shutil.copytree if source.is_dir() else shutil.copy)(source, folder / name)
    for name, family in _FAMILIES.items():
        (folder / name).parent.mkdir()
        tiny_checkpoint(family, folder).rename(folder / name)
    (folder / "my-lora").mkdir()
    add_adapter(folder / "my-lora", {}, base_model_name_or_path="distilbert/distilgpt2")
    (folder / _CHAT_MODEL).parent.mkdir(exist_ok=True)
    chat_checkpoint(folder).rename(folder / _CHAT_MODEL)
    for name, text in _TEXTS.items():
        (folder / name).write_text(text)
    characters = json.loads((CHAR_RNN / "keras2/vocab.json").read_text())
    (folder / "shakespeare.txt").write_text("".join(each for each in characters if each != "[UNK]"))
    model = CharacterModel(4, gru=keras.layers.GRU(5, return_sequences=True))
    tf.saved_model.save(OneStep(model, ["\n", "a", "b"]), folder / "one_step")
    doubler = tf.Module()
    doubler.call = tf.function(lambda x: {"y": 2 * x}, [tf.TensorSpec([None])], autograph=False)
    tf.saved_model.save(doubler, folder / "my_saved_model", doubler.call)
    return folder
