"""Loads an export into a worker's own process."""

import tempfile
from pathlib import Path

from apache_beam.io.filesystems import FileSystems

from t2x.beam.download import download_version
from t2x.client._jobs.windows import JobSettings
from t2x.exporter.errors import ExportError
from t2x.exporter.savedmodel.versions import find_saved_model, is_version
from t2x.server.api.in_process import load_in_process


def load_export(folder: str) -> JobSettings:
    """The settings of a client that calls the loaded model."""
    with tempfile.TemporaryDirectory(prefix="t2x-beam-") as scratch:
        is_remote = FileSystems.get_scheme(folder)
        version = download_version(folder, Path(scratch)) if is_remote else find_saved_model(Path(folder))
        if not (version / "saved_model.pb").is_file():
            raise ExportError(
                f"{folder} holds no saved_model.pb on this worker; name an export that every worker can read."
            )
        # The copy of a remote version that was named directly lies under another name.
        number = next((int(path.name) for path in (version, Path(folder)) if is_version(path)), None)
        return load_in_process(version, number)
