from urllib.error import HTTPError

import pytest
import requests
from libretranslatepy import LibreTranslateAPI

from tests.server.gateway.pairs import FRENCH, JAPANESE, KEYS
from tests.server.gateway.running import gateway
from tests.server.helpers import wait_for

ASKED = {"source": "en", "target": "de", "api_key": KEYS[0]}


def send_file(running, name, data, **fields):
    return running.post(path="/translate_file", files={"file": (name, data)}, data=ASKED | fields)


def test_its_own_client(exposed):
    client = LibreTranslateAPI(exposed.url, KEYS[0])
    assert client.translate("Tom & Jerry +1 é", "en", "de") == "Tom & Jerry +1 é (de)"
    assert client.translate(FRENCH, "auto", "en") == f"{FRENCH} (en)"
    [found] = client.detect(JAPANESE)
    assert found["language"] == "ja" and 90 < found["confidence"] <= 100
    languages = {each["code"]: each for each in client.languages()}
    assert languages["fr"] == {
        "code": "fr",
        "name": "French",
        "targets": ["de", "en", "es", "pt", "zh", "zh-Hant"],
    }
    assert languages["zh-Hant"] == {"code": "zh-Hant", "name": "Chinese (Traditional)", "targets": []}


@pytest.mark.parametrize(("key", "status"), [(None, 400), ("wrong", 403)])
def test_its_own_client_without_a_valid_key(exposed, key, status):
    with pytest.raises(HTTPError) as raised:
        LibreTranslateAPI(exposed.url, key).translate("a", "en", "de")
    assert raised.value.code == status


def test_json_forms_and_the_query_mean_the_same(exposed):
    asked = ASKED | {"q": "a", "alternatives": 9}
    parts = {name: (None, str(value)) for name, value in asked.items()}
    for way in {"body": asked}, {"data": asked}, {"files": parts}, {"params": asked}:
        answer = exposed.post(path="/translate", **way).json()
        assert answer == {"translatedText": "a (de)", "alternatives": ["a (de)*", "a (de)**"]}


def test_an_array_gets_arrays(exposed):
    answer = exposed.post(ASKED | {"q": ["a"], "alternatives": 1}, "/translate").json()
    assert answer == {"translatedText": ["a (de)"], "alternatives": [["a (de)*"]]}
    html = exposed.post(ASKED | {"q": "options", "format": "html"}, "/translate").json()
    assert "format=html" in html["translatedText"]


@pytest.mark.parametrize(
    "change",
    [
        {"q": None},
        {"q": []},
        {"q": 1},
        {"q": [["a"]]},
        {"target": ""},
        {"format": "pdf"},
        {"alternatives": 1.5},
    ],
)
def test_a_bad_parameter_is_named(exposed, change):
    response = exposed.post(ASKED | {"q": "a"} | change, "/translate")
    assert response.status_code == 400 and repr(*change) in response.json()["error"]


def test_a_catalogue_goes_through_english_and_keeps_its_sources(exposed):
    catalogue = f'msgid "{FRENCH}"\nmsgstr ""\n\nmsgid "bad"\nmsgstr ""\n'
    answer = send_file(exposed, r"C:\dossier\été 1.po", catalogue.encode(), source="auto").json()
    assert len(answer["warnings"]) == 1 and "The row is bad." in answer["warnings"][0]
    download = requests.get(answer["translatedFileUrl"], timeout=60)
    assert f'msgid "{FRENCH}"\nmsgstr "{FRENCH} (en) (de)"' in download.content.decode()
    assert download.headers["Content-Disposition"].endswith("UTF-8''%C3%A9t%C3%A9%201.po")
    assert download.headers["Content-Type"] == "application/octet-stream"


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [("a.pdf", b"%PDF", "ending in .pdf"), ("a.json", b"{", "a.json"), ("a.txt", b"caf\xe9", "UTF-8")],
)
def test_a_file_that_cannot_be_read(exposed, name, data, cause):
    response = send_file(exposed, name, data)
    assert response.status_code == 400 and cause in response.json()["error"]


@pytest.mark.parametrize("name", ["{a} #1?.txt", ""])
def test_a_file_of_any_name_can_be_downloaded(exposed, name):
    url = send_file(exposed, name, b"One").json()["translatedFileUrl"]
    assert requests.get(url, timeout=60).content == b"One (de)"


def test_a_download_needs_its_address_and_expires(pairs):
    with gateway(*pairs, "-upload_seconds", 2) as running:
        url = send_file(running, "a.txt", b"One\n\nTwo\n").json()["translatedFileUrl"]
        assert requests.get(url, timeout=60).content == b"One (de)\n\nTwo (de)\n"
        assert requests.get(f"{running.url}/download_file/{'0' * 64}.a.txt", timeout=60).status_code == 404
        wait_for(lambda: requests.get(url, timeout=60).status_code == 404)


def test_settings_say_that_a_key_is_needed(exposed):
    settings = requests.get(f"{exposed.url}/frontend/settings", timeout=60).json()
    assert settings["keyRequired"] and {".docx", ".txt"} < set(settings["supportedFilesFormat"])
