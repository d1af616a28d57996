import pytest

from tests.server.helpers import Probe


@pytest.fixture(scope="session")
def probe(tmp_path_factory):
    """The base path of a Probe model."""
    base_path = tmp_path_factory.mktemp("probe")
    Probe().save(base_path / "1")
    return base_path
