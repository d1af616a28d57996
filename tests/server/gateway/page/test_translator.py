"""Languages, files, the glossary and what is remembered, on toy models."""

from urllib.parse import parse_qs

import requests
from selenium.webdriver import Keys

from tests.server.gateway.page.browser import MARKUP, on_both_screens

ENGLISH = "The children are playing in the garden."
SPANISH = "Los niños están jugando en el jardín de la casa."
_DROP = """
const dataTransfer = new DataTransfer();
for (const [name, text] of arguments[0]) dataTransfer.items.add(new File([text], name));
document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
"""
_PASTE = """
const clipboardData = new DataTransfer();
clipboardData.setData("text", arguments[1]);
arguments[0].dispatchEvent(new ClipboardEvent("paste", { clipboardData, cancelable: true }));
"""


def sent_options(page):
    page.run("options")
    return {name: value for name, [value] in parse_qs(page.results[0]).items()}


@on_both_screens
def test_a_newcomer_types_and_gets_a_translation(page, toys):
    page.open(toys.url)
    assert page.texts("#source option") == ["Detect language", "English", "Spanish"]
    assert page.texts("#target option") == ["English", "French", "German", "Spanish"]
    page.run(ENGLISH)
    page.screenshot("translator")
    assert page.results == [f"{ENGLISH} (de){stars}" for stars in ("", "*", "**")]
    assert page.texts("#source :checked") == ["English (detected)"]
    assert page.has_in_view("#results") and page.fits_the_width()

    page.choose("#target", "French")
    assert page.results[0] == f"{ENGLISH} (fr)"
    assert page.one("#caption").text == "English → French · english · beam of 4"


def test_through_english_unchanged_and_impossible(page, toys):
    page.open(toys.url).run(SPANISH)
    assert page.results[0] == f"{SPANISH} (en) (de)" == page.curl()["predictions"][0]["translations"][0]
    assert page.one("#caption").text.startswith("Spanish → English → German · spanish, then english")
    page.run("Die Kinder spielen heute im Garten.")
    assert page.results == ["Die Kinder spielen heute im Garten."]
    assert page.one("#caption").text.startswith("The text is already in German.")
    page.run("Дети сегодня играют в большом саду возле нашего дома.")
    assert page.error.startswith("No model translates Russian into German;") and not page.shows("#results")


def test_a_swap_translates_the_answer_back(page, toys):
    page.open(toys.url).choose("#target", "Spanish")
    page.run(ENGLISH)
    page.one("#swap").click()
    page.wait_for_work()
    assert page.texts("#languages :checked") == ["Spanish", "English"]
    assert page.results[0] == f"{ENGLISH} (es) (en)"


def test_one_model_by_name(page, toys):
    page.open(toys.url, model="spanish").run(SPANISH)
    assert (page.texts("#target option"), page.results[0]) == (["English"], f"{SPANISH} (en)")
    assert not page.one("#swap").is_enabled()


def test_warnings_and_markup(page, toys):
    page.open(toys.url).choose("#source", "English")
    page.run("odd")
    assert page.texts("#warnings li") == ["A number changed."]
    page.run(MARKUP)
    assert (page.results[0], page.texts("#warnings li")) == (f"{MARKUP} (de)", [])
    assert page.curl()["predictions"][0]["translations"][0] == page.results[0]
    assert (page.browser.title, page.all("img, b")) == ("t2x", [])


@on_both_screens
def test_a_glossary_is_typed_in_pairs(page, toys):
    page.open(toys.url).choose("#source", "English")
    page.unfold("options")
    page.one(".term input").click()
    keys = ["house", Keys.TAB, "Villa", Keys.TAB, Keys.TAB, Keys.ENTER, "t2x"]
    for key in keys:
        page.browser.switch_to.active_element.send_keys(key)
    page.screenshot("glossary")
    assert sent_options(page)["glossary"] == "house\tVilla\nt2x\tt2x"
    assert page.fits_the_width()


def test_a_glossary_is_pasted_and_no_term_is_ignored_in_silence(page, toys):
    page.open(toys.url).choose("#source", "English")
    page.unfold("options")
    page.script(_PASTE, page.one(".term input"), "house\tVilla\r\n\r\ngarden = Park\r\n")
    assert sent_options(page)["glossary"] == "house\tVilla\ngarden = Park\tgarden = Park"
    page.run("A Villa with a garden")
    assert "“garden = Park” did not apply" in page.one("#warnings").text
    assert "house" not in page.one("#warnings").text
    page.one("#reset").click()
    assert "glossary" not in sent_options(page)


def test_the_search_that_is_sent_is_the_one_that_the_form_shows(page, toys):
    page.open(toys.url).choose("#source", "English")
    page.fill(beam_size="2", top_p="0.5")
    sent = sent_options(page)
    assert (sent["temperature"], sent["beam_size"]) == ("1", "1")
    assert page.one("#caption").text.endswith(f"one sample at temperature 1, seed {sent['seed']}")
    page.fill(temperature="0")
    sent = sent_options(page)
    assert (sent["temperature"], sent["beam_size"], sent["n_best"], sent.get("seed")) == ("0", "2", "2", None)


def test_a_reload_and_a_step_back_keep_everything(page, toys):
    page.open(toys.url).choose("#target", "French")
    page.unfold("options")
    page.type(".term input", "garden")
    page.run(ENGLISH, beam_size="2", raw=True)

    def state():
        boxes = ["#text", "#target", ".term input", "[name=beam_size]", "[name=raw]:checked"]
        return [*map(page.value, boxes), page.results]

    before = state()
    assert before[:4] == [ENGLISH, "fr", "garden", "2"]
    page.browser.refresh()
    page.wait_until(lambda: page.all("#run"))
    assert state() == before
    page.browser.get(f"{toys.url}/health")
    page.browser.back()
    page.wait_until(lambda: page.all("#run"))
    assert state() == before


@on_both_screens
def test_a_chosen_file_is_translated_and_downloaded(page, toys, tmp_path):
    source, saved = tmp_path / "guide.md", tmp_path / "guide.de.md"
    source.write_text(f"# odd\n\n{ENGLISH}\n\nbad\n\n    code\n")
    page.open(toys.url).one("#file").send_keys(str(source))
    page.wait_until(lambda: page.shows("#download"))
    page.screenshot("file")
    assert page.one("#caption").text == "English → German · 2 of 3 passages translated"
    failure, warning = page.texts("#warnings li")
    assert failure.startswith("line 5:") and "bad" in failure and warning == "line 1: A number changed."

    page.browser.execute_cdp_cmd(
        "Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(tmp_path)}
    )
    page.one("#download").click()
    page.wait_until(lambda: saved.exists() and saved.read_text())
    assert saved.read_text() == f"# odd (de)\n\n{ENGLISH} (de)\n\nbad\n\n    code\n"
    source.unlink()
    page.run()
    assert "choose a file again" in page.error
    page.one("#remove-file").click()
    assert page.shows("#text") and not page.shows("#download")


def test_dropped_files(page, toys):
    def drop(*files):
        page.script(_DROP, files)
        page.wait_for_work()

    page.open(toys.url)
    drop(["a.txt", ENGLISH], ["b.txt", ENGLISH])
    assert "one at a time" in page.error
    drop(["app.json", '{"title": '])
    assert "app.json cannot be read as JSON" in page.error
    drop(["scan.pdf", "%PDF"])
    assert ".pdf is not supported" in page.error
    drop(["<b>notes.txt", ENGLISH])
    assert (page.one("#download").text, page.all("b")) == ("Download <b>notes.de.txt", [])


def test_a_file_takes_only_a_model_s_options(toys):
    fields = {"source": "en", "target": "de", "options": '{"headers": {"a": "b"}}'}
    response = requests.post(f"{toys.url}/ui/file", fields, files={"file": ("a.txt", "a")}, timeout=60)
    assert (response.status_code, "'headers' is not an option" in response.json()["error"]) == (400, True)


def test_every_control_has_a_name_for_a_screen_reader(page, toys):
    page.open(toys.url).run(ENGLISH)
    page.unfold("options")
    tree = page.browser.execute_cdp_cmd("Accessibility.getFullAXTree", {})["nodes"]
    roles = {"button", "textbox", "spinbutton", "combobox", "checkbox", "radio"}
    names = [node["name"]["value"] for node in tree if node.get("role", {}).get("value") in roles]
    assert all(names) and {"Text to translate", "Translate into", "beam_size", "Term"} <= set(names)
