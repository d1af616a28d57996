"""Spans come back once each, whatever the model writes."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.awkward_text import AWKWARD_TEXT
from tests.exporter.text.pipeline import standard

SPANS = [
    "https://example.org/a_(b)?c=1&d=%20#e",
    "www.example.org",
    "example.com/docs",
    "https://example.org/{id}/edit",
    "mailto:me@example.org",
    "first.o'last+tag@mail.example.co.uk",
    "{name}",
    "{}",
    "{0:>8.2f}",
    "{{a.b}}",
    "{{ user | upper }}",
    "${HOME}",
    "%{count}",
    "{n, plural, one {# file} other {# files}}",
    "%s",
    "%1$d",
    "%(name)s",
    "%-5.2f",
    "%lld",
    "%@",
    "%1",
    "%USER_NAME%",
    "$PATH",
    "<name>",
    "&copy;",
    "😀",
    "👨‍👩‍👧 👍🏽",
    "🇩🇪",
    "1️⃣",
    "©️",
    "Erdoğan",
    "Привет мир",
    "東京",
    "₹1,500",
    "~",
    "\x00",
    "\U0010fff1",
    "`help`",
    "``a ` b``",
    "`> `",
    "`` `a` ``",
    "$1",
    ":n",
    ":name",
    "<%= a > b %>",
    "[[Main page]]",
    "{g, select, male {{n, plural, one {<b>{n}</b> file} other {{n} files}}} other {none}}",
    "#spring",
    "@maria",
    "--dry-run",
    "user_name",
    "DEBUG=True",
    "HH:MM[:ss[.uuuuuu]]",
    r"C:\Program Files\Public\a.txt",
    r"\\server\share",
    r"Users\Public\Pictures",
    "/usr/local/bin",
    "~/.config",
    "src/main.py",
    "..........",
    "=====",
    "[^source]",
    "[!WARNING]",
    "10⁶",
    "10⁻³",
    "H₂SO₄",
    "Acme™",
    "H<sub>2</sub>O",
]


@pytest.mark.parametrize("span", SPANS)
def test_the_model_never_sees_a_span_and_may_move_it(span):
    result = standard()(f"Take {span}, or ({span}).", lambda _: "Oder (X2), nimm X1.")
    assert result.read == ["Take X1, or (X2)."]
    assert result.text == f"Oder ({span}), nimm {span}."


@pytest.mark.parametrize(
    "sentence",
    [
        "“Well” — it’s ‘fine’… «oui» – no?",
        "It is 50% off, a 5%-share, 100%sure at US$5 and/or €6.",
        "The café's señor met AT&T at Amazon.com.",
        "Note: a > b, x = 1 [3].",
        "It cost $2 million, or $3.50 each [sic], at the café/bar: 2 * 3 * 4.",
        'It is 20€/month or 5%/year in U.S./China trade, "yes"/no, or "maybe"--she said.',
        "He said `hello there' and `goodbye' to me.",
        "He said ``hello there'' and ``goodbye'' to me.",
    ],
)
def test_ordinary_text_reaches_the_model_as_it_is(sentence):
    result = standard()(sentence, lambda text: f"  As X1  written . {text}")
    assert (result.read, result.text) == ([sentence], f"  As X1  written . {sentence}")


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("Gib X2 an X1 weiter.", "Gib {b} an {a} weiter."),
        ("gib x2 an x1 weiter .", "gib {b} an {a} weiter ."),
        ("Gib X1 das X2 X2 jetzt X1.", "Gib {a} das {b} jetzt."),
        ("Gib X1 das X2 und X7 jetzt.", "Gib {a} das {b} und jetzt."),
        ("Gib das X2 jetzt.", "Gib {a} das {b} jetzt."),
        ("Gib das jetzt.", "Gib {a} das {b} jetzt."),
        ("", "{a} {b}"),
    ],
)
def test_stand_ins_that_are_moved_doubled_invented_or_lost(written, expected):
    assert standard()("Give {a} the {b} today.", lambda _: written).text == expected


def test_a_lost_stand_in_is_tried_in_another_style():
    script = {"Ask X1 about X2.": "Frag X1.", "Ask [1] about [2].": "Nach [2] frag [1]."}
    result = standard()("Ask %s about %d.", script.get)
    assert (result.text, result.warnings) == ("Nach %d frag %s.", [])


def test_every_alternative_gets_the_spans():
    result = standard()("Hello {name}!", lambda _: ["Hallo X1!", "X1, hallo!", "Hallo!"])
    assert result.texts == [["Hallo {name}!", "{name}, hallo!", "Hallo {name}!"]]


def test_text_that_looks_like_a_stand_in_stays_text():
    result = standard()("The X1 [2] is for {name}.")
    assert (result.read, result.text) == (["The X1 [2] is for X3."], "The X1 [2] is for {name}.")


def test_stand_ins_have_no_limit_on_their_digits():
    result = standard()("X999999 and [99999999999] or X2 for {a}, {b}.")
    assert result.read == ["X999999 and [99999999999] or X2 for X1, X3."]
    assert result.text == "X999999 and [99999999999] or X2 for {a}, {b}."


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("Run:\n```sh\necho a <b>\n\nc\n```\nthen go", "RUN:\n```sh\necho a <b>\n\nc\n```\nTHEN GO"),
        ("---\ntitle: a\n---\ngo", "---\ntitle: a\n---\nGO"),
        ("Run:\n~~~\nnever closed", "RUN:\n~~~\nnever closed"),
        (
            'ask [our team](contact "us") or [them][ref] now',
            'ASK [OUR TEAM](contact "us") OR [THEM][ref] NOW',
        ),
        ("[![build](https://a.example/v.svg)](docs)", "[![BUILD](https://a.example/v.svg)](docs)"),
        ("[ref]: docs/page 'Title'\n[^a]: a note", "[ref]: docs/page 'Title'\n[^a]: A NOTE"),
        ("a **bold _and_ `code`** or ~~not~~ word", "A **BOLD _AND_ `code`** OR ~~NOT~~ WORD"),
        ("| name | price |\n|---|---|\n- [x] done", "| NAME | PRICE |\n|---|---|\n- [x] DONE"),
        ("do [u]not[/u] go [url=a.example]here[/url] now", "DO [u]NOT[/u] GO [url=a.example]HERE[/url] NOW"),
        ("a <color=green>good</color> [code]b c[/code]", "A <color=green>GOOD</color> [code]b c[/code]"),
        (r"enter your\nuser name, \*now\*", r"ENTER YOUR\nUSER NAME, \*NOW\*"),
        ("===== results ===== wow!!! yes", "===== RESULTS ===== WOW!!! YES"),
        ("【sale】 all 《new》 shoes", "【SALE】 ALL 《NEW》 SHOES"),
        ("chil\xaddren in the gar&shy;den, zero\u200bwidth", "CHILDREN IN THE GARDEN, ZEROWIDTH"),
    ],
)
def test_syntax_is_kept_and_the_words_in_it_are_translated(source, expected):
    result = standard()(source, str.upper)
    assert (result.text, result.warnings) == (expected, [])
    assert not re.search(r"[][*_`|~\\=【《]", "".join(result.read))


@pytest.mark.parametrize("unit", ["a_", "a[", "é....", "a_a/"])
def test_a_huge_run_of_names_is_one_span_and_not_searched_again_and_again(unit):
    run = unit * 600 + "z"
    text = f"see {run} or ![a cat]({run}) or https://a.example/?{'a_' * 600}&b=c now"
    result = standard()(text)
    assert (result.read, result.text) == (["see X1 or X2 a cat X3 or X4 now"], text)


def test_a_row_that_is_spared_the_search_for_spans_reads_as_one_that_is_not():
    row = "Well,,: no"
    assert standard()(row).read == standard()([row, "{a}"]).read


def test_a_span_inside_a_word_is_set_apart_for_the_model_only():
    result = standard()("It is {n}px wide in v{major}.")
    assert (result.read, result.text) == (["It is X1 px wide in v X2."], "It is {n}px wide in v{major}.")


def test_a_count_starts_no_compound():
    result = standard()("It has %d items in {name} files.", lambda _: "Es hat X1-Elemente in X2-Dateien.")
    assert result.text == "Es hat %d Elemente in {name}-Dateien."


def test_emoji_at_the_edges_stay_there():
    result = standard()("🎉 Well done! 👍 See you 😀", str.upper)
    assert (result.read, result.text) == (["Well done!", "See you"], "🎉 WELL DONE! 👍 SEE YOU 😀")


_NOISE = [
    "X1",
    "X2",
    "x3",
    "[1]",
    "X0",
    "X99999999999",
    " ",
    ".",
    "Wort",
    "\n",
    "\U0010fff1",
    "\U0010fff9",
    "好",
]


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.lists(
        st.lists(st.sampled_from(["{}", "{}", "word", "X1", "End.", "\n", "Ünï"]), max_size=9), max_size=4
    ),
    st.lists(st.sampled_from(_NOISE), max_size=8).map("".join),
)
def test_each_span_comes_back_once_in_its_own_row(rows, written):
    rows = [
        " ".join(f"{{r{row}s{place}}}" if word == "{}" else word for place, word in enumerate(words))
        for row, words in enumerate(rows)
    ]
    result = standard()(rows, lambda text: [written, text[::-1]])
    for row, alternatives in zip(rows, result.texts, strict=True):
        for text in alternatives:
            assert sorted(re.findall(r"\{\w+\}|Ünï", text)) == sorted(re.findall(r"\{\w+\}|Ünï", row))


_FRAGMENTS = [
    *SPANS,
    *AWKWARD_TEXT,
    *"<>{}%&\"'. \n",
    "<b>",
    "</b>",
    "<code>",
    "<p>",
    "<!--",
    "&nbsp;",
    "Word",
]
# Everyday punctuation is the model's to rewrite, and reaches it in the form that its tokenizer has.
_CHARACTERS = st.characters(
    codec="utf-8", exclude_characters="\u2010\u2011“”‘’„«»–—…،؛؟।、。，：；！？（）｟｠￨￭"
)


@settings(max_examples=200, deadline=None, derandomize=True)
@given(
    st.lists(
        st.lists(st.sampled_from(_FRAGMENTS) | st.text(_CHARACTERS, max_size=3), max_size=8).map("".join),
        max_size=3,
    )
)
def test_a_model_that_copies_loses_nothing(rows):
    def content(text):
        return sorted(re.sub("[ \xad\u200b\u200c\u2060\ufeff]", "", text))

    assert [content(texts[0]) for texts in standard()(rows).texts] == list(map(content, rows))
    alone = [standard()(row, html=True).texts[0] for row in rows]
    assert standard()(rows, html=True).texts == alone
