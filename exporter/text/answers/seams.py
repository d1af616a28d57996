"""A model makes a sentence of each piece that it is given. This makes the pieces of one read as one again."""

import tensorflow as tf

from t2x.exporter.ops.strings import matches, recase_initial, remove
from t2x.exporter.ops.vectors import following, previous, starts_run

# A longer first word may be a name or a German noun, and a shorter last one an abbreviation.
_FIRST_WORD = r"\p{Lu}\p{Ll}{0,2}[ ,'’].*\p{Ll}.*"
_LAST_WORD = r".*\p{Ll}{4}\."


def mend_seams(answers: tf.Tensor, sources: tf.Tensor, gaps: tf.Tensor, owners: tf.Tensor) -> tf.Tensor:
    """The answers [pieces, slots]. The others are [pieces], and each gap comes before its piece."""
    is_open = matches(sources, r".*[\pL\pN,;:]")
    continues = previous(is_open) & (gaps == " ") & ~starts_run(owners) & matches(sources, r"\p{Ll}.*")

    def mend() -> tf.Tensor:
        marks = remove(sources, r"(?s).*[^,;:]")[:, None]
        stops_early = following(continues)[:, None] & matches(answers, _LAST_WORD)
        texts = tf.where(stops_early, remove(answers, r"\.$") + marks, answers)
        starts_anew = continues[:, None] & matches(texts, _FIRST_WORD) & ~matches(texts, "I[ '’].*|Sie .*")
        return tf.where(starts_anew, recase_initial(texts, tf.strings.lower), texts)

    return tf.cond(tf.reduce_any(continues), mend, lambda: answers)
