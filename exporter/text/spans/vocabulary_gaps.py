"""Finds the words and signs that would not come through a model's vocabulary, by asking its tokenizer."""

from itertools import compress

import tensorflow as tf

from t2x.exporter.ops.ragged import any_in_row
from t2x.exporter.ops.strings import matches, remove
from t2x.exporter.ops.tracing import row_lengths
from t2x.exporter.ops.words import LINE_END, UNSPACED
from t2x.exporter.text.characters import ALPHABETIC, FORMULA_STEM, Kind
from t2x.exporter.text.spans.pieces import Pieces, find_spans, kinds_by_pattern
from t2x.exporter.tokenizers.base import Tokenizer

_RARE_LETTER = "\U00010280"  # Lycian
_NO_WORD = "tsenortia"
# Everyday punctuation always goes to the model, which writes the target language's own in its place. So do
# the joiners and the zero-width space, with which some scripts are spelled.
_EVERYDAY = (
    r"""A-Za-z\d.,;:!?'"()\-/%$“”‘’„«»–—…،؛؟।、。，：；！？（）｟｠￨￭"""
    rf" \t{LINE_END}\x{{200B}}-\x{{200D}}"
)
# Each ASCII sign, and then the everyday signs that are like it.
_LIKE_ASCII = (",،、，", ".।。…", ";؛；", ":：", "?؟？", "!！", "(（", ")）", '"“”„«»', "'‘’", "-–—")
_INDICES = r"ªº\p{No}\x{2B0}-\x{2B8}\x{1D2C}-\x{1DBF}\x{2070}-\x{209F}"  # raised, lowered, and fractions
_KINDS: dict[int, str] = {
    Kind.WORD: r".*[\pL\d].*",
    Kind.BLANK: r"\p{Zs}",
    Kind.OPEN: r"[^\P{Ps}{\[‚]",
    Kind.CLOSE: r"[^\P{Pe}}\]]",
}

_SOFT_HYPHEN = r"\x{AD}|&shy;|&#0*173;|&#[xX]0*[aA][dD];"
_ZERO_WIDTH = r"[\x{200B}\x{200C}\x{2060}\x{FEFF}]|&(?:zwnj|ZeroWidthSpace|NoBreak|#8203|#8288|#[xX]200[bB]);"


def round_trip(tokenizer: Tokenizer, text: str) -> str:
    """Runs at export time."""
    return tokenizer.detokenize(tokenizer.tokenize(tf.constant([text])))[0].numpy().decode(errors="replace")


def mend_words(texts: tf.Tensor) -> tf.Tensor:
    """Takes out the hints for line breaking, which are invisible but would split a word for the model."""
    hints = rf"(\pL)(?:{_SOFT_HYPHEN})+|([{ALPHABETIC}])(?:{_ZERO_WIDTH})+"
    return tf.strings.regex_replace(
        tf.strings.regex_replace(texts, hints, r"\1\2"), rf"([{ALPHABETIC}])[\x{{2010}}\x{{2011}}]", r"\1-"
    )


class _Probe:
    """What one tokenizer does with text that it has no entry for."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        rare, no_word = tokenizer.tokenize(tf.constant([_RARE_LETTER, _NO_WORD])).to_list()
        self._spells_anything = _RARE_LETTER in round_trip(tokenizer, _RARE_LETTER)
        self._unknown_id = rare[-1] if rare else -1
        self.has_whole_words = no_word == [self._unknown_id]

    def is_unknown(self, texts: tf.Tensor) -> tf.Tensor:
        ids = self._tokenizer.tokenize(texts)
        return any_in_row(ids.values == self._unknown_id, ids) & (not self._spells_anything)

    def loses(self, texts: tf.Tensor) -> tf.Tensor:
        """A word may lose its case or its accents, and a space its width. Signs must come back the same."""
        ids = self._tokenizer.tokenize(texts)
        back, given = (
            tf.strings.lower(remove(each, " ")) for each in (self._tokenizer.detokenize(ids), texts)
        )
        is_word = matches(texts, rf"(?:[^\PL{_INDICES}]|[\pM\d])+")
        changed = tf.where(is_word, row_lengths(ids) == 0, (back != given) & ~matches(texts, r"\p{Zs}"))
        if not self._spells_anything:
            return changed | any_in_row(ids.values == self._unknown_id, ids)
        # A character that takes more tokens than it has bytes is being spelled out as an escape.
        characters = tf.strings.unicode_split(texts, "UTF-8")
        distinct, numbers = tf.unique(characters.values)
        spelled = row_lengths(self._tokenizer.tokenize(distinct)) > tf.maximum(tf.strings.length(distinct), 2)
        spelled &= ~matches(distinct, f"[{_EVERYDAY}]")
        return changed | any_in_row(tf.gather(spelled, numbers), characters)


def lacking_punctuation(tokenizer: Tokenizer) -> dict[str, str]:
    """For each ASCII sign that the tokenizer has, those like it that it lacks. Runs at export time."""
    asked = list("".join(_LIKE_ASCII))
    lost = set(compress(asked, _Probe(tokenizer).is_unknown(tf.constant(asked)).numpy()))
    lacking = {signs[0]: "".join(sign for sign in signs if sign in lost) for signs in _LIKE_ASCII}
    return {plain: signs for plain, signs in lacking.items() if signs and plain not in lost}


class VocabularyGaps:
    def __init__(self, source: Tokenizer, target: Tokenizer) -> None:
        self._source = _Probe(source)
        self._target = None if target is source else _Probe(target)
        # A word is kept whole, since half a name cannot be translated. Without spaces, a character is a word.
        alone = "" if self._source.has_whole_words else UNSPACED
        letter = rf"[^\PL{alone}{_INDICES}]|[^\PM{alone}]"
        self._pattern = "|".join(
            [
                rf"(?:{FORMULA_STEM})?(?:[{_INDICES}]+(?:[A-Z][a-z]?){{0,3}})*[{_INDICES}]+(?:(?:[A-Z][a-z]?){{1,3}}\b)?",
                r"\b[A-Z][A-Za-z\d]*[™℠]",
                rf"[A-Za-z\d]*[^\PL\x00-\x7F{alone}{_INDICES}](?:{letter}|\d)*",
                rf"[A-Za-z\d]+[^\PM{alone}](?:{letter}|\d)*",
                r"[^\P{Sc}$]\d+(?:[.,]\d+)*",
                rf"[^{_EVERYDAY}]\pM*",
            ]
        )

    def find(self, pieces: Pieces) -> Pieces:
        return find_spans(pieces, self._pattern, self._classify)

    def _classify(self, candidates: tf.Tensor) -> tf.Tensor:
        distinct, numbers = tf.unique(candidates)
        lost = self._source.loses(distinct)
        if self._target:
            # Words are translated, but a symbol has to be written again.
            is_symbol = matches(distinct, rf"[^\pL\pM\d]*\pS[^\pL]*|.*[™℠{_INDICES}].*")
            lost |= is_symbol & self._target.loses(distinct)
        return tf.gather(tf.where(lost, kinds_by_pattern(distinct, _KINDS, Kind.ASIDE), Kind.TEXT), numbers)
