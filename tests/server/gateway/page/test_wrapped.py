"""A wrapped model's signatures."""

import pytest

from tests.server.gateway.page.browser import MARKUP, on_both_screens


def outputs(page):
    assert not page.shows("#error"), page.error
    return dict(zip(page.texts("#results dt"), page.texts("#results dd"), strict=True))


@on_both_screens
def test_signatures_inputs_and_curl_line(page, toys):
    page.open(toys.url, "wrapped", "unbatched").choose("#signature", "echo")
    page.run(words=MARKUP)
    assert outputs(page) == {"same": MARKUP} == page.curl()["predictions"][0]
    assert (page.browser.title, page.all("img, b")) == ("t2x", [])

    page.choose("#signature", "scale")
    page.run(x="[1, 2", by="10")
    assert "x is not valid JSON" in page.error
    page.run(x="[1]")
    assert "expected float32 [any, 2]" in page.error
    page.run(x="[1, 25]")
    page.screenshot("wrapped")
    assert outputs(page) == {"y": "[0.1,2.5]"} and page.fits_the_width()
    page.reload()
    assert (page.value("#signature"), page.value("[name=x]")) == ("scale", "[1, 25]")
    page.run(x="[0, 1]", by="0")
    assert outputs(page) == {"y": "[NaN,Infinity]"}


def test_an_int64_keeps_all_its_digits(page, toys):
    page.open(toys.url, "wrapped", "types").choose("#signature", "int64")
    page.run(x="1234567890123456789")
    assert outputs(page) == {"y": "1234567890123456789"}
    assert page.curl()["predictions"] == [{"y": 1234567890123456789}]


def test_bytes_that_are_not_utf8(page, toys):
    page.open(toys.url, "wrapped", "types").choose("#signature", "first_byte")
    page.run(text="é")
    assert outputs(page) == {"text": "\ufffd"} and "not UTF-8" in page.one("#warnings").text


def test_outputs_of_unequal_lengths(page, toys):
    page.open(toys.url, "wrapped", "shapes").choose("#signature", "flat")
    page.run(text="a b")
    assert outputs(page) == {"counts": "[2]", "words": '["a","b"]'}
    assert page.curl() == {"outputs": {"counts": [2], "words": ["a", "b"]}}
    refusal = toys.post(
        {"signature_name": "flat", "instances": [{"text": "a b"}]}, "/v1/models/shapes:predict"
    )
    assert (refusal.status_code, "send columns" in refusal.json()["error"]) == (400, True)


@pytest.mark.parametrize("inputs", [None, [], {"x": 1}, {"x": "1" * 30}, {"y": "1"}])
def test_a_malformed_call_is_refused(toys, inputs):
    response = toys.post({"model": "types", "signature": "int64", "inputs": inputs}, "/ui/call")
    assert response.status_code == 400
