"""Options, scores and attention, on a trained model."""

import re

import pytest
from selenium.webdriver import Keys

from tests.exporter.importers.test_opennmt_tf import CASES
from tests.server.gateway.page.browser import MARKUP, on_both_screens

CASE = CASES[0]


def test_alternatives_scores_attention_and_curl(page, transformer):
    expected = CASE["decode"]["beam4_nbest3"]
    page.open(f"{transformer.url}/ui").run(CASE["text"])
    assert page.results == [hypothesis["text"] for hypothesis in expected]
    scores = [hypothesis["log_prob"] for hypothesis in expected]
    assert list(map(float, page.texts("#results .score"))) == pytest.approx(scores, abs=1e-3)

    page.unfold("attention")
    assert page.texts("th[scope=col]") == CASE["tokens"]
    assert page.texts("th[scope=row]") == expected[0]["tokens"]
    weights = [float(cell.get_attribute("title").split()[-1]) for cell in page.all("tbody tr:first-child td")]
    assert weights == pytest.approx(CASE["forced"]["attention"][0], abs=0.006)
    page.all("#results input")[1].click()
    page.unfold("attention")
    assert page.texts("th[scope=row]") == expected[1]["tokens"]

    assert page.curl()["predictions"][0]["translations"][:3] == page.results
    page.one("#copy").click()
    page.wait_until(lambda: page.texts("#copy") == ["Copied"])
    loaded = page.script("return performance.getEntriesByType('resource').map(e => e.name)")
    assert loaded and all(url.startswith(transformer.url) for url in loaded)


def test_only_options_that_the_model_accepts_are_offered(page, transformer):
    page.open(transformer.url)
    offered = {control.get_attribute("name") for control in page.all("#options [name]")}
    assert {"beam_size", "coverage_norm", "pretokenized", "seed"} <= offered
    assert not {"lm_weight", "lexical_constraints", "pre_filter_factor", "target_lang"} & offered
    assert page.one("[name=max_length]").get_attribute("placeholder") == "50"  # the gateway's flag


def test_options_and_errors(page, transformer):
    page.open(transformer.url).run(CASE["text"], beam_size="2")
    assert len(page.results) == 2
    page.run(n_best="3")
    assert "n_best" in page.error and not page.shows("#results")
    page.run(beam_size="1", n_best="1", max_length="5", raw=True)
    assert page.results == [CASE["decode"]["greedy_max5"][0]["text"]]
    assert "length limit" in page.one("#warnings").text


@pytest.mark.parametrize("option", [{"top_p": "0.999"}, {"top_k": "500"}, {"temperature": "2"}], ids=min)
def test_a_sample_is_the_same_everywhere_and_the_form_says_so(page, transformer, option):
    page.open(transformer.url).run("cat the sees 7 small a", beam_size="3", raw=True, **option)
    [sample] = page.results
    seed = re.search(r"one sample at temperature [12], seed (\d+)", page.one("#caption").text)[1]
    beam = page.one("[name=beam_size]")
    assert (beam.is_enabled(), beam.get_property("value"), beam.get_attribute("placeholder")) == (
        False,
        "",
        "1",
    )
    assert page.curl()["predictions"][0]["translations"][0] == sample
    assert f"seed={seed}" in page.texts("#curl")[0]
    page.unfold("attention")
    assert page.one(".map").get_attribute("aria-label") == f"Attention for {sample}"

    page.run(temperature="0")
    assert page.one("#caption").text == "beam of 3" and page.value("[name=beam_size]") == "3"


def test_a_seed_keeps_all_its_digits(page, transformer):
    page.open(transformer.url).run(CASE["text"], temperature="1", seed="1234567890123456789")
    page.unfold("curl")
    assert page.one("#caption").text.endswith("seed 1234567890123456789")
    assert "seed=1234567890123456789" in page.texts("#curl")[0]


def test_text_stays_text_in_tokens(page, transformer):
    page.open(transformer.url).run(MARKUP, raw=True, pretokenized=True, replace_unk=True)
    page.unfold("attention")
    assert page.texts("th[scope=col]") == MARKUP.split()
    assert (page.browser.title, page.all("img, b")) == ("t2x", [])


@on_both_screens
def test_a_long_sentence_s_map_uses_the_width_and_keeps_its_labels(page, transformer):
    words = (CASE["tokens"] * 60)[:60]
    page.open(transformer.url).run(" ".join(words), pretokenized=True, min_length="45", beam_size="1")
    page.use_colours("dark")
    page.unfold("attention")
    box = page.one(".map")
    assert page.fits_the_width() and box.rect["width"] > 0.85 * page.screen["width"]
    overflow = page.script("return arguments[0].scrollWidth - arguments[0].clientWidth", box)
    assert (overflow > 0) == page.screen["mobile"]

    page.script("arguments[0].scrollIntoView(); arguments[0].scrollTo(9999, 9999)", box)
    page.screenshot("attention")
    assert page.has_in_view("th[scope=col]:last-child") and page.has_in_view("tr:last-child th[scope=row]")
    assert page.one("tr:last-child th[scope=row]").rect["x"] == pytest.approx(box.rect["x"], abs=2)
    colours = [cell.value_of_css_property("background-color") for cell in page.all("tbody tr:first-child td")]
    lightness = [float(re.match(r"oklab\(([\d.]+)", colour)[1]) for colour in colours]
    assert max(lightness) - min(lightness) > 0.4


@on_both_screens
def test_enter_in_an_option_brings_the_answer_or_the_error_into_view(page, transformer):
    page.open(transformer.url).type("#text", CASE["text"])
    for n_best, outcome in ("2", "#results"), ("5", "#error"):
        page.fill(n_best=n_best)
        page.script("scrollTo(0, 9999)")
        assert not page.has_in_view("#run")
        page.one("[name=max_num_unks]").send_keys(Keys.ENTER)
        page.wait_for_work()
        assert page.has_in_view(outcome)
