"""Each row's request options as tensors, parsed in the graph from the one table of options."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import tensorflow as tf

from t2x.exporter.model.options import Options
from t2x.exporter.ops.row_errors import error_where, first_error, quoted
from t2x.exporter.ops.tracing import take_rows, traced_once, true_indices
from t2x.exporter.ops.vectors import count_each
from t2x.exporter.request.inputs import Queries
from t2x.exporter.request.query_string import Pairs, split_queries
from t2x.exporter.request.sharing import Allowance
from t2x.exporter.tokenizers.added_tokens import CUT
from t2x.signatures.limits import Limits
from t2x.signatures.options import INSPECT_OPTIONS, OPTIONS, Option, as_texts

# Converting a malformed or very long number fails the whole call, so only these forms get that far.
_FORMS = {
    bool: "(?i:true|false|1|0)",
    int: r"-?\d{1,20}",
    float: r"-?(?:\d{1,4}(?:\.\d{0,20})?|\.\d{1,20})(?:[eE](?:\+?\d{1,2}|-\d{1,3}))?",
}
_TYPES = {bool: tf.bool, int: tf.int32, float: tf.float32, str: tf.string}
_ALL_OPTIONS = INSPECT_OPTIONS | OPTIONS
_INSPECT_ONLY = {name: option for name, option in INSPECT_OPTIONS.items() if name not in OPTIONS}
# A copy of one of these for each row, or each sentence, could take gigabytes.
_LONG_OPTIONS = ("prefix", "glossary")


class ParsedOptions(NamedTuple):
    # For a prefix or a glossary, `prefix_number` and `glossary_number` give its index in `long_texts`.
    values: Options
    given: Options  # whether the row names the option itself
    errors: tf.Tensor  # [batch]
    long_texts: tf.Tensor  # the empty text is number 0, and no other

    def within(self, allowance: Allowance) -> "ParsedOptions":
        """Each row gains the allowance's `deadline` and `lanes`, which go with it to the search."""
        columns = {name: tf.fill(tf.shape(self.errors), value) for name, value in allowance._asdict().items()}
        return self._replace(values=self.values.replace(**columns))

    def with_prefixes(self, rows: tf.Tensor) -> Options:
        """The values of these rows, with a copy of each one's `prefix`."""
        values = take_rows(self.values, rows)
        return values.replace(prefix=tf.gather(self.long_texts, values.prefix_number))


def _dtype(option: Option) -> tf.DType:
    too_wide = option.type is int and not isinstance(option.maximum, str) and option.maximum > tf.int32.max
    return tf.string if too_wide else _TYPES[option.type]


class OptionReader:
    def __init__(
        self,
        accepted: Mapping[str, Option],
        defaults: Mapping[str, Any],
        limits: Limits,
        unsupported: Mapping[str, str],
    ) -> None:
        """`unsupported` holds the error for each option that must stay off."""
        self._known = sorted(accepted)
        self._accepted = {**accepted, **_INSPECT_ONLY}
        self._all = _ALL_OPTIONS | dict(accepted)
        self._defaults = defaults
        self._limits = limits
        self._unsupported = unsupported
        self._parse_distinct = traced_once(self._parse)

    def defaults(self, batch: tf.Tensor) -> ParsedOptions:
        texts = {name: self._defaults.get(name) or "" for name in _LONG_OPTIONS}
        values = {name: self._default(option) for name, option in self._all.items() if name not in texts}
        values |= {f"{name}_number": number if texts[name] else 0 for number, name in enumerate(texts, 1)}
        return ParsedOptions(
            Options({name: tf.fill([batch], value) for name, value in values.items()}),
            Options(dict.fromkeys(self._all, tf.zeros([batch], tf.bool))),
            tf.fill([batch], ""),
            tf.constant(["", *map(str, texts.values())]),
        )

    def parse(self, queries: Queries | None, *, inspecting: bool = False) -> ParsedOptions:
        assert queries
        *per_query, long_texts = self._parse_distinct(queries.distinct, tf.constant(inspecting))
        values, given, errors = take_rows(per_query, queries.numbers)
        return ParsedOptions(values, given, errors, long_texts)

    def _default(self, option: Option) -> tf.Tensor:
        value, dtype = self._defaults.get(option.name, option.default), _dtype(option)
        if value is None:
            return tf.zeros([], dtype)
        if option.most_values > 1:
            return tf.constant(CUT.join(map(str.encode, as_texts(value))))
        return tf.constant(str(value) if dtype == tf.string else value, dtype)

    def _parse(self, queries: tf.Tensor, inspecting: tf.Tensor) -> ParsedOptions:
        batch = tf.size(queries)
        pairs = split_queries(queries)
        options = list(self._accepted.values())
        matches = pairs.names[:, None] == list(self._accepted)  # [pairs, options]
        # The last mention of an option counts. The extra column collects unknown names; 0 means no mention.
        matches = tf.concat([matches, ~tf.reduce_any(matches, axis=1, keepdims=True)], axis=1)
        numbers = tf.where(matches, tf.range(tf.size(pairs.names))[:, None] + 1, 0)
        mentions = tf.maximum(tf.math.unsorted_segment_max(numbers, pairs.rows, batch), 0)
        unknown = tf.gather(tf.concat([[""], pairs.names], 0), mentions[:, -1])
        texts = tf.unstack(
            tf.gather(tf.concat([[""], pairs.values], 0), mentions[:, :-1]), len(options), axis=1
        )
        named = tf.unstack(mentions[:, :-1] > 0, len(options), axis=1)

        defaults = self.defaults(batch)
        values, given = dict(defaults.values), dict(defaults.given)
        known = ", ".join(self._known)
        errors = [
            pairs.errors,
            error_where(
                mentions[:, -1] > 0, "There is no option ", quoted(unknown), f"; use one of {known}."
            ),
        ]
        for column, (option, text, is_named) in enumerate(zip(options, texts, named, strict=True)):
            (value, valid), key = self._convert(option, text), option.name
            if option.most_values > 1:
                value, valid = self._every_mention(option, pairs, batch)
            if key in _LONG_OPTIONS:
                value, key = (
                    tf.where(text == "", 0, mentions[:, column] + len(_LONG_OPTIONS)),
                    f"{key}_number",
                )
            given[option.name] = is_named & valid
            values[key] = tf.where(given[option.name], value, values[key])
            expected = f", but must be {option.expected(self._limits)}; correct it or leave it out."
            errors.append(error_where(is_named & ~valid, f"{option.name} is ", quoted(text), expected))
            if option.name in _INSPECT_ONLY:
                advice = " is an option of the inspect signature alone; leave it out."
                errors.append(error_where(is_named & ~inspecting, option.name + advice))
            if option.name in self._unsupported:
                errors.append(
                    error_where(given[option.name] & tf.cast(value, tf.bool), self._unsupported[option.name])
                )
        long_texts = tf.concat([defaults.long_texts, pairs.values], 0)
        return ParsedOptions(Options(values), Options(given), first_error(*errors), long_texts)

    def _every_mention(self, option: Option, pairs: Pairs, batch: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The option's texts in each query [batch], parted by CUT, and whether they are valid."""
        rows, texts = take_rows((pairs.rows, pairs.values), true_indices(pairs.names == option.name))
        longest = tf.math.unsorted_segment_max(tf.strings.length(texts), rows, batch)
        valid = (longest <= option.highest(self._limits)) & (count_each(rows, batch) <= option.most_values)
        kept = true_indices(texts != "")
        return tf.strings.unsorted_segment_join(*take_rows((texts, rows), kept), batch, CUT), valid

    def _convert(self, option: Option, text: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The option's values [batch], and which of them are valid."""
        highest = option.highest(self._limits)
        if option.choices is not None:
            return text, tf.reduce_any(text[:, None] == tf.constant(option.choices, tf.string), axis=1)
        if option.type is str:
            return text, tf.strings.length(text) <= highest
        well_formed = tf.strings.regex_full_match(text, _FORMS[option.type])
        if option.type is bool:
            return tf.strings.regex_full_match(text, "(?i:true|1)"), well_formed
        number = tf.strings.to_number(tf.where(well_formed, text, "0"), tf.float64)
        valid = well_formed & (number >= option.minimum) & (number <= float(highest))
        return text if _dtype(option) == tf.string else tf.cast(number, _dtype(option)), valid
