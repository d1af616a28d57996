"""Proxies, keys, and a gateway that changes or stops answering."""

import pytest
from selenium.webdriver import Keys

from tests.server.gateway.page.browser import on_both_screens
from tests.server.gateway.page.tls_proxy import tls_proxy
from tests.server.gateway.pairs import KEYS

TEXT = "The children are playing in the garden."


@pytest.fixture
def proxy(toys):
    with tls_proxy(toys.url) as running:
        yield running


@pytest.mark.parametrize("path", ["/", "/ui", "/ui/"])
def test_the_page_and_its_curl_line_work_behind_a_proxy(page, proxy, path):
    page.open(proxy.url + path).run(TEXT)
    answer = page.curl(CURL_CA_BUNDLE=proxy.ca_file)
    assert answer["predictions"][0]["translations"] == page.results
    assert page.texts("#curl")[0].endswith(f"{proxy.url}/v1/models/english:predict")


@on_both_screens
def test_a_key_is_asked_for_kept_and_forgotten(page, exposed):
    page.open(exposed.url)
    page.screenshot("key")
    assert page.shows("#key") and not page.shows("#error")
    page.type("#key", "guess" + Keys.ENTER)
    page.wait_until(lambda: "does not know that key" in page.error)
    page.type("#key", f" {KEYS[0]} " + Keys.ENTER)
    page.wait_until(lambda: page.shows("#run"))
    page.reload()
    page.run(TEXT)
    answer = page.curl(AUTHORIZATION=f"Bearer {KEYS[0]}")
    assert answer["predictions"][0]["translations"][0] == page.results[0] == f"{TEXT} (de)"
    assert KEYS[0] not in page.browser.page_source
    page.one("#forget-key").click()
    page.wait_until(lambda: page.shows("#key"))


def test_a_gateway_that_is_restarted_with_other_models(page, proxy, exposed, toys):
    page.open(proxy.url + "/").type("#text", TEXT)
    proxy.upstream = None
    page.run()
    assert page.error.startswith("The gateway does not answer")

    proxy.upstream = exposed.url
    page.run()
    page.type("#key", KEYS[0] + Keys.ENTER)
    page.wait_until(lambda: page.shows("#run") and not page.shows("#tasks"))

    proxy.upstream = toys.url
    page.run()
    assert "models have changed" in page.error and "spanish" in page.error
    page.run()
    assert page.results[0] == f"{TEXT} (de)"


def test_a_frozen_gateway_can_be_left_and_is_noticed(page, proxy):
    page.open(proxy.url + "/").type("#text", TEXT)
    proxy.thawed.clear()
    page.one("#run").click()
    assert page.one("#status").text == "Working…" and page.shows(".working #run")
    page.one("#stop").click()
    page.wait_for_work()
    assert page.one("#status").text == "Stopped." and not page.shows("#error")

    page.run()
    assert page.error.startswith("The gateway has stopped answering")
    proxy.thawed.set()
    page.run()
    assert page.results[0] == f"{TEXT} (de)"
