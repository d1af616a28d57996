"""Toy models for the page, which take a moment to make and to load."""

import tensorflow as tf

from t2x.exporter.wrap import wrap
from t2x.signatures.options import TRANSLATE_OPTIONS
from tests.server.gateway.pairs import save_translator
from tests.serving import TOY_MODELS

_DEFAULTS = {name: option.default for name, option in TRANSLATE_OPTIONS.items()} | {"beam_size": 4}


def save_all(folder):
    english = {"source_lang": "en", "target_lang": "de", "target_langs": ("de", "es", "fr")}
    save_translator(folder / "english", defaults=_DEFAULTS, **english)
    save_translator(folder / "spanish", defaults=_DEFAULTS, source_lang="es", target_lang="en")
    for name in "shapes", "types":
        wrap(TOY_MODELS / name, folder / name)

    def traced(function, *specs):
        return tf.function(function, autograph=False).get_concrete_function(*specs)

    signatures = {
        "echo": traced(lambda words: {"same": words}, tf.TensorSpec([], tf.string)),
        "scale": traced(lambda x, by: {"y": x / by}, tf.TensorSpec([2]), tf.TensorSpec([])),
    }
    tf.saved_model.save(tf.Module(), str(folder / "source"), signatures)
    wrap(folder / "source", folder / "unbatched")
    return ["english", "spanish", "shapes", "types", "unbatched"]
