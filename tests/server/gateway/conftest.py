import pytest

from tests.exporter.importers.test_opennmt_tf import FIXTURE
from tests.server.gateway.mirror import save_mirror
from tests.server.gateway.pairs import KEYS, NAMES, save_pairs
from tests.server.gateway.running import gateway
from tests.serving import serve_model, serve_models


@pytest.fixture(scope="session")
def mirror_export(tmp_path_factory):
    return save_mirror(tmp_path_factory.mktemp("mirror")).parent


@pytest.fixture(scope="session")
def mirror(mirror_export):
    """The flags that put a gateway in front of the mirror. It starts in a moment, without TensorFlow."""
    with serve_model(mirror_export, "mirror") as server:
        yield ["-server", server.rest_url, "-model", "mirror"]


@pytest.fixture(scope="session")
def pairs_folder(tmp_path_factory):
    return save_pairs(tmp_path_factory.mktemp("pairs"))


@pytest.fixture(scope="session")
def pairs(pairs_folder):
    """The flags that put a gateway in front of the toy translators."""
    with serve_models(pairs_folder) as server:
        yield ["-server", server.rest_url, "-model", NAMES]


@pytest.fixture(scope="session")
def key_file(tmp_path_factory):
    file = tmp_path_factory.mktemp("keys") / "keys.txt"
    file.write_text("".join(f"{key}\n" for key in KEYS))
    return file


@pytest.fixture(scope="session")
def exposed(pairs, key_file):
    """The toy translators, behind keys."""
    flags = ["-api_key_file", key_file, "-allow_origin", "https://App.example:443/", "-log_level", "DEBUG"]
    with gateway(*pairs, *flags, "-max_body_bytes", 200_000) as running:
        yield running


@pytest.fixture(scope="session")
def transformer():
    """The OpenNMT-tf fixture, from its checkpoint."""
    with gateway("-model", FIXTURE / "run", "-num_heads", 4, "-n_best", 3, "-max_sent_length", 50) as running:
        yield running
