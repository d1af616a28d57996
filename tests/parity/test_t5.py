"""The real T5 models against the installed Transformers."""

import random

import pytest
import tensorflow as tf

from t2x.exporter.importers import ImportRequest, import_model
from tests.awkward_text import AWKWARD_TEXT
from tests.checkpoints import translators
from tests.parity.reference import kept_answers, news, reference_of

pytestmark = pytest.mark.parity

SENTENCES = {"google-t5/t5-small": 200, "google/flan-t5-small": 50}


def transformers_answers(model, texts, beam_size):
    task = reference_of(model).model.config.task_specific_params["translation_en_to_de"]
    settings = {name: value for name, value in task.items() if name != "prefix"} | {"num_beams": beam_size}
    return kept_answers(model, [task["prefix"] + text for text in texts], **settings)


@pytest.fixture(scope="module", params=SENTENCES)
def spec(request):
    return import_model(ImportRequest(source=request.param, target_lang="de"))


@pytest.fixture(scope="module")
def translator(spec, tmp_path_factory):
    with translators({"t5": spec}, tmp_path_factory.mktemp("parity")) as found:
        yield found["t5"]


def test_tokenizer(spec):
    ours, theirs = spec.source_tokenizer.build(), reference_of(spec.source).tokenizer
    texts = [*AWKWARD_TEXT, *(f"a{chr(point)}b" for point in range(0x3400))]
    texts += [line for language in ("en", "de", "fr", "ro") for line in news(language)]
    ids = theirs(texts, add_special_tokens=False).input_ids
    assert ours.tokenize(tf.constant(texts)).to_list() == ids

    draw = random.Random(0)
    ids += [
        draw.choices([0, 1, 2, 3, 5, 7, 31, 32050, 32110, draw.randrange(32128)], k=6) for _ in range(2000)
    ]
    decoded = [text.decode() for text in ours.detokenize(tf.ragged.constant(ids, tf.int32)).numpy()]
    assert decoded == [theirs.decode(row, skip_special_tokens=True) for row in ids]


def test_position_bias(spec):
    model = reference_of(spec.source).model
    for ours, theirs in ((spec.network.encoder, model.encoder), (spec.network.decoder, model.decoder)):
        size = len(ours.position_bias)
        bias = theirs.block[0].layer[0].SelfAttention.compute_bias(size, size)  # [1, heads, queries, keys]
        assert ours.position_bias.tolist() == bias[0, :, size // 2].T.tolist()


@pytest.mark.parametrize("beam_size", [1, 4])
def test_translations(spec, translator, beam_size):
    texts = news("en")[: SENTENCES[spec.source]]
    results = translator.translate(texts, raw=True, beam_size=beam_size)
    expected = transformers_answers(spec.source, texts, beam_size)
    differing = [
        (ours.text, theirs) for ours, theirs in zip(results, expected, strict=True) if ours.text != theirs
    ]
    print(f"{len(texts) - len(differing)} of {len(texts)} equal")
    assert len(differing) <= len(texts) // 100, differing
