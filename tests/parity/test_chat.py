"""SmolLM2's and flan-t5's chat answers against the installed Transformers."""

import pytest

from t2x.client import Generator
from t2x.exporter.importers import ImportRequest, import_model
from tests.exports import serve_exports
from tests.parity.reference import kept_answers, news, reference_of

pytestmark = pytest.mark.parity

SMOL, FLAN = "HuggingFaceTB/SmolLM2-135M-Instruct", "google/flan-t5-small"
NEW_TOKENS = 48
REQUESTS = ("Summarise: {}", "Translate into German: {}", "{}\nWho is this about?", "{}", "Is this true? {} ")
CONVERSATION = [
    {"role": "system", "content": "You answer like a pirate."},
    {"role": "user", "content": "Name a colour."},
    {"role": "assistant", "content": "Arr, blue."},
    {"role": "user", "content": "Write a poem about it, with emoji 🌊."},
]


def messages():
    return [
        REQUESTS[number % len(REQUESTS)].format(line) for number, line in enumerate(news("en")[::20][:50])
    ]


def served(source, signatures, tmp_path_factory):
    specs = {"model": import_model(ImportRequest(source=source))}
    with (
        serve_exports(tmp_path_factory.mktemp("chat"), specs, signatures=signatures) as server,
        Generator(server.grpc_url, "model", timeout=600) as generator,
    ):
        yield generator


@pytest.fixture(scope="module")
def smol(tmp_path_factory):
    yield from served(SMOL, ["sample", "resume", "chat"], tmp_path_factory)


@pytest.fixture(scope="module")
def flan(tmp_path_factory):
    yield from served(FLAN, ["inspect"], tmp_path_factory)


def replies(conversations):
    """Each one's text, and the tokens of its prompt and its own."""
    reference = reference_of(SMOL)
    prompts = reference.tokenizer.apply_chat_template(
        conversations, add_generation_prompt=True, padding=True, return_dict=True, return_tensors="pt"
    )
    ids = reference.model.generate(**prompts, max_new_tokens=NEW_TOKENS, do_sample=False, pad_token_id=0)
    written = ids[:, prompts["input_ids"].shape[1] :]
    texts = reference.tokenizer.batch_decode(written, skip_special_tokens=True)
    return list(
        zip(texts, prompts["attention_mask"].sum(1).tolist(), (written > 0).sum(1).tolist(), strict=True)
    )


def test_greedy_replies(smol):
    outputs = smol.client.predict({"message": messages(), "options": [f"num_generate={NEW_TOKENS}"]}, "chat")
    ours = zip(outputs["text"], outputs["prompt_tokens"], outputs["completion_tokens"], strict=True)
    theirs = replies([[{"role": "user", "content": text}] for text in messages()])
    equal = sum(one == other for one, other in zip(ours, theirs, strict=True))
    print(f"{equal} of 50 are equal")
    assert equal >= 49


def test_a_streamed_conversation(smol):
    stream = smol.chat_stream(CONVERSATION, NEW_TOKENS)
    pieces = list(stream)
    assert len(pieces) > 2
    assert [("".join(pieces), stream.result.prompt_tokens, stream.result.completion_tokens)] == replies(
        [CONVERSATION]
    )


def test_an_instruction_model(flan):
    expected = kept_answers(FLAN, messages()[:10], max_new_tokens=12)
    assert [each.text for each in flan.generate(messages()[:10], 12)] == expected
    assert list(flan.chat_stream([{"role": "user", "content": messages()[0]}], 12)) == expected[:1]
