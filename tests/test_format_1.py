"""Today's server, clients and doctor read an export of format version 1, as it was stored."""

import asyncio
import json

import pytest
import requests

from t2x.cli import doctor
from t2x.client import AsyncTranslator, Client, Translator
from tests.checkpoints import T2T, read_rows
from tests.commands import run_command

ROWS = [row for row in read_rows(T2T / "tiny-1.6.3/golden.jsonl") if "forced" in row][:4]
SENTENCES = [row["input"] for row in ROWS]
ANSWERS = [row["beam4"]["text"] for row in ROWS]


@pytest.fixture(params=["rest_url", "grpc_url"])
def url(request, enes_server):
    return getattr(enes_server, request.param)


def test_a_bare_request(enes_server):
    reply = requests.post(f"{enes_server.rest_url}/v1/models/enes:predict", json={"instances": SENTENCES})
    assert reply.json() == {"predictions": ANSWERS}


def test_translating_and_scoring(url):
    with Translator(url, model="enes") as translator:
        results = translator.translate(SENTENCES, raw=True, n_best=2)
        scores = translator.score([(row["input"], row["forced"]["target"]) for row in ROWS], raw=True)
    assert [(result.text, len(result.alternatives)) for result in results] == [(text, 2) for text in ANSWERS]
    expected = [sum(row["forced"]["token_log_probs"]) for row in ROWS]
    assert [score.log_prob for score in scores] == pytest.approx(expected, abs=1e-3)


def test_the_asyncio_client(url):
    async def translate():
        async with AsyncTranslator(url, model="enes") as translator:
            return [result.text for result in await translator.translate(SENTENCES)]

    assert asyncio.run(translate()) == ANSWERS


def test_its_description_and_details(url):
    with Client(url, model="enes") as client:
        description = client.description()
        outputs = client.predict({"sentence": SENTENCES[:1], "options": ["search=false"]}, "inspect")
    assert (description.format_version, description.target_lang) == (1, "es")
    assert (description.defaults["beam_size"], description.limits.max_rows) == (4, 10_000)
    [sentence] = json.loads(outputs["details"][0])["sentences"]
    assert len(sentence["source_tokens"]) == len(ROWS[0]["input_ids"])


def test_t2x_query(enes_server):
    result = run_command(
        "query", "--server", enes_server.grpc_url, "--model=enes", input="\n".join(SENTENCES)
    )
    assert (result.returncode, result.stdout.splitlines()) == (0, ANSWERS)


@pytest.mark.parametrize("running", [False, True])
def test_the_doctor_finds_no_fault(capsys, enes_export, enes_server, running):
    arguments = ["--server", enes_server.rest_url, "--model=enes"] if running else [str(enes_export)]
    assert doctor.main(arguments) == 0
    report = capsys.readouterr().out
    assert [word for word in ("tensor2tensor", "translate", "inspect", "score") if word not in report] == []
