"""Continues a flat batch of prompts with a language model.

An answer can be made in several calls, to any replica: each reads the prompt and the tokens so far again.
"""

from typing import NamedTuple

import tensorflow as tf

from t2x.exporter.decode.decoder import Decoder
from t2x.exporter.decode.output_text import Writer
from t2x.exporter.model.model import Model
from t2x.exporter.model.options import Options
from t2x.exporter.model.source_reader import Source, word_ids
from t2x.exporter.ops.ragged import all_but_last, enclose, joined_rows, keep_values, padded_in_front
from t2x.exporter.ops.tracing import row_lengths
from t2x.exporter.search.state import NO_TOKEN, NOWHERE


class Continued(NamedTuple):
    """Each answer as far as it has come. All are [rows]."""

    ids: tf.RaggedTensor  # without the end token
    texts: tf.Tensor
    gaps: tf.Tensor  # what parts the prompt's text from the answer's
    token_counts: tf.Tensor  # with the end token
    ended: tf.Tensor  # by the end token or a stop text
    errors: tf.Tensor


class Continuer:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._decoder = Decoder(model, slots=1)
        rules = model.spec.rules
        # Each call would have a first and a last step of its own, and ids alone carry no word features.
        has_special_steps = model.languages.forces_first or rules.forces_end or rules.scores_past_limit
        self.can_pause = not (has_special_steps or model.spec.source_features)

    def extend(
        self, prompts: Source, so_far: tf.RaggedTensor, steps: tf.Tensor, options: Options
    ) -> Continued:
        """Adds up to `steps` [rows] tokens to the ids `so_far`, which must be none unless it `can_pause`."""
        model = self._model
        # The start id stands in for an empty prompt, in the later calls too.
        stand_ins = tf.where(row_lengths(prompts.ids) == 0, model.spec.rules.start_id, NO_TOKEN)
        words = enclose(word_ids(prompts.ids), start=[stand_ins])
        words = joined_rows(keep_values(words, words.values != NO_TOKEN), so_far)
        # The search starts from the last token. Even a batch without rows needs a column for it.
        history = tf.pad(padded_in_front(words, NO_TOKEN), [[0, 0], [1, 0]], constant_values=NO_TOKEN)
        source = all_but_last(words if self.can_pause else prompts.ids)
        job = self._decoder.job(source, options, history, steps, steps_before=row_lengths(so_far))
        found = self._decoder.decode(job)

        answers = joined_rows(so_far, found.ids)
        found = found._replace(ids=answers, places=tf.fill(tf.shape(answers.values), NOWHERE))
        written = Writer(model, prompts, options, job, found).write()
        prompt_ends = tf.gather(history, tf.shape(history)[1] - 1 - row_lengths(so_far), batch_dims=1)
        return Continued(
            ids=answers,
            texts=written.texts[:, 0],
            gaps=model.writer.gaps(prompts.texts, prompt_ends, answers),
            token_counts=row_lengths(answers) + tf.cast(found.ended[:, 0], tf.int32),
            ended=written.ended[:, 0],
            errors=self._decoder.errors(job, found),
        )
