"""Finding and reading a TensorFlow checkpoint."""

import re
from pathlib import Path

import numpy as np
import tensorflow as tf

from t2x.exporter.errors import ExportError
from t2x.exporter.importers.files import read_text


class Checkpoint:
    def __init__(self, path: Path) -> None:
        """`path` is a folder, a checkpoint's prefix or one of its files."""
        self.prefix = find_prefix(path)
        self._reader = _open(self.prefix)
        self.names = set(self._reader.get_variable_to_shape_map())

    def read(self, name: str) -> np.ndarray:
        try:
            return self._reader.get_tensor(name)
        except (tf.errors.OpError, RuntimeError, IndexError) as error:
            raise ExportError(
                f"The weight {name} cannot be read, because a file {self.prefix}.data-* is missing or "
                "damaged; copy the checkpoint again."
            ) from error


def holds_weight(path: Path, part_of_name: str) -> bool:
    try:
        return any(part_of_name in name for name in Checkpoint(path).names)
    except ExportError:
        return False


def find_prefix(path: Path) -> Path:
    """The checkpoint that `path` means: a folder's latest, or the one whose prefix or file it is."""
    if not path.is_dir():
        prefix = path.with_name(re.sub(r"\.(index|meta|data-\d+-of-\d+)$", "", path.name))
    elif (path / "checkpoint").is_file() and (
        latest := re.search(
            r'^\s*model_checkpoint_path: *"(.+)"', read_text(path / "checkpoint"), re.MULTILINE
        )
    ):
        # The recorded path may be absolute, and from another machine.
        prefix = path / re.split(r"[/\\]", latest[1])[-1]
    elif indexes := sorted(
        path.glob("*.index"), key=lambda file: list(map(int, re.findall(r"\d+", file.name)))
    ):
        prefix = indexes[-1].with_suffix("")
    else:
        raise ExportError(
            f"{path} holds no checkpoint (model.ckpt-N.index); give the folder that training wrote."
        )
    if not Path(f"{prefix}.index").is_file():
        raise ExportError(f"{prefix}.index is missing; name a checkpoint that exists with --checkpoint_path.")
    return prefix


def _open(prefix: Path) -> "tf.compat.v1.train.NewCheckpointReader":
    try:
        return tf.compat.v1.train.NewCheckpointReader(str(prefix))
    except (tf.errors.OpError, RuntimeError, ValueError, IndexError) as error:
        raise ExportError(f"{prefix}.index is not a whole checkpoint index; copy it again.") from error
