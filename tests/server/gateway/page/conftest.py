import os
import shutil

import pytest
from selenium import webdriver

from tests.server.gateway.page import models
from tests.server.gateway.page.browser import DESKTOP, Page
from tests.server.gateway.running import gateway
from tests.serving import QUICK_LOAD, serve_models

_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver and shutil.which("curl")):
        pytest.skip("chromium, chromedriver or curl is not on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    options.accept_insecure_certs = True  # the TLS proxy's
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    for flag in *_FLAGS, *as_root, f"--user-data-dir={tmp_path_factory.mktemp('chromium')}":
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as started:
        yield started


@pytest.fixture
def page(browser, request):
    """With nothing remembered. No script may fail, and nothing may break the content security policy."""
    yield Page(browser, getattr(request, "param", DESKTOP))
    browser.execute_script("sessionStorage.clear()")
    assert [entry for entry in browser.get_log("browser") if entry["source"] != "network"] == []


@pytest.fixture(scope="session")
def toys(tmp_path_factory):
    """A gateway in front of all of models.py, over gRPC."""
    folder = tmp_path_factory.mktemp("page")
    names = ",".join(models.save_all(folder))
    with (
        serve_models(folder, *QUICK_LOAD) as server,
        gateway("-server", server.grpc_url, "-model", names) as running,
    ):
        yield running
