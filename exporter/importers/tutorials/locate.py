"""From the path that a user gives to the weights that it means."""

import re
from pathlib import Path

from t2x.exporter.importers.files import read_text


def find_weights(path: Path) -> Path | None:
    """An HDF5 file or a checkpoint's index, given it, its prefix, its training folder or its SavedModel."""
    if path.is_dir():
        return _latest_in(path / "variables") or _latest_in(path)
    if path.suffix in (".h5", ".hdf5") and path.is_file():
        return path
    index = Path(re.sub(r"\.(index|data-\d+-of-\d+)$", "", str(path)) + ".index")
    return index if index.is_file() else None


def natural_order(name: str) -> list[int | str]:
    """A sort key that puts ckpt_9 before ckpt_10."""
    return [int(part) if odd % 2 else part for odd, part in enumerate(re.split(r"(\d+)", name))]


def _latest_in(folder: Path) -> Path | None:
    saved = {path.name: path for pattern in ("*.index", "*.h5") for path in folder.glob(pattern)}
    if not saved:
        return None
    if (folder / "checkpoint").is_file():
        # Only the name counts: the folders in the path are those of the machine that trained.
        latest = re.search(r'^model_checkpoint_path: ".*?([^/\\"]+)"', read_text(folder / "checkpoint"), re.M)
        if latest and f"{latest[1]}.index" in saved:
            return saved[f"{latest[1]}.index"]
    return saved[max(saved, key=natural_order)]
