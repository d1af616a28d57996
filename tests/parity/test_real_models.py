"""distilgpt2 and bart-large-cnn against the installed Transformers."""

from itertools import groupby

import pytest

from t2x.client import Generator, Translator
from t2x.exporter.importers import ImportRequest, import_model
from tests.checkpoints import shared_path
from tests.exports import serve_exports
from tests.parity.reference import kept_answers, news

pytestmark = pytest.mark.parity

GPT2, BART = "distilbert/distilgpt2", "facebook/bart-large-cnn"
NEW_TOKENS = 24


def prompts():
    return [" ".join(line.split()[: 3 + number % 8]) for number, line in enumerate(news("en")[::20][:50])]


def articles():
    """The first five sentences of ten articles."""
    names = shared_path("data/ntrex/documents.txt").read_text(encoding="utf-8").splitlines()
    grouped = groupby(zip(names, news("en"), strict=True), key=lambda pair: pair[0])
    return [" ".join([line for _, line in lines][:5]) for _, lines in grouped][:10]


def served(source, client, tmp_path_factory):
    specs = {"model": import_model(ImportRequest(source=source))}
    with (
        serve_exports(tmp_path_factory.mktemp("real"), specs) as server,
        client(server.grpc_url, "model", timeout=600) as opened,
    ):
        yield opened


@pytest.fixture(scope="module")
def generator(tmp_path_factory):
    yield from served(GPT2, Generator, tmp_path_factory)


@pytest.fixture(scope="module")
def summariser(tmp_path_factory):
    yield from served(BART, Translator, tmp_path_factory)


@pytest.mark.parametrize("beam_size", [1, 4])
def test_continuations(generator, beam_size):
    results = generator.generate(prompts(), NEW_TOKENS, raw=True, beam_size=beam_size)
    expected = kept_answers(GPT2, prompts(), beam_size=beam_size, max_new_tokens=NEW_TOKENS)
    assert [result.text for result in results] == expected


@pytest.mark.parametrize("beam_size", [1, 4])
def test_summaries(summariser, beam_size):
    results = summariser.translate(articles(), raw=True, beam_size=beam_size)
    assert [result.text for result in results] == kept_answers(BART, articles(), beam_size=beam_size)
