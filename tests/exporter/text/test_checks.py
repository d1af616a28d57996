"""Answers that fail a check are tried again, and what cannot be repaired is named."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.exporter.text.pipeline import standard


@pytest.mark.parametrize(
    ("source", "answer"),
    [
        ("It costs $1,234,567.50 now.", "Es kostet jetzt 1.234.567,5 Dollar."),
        ("About 20,000 came in 2018.", "Environ 20 000 sont venus en 2018."),
        ("We meet at 5:30 pm or 9 pm.", "Wir treffen uns um 17.30 Uhr oder 21:00 Uhr."),
        ("He left at 12:30 a.m. today.", "Er ging heute um 0.30 Uhr."),
        ("It was on 10/25/2020.", "Es war am 25.10.2020."),
        ("I have 3 cats and 12 dogs.", "Ich habe drei Katzen und zwölf Hunde."),
        ("Twenty came in the 1990s.", "20 kamen in den 90er Jahren."),
        ("The 2018-19 season was won 21-19.", "Die Saison 2018/2019 endete 21:19."),
        ("It was the 19th century.", "Ce fut le XIXe siècle."),
        ("It is -15 at 10-20 km.", "Es sind minus 15 in 10–20 km."),
        ("It has 12 million people.", "有1200万人。"),
        ("Two thousand came at 10h30.", "2000 kamen um 10:30."),
        ("She is 100 percent sure.", "Elle est sûre à 100 p. 100."),
        ("Use the RS232 port.", "Nutzen Sie den RS-232-Port."),
    ],
)
def test_numbers_that_are_rightly_rewritten_pass(source, answer):
    result = standard()(source, lambda _: answer)
    assert (result.text, result.read_again, result.warnings) == (answer, [], [])


@pytest.mark.parametrize(
    ("source", "answer", "number"),
    [
        ("It is a $12million deal.", "Es geht um 22 Millionen.", "12"),
        ("Pay 5% today.", "Zahlen Sie heute Prozent.", "5"),
        ("Pay 1,000 today.", "Zahlen Sie heute 100.", "1,000"),
        ("It is 1.5 metres.", "Es sind 15 Meter.", "1.5"),
        ("The X5000 is new.", "Der X500 ist neu.", "5000"),
        ("Order BX120 now.", "Bestellen Sie BX130.", "120"),
        ("Order BX120 now.", "Bestellen Sie BY120.", "BX120"),
        ("Use the key a7fK9 now.", "Nutzen Sie den Code a7fk9.", "a7fK9"),
        ("Get version 1.10 now.", "Holen Sie Version 1.1.", "1.10"),
        ("It was built long ago.", "Es wurde 1987 gebaut.", "1987"),
        ("As [120] shows.", "Wie [130] zeigt.", "120"),
        ("It is -5 outside.", "Draußen sind es 5 Grad.", "5"),
        ("Dial 007 now.", "Wählen Sie 7.", "007"),
        ("Enter 0000 0000 0000 here.", "Hier 0000 0000 eingeben.", "0000"),
        ("Enter 0000 0000 here.", "Hier 0000 0000 0000 eingeben.", "0000"),
    ],
)
def test_a_number_that_stays_wrong_is_named(source, answer, number):
    (warning,) = standard()(source, lambda _: answer).warnings
    assert f"'{number}'" in warning


def test_another_hypothesis_repairs_a_number_and_only_that_sentence_pays():
    script = {"Pay 120 now.": ["Zahl 210.", "Zahl 120.", "120 zahlen."], "Thanks.": "Danke."}
    result = standard()("Thanks. Pay 120 now.", lambda text: script.get(text, "Zahl."))
    assert (result.texts, result.warnings) == ([["Danke. Zahl 120.", "Danke. 120 zahlen."]], [])
    assert "Thanks." not in result.read_again


def test_only_the_number_that_went_wrong_is_hidden():
    result = standard()(
        "Send {a} 1,500 to 0000 0000 0000 for {b}.",
        lambda text: text.replace("0000 0000", "0").replace(",", "."),
    )
    assert (result.text, result.warnings) == ("Send {a} 1.500 to 0000 0000 0000 for {b}.", [])


def test_an_identifier_that_looks_like_a_stand_in_is_repaired():
    result = standard()("Send the X5000 to {a} now.", lambda text: text.replace("X5000", "X500"))
    assert (result.text, result.warnings) == ("Send the X5000 to {a} now.", [])


@pytest.mark.parametrize("repeats", [4, 12], ids=["tried again", "too long"])
def test_the_pieces_of_a_sentence_read_as_one(repeats):
    first, second = (
        "We saw " + "very large " * repeats + "houses,",
        "and " + "even larger ones " * repeats + "too.",
    )

    def translate(text):
        return "Short." if text == f"{first} {second}" else text[0].upper() + text[1:].rstrip(",.") + "."

    result = standard()(f"{first} {second}", translate)
    assert (result.text, result.warnings) == (f"{first} {second}", [])


def test_a_sentence_that_loses_a_clause_is_halved():
    clauses = (
        "The tenant pays the rent on the first day,",
        "and the landlord keeps the old house in good repair.",
    )
    result = standard()(" ".join(clauses), lambda text: text.split(", ")[0].upper())
    assert (result.text, result.warnings) == (" ".join(clauses).upper(), [])


@pytest.mark.parametrize(
    ("bad", "warning"),
    [
        ("", "leave something out"),
        ("Ja, " * 30, "repeats itself"),
        ("Das Hotel hat eine sehr gute Anbindung an die Verkehrsmittel.", "far too long"),
        ("J\ufffd.", "cannot write"),
    ],
)
def test_an_empty_runaway_or_broken_answer_gives_way_or_is_named(bad, warning):
    assert standard()("Yes.", lambda _: [bad, "Ja."])[::4] == ([["Ja."]], [])
    result = standard()("Yes.", lambda _: bad)
    assert (result.text, [warning in line for line in result.warnings]) == (bad, [True])


def test_each_span_that_is_placed_by_position_is_named():
    result = standard()("Give {a} the {b\n c} today.", lambda _: "Gib das heute.")
    assert [line.split(" was")[0] for line in result.warnings] == ["'{a}'", "'{b c}'"]


_WORDS = ["house", "Garden", "4711", "2,500", "98.6", "{name}", "10⁶", "`code`", "#tag", "end.", "and,", "\n"]


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(_WORDS), max_size=25).map(" ".join), st.randoms(use_true_random=True))
def test_nothing_is_lost_without_a_warning(source, random):
    def careless(text):
        return [
            " ".join(random.choices([word, "", "13"], [8, 1, 1])[0] for word in text.split()) for _ in "ab"
        ]

    result = standard()(source, careless)
    for kept in ("{name}", "10⁶", "`code`", "#tag", "\n"):
        assert result.text.count(kept) == source.count(kept)
    for number in ("4711", "2,500", "98.6"):
        assert result.text.count(number) == source.count(number) or re.search(
            number, "".join(result.warnings)
        )
