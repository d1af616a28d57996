"""Restores the letters for which a model can only write its unknown token, such as T5's Ä.

Each letter that might stand there is spelled as the nearest that the vocabulary has (ä for Ä, oe for œ), and
the model says which of these spellings it finds likeliest. Where it is in doubt, the vocabulary decides: an
entry such as Veränderung speaks for änderung.
"""

import unicodedata
from itertools import compress
from string import ascii_lowercase

import tensorflow as tf

from t2x.exporter.decode.scorer import Scorer
from t2x.exporter.model.model import Model
from t2x.exporter.model.options import Options
from t2x.exporter.model.target_writer import UNKNOWN_CHARACTER
from t2x.exporter.ops.parts import join, split_at
from t2x.exporter.ops.strings import find_last, matches
from t2x.exporter.ops.tracing import put_rows, take_rows, true_indices
from t2x.exporter.ops.vectors import count_each, following, previous, sum_before

# Of letters that are spelled alike, the first is taken, so the language decides between ï and í.
# Those after a dash start no word.
_LETTERS = {
    "cs": "áéíóúýčďěňřšťůž",
    "da": "æøåé",
    "de": "äöü",
    "es": "áéíóúñü",
    "fi": "äöå",
    "fr": "àâçéèêîôœ-ëïùû",
    "hu": "áéíóöőúüű",
    "it": "àèéìòù",
    "nl": "ëïéèöü",
    "no": "æøåé",
    "pl": "ąćęłńóśźż",
    "pt": "ãáâàçéêíóõôú",
    "ro": "ăâîșț",
    "sv": "åäöé",
    "tr": "çğöşüâ",
}
_IN_NAMES = "áéíóúñäöüàèâêîôçčšž"  # inside a name in any language, and anywhere in one that is not listed
_WORDS = "(?i)[àåèéíóøőú]"  # the letters that some language has as words of their own
_WITHOUT_ACCENT = {"æ": "ae", "œ": "oe", "ø": "o", "ł": "l"}
_MOST_IN_ONE_TEXT = 8
_RUN_LENGTHS = range(2, 8)  # each run from the letter on that some entry holds adds 1 to the log-probability
_PLACES = _STARTS_SENTENCE, _STARTS_WORD, _IN_WORD, _IN_NAME = range(4)


class UnknownLetters:
    """Build it outside any traced function: it tries the tokenizer out."""

    def __init__(self, model: Model, scorer: Scorer) -> None:
        self._scorer = scorer
        codes = [*model.spec.target_langs, model.spec.target_lang or ""]
        self._codes = [code for code in codes if code.partition("_")[0] in _LETTERS]
        alphabets = ["", *(_LETTERS[code[:2]] for code in self._codes)]
        letters = "".join([*alphabets, _IN_NAMES])
        asked = [*letters, *letters.upper(), *ascii_lowercase, *_WITHOUT_ACCENT.values()]
        known = set(compress(asked, model.target.knows(tf.constant(asked)).numpy()))
        choices = [each for own in alphabets for each in _choices(own, known)]
        width = max(1, *map(len, choices))
        # [languages * places, choices, 2]: a spelling that the model can score, and the letter
        self._table = [[*each.items(), *[("", "")] * (width - len(each))] for each in choices]
        accented = {spelling for each in choices for spelling in each if not spelling.isascii()}
        entries = [entry for entry in model.target_entries if not accented.isdisjoint(entry)]
        starts = [
            entry[place:] for entry in entries for place, letter in enumerate(entry) if letter in accented
        ]
        self._runs = sorted({start[:size] for start in starts for size in _RUN_LENGTHS if len(start) >= size})

    def restore(self, texts: tf.Tensor, sources: tf.RaggedTensor, options: Options) -> tf.Tensor:
        """All are [texts]. An UNKNOWN_CHARACTER stays where no letter can stand."""
        parts, owners, is_unknown = split_at(texts, UNKNOWN_CHARACTER)
        offsets = sum_before(tf.strings.length(parts), owners)
        is_few = count_each(tf.boolean_mask(owners, is_unknown), tf.size(texts)) <= _MOST_IN_ONE_TEXT
        # A letter goes on with small letters, or ends a word, or is one of its own, as the French À.
        may_be_letter = matches(following(parts), r"(?:\p{Ll}|[\s.,;:!?'’-]).*") | matches(
            previous(parts), r".*\pL"
        )
        places = true_indices(is_unknown & may_be_letter & tf.gather(is_few, owners))
        rows, offsets, after = take_rows((owners, offsets, following(parts)), places)
        before = tf.strings.substr(tf.gather(texts, rows), tf.zeros_like(offsets), offsets)
        after = tf.strings.regex_replace(after, r"(?s)^(\S*\s*\S*).*", r"\1")  # to the end of the next word

        kinds = tf.where(matches(before, r"\PL*|.*[.!?] \PL*"), _STARTS_SENTENCE, _STARTS_WORD)
        kinds = tf.where(matches(before, r".*\pL"), _IN_WORD, kinds)
        kinds = tf.where(matches(before, r".*\p{Lu}\pL*"), _IN_NAME, kinds)
        languages = find_last(tf.constant(self._codes, tf.string), tf.gather(options.target_lang, rows)) + 1
        spellings, letters = tf.unstack(tf.gather(self._table, len(_PLACES) * languages + kinds), axis=2)
        is_alone = (kinds < _IN_WORD) & ~matches(after, r"\pL.*")
        fits = ~is_alone[:, None] | matches(letters, _WORDS)
        spellings, letters = (tf.where(fits, each, "") for each in (spellings, letters))

        tried = tf.where(spellings != "")  # [trials, 2]: the place, and the choice
        trials = tf.gather_nd(before[:, None] + spellings + after[:, None], tried)
        asked = tf.gather(rows, tried[:, 0])
        pairs = self._scorer.pair(tf.gather(sources, asked), trials, options.of_rows(asked), ends=False)
        scores = tf.fill(tf.shape(spellings), tf.float32.min)
        scores = tf.tensor_scatter_nd_update(scores, tried, self._scorer.log_probs(pairs))
        scores += self._familiarity(spellings + after[:, None])
        best = tf.gather(letters, tf.argmax(scores, axis=1), batch_dims=1)
        return join(
            put_rows(parts, places, tf.where(best == "", UNKNOWN_CHARACTER, best)), owners, tf.size(texts)
        )

    def _familiarity(self, texts: tf.Tensor) -> tf.Tensor:
        """For each of the texts [places, choices], how many of its starts the vocabulary's entries hold."""
        starts = tf.stack(
            [tf.strings.substr(texts, 0, size, unit="UTF8_CHAR") for size in _RUN_LENGTHS], axis=2
        )
        is_held = find_last(tf.constant(self._runs, tf.string), tf.reshape(starts, [-1])) >= 0
        is_new = tf.strings.length(starts, "UTF8_CHAR") == list(_RUN_LENGTHS)
        return tf.math.count_nonzero(tf.reshape(is_held, tf.shape(starts)) & is_new, axis=2, dtype=tf.float32)


def _choices(own: str, known: set[str]) -> list[dict[str, str]]:
    """For each kind of place, the letters that the vocabulary lacks, by their nearest spelling in it."""

    def by_spelling(letters: str) -> dict[str, str]:
        found: dict[str, str] = {}
        for letter in (each for each in letters if each not in known):
            small = letter.lower()
            bare = _WITHOUT_ACCENT.get(small, unicodedata.normalize("NFD", small)[0])
            if nearest := next((each for each in (small, bare) if each in known), None):
                found.setdefault(nearest, letter)
        return found

    initials, inside = own.partition("-")[0] or _IN_NAMES, own.replace("-", "")
    return [
        by_spelling(initials.upper()),
        by_spelling(initials + initials.upper()),
        by_spelling(inside) or by_spelling(_IN_NAMES),
        by_spelling(inside + _IN_NAMES),
    ]
