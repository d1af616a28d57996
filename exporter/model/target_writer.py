"""Between the ids of the target vocabulary and text."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from t2x.exporter.model.options import Options
from t2x.exporter.model.source_reader import Source, read_tokens
from t2x.exporter.model.vocabulary import Vocabulary
from t2x.exporter.ops.ragged import enclose, row_ids
from t2x.exporter.ops.splice import splice
from t2x.exporter.ops.strings import find_last, owned
from t2x.exporter.ops.tracing import row_lengths
from t2x.exporter.spec import ModelSpec
from t2x.exporter.tokenizers.opennmt.settings import FEATURE_MARK, PLACEHOLDER_CLOSE, PLACEHOLDER_OPEN
from t2x.exporter.tokenizers.opennmt.tokenizer import OpenNmtTokenizer
from t2x.exporter.tokenizers.opennmt.tokens import word_of

UNKNOWN_CHARACTER = "\ufffd"


class Draft(NamedTuple):
    """Outputs on their way to text. All but the ids are [all tokens]."""

    ids: tf.RaggedTensor
    rows: tf.Tensor  # the source of each token
    replacements: tf.Tensor  # what stands in a token's place, or the empty string
    features: tf.Tensor  # [all tokens, features]
    spans: tf.Tensor  # where this is n > 0, the term takes the place of the next n tokens
    terms: tf.Tensor


# Takes the source tokens' texts, and the one that each output token asks for. Returns the copies.
Copy = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]


class TargetWriter:
    """For a tokenizer that goes straight from ids to text."""

    def __init__(self, spec: ModelSpec, vocabulary: Vocabulary) -> None:
        self._spec = spec
        self._vocabulary = vocabulary
        self._tokenizer = vocabulary.tokenizer

    def text_ids(self, texts: tf.Tensor, options: Options) -> tf.RaggedTensor:
        return self._tokenizer.tokenize(texts)

    def fill_placeholders(self, draft: Draft, source: Source, copy: Copy) -> Draft:
        """With the value that each placeholder has in the source among the replacements."""
        return draft

    def write(self, draft: Draft) -> tf.Tensor:
        spans, terms = tf.where(draft.replacements != "", 1, draft.spans), draft.terms + draft.replacements
        vocabulary, ids = self._vocabulary, draft.ids
        if vocabulary.hides_unknown:
            # Some tokenizers would drop the space before a token that has no text.
            ids = ids.with_values(tf.where(draft.replacements == "", ids.values, vocabulary.some_letter))
        some_word = tf.constant(vocabulary.some_word, tf.int32)
        return splice(self._tokenizer.detokenize, ids, spans, terms, some_word)

    def gaps(self, prompts: tf.Tensor, last_ids: tf.Tensor, added: tf.RaggedTensor) -> tf.Tensor:
        """What parts each prompt from the text of the ids that continue it."""
        vocabulary = self._vocabulary
        if vocabulary.word_lead:
            return tf.fill(tf.shape(prompts), "")
        # This tokenizer starts a text as it starts any word, so it drops the first space of what it decodes.
        with tf.init_scope():
            word_size = len(self._tokenizer.detokenize(tf.ragged.constant([vocabulary.some_word]))[0].numpy())
        alone, after_word = (
            tf.strings.length(self._tokenizer.detokenize(ids))
            for ids in (added, enclose(added, start=vocabulary.some_word))
        )
        return tf.where((after_word > word_size + alone) & (prompts != ""), " ", "")

    def feature_labels(self, features: tf.Tensor) -> list[tf.Tensor]:
        """From ids [tokens, features], strings [tokens] for each feature."""
        return [tf.gather(labels, features[:, n]) for n, labels in enumerate(self._spec.target_features)]


class OpenNmtWriter(TargetWriter):
    """Its tokens are strings with features and placeholders. They carry no spaces, only joiners."""

    _tokenizer: OpenNmtTokenizer

    def text_ids(self, texts: tf.Tensor, options: Options) -> tf.RaggedTensor:
        return self._tokenizer.to_ids(read_tokens(self._tokenizer, texts, options.pretokenized))

    def fill_placeholders(self, draft: Draft, source: Source, copy: Copy) -> Draft:
        if not source.spelled:
            return draft
        tokens, values = source.spelled
        words, keys = self._words(draft), owned(row_ids(tokens), word_of(tokens.values))
        values = copy(values.values, find_last(keys, owned(draft.rows, words)))
        # The joiners stay, on either side of the value.
        front = tf.strings.regex_replace(words, f"(?s){PLACEHOLDER_OPEN}.*", "")
        back = tf.strings.regex_replace(words, f"(?s).*{PLACEHOLDER_CLOSE}", "")
        filled = front + self._tokenizer.unescape(values) + back
        return draft._replace(replacements=tf.where(values == "", draft.replacements, filled))

    def write(self, draft: Draft) -> tf.Tensor:
        tokens = tf.strings.join([self._words(draft), *self.feature_labels(draft.features)], FEATURE_MARK)
        return splice(
            self._tokenizer.join,
            draft.ids.with_values(tokens),
            draft.spans,
            draft.terms,
            tf.constant(["a"]),
        )

    def gaps(self, prompts: tf.Tensor, last_ids: tf.Tensor, added: tf.RaggedTensor) -> tf.Tensor:
        pairs = tf.RaggedTensor.from_tensor(tf.stack([last_ids, added.to_tensor(shape=[None, 1])[:, 0]], 1))
        spaced = tf.strings.regex_full_match(self._tokenizer.detokenize(pairs), ".* .*")
        ends_in_word = tf.strings.regex_full_match(prompts, r"(?s).*\S")
        return tf.where(spaced & ends_in_word & (row_lengths(added) > 0), " ", "")

    def _words(self, draft: Draft) -> tf.Tensor:
        return tf.where(
            draft.replacements == "", self._vocabulary.spell(draft.ids.values), draft.replacements
        )
