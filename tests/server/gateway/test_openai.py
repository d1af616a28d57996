import json

import openai
import pytest

from t2x.client import Generator
from tests.server.gateway.pairs import KEYS
from tests.server.gateway.running import gateway

MESSAGES = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi there"}]
PROMPT = "Once upon"
pytestmark = pytest.mark.filterwarnings("ignore:deprecated")  # the package says so of completions


@pytest.fixture(scope="module")
def running(chat_server, key_file):
    flags = ["-server", chat_server.grpc_url, "-model", "chat", "-api_key_file", key_file]
    with gateway(*flags, "-log_level", "DEBUG") as started:
        yield started


@pytest.fixture(scope="module")
def generator(chat_server):
    with Generator(chat_server.rest_url, "chat") as direct:
        yield direct


def client_of(running, key=KEYS[0]):
    return openai.OpenAI(base_url=f"{running.url}/v1", api_key=key, max_retries=0)


@pytest.fixture
def client(running):
    return client_of(running)


def counts(usage):
    assert usage.total_tokens == usage.prompt_tokens + usage.completion_tokens
    return usage.prompt_tokens, usage.completion_tokens


def test_the_models(exposed):
    client = client_of(exposed)
    assert [model.id for model in client.models.list()] == ["ende", "fren", "many", "enpt"]
    assert client.models.retrieve("many").object == "model"
    with pytest.raises(openai.NotFoundError) as raised:
        client.chat.completions.create(model="gpt-4o", messages=MESSAGES)
    assert raised.value.code == "model_not_found"
    with pytest.raises(openai.BadRequestError, match="/translate"):
        client.completions.create(model="ende", prompt=PROMPT)
    with pytest.raises(openai.AuthenticationError) as raised:
        client_of(exposed, "wrong").models.list()
    assert raised.value.code == "invalid_api_key"


def test_a_chat_whole_and_streamed(client, generator):
    expected = generator.chat(MESSAGES, 30, temperature=0)
    parts = [{"type": "text", "text": "Hi "}, {"type": "text", "text": "there"}]
    messages = [MESSAGES[0] | {"role": "developer"}, MESSAGES[1] | {"content": parts}]
    asked = {"model": "chat", "messages": messages, "temperature": 0, "max_completion_tokens": 30}
    whole = client.chat.completions.create(**asked, user="u", frequency_penalty=0, tools=[])
    [choice] = whole.choices
    assert (choice.message.role, choice.message.content) == ("assistant", expected.text)
    assert (choice.finish_reason, whole.object) == (expected.finish_reason, "chat.completion")
    assert counts(whole.usage) == (expected.prompt_tokens, expected.completion_tokens)

    *chunks, last = client.chat.completions.create(
        **asked, stream=True, stream_options={"include_usage": True}
    )
    choices = [chunk.choices[0] for chunk in chunks]
    assert len(choices) > 3 and choices[0].delta.role == "assistant"
    assert "".join(each.delta.content or "" for each in choices) == expected.text
    assert [each.finish_reason for each in choices] == [None] * (len(choices) - 1) + [expected.finish_reason]
    assert (last.choices, last.usage, {chunk.id for chunk in chunks}) == ([], whole.usage, {last.id})


@pytest.mark.parametrize("echo", [False, True])
def test_completions_sample_16_tokens_for_each_prompt_and_choice(client, generator, echo):
    prompts = [PROMPT, "Twice"]
    rows = [(prompt, {"seed": seed}) for prompt in prompts for seed in (2**64 - 1, 0)]
    expected = generator.generate(rows, 16, temperature=1.0, top_k=20)
    texts = [
        each.text if echo else each.text[len(row[0]) :] for row, each in zip(rows, expected, strict=True)
    ]
    asked = {
        "model": "chat",
        "prompt": prompts,
        "n": 2,
        "seed": -1,
        "echo": echo,
        "extra_body": {"top_k": 20},
    }
    whole = client.completions.create(**asked)
    assert [(each.index, each.text) for each in whole.choices] == list(enumerate(texts))
    assert counts(whole.usage) == (
        expected[0].prompt_tokens + expected[2].prompt_tokens,
        sum(each.completion_tokens for each in expected),
    )
    pieces = [chunk.choices[0] for chunk in client.completions.create(**asked, stream=True)]
    assert ["".join(each.text for each in pieces if each.index == index) for index in range(4)] == texts


def test_a_stop_text_and_the_length_limit(client):
    asked = {"model": "chat", "prompt": PROMPT, "seed": 1, "max_tokens": 12, "extra_body": {"min_length": 12}}
    [cut] = client.completions.create(**asked).choices
    stop = next(character for character in cut.text[1:] if character.isascii())
    [stopped] = client.completions.create(**asked, stop=["never", stop]).choices
    assert (cut.finish_reason, stopped.finish_reason) == ("length", "stop")
    assert stopped.text == cut.text.partition(stop)[0]


@pytest.mark.parametrize(
    ("change", "name"),
    [
        ({"tools": [{"type": "function", "function": {"name": "f"}}]}, "tools"),
        ({"response_format": {"type": "json_object"}}, "response_format"),
        ({"presence_penalty": 0.5}, "presence_penalty"),
        ({"logit_bias": {"1": 5}}, "logit_bias"),
        ({"logprobs": True}, "logprobs"),
        ({"web_search_options": {}}, "web_search_options"),
        ({"temperature": 2.5}, "temperature"),
        ({"max_tokens": 10**6}, "max_tokens"),
        ({"n": 0}, "n"),
        ({"messages": []}, "messages"),
        ({"messages": [{"role": "king", "content": "a"}]}, "messages[0].role"),
        ({"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}, "messages[0].content"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(client, change, name):
    with pytest.raises(openai.BadRequestError) as raised:
        client.chat.completions.create(**{"model": "chat", "messages": MESSAGES} | change)
    assert (raised.value.param, raised.value.type) == (name, "invalid_request_error")


def test_the_likeliest_token_counts_as_log_probabilities(client):
    with pytest.raises(openai.BadRequestError, match="logprobs"):
        client.completions.create(model="chat", prompt=PROMPT, logprobs=0)


@pytest.mark.parametrize("stream", [False, True])
def test_a_prompt_that_is_too_long_gets_its_status_and_stays_out_of_the_log(client, running, stream):
    messages = [{"role": "user", "content": "secret " * 2000}]
    with pytest.raises(openai.BadRequestError, match="tokens"):
        client.chat.completions.create(model="chat", messages=messages, stream=stream)
    assert "secret" not in running.output()


def test_an_error_in_mid_stream_is_its_last_event(running):
    body = {"model": "chat", "prompt": [PROMPT, "a " * 4000], "stream": True}
    headers = {"Authorization": f"Bearer {KEYS[0]}"}
    events = running.post(body, "/v1/completions", headers=headers).content.split(b"\n\n")
    assert "error" in json.loads(events[-2].removeprefix(b"data: "))
    whole = running.post(body | {"prompt": PROMPT}, "/v1/completions", headers=headers)
    assert whole.headers["Content-Type"].startswith("text/event-stream")
    assert whole.content.endswith(b"\n\ndata: [DONE]\n\n")
