"""The page as a user has it, in Chromium. Screenshots go to the folder that T2X_SCREENSHOTS names."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

MARKUP = "<img/src=x/onerror=document.title='run'> </script><b>it's</b> $(false) `false`"
DESKTOP = {"width": 1280, "height": 800, "mobile": False}
PHONE = {"width": 390, "height": 664, "mobile": True}
on_both_screens = pytest.mark.parametrize("page", [DESKTOP, PHONE], ids=["desktop", "phone"], indirect=True)


class Page:
    def __init__(self, browser, screen):
        self.browser, self.screen = browser, screen
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {**screen, "deviceScaleFactor": 1})
        self.use_colours("light")

    def open(self, url, task=None, model=None):
        self.browser.get(url)
        self.wait_until(lambda: self.all("#run") or self.shows("#key-form") or self.shows("#error"))
        if task:
            self.one(f"#tasks [value={task}]").click()
        if model:
            self.choose("#model", model)
        return self

    def reload(self):
        self.open(self.browser.current_url)

    def use_colours(self, scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def one(self, selector):
        return self.browser.find_element("css selector", selector)

    def all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def texts(self, selector):
        return self.script(
            "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector
        )

    def value(self, selector):
        return self.one(selector).get_property("value")

    def script(self, code, *arguments):
        return self.browser.execute_script(code, *arguments)

    def shows(self, selector):
        return self.script("return document.querySelector(arguments[0])?.checkVisibility()", selector)

    def has_in_view(self, selector):
        box = self.script("return arguments[0].getBoundingClientRect()", self.one(selector))
        return box["height"] > 0 and box["top"] >= -1 and box["bottom"] <= self.screen["height"] + 1

    def fits_the_width(self):
        return self.script("return document.documentElement.scrollWidth") <= self.screen["width"]

    @property
    def results(self):
        assert not self.shows("#error"), self.error
        return self.texts("#results .text")

    @property
    def error(self):
        return self.one("#error").text

    def choose(self, selector, label):
        Select(self.one(selector)).select_by_visible_text(label)
        self.wait_for_work()

    def type(self, selector, text):
        self.one(selector).clear()
        self.one(selector).send_keys(text)

    def fill(self, **fields):
        """Options, or a wrapped model's inputs. True ticks a box."""
        for name, value in fields.items():
            if not self.shows(f"[name={name}]"):
                self.unfold("options")
            if value is True:
                self.one(f"[name={name}]").click()
            else:
                self.type(f"[name={name}]", value)

    def run(self, text="", /, **fields):
        if text:
            self.type("#text", text)
        self.fill(**fields)
        self.one("#run").click()
        self.wait_for_work()

    def unfold(self, panel):
        if not self.one(f"#{panel}-panel").get_property("open"):
            self.one(f"#{panel}-panel summary").click()
        self.wait_until(lambda: self.texts(f"#{panel}") not in ([""], ["Loading…"]))

    def curl(self, **environment):
        """The answer to the last of the curl lines."""
        self.unfold("curl")
        line = self.texts("#curl")[0].splitlines()[-1]
        done = subprocess.run(line, shell=True, capture_output=True, check=True, env=os.environ | environment)
        return json.loads(done.stdout)

    def screenshot(self, name):
        if folder := os.environ.get("T2X_SCREENSHOTS"):
            self.browser.save_screenshot(str(Path(folder, f"{name}-{self.screen['width']}.png")))

    def wait_for_work(self):
        self.wait_until(lambda: not self.all(".working"))

    def wait_until(self, condition):
        WebDriverWait(self.browser, 60, 0.03).until(lambda _: condition())
