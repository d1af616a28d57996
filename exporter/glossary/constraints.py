"""The phrases that each output must hold: from the glossary, the phrase table and the placeholders."""

from typing import NamedTuple

import tensorflow as tf

from t2x.exporter.decode.phrase_check import cannot_overlap
from t2x.exporter.decode.requirements import NO_PHRASE, Requirements, no_requirements
from t2x.exporter.glossary.in_source import Glossed, put_terms_in
from t2x.exporter.glossary.terms import Terms, find_in_phrase_table, row_totals
from t2x.exporter.model.model import Model
from t2x.exporter.model.options import Options
from t2x.exporter.model.source_reader import VALUE_MARK, Source
from t2x.exporter.ops.ragged import row_ids, split_at_byte
from t2x.exporter.ops.row_errors import error_where, first_error
from t2x.exporter.ops.strings import find_last, or_blank, owned
from t2x.exporter.ops.tracing import row_lengths, take_rows, true_indices
from t2x.exporter.ops.vectors import as_int, count_each
from t2x.exporter.ops.words import WORD_CHARACTER
from t2x.exporter.search.grid import MOST_REQUIRED_TOKENS
from t2x.exporter.search.state import NOWHERE, Phrases
from t2x.exporter.tokenizers.opennmt.settings import PLACEHOLDER_CLOSE, PLACEHOLDER_OPEN
from t2x.exporter.tokenizers.opennmt.tokenizer import OpenNmtTokenizer
from t2x.exporter.tokenizers.opennmt.tokens import holds_placeholder, word_of


class _Wanted(NamedTuple):
    """Phrases in any order. All are [phrases]."""

    rows: tf.Tensor
    ids: tf.RaggedTensor
    spellings: tf.Tensor
    limited: tf.Tensor
    # What each counts toward its row's limits. Past them, its ids and spelling are left out.
    tokens: tf.Tensor
    bytes: tf.Tensor


# One unknown token can stand for any amount of text, which the output then spells out.
_MOST_REQUIRED_BYTES = 4096


def read_with_requirements(
    model: Model, texts: tf.Tensor, options: Options, long_texts: tf.Tensor
) -> tuple[Source, Requirements]:
    has_glossary = options.glossary_number > 0
    glossed = tf.cond(
        tf.reduce_any(has_glossary),
        lambda: put_terms_in(model.source, texts, options, long_texts),
        lambda: Glossed.without_terms(texts),
    )
    source = model.reader(glossed.texts, options)
    return source, tf.cond(
        tf.reduce_any(options.lexical_constraints | options.placeholder_constraints | has_glossary),
        lambda: _gather(model, source, glossed, options),
        lambda: no_requirements(tf.size(texts)),
    )


def _gather(model: Model, source: Source, glossed: Glossed, options: Options) -> Requirements:
    texts, glossary = tf.where(source.errors == "", source.texts, ""), glossed.terms
    terms = [glossary]
    if model.aids.terms:
        terms.append(find_in_phrase_table(model.aids, tf.where(options.lexical_constraints, texts, "")))
    wanted = [_of_terms(model, each, options) for each in terms]
    if source.spelled:
        wanted.append(_of_tokens(model, source.spelled.tokens, options))
    else:
        wanted.append(_of_spelled_placeholders(model, tf.where(options.placeholder_constraints, texts, "")))
    joined = _Wanted(*(tf.concat(parts, 0) for parts in zip(*wanted, strict=True)))

    batch = tf.size(texts)
    counts, sizes = (row_totals(each, joined.rows, batch) for each in (joined.tokens, joined.bytes))
    errors = first_error(
        glossed.errors,
        error_where(
            counts > MOST_REQUIRED_TOKENS,
            "The constraints and glossary terms of one sentence come to ",
            counts,
            f" tokens, but the limit is {MOST_REQUIRED_TOKENS}; require fewer, or split the sentence.",
        ),
        error_where(
            sizes > _MOST_REQUIRED_BYTES,
            "The glossary terms of one sentence come to ",
            sizes,
            f" bytes, but the limit is {_MOST_REQUIRED_BYTES}; require fewer, or split the sentence.",
        ),
        error_where(
            (counts > 0) & (options.temperature > 0),
            "The row asks for sampling and for constraints or terms, which need a search; leave out one.",
        ),
    )
    kept = true_indices(tf.gather(errors == "", joined.rows) & (row_lengths(joined.ids) > 0))
    in_order = tf.gather(kept, tf.argsort(tf.gather(joined.rows, kept), stable=True))
    phrases, spellings = _lay_out(take_rows(joined, in_order), batch)
    has_terms = count_each(glossary.rows, batch) > 0
    hinted = has_terms & ~options.untouched & tf.reduce_all(spellings == "", axis=1) & cannot_overlap(phrases)
    return Requirements(phrases, spellings, ~has_terms & model.spec.rules.constrains_tokens, hinted, errors)


def _tokenized(model: Model, terms: tf.Tensor, opens_text: tf.Tensor | bool = False) -> tf.RaggedTensor:
    # Some tokenizers imply the space between two words, but none the one before a sign.
    starts_as_word = tf.strings.regex_full_match(terms, f"(?s){WORD_CHARACTER}.*")
    leads = tf.where(opens_text, "", tf.where(starts_as_word, model.target.word_lead, " "))
    return model.target_tokenizer.tokenize(leads + terms)


def _of_terms(model: Model, terms: Terms, options: Options) -> _Wanted:
    # Each translation twice: as it stands inside a text, and then as it opens one.
    count = tf.size(terms.texts)
    terms = terms._replace(
        texts=tf.tile(terms.texts, [2]), numbers=terms.numbers + count * as_int(terms.opens_text)
    )
    ids = _tokenized(model, terms.texts, tf.range(2 * count) >= count)
    # Unknown characters and case are lost on the way through the vocabulary, and features are predicted.
    exact = tf.strings.strip(model.target_tokenizer.detokenize(ids)) == terms.texts
    exact &= not model.spec.target_features
    # Some tokenizers would glue the next word to a term that ends in a sign.
    exact &= tf.strings.regex_full_match(terms.texts, r"(?s).*[\pL\pN]")
    limited = tf.gather(options.limit_lexical_constraints, terms.rows)
    tokens, sizes = take_rows((row_lengths(ids), tf.strings.length(terms.texts)), terms.numbers)
    batch = tf.size(options.temperature)
    fits = row_totals(tokens, terms.rows, batch) <= MOST_REQUIRED_TOKENS
    fits &= row_totals(sizes, terms.rows, batch) <= _MOST_REQUIRED_BYTES
    numbers = tf.where(tf.gather(fits, terms.rows), terms.numbers, -1)
    # With an empty phrase in front, for the terms that are left out.
    ids = tf.RaggedTensor.from_row_splits(ids.values, tf.pad(ids.row_splits, [[1, 0]]), validate=False)
    spellings = or_blank(tf.where(exact, "", terms.texts), numbers)
    return _Wanted(terms.rows, tf.gather(ids, numbers + 1), spellings, limited, tokens, sizes)


def _of_spelled_placeholders(model: Model, texts: tf.Tensor) -> _Wanted:
    """For a vocabulary without placeholders, each is a term that stands for its value."""
    placeholder = f"{PLACEHOLDER_OPEN}[^{PLACEHOLDER_OPEN}{PLACEHOLDER_CLOSE}\n]*{PLACEHOLDER_CLOSE}"
    found = split_at_byte(tf.strings.regex_replace(texts, f"(?s).*?({placeholder})|.+", "\\1\n"), "\n")
    values = tf.strings.regex_replace(found.values, f"^[^{VALUE_MARK}]*{VALUE_MARK}(.+).$", r"\1")
    rows = tf.cast(row_ids(found), tf.int32)
    ids = _tokenized(model, found.values)
    return _Wanted(rows, ids, values, tf.ones_like(rows, tf.bool), row_lengths(ids), tf.zeros_like(rows))


def _of_tokens(model: Model, tokens: tf.RaggedTensor, options: Options) -> _Wanted:
    """Single tokens of the target vocabulary: each distinct placeholder, and Lua's phrase table entries."""
    words, rows = word_of(tokens.values), tf.cast(row_ids(tokens), tf.int32)
    keys = owned(rows, words)
    is_placeholder = holds_placeholder(words) & tf.gather(options.placeholder_constraints, rows)
    targets = tf.where(is_placeholder & (find_last(keys, keys) == tf.range(tf.size(keys))), words, "")
    if model.aids.phrase_table and not model.aids.terms:
        is_lexical = tf.gather(options.lexical_constraints, rows) & ~is_placeholder
        targets = tf.where(is_lexical, model.aids.phrase_table.lookup(words), targets)
    assert isinstance(model.target_tokenizer, OpenNmtTokenizer)
    ids = model.target_tokenizer.to_ids(tokens.with_values(targets)).values
    found = true_indices((targets != "") & (ids != model.target.unknown_id))
    rows, ids = take_rows((rows, ids), found)
    return _Wanted(
        rows,
        tf.RaggedTensor.from_row_lengths(ids, tf.ones_like(ids, tf.int64), validate=False),
        tf.fill(tf.shape(rows), ""),
        tf.gather(options.limit_lexical_constraints, rows),
        tf.ones_like(rows),
        tf.zeros_like(rows),
    )


def _lay_out(wanted: _Wanted, batch: tf.Tensor) -> tuple[Phrases, tf.Tensor]:
    """From phrases in the order of their rows, the `Phrases` and `Requirements.spellings`."""
    lengths, phrase = row_lengths(wanted.ids), row_ids(wanted.ids)
    rows = tf.gather(wanted.rows, phrase)
    counts = tf.math.unsorted_segment_sum(lengths, wanted.rows, batch)
    row_starts = tf.cumsum(counts, exclusive=True)
    place = tf.range(tf.size(rows)) - tf.gather(row_starts, rows)
    first = tf.cumsum(lengths, exclusive=True) - tf.gather(row_starts, wanted.rows)
    last = first + lengths - 1

    # A stable sort brings equal phrases of a row together, in their order.
    spelled = tf.strings.unsorted_segment_join(
        tf.strings.as_string(wanted.ids.values), phrase, tf.size(lengths), " "
    )
    kinds = tf.unique(owned(wanted.rows, spelled)).idx
    order = tf.argsort(kinds, stable=True)
    sorted_kinds = tf.pad(tf.gather(kinds, order), [[1, 1]], constant_values=-1)
    repeats = sorted_kinds[1:] == sorted_kinds[:-1]
    after = tf.where(repeats[:-1], tf.pad(tf.gather(last, order), [[1, 0]])[:-1], NOWHERE)
    after, final = take_rows((after, ~repeats[1:]), tf.math.invert_permutation(order))

    first, last, after, final, limited, spellings = take_rows(
        (first, last, after, final, wanted.limited, wanted.spellings), phrase
    )
    flat = Phrases(wanted.ids.values, first, last, tf.where(place == first, after, place - 1), final, limited)
    shape, places = [batch, tf.reduce_max(counts) + 1], tf.stack([rows, place], axis=1)

    def padded(values: tf.Tensor, padding: object) -> tf.Tensor:
        return tf.tensor_scatter_nd_update(tf.fill(shape, padding), places, values)

    return Phrases(*map(padded, flat, NO_PHRASE)), padded(tf.where(place == first, spellings, ""), "")
