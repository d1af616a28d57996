"""The folder that t2t-trainer wrote: its checkpoints and the flags that it recorded."""

import re
from pathlib import Path

import numpy as np
import tensorflow as tf

from t2x.exporter.errors import ExportError
from t2x.exporter.importers.files import read_lines, read_text
from t2x.exporter.importers.request import checkpoint_folder
from t2x.exporter.importers.weights import Weights

MODEL = "transformer"
_FLAG_FILES = ("flags.txt", "flags_t2t.txt")
_EMBEDDING = "/symbol_modality_"


def recognises(path: Path) -> bool:
    """Whether `path` is a train folder or one checkpoint in it."""
    folder = checkpoint_folder(path)
    if any((folder / name).is_file() for name in ("hparams.json", *_FLAG_FILES)):
        return True
    try:
        return any(_EMBEDDING in name for name in _open(_find_prefix(path)).get_variable_to_shape_map())
    except ExportError:
        return False


class TrainDir:
    def __init__(self, source: Path, checkpoint: Path | None) -> None:
        self.folder = checkpoint_folder(source)
        self._prefix = _find_prefix(checkpoint or source)
        files = [self.folder / name for name in _FLAG_FILES if (self.folder / name).is_file()]
        pairs = [
            line.strip().removeprefix("--").partition("=") for file in files for line in read_lines(file)
        ]
        self.flags = {name: value for name, _, value in pairs if value not in ("", "None")}

    def data_dir(self) -> Path:
        """The data folder used in training if this machine has it, else the train folder itself."""
        recorded = Path(self.flags.get("data_dir", self.folder)).expanduser()
        return recorded if recorded.is_dir() else self.folder

    def weights(self) -> Weights:
        """The model's own variables, without the optimiser's or the trainer's."""
        reader = _open(self._prefix)
        names = set(reader.get_variable_to_shape_map())
        scopes = sorted({name.split("/")[0] for name in names if _EMBEDDING in name} - {"training"})
        if MODEL not in scopes:
            found = f"the model {scopes[0]!r}" if scopes else "no tensor2tensor text model"
            raise ExportError(f"{self._prefix} holds {found}; only tensor2tensor's {MODEL!r} is supported.")

        def read(name: str) -> np.ndarray:
            try:
                return reader.get_tensor(name)
            except (tf.errors.OpError, RuntimeError, IndexError) as error:
                raise ExportError(
                    f"The weight {name} cannot be read, because a file {self._prefix}.data-* is missing or "
                    "damaged; copy the checkpoint again."
                ) from error

        # An optimiser's slot may be filed under the name of the variable that it belongs to.
        own = [
            name for name in names if name.startswith(f"{MODEL}/") and name.rpartition("/")[0] not in names
        ]
        return Weights(own, read)


def _find_prefix(path: Path) -> Path:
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
