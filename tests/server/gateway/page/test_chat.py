"""A conversation, and the continuation of a text."""

import pytest
from selenium.webdriver import Keys

from t2x.client import Generator
from tests.server.gateway.page.browser import MARKUP, on_both_screens
from tests.server.gateway.running import gateway
from tests.tutorials import CHAR_RNN


@pytest.fixture(scope="module")
def chat(chat_server):
    with gateway("-server", chat_server.rest_url, "-model", "chat") as running:
        yield running


@on_both_screens
def test_a_conversation_is_the_model_s_and_outlives_a_reload(page, chat, chat_server):
    page.open(chat.url).run(MARKUP, num_generate="24", system="Be brief.")
    page.type("#text", "And then?" + Keys.ENTER)
    page.wait_for_work()
    page.screenshot("chat")
    turns = page.results
    roles = ["system", "user", "assistant", "user"]
    messages = [
        {"role": role, "content": text} for role, text in zip(roles, ["Be brief.", *turns], strict=False)
    ]
    with Generator(chat_server.rest_url, "chat") as generator:
        assert turns[-1] == generator.chat(messages, 24).text
    assert (turns[0], turns[2], page.value("#text")) == (MARKUP, "And then?", "")
    assert (page.browser.title, page.all("img, b")) == ("t2x", []) and page.fits_the_width()
    assert page.curl()["choices"][0]["message"]["content"] == turns[-1]

    page.reload()
    assert page.results == turns
    page.type("#text", "Go on.")
    page.script("scrollTo(0, 9999)")
    page.one("[name=seed]").send_keys(Keys.ENTER)
    page.wait_for_work()
    assert len(page.results) == 6 and page.has_in_view(".turn:last-child .quiet")
    page.one("#clear").click()
    assert page.results == []


def test_a_reply_is_shown_as_it_comes_and_a_sample_names_its_seed(page, chat):
    page.open(chat.url).run("Hello", num_generate="80", min_length="80", top_k="20")
    page.script("""
        window.seen = new Set();
        const note = () => seen.add(document.querySelector("[aria-busy=true] .text")?.textContent);
        new MutationObserver(note).observe(document.body, { childList: true, subtree: true });
    """)
    page.run("More")
    reply, seen = page.results[-1], page.script("return [...seen].filter(Boolean)")
    assert len(seen) > 1 and all(map(reply.startswith, seen))
    assert "one sample at temperature 1, seed " in page.texts(".turn .quiet")[-1]
    assert page.curl()["choices"][0]["message"]["content"] == reply


def test_a_refused_message_goes_back_into_the_box(page, chat):
    page.open(chat.url).run("Hello", num_generate=page.one("[name=num_generate]").get_attribute("max"))
    assert "num_generate" in page.error
    assert (page.value("#text"), page.all(".turn")) == ("Hello", [])


def test_a_model_without_a_chat_template_continues_a_text(page):
    with gateway("-model", CHAR_RNN / "keras2/one_step", "-vocab", CHAR_RNN / "keras2/vocab.json") as running:
        page.open(running.url).run("ROMEO:", num_generate="40", temperature="0.8")
        page.screenshot("generation")
        [text] = page.results
        assert text.startswith("ROMEO:") and len(text) == 46
        assert "ROMEO:" + page.curl()["choices"][0]["text"] == text
        assert "not a translation model" in running.post([{"src": "a"}]).text
