"""Which model answers, seen through LibreTranslate's API."""

import shutil

import pytest
import requests

from t2x.server.errors import SetupError
from t2x.server.gateway.config.model_flag import local_sources
from t2x.server.gateway.languages import Detector
from tests.server.gateway.pairs import ENGLISH, FRENCH, GERMAN, JAPANESE, KEYS, save_translator
from tests.server.gateway.running import gateway
from tests.server.helpers import wait_for
from tests.serving import serve_model


def translated(running, q, source, target, **more):
    body = {"q": q, "source": source, "target": target, "api_key": KEYS[0], **more}
    return running.post(body, "/translate").json()


@pytest.mark.parametrize(
    ("source", "target", "way"),
    [
        ("en", "de", "(de)"),
        ("EN-us", "deu_Latn", "(de)"),
        ("eng", "de_AT", "(de)"),
        ("it", "en-GB", "(en)"),
        ("fr", "de", "(en) (de)"),
        ("fr", "zh-TW", "(en) (zho_Hant)"),
        ("es", "ZH", "(zho_Hans)"),
        ("en", "PT-BR", "(pt_BR)"),
        ("en", "pt", "(pt_PT)"),
        ("de", "DE-CH", ""),
    ],
)
def test_a_pair_finds_its_models(exposed, source, target, way):
    assert translated(exposed, "Text", source, target) == {"translatedText": f"Text {way}".strip()}


@pytest.mark.parametrize(
    ("text", "source", "target", "cause"),
    [
        ("a", "en", "ko", "target language 'ko' is not supported; expected one of de, en, es, pt, zh"),
        ("a", "es", "de", "source language 'es' is not supported for 'de'; expected one of en, fr, it"),
        ("a", "en", "de&raw=true", "not supported"),
        ("a", "en", "d" * 100, "over 64 characters"),
        ([ENGLISH, JAPANESE], "auto", "de", "Text 2 seems to be in Japanese"),
        (["a", "bad"], "fr", "de", "Text 2 cannot be answered: The row is bad."),
        (["a"] * 101, "en", "de", "at most 100"),
    ],
)
def test_what_cannot_be_translated_is_named(exposed, text, source, target, cause):
    assert cause in translated(exposed, text, source, target)["error"]


@pytest.mark.parametrize("source", ["auto", "AUTO", None])
def test_each_text_is_detected_and_one_in_the_target_language_stays(exposed, source):
    answer = translated(exposed, [FRENCH, GERMAN, ENGLISH, "Save", "Hallo Welt"], source, "de")
    assert [each["language"] for each in answer["detectedLanguage"]] == ["fr", "de", "en", "en", "de"]
    expected = [f"{FRENCH} (en) (de)", GERMAN, f"{ENGLISH} (de)", "Save (de)", "Hallo Welt"]
    assert answer["translatedText"] == expected


def test_a_name_among_other_texts_goes_with_them(exposed):
    assert "seems to be in" in translated(exposed, "in Skopje,", "auto", "de")["error"]
    assert (
        translated(exposed, [ENGLISH, "in Skopje,"], "auto", "de")["translatedText"][1] == "in Skopje, (de)"
    )


def test_a_word_that_looks_like_the_target_language_goes_with_the_other_texts(exposed):
    texts = ["Error", "Save", "Open the file", "Settings", ENGLISH, "Thank you", "Sign in", GERMAN]
    expected = [f"{text} (de)" for text in texts[:-1]] + [GERMAN]
    assert translated(exposed, texts, "auto", "de")["translatedText"] == expected


def test_short_texts_among_many_served_languages():
    served = ["en", "es", "fr", "it", "af", "br", "da", "fuv", "lb", "lg", "nb", "nl", "sn", "sr", "st"]
    texts = {"Hello world": "en", "Open file": "en", "Password": "en", "Hola mundo": "es", "Bonjour": "fr"}
    texts["Die huis is baie klein, maar ons hou daarvan."] = "af"
    assert {text: Detector(served, "de").detect([text])[0].language for text in texts} == texts


def test_markup_does_not_decide_the_language(exposed):
    text = '<p class="the header of the first section" title="and more of the same">Guten Morgen</p>'
    assert translated(exposed, text, "auto", "de", format="html")["translatedText"] == text


def test_warnings_of_the_first_leg_are_kept(exposed):
    answer = translated(exposed, ["odd", "cut", "a"], "fr", "de")
    cut = "The translation was cut short at the length limit."
    assert answer["warnings"] == [["A number changed."], [cut], []]


def test_exports_in_the_gateway_take_the_search_flags(pairs_folder):
    models = f"{pairs_folder / 'fren'}, german={pairs_folder / 'ende/1'}"
    with gateway("-model", models, "-beam_size", 2, "-n_best", 2) as running:
        health = requests.get(f"{running.url}/health", timeout=60).json()
        assert health == {"status": "ok", "models": {"fren": "ok", "german": "ok"}}
        assert translated(running, "Mot", "fr", "de")["translatedText"] == "Mot (en) (de)"
        sent = translated(running, "options", "en", "de")["translatedText"]
        assert sent == "beam_size=2"


def test_the_names_of_local_models(tmp_path):
    (odd := tmp_path / "a,b=c.t7").touch()
    assert local_sources(str(odd)) == {"a,b=c": str(odd)}
    assert list(local_sources("x/ende/3/saved_model.pb,google-t5/t5-small,")) == ["ende", "t5-small"]
    with pytest.raises(SetupError, match="NAME=b/export"):
        local_sources("a/export,b/export")


def test_a_new_version_brings_its_languages_and_a_lost_server_shows(pairs_folder, tmp_path):
    base = shutil.copytree(pairs_folder / "ende", tmp_path / "model")
    save_translator(tmp_path / "new", source_lang="en", target_lang="nl")
    with serve_model(base, "default") as server, gateway("-server", server.grpc_url) as running:
        assert translated(running, "a", "en", "de") == {"translatedText": "a (de)"}
        (tmp_path / "new/1").rename(base / "2")

        def has_swapped():
            assert "(nl)" not in translated(running, "a", "en", "de").get("translatedText", "")
            requests.get(f"{running.url}/health", timeout=60)
            return translated(running, "a", "en", "nl") == {"translatedText": "a (nl)"}

        wait_for(has_swapped)
        server.process.kill()
        server.process.wait()
        health = requests.get(f"{running.url}/health", timeout=60)
        assert (health.status_code, health.json()["models"]) == (503, {"default": "unavailable"})
        refusal = translated(running, "a", "en", "nl")["error"]
        assert "did not answer" in refusal and "127.0.0.1" not in refusal
