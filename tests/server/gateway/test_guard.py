"""Keys, other sites' pages, limits and logs, on the routes of every API."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from hypothesis import given, settings
from hypothesis import strategies as st

from t2x.server.errors import SetupError
from t2x.server.gateway.keys import Keys
from tests.server.gateway.pairs import KEYS
from tests.server.gateway.running import gateway, refusal

# Each route that runs a model, with its status for a missing key and for a wrong one.
ROUTES = {
    "/translator/translate": (401, 401),
    **dict.fromkeys(("/v1/models/ende:predict", "/v1/completions", "/v1/chat/completions"), (401, 401)),
    **dict.fromkeys(("/translate", "/translate_file", "/detect"), (400, 403)),
    **dict.fromkeys(("/v2/translate", "/v2/document", "/v2/document/1", "/v2/document/1/result"), (403, 403)),
}
ASKED = {"q": "a", "source": "en", "target": "de"}


def with_key(path, key=KEYS[0]):
    if ROUTES[path][0] == 400:
        return {"params": {"api_key": key}}
    return {"headers": {"Authorization": f"{'DeepL-Auth-Key' if path.startswith('/v2') else 'Bearer'} {key}"}}


@pytest.mark.parametrize("path", ROUTES)
def test_every_route_needs_a_key_and_has_the_limit_on_size(exposed, path):
    refused = [exposed.post({}, path), exposed.post({}, path, **with_key(path, KEYS[0][:-1]))]
    assert tuple(response.status_code for response in refused) == ROUTES[path]
    assert all("API key" in response.text for response in refused)
    assert "API key" not in exposed.post({}, path, **with_key(path)).text
    assert exposed.post(path=path, data=b" " * 200_001, **with_key(path)).status_code == 413


_NAMES = "q source target format alternatives file text source_lang target_lang tag_handling ignore_tags"
_NAMES += " document_key formality model prompt messages role content stream stop n seed temperature"
_VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(-9, 9)
    | st.sampled_from(["secret", "de", "xml", "ende", ""]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(_NAMES.split()), inner),
    max_leaves=4,
)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.dictionaries(st.sampled_from(_NAMES.split()), _VALUES, max_size=3))
def test_any_parameters_are_answered_or_refused_and_stay_out_of_the_log(exposed, changes):
    body = {"q": "secret", "text": ["secret"], "target": "de", "target_lang": "de"} | changes
    for path in ROUTES:
        assert exposed.post(body, path, **with_key(path)).status_code in (200, 400, 404)
    assert "secret" not in exposed.output()


@pytest.mark.parametrize(
    ("content_type", "body"),
    [
        ("application/json", b"[]"),
        ("application/x-www-form-urlencoded", b"q=caf%E9&target=de"),
        ("application/x-www-form-urlencoded", b"&" * 30_000),
        ("multipart/form-data", b"a"),
        ("multipart/form-data; boundary=b", b"--b\r\nContent-Disposition: form-data; name=q\r\n\r\na"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_body_that_cannot_be_read(exposed, content_type, body):
    response = exposed.post(path="/translate", data=body, headers={"Content-Type": content_type})
    assert response.status_code == 400 and "expected" in response.json()["error"]


def test_a_key_file_as_people_save_it(tmp_path):
    (file := tmp_path / "keys").write_bytes(b"\xef\xbb\xbfone \r\n\r\n# two\r\n\tthree")
    keys = Keys(str(file))
    assert keys.caller("one", "") != keys.caller("three", "")
    for text, cause in ("# none\n", "holds no key"), ("one\nsecret # Anna\n", "Line 2 of"):
        file.write_text(text)
        with pytest.raises(SetupError, match=cause) as raised:
            Keys(str(file))
        assert "secret" not in str(raised.value)


def test_flags_that_would_leave_it_open_or_shut_stop_the_start(pairs, tmp_path):
    assert "absent" in refusal(*pairs, "-api_key_file", tmp_path / "absent")
    assert "such as https://example.com" in refusal(*pairs, "-allow_origin", "example.com")


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "https://app.example.other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1", "Sec-Fetch-Site": "same-site"}, 403),
        ({"Origin": "http://renamed.example", "Host": "renamed.example"}, 403),
        ({"Origin": "http://localhost:7784", "Host": "localhost:7784"}, 200),
        ({"Origin": "https://proxy.example", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Origin": "https://proxy.example", "X-Forwarded-Host": "proxy.example"}, 200),
    ],
)
def test_only_the_gateways_own_page_may_post(exposed, headers, status):
    response = exposed.post(path="/translate", data=ASKED | {"api_key": KEYS[0]}, headers=headers)
    assert response.status_code == status and "Access-Control-Allow-Origin" not in response.headers


def test_a_named_site_may_ask_first_and_read_refusals_too(exposed):
    site = {"Origin": "https://app.example"}
    asking = site | {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization",
    }
    preflight = requests.options(f"{exposed.url}/v2/translate", headers=asking, timeout=60)
    assert (preflight.status_code, preflight.headers["Access-Control-Allow-Headers"]) == (
        204,
        "authorization",
    )
    for key, status in (KEYS[0], 200), ("wrong", 403):
        response = exposed.post(ASKED | {"api_key": key}, "/translate", headers=site)
        assert (response.status_code, response.headers["Access-Control-Allow-Origin"]) == (
            status,
            site["Origin"],
        )


def test_all_apis_share_the_limit_on_load_and_a_document_counts(pairs):
    with gateway(*pairs, "-num_threads", 1, "-max_waiting", 1) as running, ThreadPoolExecutor(2) as pool:
        languages = {"source_lang": "en", "target_lang": "de"}
        assert running.post(path="/v2/document", files={"file": ("a.txt", b"sleep")}, data=languages).ok
        calls = [pool.submit(running.post, ASKED, "/translate") for _ in range(2)]
        while not any(call.done() for call in calls):
            time.sleep(0.01)
        assert [
            running.post({}, path).status_code for path in ("/v2/translate", "/translator/translate")
        ] == [429, 503]
        assert requests.get(f"{running.url}/health", timeout=60).status_code == 200
        assert sorted(call.result().status_code for call in calls) == [200, 429]
        metrics = requests.get(f"{running.url}/metrics", timeout=60).text
        assert 'latency_count{API="libretranslate",entrypoint="REST",model_name="ende"} 1.0' in metrics


def test_files_that_nobody_fetches_fill_only_their_senders_room(pairs, key_file):
    with gateway(*pairs, "-api_key_file", key_file, "-max_body_bytes", 20_000) as running:

        def status(key):
            files, fields = {"file": ("a.txt", b"a" * 15_000)}, ASKED | {"api_key": key}
            return running.post(path="/translate_file", files=files, data=fields).status_code

        assert [status(KEYS[0]) for _ in range(22)] == [200] * 21 + [429]
        assert status(KEYS[1]) == 200
