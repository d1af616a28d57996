import asyncio
import itertools
import json
import pickle
import random
from dataclasses import asdict
from pathlib import Path

import pytest

from t2x.client import (
    AsyncGenerator,
    AsyncTranslator,
    ClientError,
    Generator,
    InputError,
    RowError,
    Translation,
    Translator,
)


@pytest.fixture
def translator(url):
    with Translator(url, model="upper") as connected:
        yield connected


def sentences_of_many_lengths(count):
    lengths = random.Random(0)
    return [f"s{number} " + "x" * lengths.choice([0, 5, 40, 900]) for number in range(count)]


def test_translation_has_text_score_and_alternatives(translator):
    [result] = translator.translate(["Good morning."], beam_size=4, n_best=2)
    assert (result.text, result.score, result.truncated, result.error) == ("GOOD MORNING.", -13, False, None)
    assert result.alternatives == [("GOOD MORNING.", -13), ("GOOD MORNING.*", -14)]


def test_job_is_cut_to_the_models_limits_and_keeps_its_order(translator):
    sentences = sentences_of_many_lengths(700)
    assert [result.text for result in translator.translate(iter(sentences))] == [s.upper() for s in sentences]


def test_empty_job(translator):
    assert translator.translate([]) == []


def test_stream_reads_a_bounded_way_ahead(translator):
    numbers = itertools.count()
    results = translator.stream(f"n{number}" for number in numbers)
    assert [result.text for result in itertools.islice(results, 3)] == ["N0", "N1", "N2"]
    assert next(numbers) <= 400


def test_bad_rows_say_why_and_leave_their_neighbours(translator):
    results = translator.translate(["a", "bad", None, "\ud800", "x" * 2001, "cut"])
    assert (results[0].text, results[5].text, results[5].truncated) == ("A", "CUT", True)
    for result, reason in zip(results[1:5], ["is bad", "NoneType", "Unicode", "2001 bytes"], strict=True):
        assert reason in result.error
        with pytest.raises(RowError, match=reason):
            result.text  # noqa: B018


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"beam": 4}, "beam is not an option"),
        ({"num_beams": 4}, "did you mean beam_size"),
        ({"max_new_tokens": 4}, "did you mean max_length"),
        ({"temprature": 1}, "did you mean temperature"),
        ({"timeout": 0}, "timeout is 0"),
        ({"headers": {"a": "b\nc"}}, "A header is not valid"),
        ({"n_best": 4}, "from 1 to 3"),
        ({"raw": "yes"}, "true or false"),
        ({"glossary": {"a" * 2**16: "b", "c": "d"}}, "^glossary is a table of 2 terms; expected"),
    ],
)
def test_bad_options_are_refused(translator, options, message):
    with pytest.raises(InputError, match=message):
        translator.translate(["a"], **options)


def test_one_string_is_not_taken_for_its_characters(translator):
    with pytest.raises(InputError, match=r"\[text\]"):
        translator.translate("hello")


@pytest.mark.parametrize("rows", [{"a": "Good morning"}, bytearray(b"a"), None, 7, Path("news.en")])
def test_what_is_not_rows_is_refused(translator, rows):
    with pytest.raises(InputError, match="expected a list or other iterable"):
        translator.translate(rows)


def test_warnings(translator):
    found = [result.warnings for result in translator.translate(["odd", "a", "bad"])]
    assert found == [["A number changed.", "A span was moved."], [], []]


def test_a_row_may_bring_its_own_options(translator, url):
    rows = ["options", ("options", {"beam_size": 3}), ("a", {"beam_size": 99}), ("a", {"prefix": "\ud800"})]
    plain, own, *refused = translator.translate(rows, beam_size=2, raw=True)
    assert (plain.text, own.text) == ("beam_size=2&raw=true", "beam_size=3&raw=true")
    assert [result.error.split()[0] for result in refused] == ["beam_size", "prefix"]
    assert translator.score([("abc", "de", {"raw": True})])[0].length == 2
    with Generator(url, "echo") as generator:
        results = generator.generate(["a", ("b", {"num_generate": 3, "top_k": 2})], 5)
        assert [result.text for result in results] == ["a\n5 ", "b\n3 top_k=2"]
        with pytest.raises(InputError, match="did you mean num_generate"):
            generator.generate(["a"], max_new_tokens=3)


def test_results_are_plain_data(translator):
    results = [*translator.translate(["a", "bad"]), *translator.score([("a", "b"), ("a", "bad")])]
    answered = {"error": None, "version": 1}
    assert json.loads(json.dumps([asdict(result) for result in results])) == [
        {"text": "A", "score": -1, "alternatives": [["A", -1]], "truncated": False, "warnings": []}
        | answered,
        {"error": "The row is bad.", "version": 1},
        {"log_prob": -1, "length": 1} | answered,
        {"error": "The row is bad.", "version": 1},
    ]
    assert pickle.loads(pickle.dumps(results)) == results
    assert isinstance(results[1], Translation)


def test_score(translator):
    good, bad, no_pair = translator.score([("abc", "de"), ("a", "bad"), "ab"], raw=True)
    assert (good.log_prob, good.length) == (-3, 2)
    assert "is bad" in bad.error
    assert "pair" in no_pair.error


def test_closed_translator_says_so(translator):
    translator.close()
    with pytest.raises(ClientError, match="closed"):
        translator.translate(["a"])


def test_any_text_to_text_model_translates(url):
    with Translator(url, "toy", label="stable") as translator:
        assert [(result.text, result.score) for result in translator.translate(["a"])] == [("A!", None)]
        with pytest.raises(InputError, match="takes no options"):
            translator.translate(["a"], beam_size=2)


@pytest.mark.parametrize(
    ("model", "message"), [("echo", "Generator"), ("example", "doctor"), ("scalar", "doctor")]
)
def test_other_models_are_refused(url, model, message):
    with Translator(url, model) as translator, pytest.raises(InputError, match=message):
        translator.translate(["a"])


def test_generator(url):
    with Generator(url, "echo") as generator:
        good, bad = generator.generate(["ROMEO:", "bad"], 12, temperature=0.5, stop="a&b=c d")
        assert good.text == "ROMEO:\n12 temperature=0.5&stop=a%26b%3Dc%20d"
        assert "is bad" in bad.error
        assert generator.generate(["a"])[0].text == "a\n7 "
        for count in (-1, 41):
            with pytest.raises(InputError, match="from 0 to 40"):
                generator.generate(["a"], num_generate=count)


def test_a_language_model_of_the_first_release_streams_whole_and_cannot_chat(url):
    with Generator(url, "echo") as generator:
        stream = generator.generate_stream("a", 3, stop=["b"])
        assert (list(stream), stream.result.finish_reason) == (["a\n3 stop=b"], None)
        with pytest.raises(InputError, match=r"stop is a list of 2; expected text of at most 256 bytes\."):
            generator.generate(["a"], stop=["b", "c"])
        with pytest.raises(InputError, match="has no chat template"):
            generator.chat([{"role": "user", "content": "a"}])


def test_asyncio_gives_the_same_results(url, translator):
    sentences = [*sentences_of_many_lengths(300), "bad"]

    async def arriving():
        for sentence in sentences:
            yield sentence

    async def work():
        async with AsyncTranslator(url, "upper") as translating, AsyncGenerator(url, "echo") as generating:
            return await asyncio.gather(
                translating.translate(arriving(), n_best=2),
                translating.score([("abc", "de")]),
                generating.generate(["a"], 3),
            )

    translations, scores, generations = asyncio.run(work())
    assert translations == translator.translate(sentences, n_best=2)
    assert (scores[0].log_prob, generations[0].text) == (-3, "a\n3 ")
