import gc
import tarfile
from pathlib import Path

import pytest

from tests.chat_model import export_chat_model
from tests.serving import LESS_OPTIMISED, QUICK_LOAD, serve_model

# Each takes long to make, so the files that use one go to the same worker.
_COSTLY_FIXTURES = {"chat_server", "enes_server", "t2t_server", "transformer"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A worker takes a whole file at a time. The clients' quick files go last, so that all end together."""
    groups = {item.path: name for item in items for name in _COSTLY_FIXTURES & set(item.fixturenames)}
    for item in items:
        item.add_marker(pytest.mark.xdist_group(groups.get(item.path, item.path.stem)))
    items.sort(key=lambda item: item.nodeid.startswith("tests/client/"))
    gc.freeze()  # or every full collection would walk all of TensorFlow's modules


@pytest.fixture(scope="session")
def enes_export(tmp_path_factory):
    """The base path of the stored export of format version 1. It costs no time to make; do not change it."""
    base = tmp_path_factory.mktemp("format-1") / "enes"
    with tarfile.open(Path(__file__).parent / "fixtures/format-1/enes.tar.xz") as archive:
        archive.extractall(base, filter="data")
    return base


@pytest.fixture(scope="session")
def enes_server(enes_export):
    """Serves that export as `enes`, after its own warm-up."""
    with serve_model(enes_export, "enes", *LESS_OPTIMISED) as server:
        yield server


@pytest.fixture(scope="session")
def chat_server(tmp_path_factory):
    """Serves a tiny GPT-2 with a chat template as `chat`. Its answers are gibberish, but always the same."""
    with serve_model(export_chat_model(tmp_path_factory.mktemp("chat")), "chat", *QUICK_LOAD) as server:
        yield server
