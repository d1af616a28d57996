import io
import re

import deepl
import docx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from t2x.server.gateway.deepl.tags import Markup
from t2x.server.gateway.fields import Fields
from tests.server.gateway.pairs import ENGLISH, FRENCH, GERMAN, KEYS

KEY = {"Authorization": f"DeepL-Auth-Key {KEYS[0]}"}


@pytest.fixture
def client(exposed, monkeypatch):
    monkeypatch.setattr(deepl.http_client, "max_network_retries", 0)
    return deepl.DeepLClient(KEYS[0], server_url=exposed.url)


def test_texts_and_their_usage(client, exposed):
    other = deepl.Translator(KEYS[1], server_url=exposed.url)
    before = [each.get_usage().character.count for each in (client, other)]
    results = client.translate_text([FRENCH, GERMAN], target_lang="DE", model_type="prefer_quality_optimized")
    assert [(each.text, each.detected_source_lang, each.billed_characters) for each in results] == [
        (f"{FRENCH} (en) (de)", "FR", len(FRENCH)),
        (GERMAN, "DE", len(GERMAN)),
    ]
    assert results[0].model_type_used == "quality_optimized"
    after = [each.get_usage().character.count for each in (client, other)]
    assert after == [before[0] + len(FRENCH + GERMAN), before[1]]
    assert not client.get_usage().any_limit_reached


def test_every_listed_target_can_be_asked_for(client):
    assert [each.code for each in client.get_source_languages()] == ["EN", "ES", "FR", "IT"]
    targets = client.get_target_languages()
    assert {
        each.code: client.translate_text("a", source_lang="FR", target_lang=each).text for each in targets
    } == {
        "DE": "a (en) (de)",
        "EN-GB": "a (en)",
        "EN-US": "a (en)",
        "ES": "a (en) (spa_Latn)",
        "PT-BR": "a (en) (pt_BR)",
        "PT-PT": "a (en) (pt_PT)",
        "ZH": "a (en) (zho_Hans)",
        "ZH-HANT": "a (en) (zho_Hant)",
    }


def test_a_form_as_older_clients_send_it(exposed):
    form = {
        "auth_key": KEYS[0],
        "text": ["a", ""],
        "source_lang": "EN",
        "target_lang": "de",
        "split_sentences": 1,
    }
    assert exposed.post(path="/v2/translate", data=form).json() == {
        "translations": [{"detected_source_language": "EN", "text": text} for text in ("a (de)", " (de)")]
    }


@pytest.mark.parametrize(
    ("asked", "name"),
    [
        ({"formality": "more"}, "formality"),
        ({"glossary": "id"}, "glossary_id"),
        ({"context": "Housing"}, "context"),
        ({"custom_instructions": ["Be brief"]}, "custom_instructions"),
        ({"tag_handling": "rtf"}, "tag_handling"),
        ({"tag_handling": "xml", "split_sentences": "0"}, "split_sentences"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(client, asked, name):
    with pytest.raises(deepl.DeepLException, match=f"Bad request.*'{name}'"):
        client.translate_text("a", source_lang="EN", target_lang="DE", **asked)


@pytest.mark.parametrize(
    ("asked", "sent"),
    [
        ({"formality": "prefer_less", "preserve_formatting": True}, ""),
        ({"tag_handling": "html"}, "format=html"),
        ({"split_sentences": "nonewlines"}, "format=html"),
        ({"split_sentences": "0"}, "raw=true"),
    ],
)
def test_what_can_be_honoured_reaches_the_model(client, asked, sent):
    result = client.translate_text("options", source_lang="EN", target_lang="DE", **asked)
    assert result.text == sent


def test_a_wrong_key(exposed):
    with pytest.raises(deepl.AuthorizationException):
        deepl.DeepLClient("wrong", server_url=exposed.url).get_usage()


def test_xml_comes_back_with_its_own_tags(client):
    xml = '<doc><code a="1>2">Press <x>Enter <b>now</b></x><ph id="1"/> &amp; go</code></doc>'
    result = client.translate_text(
        xml, source_lang="EN", target_lang="DE", tag_handling="xml", ignore_tags="x"
    )
    assert result.text == f"{xml} (de)"


@pytest.mark.parametrize(
    ("asked", "text", "sent"),
    [
        ({}, "<t>A <code>b</code><x/></t>", "<div>A <span>b</span><img></div>"),
        ({}, "<a>A</a> <source>B</source>", "<div>A</div> <div>B</div>"),
        ({"non_splitting_tags": "a, b"}, "<a>A</a> <b>B</b>", "<span>A</span> <span>B</span>"),
        ({"outline_detection": 0, "splitting_tags": ["p"]}, "<p><a>A</a></p>", "<div><span>A</span></div>"),
        ({"ignore_tags": "x"}, "A <x>b <x>c</x> d</x> e", "A <code></code> e"),
        ({}, "A</a> <![CDATA[b & c]]>", "A<img> b &amp; c"),
        ({}, "<a>A\r\nB</a>\n", "<div>A<hr>B</div>\n"),
        ({"split_sentences": "nonewlines"}, "<a>A\nB</a>", "<div>A\nB</div>"),
        ({"tag_handling": "html"}, "<p>A\nB</p>", "<p>A\nB</p>"),
        ({"tag_handling": "html", "split_sentences": 1}, "<p>A\nB</p>", "<p>A<hr>B</p>"),
        ({"tag_handling": "html", "ignore_tags": "i"}, "<p>A <i>b</i></p>", "<p>A <code></code></p>"),
    ],
)
def test_what_the_model_is_told_of_each_tag(asked, text, sent):
    masked = Markup(Fields({"tag_handling": "xml"} | asked)).mask(text)
    assert re.sub(r" t2x-\w+=\d+", "", masked.text) == sent


@settings(max_examples=200, deadline=None, derandomize=True)
@given(
    st.lists(st.sampled_from(["<a>", "</a>", "<x>", "</x>", "<a/>", "<img>", "<", "b", "<!--", " ", "\n"]))
)
def test_any_markup_is_restored(parts):
    masked = Markup(Fields({"tag_handling": "xml", "ignore_tags": "x"})).mask("".join(parts))
    assert masked.restore(masked.text) == "".join(parts)


def test_a_word_document(client, tmp_path):
    document = docx.Document()
    document.add_paragraph(ENGLISH)
    document.save(tmp_path / "a.docx")
    status = client.translate_document_from_filepath(
        tmp_path / "a.docx", tmp_path / "b.docx", target_lang="DE"
    )
    assert status.billed_characters == len(ENGLISH)
    assert docx.Document(tmp_path / "b.docx").paragraphs[0].text == f"{ENGLISH} (de)"


def test_only_its_sender_fetches_a_document_and_only_once_it_is_ready(client, exposed):
    handle = client.translate_document_upload("sleep", filename="a.txt", source_lang="EN", target_lang="DE")
    with pytest.raises(deepl.DocumentNotReadyException):
        client.translate_document_download(handle)
    while not client.translate_document_get_status(handle).done:
        continue
    for caller, asked in (
        (deepl.DeepLClient(KEYS[1], server_url=exposed.url), handle),
        (client, deepl.DocumentHandle(handle.document_id, "0" * 64)),
        (client, deepl.DocumentHandle("0" * 32, handle.document_key)),
    ):
        for ask in caller.translate_document_get_status, caller.translate_document_download:
            with pytest.raises(deepl.DeepLException, match="Not found"):
                ask(asked)
    client.translate_document_download(handle, output := io.BytesIO())
    assert output.getvalue() == b"sleep (de)"
    with pytest.raises(deepl.DeepLException, match="Not found"):
        client.translate_document_download(handle)


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"filename": "a.json"}, "a.json cannot be read as JSON"),
        ({"filename": "a.pptx"}, "Bad request.*pptx"),
        ({"filename": "a.txt", "output_format": "pdf"}, "Bad request.*output_format"),
        ({"filename": "a.txt", "source_lang": "KO"}, "Bad request.*'KO'"),
    ],
)
def test_a_document_that_cannot_be_translated(client, asked, cause):
    with pytest.raises(deepl.DeepLException, match=cause):
        client.translate_document(b"{", io.BytesIO(), target_lang="DE", **asked)


def test_an_unknown_path_is_refused_in_its_words(exposed):
    response = exposed.post({}, "/v2/glossaries", headers=KEY)
    assert response.status_code == 404 and "message" in response.json()
