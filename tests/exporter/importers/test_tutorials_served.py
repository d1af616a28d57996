"""The tutorials' goldens, through a running server.

tests/exporter/importers/test_tutorial_files.py shows that each other saved form gives the same spec as these.
"""

import numpy as np
import pytest
import requests

from tests.exports import export_only
from tests.serving import QUICK_LOAD, serve_models
from tests.tutorials import CHAR_RNN, TRANSFORMER, load, read_cases

VERSIONS = ["keras2", "keras3"]
NEAR_TIE = 2e-4


@pytest.fixture(scope="module")
def post(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    for version in VERSIONS:
        translator = load(TRANSFORMER / version / "translator")
        export_only(["serving_default", "translate", "score"], translator, folder / f"translator-{version}")
        rnn = load(CHAR_RNN / version / "one_step", vocab=CHAR_RNN / version / "vocab.json")
        export_only(["sample", "resume"], rnn, folder / f"rnn-{version}")
    with serve_models(folder, *QUICK_LOAD) as server:
        yield lambda model, **body: requests.post(
            f"{server.rest_url}/v1/models/{model}:predict", json=body, timeout=60
        ).json()


@pytest.mark.parametrize("version", VERSIONS)
def test_greedy_translations_and_their_scores(post, version):
    cases = read_cases(TRANSFORMER / version / "golden.jsonl")
    rows = [{"sentence": case["input"], "options": "raw=true"} for case in cases]
    answers = post(f"translator-{version}", signature_name="translate", instances=rows)["predictions"]
    assert [answer["translations"][0] for answer in answers] == [case["greedy_text"] for case in cases]
    np.testing.assert_allclose(
        [answer["scores"][0] for answer in answers],
        [sum(case["greedy_token_log_probs"]) for case in cases],
        atol=1e-4,
        rtol=1e-5,
    )


@pytest.mark.parametrize("version", VERSIONS)
def test_forced_log_probabilities(post, version):
    cases = [case for case in read_cases(TRANSFORMER / version / "golden.jsonl") if "forced" in case]
    rows = [
        {"sentence": case["input"], "target": case["forced"]["target"], "options": "raw=true"}
        for case in cases
    ]
    answers = post(f"translator-{version}", signature_name="score", instances=rows)["predictions"]
    expected = [sum(case["forced"]["token_log_probs"]) for case in cases]
    np.testing.assert_allclose([answer["log_prob"] for answer in answers], expected, atol=1e-4, rtol=1e-5)


def test_each_form_of_request_returns_the_translation(post):
    case = read_cases(TRANSFORMER / "keras2/golden.jsonl")[0]
    sentence, translations = case["input"], [case["greedy_text"]]
    for instances in ([{"sentence": sentence}], [sentence]):
        answer = post("translator-keras2", signature_name="serving_default", instances=instances)
        assert answer == {"predictions": translations}
    for inputs in ({"sentence": sentence}, {"sentence": [sentence]}, sentence):
        assert post("translator-keras2", inputs=inputs) == {"outputs": translations}


@pytest.mark.parametrize("version", VERSIONS)
def test_argmax_continuations_of_unequal_prompts_in_one_batch(post, version):
    cases = [
        case for case in read_cases(CHAR_RNN / version / "golden.jsonl") if case["min_top2_margin"] > NEAR_TIE
    ]
    rows = [
        {"start_string": case["prompt"], "num_generate": 60, "options": "raw=true&temperature=0"}
        for case in cases
    ]
    answers = post(f"rnn-{version}", signature_name="sample", instances=rows)["predictions"]
    assert len({len(case["prompt"]) for case in cases}) > 1
    assert [answer["text"] for answer in answers] == [case["prompt"] + case["argmax_text"] for case in cases]


def test_a_recurrent_model_resumes_an_answer(post):
    def resume(tokens, steps):
        options = "num_generate=30&temperature=1&seed=2"
        row = {"prompt": "", "is_chat": 0, "tokens": tokens, "steps": steps, "options": options}
        return post(f"rnn-{VERSIONS[0]}", signature_name="resume", instances=[row])["predictions"][0]

    begun = resume("", 7)
    assert (len(begun["text"]), begun["finish_reason"]) == (7, "")
    assert resume(begun["tokens"], 99) == resume("", 99)
