"""Tells a multilingual model each row's source and target language."""

from typing import Any

import tensorflow as tf

from t2x.exporter.model.chat_prompts import escaped, for_tokenizer
from t2x.exporter.model.options import Options
from t2x.exporter.ops.ragged import all_but_last, enclose, keep_values
from t2x.exporter.ops.row_errors import error_where
from t2x.exporter.search.state import NO_TOKEN
from t2x.exporter.spec import Language, ModelSpec
from t2x.exporter.tokenizers.added_tokens import AddedTokens
from t2x.exporter.tokenizers.base import Tokenizer

_MARIAN_TAG = r"(?s)\s*>>[^<>]+<<.*"


class Languages:
    def __init__(self, spec: ModelSpec) -> None:
        self._spec = spec
        self._tables = {"source_lang": spec.source_langs, "target_lang": spec.target_langs}
        forced = [
            spec.rules.forced_first_id,
            *(language.forced_first_id for language in spec.target_langs.values()),
        ]
        self.forces_first = any(token is not None for token in forced)

    def errors(self, texts: tf.Tensor, options: Options) -> tf.Tensor:
        """[batch], for the texts whose language would be left to the model."""
        if not self._spec.needs_target_lang:
            return tf.fill(tf.shape(texts), "")
        unnamed = (options.target_lang == "") & (texts != "")
        if self._given("target_lang", "source_prefix"):
            unnamed &= ~tf.strings.regex_full_match(self._spec.source_prefix + texts, _MARIAN_TAG)
        codes = list(self._spec.target_langs)
        return error_where(
            unnamed,
            f"The row names no target language, but the model writes {len(codes)}; set the option "
            f"target_lang to a code such as {codes[0]}, or export the model with --target_lang.",
        )

    def source_ids(self, tokenizer: Tokenizer, text: tf.Tensor, options: Options) -> tf.RaggedTensor:
        prefixes = self._lookup("target_lang", "source_prefix", options, self._spec.source_prefix)
        ids = tokenizer.tokenize(self._prompts(prefixes, text))
        opening, closing = (
            [self._lookup("source_lang", name, options, NO_TOKEN)] if self._given("source_lang", name) else []
            for name in ("opening_id", "closing_id")
        )
        ids = enclose(ids, [*opening, *self._spec.source_start_ids], [*self._spec.source_end_ids, *closing])
        return keep_values(ids, ids.values != NO_TOKEN) if opening or closing else ids

    def starts(self, source: tf.RaggedTensor, options: Options) -> tuple[tf.RaggedTensor, tf.Tensor]:
        """What the network reads before its first step, and that step's input [batch]."""
        if self._spec.continues_prompts:
            return all_but_last(source), tf.gather(source.values, source.row_limits() - 1)
        return source, self._lookup("target_lang", "start_id", options, self._spec.rules.start_id)

    def forced_first_ids(self, options: Options) -> tf.Tensor:
        forced = self._spec.rules.forced_first_id
        return self._lookup("target_lang", "forced_first_id", options, NO_TOKEN if forced is None else forced)

    def _prompts(self, prefixes: tf.Tensor, texts: tf.Tensor) -> tf.Tensor:
        if not self._spec.source_suffix:
            return prefixes + texts
        added: AddedTokens = getattr(self._spec.source_tokenizer, "added", AddedTokens())
        control_tokens = tuple(text for text, id_ in added.ids.items() if id_ in added.control_ids)
        return prefixes + for_tokenizer(escaped(texts, control_tokens)) + self._spec.source_suffix

    def _given(self, side: str, field: str) -> dict[str, Any]:
        values = {name: getattr(language, field) for name, language in self._tables[side].items()}
        return {name: value for name, value in values.items() if value != getattr(Language(), field)}

    def _lookup(self, side: str, field: str, options: Options, absent: Any) -> tf.Tensor:
        """That field [batch] of each row's language."""
        given = self._given(side, field)
        if not given:
            return tf.fill(tf.shape(options[side]), absent)
        numbers = tf.where(options[side][:, None] == list(given), tf.range(len(given)) + 1, 0)
        return tf.gather([absent, *given.values()], tf.reduce_max(numbers, axis=1))
