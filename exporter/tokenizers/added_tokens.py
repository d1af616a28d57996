"""Transformers' added tokens: text that is one token wherever it stands."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import tensorflow as tf

from t2x.exporter.ops.ragged import enclose, keep_values, regrouped, row_ids, split_at_byte
from t2x.exporter.ops.strings import join_rows, lookup_table
from t2x.exporter.ops.vectors import starts_run

# Unicode's White_Space property.
WHITESPACE = (
    "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000"
    "\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
)
CUT = b"\xff"  # marks where to split; no UTF-8 text holds this byte
PLAIN = b"\xfe"  # nor this one; inside the spelling of an added token, it makes that ordinary text
ABSENT = -1


@dataclass(frozen=True, kw_only=True)
class AddedTokens:
    ids: Mapping[str, int] = field(default_factory=dict)
    hidden_ids: frozenset[int] = frozenset()  # left out of decoded text
    control_ids: frozenset[int] = frozenset()  # the tokenizer's own, as against those of a fine-tune
    strip_before: frozenset[str] = frozenset()  # tokens that swallow the whitespace before them
    strip_after: frozenset[str] = frozenset()

    def entries(self, ordinary: Mapping[int, str]) -> tuple[str, ...]:
        """Each id's token, as the vocabulary spells it."""
        texts = {**ordinary, **{id_: text for text, id_ in self.ids.items()}}
        return tuple(texts.get(id_, "") for id_ in range(max(texts) + 1))

    def decoded(self, ordinary: Mapping[int, bytes]) -> list[bytes]:
        """The decoded text of each id."""
        texts = {**ordinary, **{id_: text.encode() for text, id_ in self.ids.items()}}
        return [b"" if id_ in self.hidden_ids else texts.get(id_, b"") for id_ in range(max(texts) + 1)]


class AddedTokenFinder(tf.Module):
    def __init__(self, added: AddedTokens, separators: str = "") -> None:
        """Text is also parted at the characters in `separators`, which are dropped."""
        super().__init__()
        space = f"[{literal(WHITESPACE)}]+"
        self._rewrites = [
            (shape.format(space=space, tokens=_any_of(tokens)), rb"\1")
            for shape, tokens in (
                ("{space}({tokens})", added.strip_before),
                ("({tokens}){space}", added.strip_after),
            )
            if tokens
        ]
        boundary = f"({_any_of(frozenset(added.ids))})" + (f"|[{literal(separators)}]+" if separators else "")
        self._rewrites.append((boundary, CUT + rb"\1" + CUT))
        # A table cannot be empty, and the empty text is never a part.
        self._ids = lookup_table({"": ABSENT, **added.ids}, ABSENT)

    def tokenize(self, text: tf.Tensor, ordinary: Callable[[tf.Tensor], tf.RaggedTensor]) -> tf.RaggedTensor:
        """`ordinary` gives the ids of the text between added tokens; ABSENT ones are dropped."""
        return self.around_tokens(text, lambda parts, _: ordinary(join_rows(split_at_byte(parts, PLAIN))))

    def around_tokens(
        self, text: tf.Tensor, between: Callable[[tf.Tensor, tf.Tensor], tf.RaggedTensor]
    ) -> tf.RaggedTensor:
        """As `tokenize`, but `between` gets parts that still hold PLAIN, and which of them open their row."""
        for pattern, rewrite in self._rewrites:
            text = tf.strings.regex_replace(text, pattern, rewrite)
        parts = split_at_byte(text, CUT)
        added_ids = self._ids.lookup(parts.values)
        ids = between(tf.where(added_ids == ABSENT, parts.values, ""), starts_run(row_ids(parts)))
        ids = enclose(ids, end=[added_ids])
        return regrouped(keep_values(ids, ids.values != ABSENT), parts)


def literal(text: Sequence[str]) -> str:
    """An RE2 pattern that matches exactly `text`."""
    return re.sub(r"[^0-9A-Za-z_<>]", lambda match: f"\\x{{{ord(match[0]):x}}}", "".join(text))


def _any_of(tokens: frozenset[str]) -> str:
    # Longest first, because the first alternative that matches wins. With none, a pattern that never matches.
    ordered = sorted(tokens, key=lambda token: (-len(token), token))
    return "|".join(map(literal, ordered)) or r"[^\x00-\x{10ffff}]"
