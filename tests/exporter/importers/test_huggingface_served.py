"""Exports of the tiny T5 models give the answers recorded from Transformers."""

import json

import pytest

from t2x.client import Generator
from t2x.exporter.importers import ImportRequest, import_model
from tests.checkpoints import T5, change_json, copy_of, translators

SEARCHES = json.loads((T5 / "answers.json").read_text())["searches"]
REQUESTS = list({str(case["options"]): case["options"] for case in SEARCHES["original"]}.values())


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    never = copy_of(T5 / "gated", tmp_path_factory.mktemp("never"))
    change_json(never / "generation_config.json", early_stopping="never")
    requests = {
        "original": ImportRequest(source=str(T5 / "original"), target_lang="de"),
        "gated": ImportRequest(source=str(T5 / "gated"), source_prefix="to German: "),
        "never": ImportRequest(source=str(never), source_prefix="to German: "),
    }
    specs = {name: import_model(request) for name, request in requests.items()}
    with translators(specs, tmp_path_factory.mktemp("t5"), ["translate", "inspect"]) as found:
        yield found


@pytest.mark.parametrize("model", SEARCHES)
@pytest.mark.parametrize("options", REQUESTS, ids=str)
def test_answers_are_those_of_transformers(served, model, options):
    cases = [case for case in SEARCHES[model] if case["options"] == options]
    results = served[model].translate([case["text"] for case in cases], raw=True, **options)
    for result, case in zip(results, cases, strict=True):
        texts, scores = map(list, zip(*result.alternatives, strict=True))
        assert texts == case["texts"]
        if case["scores"]:
            assert scores == pytest.approx(case["scores"], rel=1e-4, abs=1e-4)


def test_a_model_without_a_target_language_follows_instructions(served):
    translator, parts = served["gated"], ["the cat", "sees the house"]
    short, whole = (translator.translate(["\n\n".join(parts)], max_length=count + 1)[0] for count in (2, 99))
    messages = [{"role": role, "content": text} for role, text in zip(["system", "user"], parts, strict=True)]
    with Generator(translator.client.operations.endpoint.url, "gated") as generator:
        (cut,) = generator.generate(["\n\n".join(parts)], 2)
        assert (cut.text, cut.finish_reason, cut.completion_tokens) == (short.text, "length", 2)
        assert cut.prompt_tokens > 5
        assert generator.chat(messages, 99).text == "".join(generator.chat_stream(messages, 99)) == whole.text
    assert not served["original"].client.description().can_chat
