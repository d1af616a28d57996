"""What holds for every kind, as other people's parsers read the results."""

import codecs
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from t2x.client import InputError
from t2x.client._documents.kinds import KINDS
from tests.client.documents.models import marking, run, same, scrambling, translated, unmarked
from tests.client.documents.readers import READERS
from tests.client.documents.samples import sample

READERS = READERS | {"arb": READERS["json"]}
ALL = [kind for kind in KINDS if kind != "lines"]
TEXT_KINDS = [kind for kind in ALL if kind != "docx"]
PLAIN = ["Größe here", "the café", "we see", "the end"]
WORDS = [
    "the",
    "Größe",
    "été",
    "it's",
    '"yes"',
    "a<b",
    "&",
    "&amp;",
    "]]>",
    "\\",
    "*",
    "_e_",
    "#",
    "|",
    "1.",
    "-",
]
WORDS += ["100%", "{1}", "<g1>", "no:", "[e]", "`", "日本語", "😀", "@me", "?"]
TEXTS = st.lists(
    st.lists(st.sampled_from(WORDS), max_size=4).map(lambda words: " ".join([*words, "here"])),
    min_size=4,
    max_size=4,
)
quick = settings(max_examples=25, derandomize=True, deadline=None, database=None)


@pytest.mark.parametrize("kind", ALL)
@quick
@given(texts=TEXTS)
def test_a_model_that_returns_its_input_gives_an_equivalent_file(kind, texts):
    source = sample(kind, texts)
    before = READERS[kind](source)
    assert READERS[kind](translated(kind, source, same)) == before
    # A passage that comes back the same is copied, so only a change shows that it can be written.
    after = repr(READERS[kind](translated(kind, source, marking)))
    assert "ǝ" in after
    assert unmarked(after) == repr(before)


@pytest.mark.parametrize("kind", ALL)
@quick
@given(texts=TEXTS, seed=st.integers(0, 1000))
def test_no_answer_breaks_the_file(kind, texts, seed):
    source = sample(kind, texts)
    output, _ = run(kind, source, scrambling(seed))
    assert READERS[kind](output).structure == READERS[kind](source).structure


@pytest.mark.skipif(not shutil.which("msgfmt"), reason="needs gettext's msgfmt")
def test_msgfmt_accepts_whatever_the_model_answers():
    for seed in range(30):
        output, _ = run("po", sample("po", ["50% of it", *PLAIN[1:]]), scrambling(seed))
        command = ["msgfmt", "--check", "--use-fuzzy", "--output-file=-", "-"]
        result = subprocess.run(command, input=output, capture_output=True, check=False)
        assert result.returncode == 0, (result.stderr, output)


@pytest.mark.parametrize("kind", ALL)
def test_a_unit_that_fails_keeps_its_source(kind):
    source = sample(kind, PLAIN)
    output, report = run(kind, source, lambda row: "")
    assert READERS[kind](output) == READERS[kind](source)
    assert 0 < len(report.failures) == report.units


@pytest.mark.parametrize("kind", TEXT_KINDS)
def test_files_as_editors_save_them(kind):
    clean = sample(kind, PLAIN)
    saved = [codecs.BOM_UTF8 + clean, clean.replace(b"\n", b"\r\n"), clean.decode().encode("utf-16")]
    if KINDS[kind].declaration:
        saved.append(clean.decode().replace("UTF-8", "ISO-8859-1").encode("latin-1"))
    assert {translated(kind, each) for each in saved} == {translated(kind, clean)}


@pytest.mark.parametrize(
    ("kind", "content", "message"),
    [
        ("json", '{\n"a": "b",\n}', "Line 3 .* JSON: expecting property name"),
        ("json", '{\n"a": "caf\xe9"}', "Line 2 .* not utf-8 text"),
        ("json", "\n" + "[" * 100_000, "Line 2 .* nested more than 100"),
        ("yaml", "a: b\nc: d: e\n", "Line 2 .* mapping values"),
        ("yaml", "a: b\nc: \x01\n", "Line 2 .* control character"),
        ("yaml", "- " * 100_000, "Line 1 .* nested more than 100"),
        ("po", 'msgid "a"\nmsgstr "b\n', "Line 2 .* string in quotes"),
        ("po", 'msgid "a"\nmsgstr ""\n\nmsgstr ""\n', "Line 4 .* next part"),
        ("po", 'msgid "a"\nmsgstr ""\n\nmsgid "b"\n', "Line 4 .* no msgstr"),
        ("po", 'msgid ""\nmsgstr "Plural-Forms: nplurals=2; plural=exit();"\n', "Line 1 .* Plural-Forms"),
        ("android", "<resources>\n<string>a & b</string>", "Line 2 .* not well-formed"),
        ("android", "\n<manifest/>", "Line 2 .* expected <resources>"),
        ("android", '<?xml version="1.0" encoding="x-none"?><a/>', "encoding x-none is unknown"),
        ("html", '<meta charset="undefined"><p>Hi</p>', "encoding undefined is unknown"),
        ("html", '<meta charset="utf-7">\n<p>Hi +2AA-</p>', "Line 2 .* not utf-7 text"),
        ("xliff", "<xliff>" + "<g>" * 100_000, "Line 1 .* nested more than 100"),
        (
            "xliff",
            '<!DOCTYPE a [\n<!ENTITY e SYSTEM "notes.txt">]><xliff>&e;</xliff>',
            "Line 2 .* never read",
        ),
        ("xliff", '<!DOCTYPE a [<!ENTITY e "x"><!ENTITY f "&e;&e;">]><xliff a="&f;"/>', "entity f refers"),
        ("srt", "1\n00:00:01,000 --> 00:00:02,000\nHi\n\n2\n00:00:03,000 -> 4\nHo\n", "Line 6 .* times"),
        ("vtt", "00:01.000 --> 00:02.000\nHi\n", "Line 1 .* WEBVTT"),
        ("markdown", "\n" + "> " * 1000 + "a", "Line 2 .* nested more than 100"),
        ("docx", "not a zip", "damaged"),
    ],
    ids=lambda value: value[:20],
)
def test_a_malformed_file_gets_one_sentence(kind, content, message):
    with pytest.raises(InputError, match=message) as refusal:
        run(kind, content.encode("latin-1"))
    assert "the.file" in str(refusal.value) and "\n" not in str(refusal.value)
