"""Real text through exported models on a running server."""

import pytest
import tensorflow as tf

from t2x.client import Client, Translator
from t2x.exporter.api import CustomNetwork, ModelSpec, SearchRules, export
from t2x.exporter.settings import ExportSettings
from t2x.exporter.tokenizers.characters import CharacterSpec
from t2x.signatures.limits import Limits
from tests.exporter.text.pipeline import ALPHABET
from tests.serving import NO_WARMUP, serve_model

END = len(ALPHABET.characters)


def shout_network():
    """Copies its source. The second best token at each step is an exclamation mark."""

    def step(ids, _, position):
        token = tf.gather(ids, tf.minimum(position, tf.shape(ids)[1] - 1), axis=1)
        logits = tf.one_hot(tf.where(token == 0, END, token), END + 1, 20.0)
        return logits + tf.one_hot(ALPHABET.characters.index("!"), END + 1, 10.0), ids

    return CustomNetwork(lambda ids, _: ids, step)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    source = CharacterSpec((*ALPHABET.characters, ""), 0)
    capitals = CharacterSpec(
        tuple(text.swapcase() if text.isascii() else text for text in source.characters), 0
    )
    spec = ModelSpec(
        network=shout_network(),
        source_tokenizer=source,
        target_tokenizer=capitals,
        rules=SearchRules(start_id=0, end_id=END),
        source_end_ids=(END,),
    )
    folder = tmp_path_factory.mktemp("swapcase")
    export(spec, folder, ExportSettings(limits=Limits(max_source_tokens=40)))
    with serve_model(folder, "model", NO_WARMUP) as running:
        yield running


@pytest.fixture(scope="module")
def translator(server):
    with Translator(server.grpc_url, model="model") as connected:
        yield connected


def test_the_default_signature_handles_real_text(server):
    rows = ["hi {name}. See https://a.example/B 😀\n\nbye", " ", "a long row " * 9]
    with Client(server.rest_url, model="model") as client:
        outputs = client.predict({"sentence": rows})["translation"]
    assert list(outputs) == ["HI {name}. sEE https://a.example/B 😀\n\nBYE", " ", "A LONG ROW " * 9]


def test_options_hold_for_each_row(server):
    rows = ["<p>a &amp; b > c</p>", "a > b {c}", " a. b", "long " * 9, "fine"]
    options = ["format=html", "", "raw=true&max_length=4", "raw=true", "beam_size=0"]
    with Client(server.grpc_url, model="model") as client:
        outputs = client.predict({"sentence": rows, "options": options}, "translate")
    best = [texts[0] for texts in outputs["translations"]]
    assert best == ["<p>A &amp; B &gt; C</p>", "A > B {c}", " A. ", "", ""]
    assert list(outputs["count"]) == [1, 1, 1, 0, 0]
    assert [bool(error) for error in outputs["error"]] == [False, False, False, True, True]


def test_a_paragraph_adds_up_from_its_sentences(translator):
    one, two, both = translator.translate(["One.", "Two.", "One.  Two."], beam_size=2, n_best=2)
    assert both.score == pytest.approx(one.score + two.score)
    assert [each.text for each in both.alternatives] == [
        f"{first.text}  {second.text}"
        for first, second in zip(one.alternatives, two.alternatives, strict=True)
    ]
    assert both.alternatives


def test_max_length_holds_for_each_sentence_and_prefix_for_the_first(translator):
    results = translator.translate(["First. Second.", "Third."], max_length=3, prefix="z")
    assert [(result.text, result.truncated) for result in results] == [("zIR sEC", True), ("zHI", True)]


@pytest.mark.parametrize(
    ("sentence", "glossary", "form", "expected"),
    [
        ("to Łódź now", {"Łódź": "Lodsch"}, "text", "TO Lodsch NOW"),
        ("in New Łódź, Łódź", {"New Łódź": "Neu-Lodsch"}, "text", "IN Neu-Lodsch, Łódź"),
        ("New\nŁódź", {"New Łódź": "Neu-Lodsch"}, "text", "nEW\nŁódź"),
        ("東京", {"東京": "Tokio"}, "text", "Tokio"),
        ("at https://a.example/b", {"example": "Beispiel"}, "text", "AT https://a.example/b"),
        ("our <b>R&amp;D</b> lab", {"R&D": "F&E", "<b>": "x"}, "html", "OUR <b>F&amp;E</b> LAB"),
    ],
)
def test_a_glossary_term_may_hold_whole_spans(translator, sentence, glossary, form, expected):
    assert translator.translate([sentence], glossary=glossary, format=form)[0].text == expected


@pytest.mark.parametrize(
    ("sentence", "prefix", "form", "expected"),
    [
        ("hi {name}, bye", "Ho {name}", "text", "Ho {name}, BYE"),
        ("hi %s or %s, X7", "Ho %s or", "text", "Ho %s or %s, x7"),
        ("- hi there", "- Ho", "text", "- Ho THERE"),
        ("<p>a <b>b</b> c</p>", "<p>x <b>y</b>", "html", "<p>x <b>y</b> C</p>"),
        ("go on", "Łó", "text", "Łó ON"),
    ],
)
def test_a_prefix_comes_back_whole_and_its_spans_once(translator, sentence, prefix, form, expected):
    assert translator.translate([sentence], prefix=prefix, format=form)[0].text == expected


def test_a_prefix_and_a_glossary_leave_other_rows_alone(server):
    rows = ["a {b} c", "a Ł c", "a Ł c", "ab"]
    options = ["prefix=z%20%7Bb%7D", "", "glossary=%C5%81%09L", "raw=true&prefix=z"]
    with Client(server.grpc_url, model="model") as client:
        outputs = client.predict({"sentence": rows, "options": options}, "translate")
    assert [texts[0] for texts in outputs["translations"]] == ["z {b} C", "A Ł C", "A L C", "zB"]


def test_an_opennmt_placeholder_is_a_span_for_other_models(translator):
    assert translator.translate(["to ｟who：Mr X. Li｠ now"])[0].text == "TO ｟who：Mr X. Li｠ NOW"


def test_warnings_name_what_could_not_be_repaired(translator):
    plain, forced = (translator.translate(["pay 120 now"], prefix=text)[0] for text in ("", "Pay 999"))
    assert plain.warnings == []
    assert ["number '120'" in warning for warning in forced.warnings] == [True]


@pytest.mark.parametrize(
    ("sentence", "term"),
    [
        ("Cloud is up", "cloud"),
        ("cafe\u0301 is up", "café"),
        ("it’s is up", "it's"),
        ("CLOUD IS UP", "Cloud"),
    ],
)
def test_a_term_is_found_however_it_is_typed_and_stands_in_its_place(translator, sentence, term):
    (result,) = translator.translate([sentence], glossary={term: "42"})
    assert result.text.upper() == "42 IS UP"


def test_a_term_is_there_whether_or_not_the_model_copies_it(server):
    """This model copies digits, and changes the case of letters."""
    terms = ["42", "cd", None, "7", "ef"]
    options = [f"glossary=b%09{term}" if term else "" for term in terms]
    with Client(server.grpc_url, model="model") as client:
        outputs = client.predict({"sentence": ["a b g"] * len(terms), "options": options}, "translate")
    assert list(outputs["translations"][:, 0]) == ["A 42 G", "A cd G", "A B G", "A 7 G", "A ef G"]


def test_scoring_pairs_the_sentences_as_translating_did(server, translator):
    text = "one and all. 😀\n- two more. three"
    (result,) = translator.translate([text])
    rows = {"sentence": [text] * 3, "target": [result.text, "ONE.", "ONE."], "options": ["", "", "raw=true"]}
    with Client(server.grpc_url, model="model") as client:
        scored = client.predict(rows, "score")
    assert scored["log_prob"][0] == pytest.approx(result.score, abs=1e-4)
    assert ["3 sentences and target has 1" in error for error in scored["error"]] == [False, True, False]
