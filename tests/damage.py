"""Strategies that damage a sound input: its bytes, its words, or one value in its structure."""

import copy
import re

from hypothesis import strategies as st

_EDGE_BYTES = [
    b"\0",
    b"\xff",
    b"\x80",
    b"\xff\xff\xff\x7f",
    b"\xff" * 8,
    b"\0" * 4,
    b"\1\0\0\0",
    b"\n",
    b"\r",
]
_ODD_TEXTS = [
    "",
    " ",
    "\0",
    "\ud800",
    "..",
    "/",
    "~nobody-here",
    "a" * 5000,
    "é",
    "²",
    "(",
    "{",
    "*",
    "-1",
    "1e999",
]
_ODD_WORDS = [
    *_ODD_TEXTS,
    "9" * 5000,
    "[" * 5000,
    "{a:" * 2000,
    "null",
    "true",
    "0",
    "1.5",
    '"',
    "\\",
    "!!set",
    "&a [*a]",
]

LEAVES = st.sampled_from(
    [None, True, False, 0, 1, -1, 2, 3, 1000, 2**31, 2**64, 10**400, 0.5, 1e300, float("nan"), *_ODD_TEXTS]
)
VALUES = st.one_of(
    LEAVES,
    LEAVES,
    st.lists(LEAVES, max_size=2),
    st.sampled_from([[[]], [{}], [[0, 0]], {}, {"a": None}, {"0": {}}]),
)


def _places(size):
    """Even over the whole range; `st.integers` prefers small numbers."""
    return st.randoms(use_true_random=True).map(lambda random: random.randrange(size))


@st.composite
def damaged_bytes(draw, content):
    for _ in range(draw(st.integers(1, 3))):
        place = draw(_places(len(content) + 1))
        new = draw(st.binary(max_size=2) | st.sampled_from(_EDGE_BYTES))
        removed = draw(st.sampled_from([len(new)] * 6 + [0, 1, 9, len(content)]))
        content = content[:place] + new + content[place + removed :]
    return content


@st.composite
def damaged_words(draw, content):
    parts = re.split(rb"([\w./-]+)", content)
    odd = st.sampled_from(_ODD_WORDS).map(lambda word: word.encode(errors="backslashreplace"))
    parts[draw(_places(len(parts)))] = draw(odd | _places(len(parts)).map(parts.__getitem__))
    return b"".join(parts)


@st.composite
def damaged_json(draw, document, new_keys=()):
    """One value is replaced or removed, or one of `new_keys` is added at the top."""
    holder = document = copy.deepcopy(document)
    if new_keys and draw(st.booleans()):
        return document | {draw(st.sampled_from(new_keys)): draw(VALUES)}
    while True:
        keys = list(holder) if isinstance(holder, dict) else range(len(holder))
        if not keys:
            return draw(VALUES)
        key = keys[draw(_places(len(keys)))]
        if not (isinstance(holder[key], dict | list) and holder[key] and draw(st.integers(0, 4))):
            break
        holder = holder[key]
    if draw(st.integers(0, 5)):
        holder[key] = draw(VALUES)
    else:
        del holder[key]
    return document
