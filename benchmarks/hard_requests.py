"""Bad requests, and the worst that the default limits allow, with what each must get."""

import gzip
from collections.abc import Callable
from typing import Any, NamedTuple
from urllib.parse import quote

import orjson

MIB = 2**20
SENTENCE = "The house is wonderful."
SHORT = "beam_size=1&max_length=1"
ANSWER = "^answered$"
# For a request that takes longer than anyone waits. It is cancelled after a while, and shows its memory.
BUSY = "^answered$|^still working"


class Case(NamedTuple):
    name: str
    request: Callable[[], Any]  # a signature's inputs, or a whole HTTP body
    expected: str  # a pattern that the outcome must hold
    route: str = "grpc"  # or rest or gateway
    signature: str = "translate"
    model: str = "transformer"
    seconds: float = 5


def rows(sentences: list[Any], options: Any = "") -> dict[str, Any]:
    """One text of options serves all rows."""
    return {"sentence": sentences, "options": options if isinstance(options, list) else [options]}


def filled(piece: str, size: int = MIB) -> str:
    return piece * (size // len(piece.encode()))


def option(name: str, text: str) -> str:
    return f"{SHORT}&{name}={quote(text, safe=' ').replace(' ', '+')}"


def glossary(salt: int = 0) -> str:
    """Just under 64 KiB."""
    return option("glossary", "".join(f"w{salt:03}{number:04}\tx\n" for number in range(4360)))


def _bad_rows(route: str) -> list[Case]:
    def between(text: Callable[[], Any], options: str = "") -> Callable[[], Any]:
        return lambda: rows([SENTENCE.encode(), text(), SENTENCE.encode()], ["", options, ""])

    one = "^1 of 3 rows refused: "
    return [
        Case("invalid UTF-8", between(lambda: b"a \xff\xc3 b"), ANSWER, route),
        Case("NULs", between(lambda: b"a \0\0 b"), ANSWER, route),
        Case("beam_size=1e99", between(SENTENCE.encode, "beam_size=1e99"), one + "beam_size", route),
        Case("length_norm=nan", between(SENTENCE.encode, "length_norm=nan"), one + "length_norm", route),
        Case("%zz", between(SENTENCE.encode, "prefix=%zz"), one + "options has '%zz'", route),
        Case("a 50 MB row", between(lambda: b"a" * 50_000_000), one + "sentence has 50000000", route),
        Case(
            "110,000 rows", lambda: rows([""] * 110_000), "^100000 of 110000 rows refused", route, seconds=10
        ),
        Case("5 million rows", lambda: rows([""] * 5_000_000), "has 5000000 rows", route, seconds=15),
    ]


def _bad_bodies(route: str) -> list[Case]:
    return [
        Case("JSON nested a million deep", lambda: b"[" * 10**6, "^400", route),
        Case("a gzip bomb of 2 GiB", lambda: gzip.compress(b" " * 16 * MIB) * 128, "^413", route),
        Case(
            "16 MB of empty objects",
            lambda: b'{"inputs":[' + b"{}," * 5_300_000 + b"{}]}",
            "^400",
            route,
            seconds=15,
        ),
    ]


def _item(text: str) -> bytes:
    return orjson.dumps([{"src": text}])


BAD = [
    *_bad_rows("grpc"),
    *_bad_rows("rest"),
    *_bad_bodies("rest"),
    Case("19 million short strings", lambda: rows(["ab"] * 19_000_000), "^400.*too many values", "rest"),
    *_bad_bodies("gateway"),
    Case("invalid UTF-8", lambda: b'[{"src": "a \xff"}]', "^400.*UTF-8", "gateway"),
    Case("NULs", lambda: _item("a \0\0 b"), ANSWER, "gateway"),
    Case("a 50 MB row", lambda: _item("a" * 50_000_000), "^413", "gateway"),
]


def _hard(name: str, request: Callable[[], Any], expected: str = ANSWER, **how: Any) -> Case:
    return Case(name, request, expected, seconds=25 if expected == BUSY else 90, **how)


_WIDE = "beam_size=32&n_best=5&min_length=2048&max_length=2048"
_TOO_LONG = "rows refused: .* tokens, but the limit"

WORST = [
    _hard("1 MiB of tiny sentences", lambda: rows([filled("a\n")], SHORT)),
    _hard("16 MiB of tiny sentences", lambda: rows([filled("a\n")] * 16, SHORT), BUSY),
    _hard("1 MiB of one letter", lambda: rows([filled("a")], SHORT)),
    _hard("16 MiB of one letter, raw", lambda: rows([filled("a")] * 16, "raw=true"), _TOO_LONG),
    _hard("1 MiB of control characters, raw", lambda: rows([filled("\1")], "raw=true"), _TOO_LONG),
    _hard("1 MiB of open tags", lambda: rows([filled("<b>")[:-9] + " a house"], SHORT + "&format=html")),
    _hard("1 MiB of open braces", lambda: rows([filled("{")[:-9] + " a house"], SHORT)),
    _hard("1 MiB of placeholders", lambda: rows([filled("a %s ")], SHORT)),
    _hard("64 KiB glossary, 10,000 sentences", lambda: rows(["a\n" * 10_000], glossary())),
    _hard("64 KiB glossary, 10,000 rows", lambda: rows(["a"] * 10_000, glossary())),
    _hard("250 glossaries of 64 KiB", lambda: rows(["a"] * 250, list(map(glossary, range(250))))),
    _hard(
        "16 MiB of escapes in options",
        lambda: rows([""] * 256, [f"seed={number}&prefix=" + "%41" * 21_800 for number in range(256)]),
    ),
    _hard(
        "a 64 KiB term at 100,000 words",
        lambda: rows([("a " * 20 + "\n") * 5000], option("glossary", "a\t" + "x" * 65_000)),
        "terms of one sentence come to",
    ),
    _hard(
        "a 64 KiB term at 100,000 spans",
        lambda: rows(["a %s " * 100_000], option("glossary", "%s\t" + "x" * 65_000)),
        "terms that hold a protected span",
    ),
    _hard(
        "a term that overlaps itself 200,000 times",
        lambda: rows(["%s " + "1 " * 200_000], option("glossary", "1 1\tx")),
    ),
    _hard(
        "a term of 32 words before a word of 1 MB",
        lambda: rows(["a " * 40 + "b" * 10**6], option("glossary", "a " * 31 + "c\tx")),
    ),
    _hard("64 KiB prefix, 10,000 sentences", lambda: rows(["a\n" * 10_000], option("prefix", "a " * 32_000))),
    _hard("64 KiB prefix, 10,000 rows", lambda: rows(["a"] * 10_000, option("prefix", "a " * 32_000)), BUSY),
    _hard(
        "10,000 rows, one of 1,000 tokens", lambda: rows(["a"] * 9999 + ["a " * 1000], SHORT + "&raw=true")
    ),
    _hard(
        "10,000 rows, one of 900 KB",
        lambda: rows(["a"] * 9999 + ["a" * 900_000], SHORT + "&raw=true"),
        _TOO_LONG,
    ),
    _hard(
        "BPE: 100,000 words, one of 500 KB",
        lambda: rows([" ".join(map(str, range(10**5)))[:500_000] + " " + "a" * 500_000], "raw=true"),
        _TOO_LONG,
        model="bpe",
    ),
    _hard("beam 32, 5 best, 2,048 tokens", lambda: rows([SENTENCE], _WIDE)),
    _hard("the same for 10,000 rows", lambda: rows([SENTENCE] * 10_000, _WIDE), BUSY),
    _hard(
        "inspect: the same with attention over 1,000 tokens and the beam",
        lambda: rows(["a " * 1000], _WIDE + "&raw=true&attention=true&beam_trace=true"),
        signature="inspect",
    ),
    _hard(
        "inspect: 64 KiB glossary, 10,000 sentences",
        lambda: rows(["a\n" * 10_000], glossary() + "&attention=true"),
        signature="inspect",
    ),
    _hard(
        "inspect: 16 MiB of tiny sentences",
        lambda: rows([filled("a\n")] * 16),
        "sentences that inspect takes",
        signature="inspect",
    ),
    _hard(
        "score: one 1 MiB target for 10,000 rows",
        lambda: rows(["a"] * 10_000) | {"target": [filled("a")]},
        _TOO_LONG,
        signature="score",
    ),
    _hard(
        "score: 100 pairs of 1,000 and 2,000 tokens",
        lambda: rows(["a " * 1000] * 100) | {"target": ["a " * 2000]},
        signature="score",
    ),
    _hard(
        "replace_unk on a word of 1 MiB",
        lambda: rows(
            [filled("a")], "raw=true&replace_unk=true&n_best=5&max_length=2048&prefix=" + "zzq+" * 2000
        ),
        model="lua",
    ),
    _hard(
        "10,000 rows, one with num_generate=10000",
        lambda: {"start_string": ["a"] * 10_000, "num_generate": [1] * 9999 + [10_000], "options": [""]},
        signature="sample",
        model="characters",
    ),
    _hard(
        "10,000 rows with num_generate=10000",
        lambda: {"start_string": ["a"] * 10_000, "num_generate": [10_000], "options": [""]},
        BUSY,
        signature="sample",
        model="characters",
    ),
]
