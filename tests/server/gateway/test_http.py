import gzip
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qsl

import pytest
import requests
from hypothesis import given, settings
from hypothesis import strategies as st

from t2x.server.launch import is_open
from tests.server.gateway.running import free_port, gateway, refusal
from tests.server.helpers import wait_for
from tests.serving import serve_model


@pytest.fixture(scope="module")
def running(mirror):
    with gateway(
        *mirror, *["-max_body_bytes", "200000", "-n_best", "2", "-batch_size", "2", "-log_level", "DEBUG"]
    ) as started:
        yield started


def test_blank_sources_leave_their_neighbours_alone(running):
    blank = [{"tgt": "", "src": "", "n_best": rank, "pred_score": 0} for rank in (1, 2)]
    first, empty, spaces, last = running.translate("a", "", " \t\n", "b")
    assert (first[0]["src"], empty, spaces, last[0]["src"]) == ("a", blank, blank, "b")
    assert running.translate() == []


def test_each_item_has_its_own_fields_past_the_first_slice(running):
    answers = running.translate("a", "b", {"src": "c", "withAttn": True, "feats": ["x", "y&z"], "id": 1}, "d")
    assert ["attn" in best for [best] in answers] == [False, False, True, False]
    assert [dict(parse_qsl(best["tgt"])).get("feats") for [best] in answers] == [None, None, "x￨y&z", None]


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b'[{"src": "secret"', 400, "line 1, column 18"),
        (b"", 400, "not valid JSON"),
        (b'[{"src": "secret\xff"}]', 400, "UTF-8"),
        (b'[{"src": "secret\\ud800"}]', 400, "surrogate"),
        (b"[" * 100_000, 400, "not valid JSON"),
        (b'{"src": "secret"}', 400, "not a JSON array"),
        (b'[{"src": "secret"}, {"src": 1}]', 400, "Item 2 has no string `src`"),
        (b'[{"src": "secret", "feats": "x"}]', 400, "`feats` of item 1"),
        (
            b'[{"src": "a"}, {"src": "a"}, {"src": "bad secret"}]',
            400,
            "Item 3 cannot be translated: It is bad.",
        ),
        (b"[" + b"1," * 10_000 + b"1]", 400, "at most 10000"),
        (b" " * 200_001, 413, "larger than 200000 bytes; split it, or raise -max_body_bytes"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_body_gets_its_cause_and_stays_out_of_the_log(running, body, status, cause):
    response = running.post(data=body)
    assert response.status_code == status
    assert response.text.startswith(f"{status} ") and cause in response.text
    assert "secret" not in response.text + running.output()


def test_gzip_and_a_byte_order_mark(running):
    gzipped = {"Content-Encoding": "gzip"}
    assert running.post(data=gzip.compress(b"\xef\xbb\xbf[]"), headers=gzipped).json() == []
    assert running.post(data=gzip.compress(b" " * 50_000_000), headers=gzipped).status_code == 413


_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text("ab ￨é"),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["src", "feats", "withAttn", "instances", "signature_name"]), inner)
    ),
    max_leaves=8,
)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(_JSON)
def test_any_json_is_answered_or_refused(running, body):
    for path in "/translator/translate", "/v1/models/mirror:predict", "/ui/curl":
        assert running.post(body, path).status_code in (200, 400)


def test_other_methods_and_paths(running):
    response = requests.get(f"{running.url}/translator/translate", timeout=60)
    assert (response.status_code, response.headers["Allow"], response.text[:4]) == (405, "POST", "405 ")
    assert running.post([], "/translator").status_code == 404


def test_overload_is_refused_at_once_and_sigterm_finishes_the_work_in_hand(mirror):
    flags = ["-num_threads", 1, "-max_waiting", 1, "-log_level", "DEBUG"]
    with gateway(*mirror, *flags) as running, ThreadPoolExecutor(4) as pool:
        calls = [pool.submit(running.post, [{"src": "sleep"}]) for _ in range(4)]
        while sum(call.done() for call in calls) < 2:
            time.sleep(0.01)
        assert [call.result().status_code for call in calls if call.done()] == [503, 503]
        metrics = requests.get(f"{running.url}/metrics", timeout=60).text
        assert ':tensorflow:serving:request_count{model_name="mirror",status="UNAVAILABLE"} 2.0' in metrics
        assert running.stop() == 0
        assert sorted(call.result().status_code for call in calls) == [200, 200, 503, 503]


def test_sigterm_waits_for_a_body_that_is_on_its_way(mirror):
    body = b'[{"src": "late"}]'
    head = f"POST /translator/translate HTTP/1.1\r\nHost: x\r\nContent-Length: {len(body)}\r\n"
    port = free_port()
    with (
        gateway(*mirror, "-port", port, port=port) as running,
        socket.create_connection(("127.0.0.1", port), timeout=20) as connection,
    ):
        connection.sendall(f"{head}Expect: 100-continue\r\n\r\n".encode())
        assert connection.recv(1000).startswith(b"HTTP/1.1 100")
        running.process.terminate()
        wait_for(lambda: not is_open("127.0.0.1", port))
        connection.sendall(body)
        answer = connection.makefile("rb").read()
        assert answer.startswith(b"HTTP/1.1 200") and b'"late"' in answer
        assert running.process.wait(60) == 0


def test_a_slow_or_lost_model_server(mirror_export):
    with (
        serve_model(mirror_export, "default") as server,
        gateway("-server", server.grpc_url, "-timeout", 1) as running,
    ):
        assert running.translate("a")[0][0]["src"] == "a"
        assert running.post([{"src": "sleep"}]).status_code == 504
        server.process.kill()
        server.process.wait()
        assert running.post([{"src": "a"}]).status_code in (503, 504)


def test_rows_that_ran_out_of_time_are_sent_again(mirror):
    sources = ["slow 1", "a", "slow 2", "slow 3", "slow 4"]
    with gateway(*mirror) as running:
        answers = running.post([{"src": source} for source in sources]).json()
        assert [entries[0]["src"] for entries in answers] == sources
        refused = running.post([{"src": "slow"}, {"src": "endless"}]).text
        assert "Item 2 cannot be translated: The request ran out of time" in refused


def test_a_bad_server_url():
    assert "URL is not understood" in refusal("-server", f"localhost:{free_port()}")
