"""From the path that a user gives to the weights that it means."""

from pathlib import Path

from t2x.exporter.importers.tf_checkpoint import highest_numbered, index_of, recorded_index


def find_weights(path: Path) -> Path | None:
    """An HDF5 file or a checkpoint's index, given it, its prefix, its training folder or its SavedModel."""
    if path.is_dir():
        return _latest_in(path / "variables") or _latest_in(path)
    weights = path if path.suffix in (".h5", ".hdf5") and path.is_file() else index_of(path)
    return weights if weights.is_file() else None


def _latest_in(folder: Path) -> Path | None:
    recorded = recorded_index(folder)
    return recorded if recorded and recorded.is_file() else highest_numbered(folder, "*.index", "*.h5")
