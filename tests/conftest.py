import tarfile
from pathlib import Path

import pytest

from tests.serving import serve_model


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
    with serve_model(enes_export, "enes") as server:
        yield server
