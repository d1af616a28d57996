"""Toy translators, each of which adds its target's code in brackets: "Mot (en) (de)" went through English.

Alternative k adds k stars. "options" comes back as the row's options, "bad" gets an error, "odd" a warning,
and "sleep" takes three seconds.
"""

from functools import partial

import tensorflow as tf

from t2x.signatures import contract
from t2x.signatures.description import DESCRIPTION_FILE, Description
from t2x.signatures.limits import Limits
from testbed.toy_models import save

KEYS = ("first-secret-key", "second-secret-key:fx")
ENGLISH, FRENCH = "The house is very small.", "La maison est vraiment très petite."
GERMAN, JAPANESE = "Das Haus ist sehr klein.", "この家はとても小さいです。"
_LIMITS = Limits(max_n_best=3, max_rows=100)
_LANGUAGES = {
    "ende": {"source_lang": "en", "target_lang": "de"},
    "fren": {"source_lang": "fr+it", "target_lang": "en"},
    "many": {"source_langs": ("eng_Latn", "spa_Latn"), "target_langs": ("spa_Latn", "zho_Hans", "zho_Hant")},
    "enpt": {"source_lang": "en", "target_langs": ("pt_PT", "pt_BR")},
}
NAMES = ",".join(_LANGUAGES)


def _translate(default_target, sentence, options):
    end = tf.timestamp() + 3 * tf.cast(tf.reduce_any(sentence == "sleep"), tf.float64)
    [turns] = tf.while_loop(lambda _: tf.timestamp() < end, lambda turns: [turns + 1], [0])
    target = tf.strings.regex_replace(
        f"target_lang={default_target}&" + options, r"^.*target_lang=(\w+).*$", r"\1"
    )
    text = tf.where(sentence == "options", options, sentence + " (" + target + ")")
    translations = tf.stack([text + "*" * k for k in range(_LIMITS.max_n_best)], axis=1)
    count = tf.strings.to_number(tf.strings.regex_replace(options + "&1", r"^.*?(?:n_best=|&)(\d).*$", r"\1"))
    error = tf.where(sentence == "bad", "The row is bad.", "")
    warnings = tf.where(sentence == "odd", "A number changed.", "")
    scores = tf.zeros_like(translations, tf.float32)
    return (
        translations,
        scores,
        tf.cast(count, tf.int32) + tf.minimum(turns, 0),
        sentence == "cut",
        warnings,
        error,
    )


def save_translator(base_path, **languages):
    description = Description("translation", "toy", "pairs", limits=_LIMITS, **languages)
    save(base_path, description, [(contract.TRANSLATE, partial(_translate, description.target_lang))])
    (file := base_path / "1" / DESCRIPTION_FILE).parent.mkdir()
    file.write_text(description.to_json())


def save_pairs(folder):
    for name, languages in _LANGUAGES.items():
        save_translator(folder / name, **languages)
    return folder
