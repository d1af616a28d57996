"""Finding and reading a problem's subword vocabularies."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from t2x.exporter.errors import ExportError
from t2x.exporter.importers.files import read_lines
from t2x.exporter.tokenizers.subword import ESCAPE_CHARACTERS, SubwordSpec


@dataclass(frozen=True)
class Problem:
    name: str

    @property
    def languages(self) -> tuple[str | None, str | None]:
        pair = re.match(r"translate_([a-z]{2})([a-z]{2})(_|$)", self.name)
        if not pair:
            return None, None
        return (pair[2], pair[1]) if self.name.endswith("_rev") else (pair[1], pair[2])

    def owns(self, file: Path) -> bool:
        return file.name.startswith(f"vocab.{self.name.removesuffix('_rev')}.")

    def shares_languages(self, file: Path) -> bool:
        """Older versions name a vocabulary after the languages alone, as in vocab.ende.32768."""
        first, second = self.languages
        return re.match(rf"vocab\.({first}{second}|{second}{first})\b", file.name) is not None


def read_vocabulary(path: Path) -> SubwordSpec:
    lines = [line.rstrip() for line in read_lines(path)]
    entries = [line[1:-1] if line[:1] == line[-1:] and line[:1] in "'\"" else line for line in lines]
    if [entry.removesuffix("_") for entry in entries[:2]] != ["<pad>", "<EOS>"]:
        raise ExportError(
            f"{path} does not begin with the lines <pad> and <EOS>; give the subword vocabulary that "
            "t2t-datagen wrote."
        )
    if missing := sorted(ESCAPE_CHARACTERS - set(entries)):
        raise ExportError(
            f"{path} has {len(entries)} entries and lacks {missing[0]!r}, which subword vocabularies have; "
            "give the whole file that t2t-datagen wrote (word vocabularies are not supported)."
        )
    return SubwordSpec(tuple(entries))


@dataclass(frozen=True)
class VocabularyFinder:
    data_dir: Path
    problem: Problem
    divisor: int  # an embedding's rows are the vocabulary's size rounded up to a multiple of this

    def pair(
        self, rows: tuple[int, int], source_file: Path | None, target_file: Path | None
    ) -> tuple[SubwordSpec, SubwordSpec]:
        """The source and target vocabularies, as one object when they are the same."""
        languages = self.problem.languages
        if target_file is None and rows[0] == rows[1]:
            target_file = source_file
        source = self._read(source_file or self._find(rows[0], languages, "--vocab"), rows[0])
        target = self._read(target_file or self._find(rows[1], languages[::-1], "--target_vocab"), rows[1])
        return source, source if target == source else target

    def _fits(self, size: int, rows: int) -> bool:
        return size + -size % self.divisor == rows

    def _read(self, path: Path, rows: int) -> SubwordSpec:
        vocabulary = read_vocabulary(path)
        if not self._fits(len(vocabulary.entries), rows):
            raise ExportError(
                f"The vocabulary {path} has {len(vocabulary.entries)} entries but the checkpoint's embedding "
                f"has {rows} rows; give the vocabulary that the model was trained with."
            )
        return vocabulary

    def _find(self, rows: int, languages: tuple[str | None, str | None], flag: str) -> Path:
        """The one vocabulary that fits, for the first of `languages`."""
        if not self.data_dir.is_dir():
            raise ExportError(
                f"The data folder {self.data_dir} does not exist; check --data_dir, or give {flag}."
            )
        files = [file for file in sorted(self.data_dir.iterdir()) if _looks_like_vocabulary(file)]
        # vocab.PROBLEM.N.subwords.zh, vocab.enzh-zh.N
        other_side = re.compile(rf"[.-]{languages[1]}(\.\d+)?$")
        files = _prefer([file for file in files if not other_side.search(file.name)], self.problem.owns)
        if not files:
            raise ExportError(
                f"{self.data_dir} holds no subword vocabulary of {rows} entries; give the folder that does "
                f"with --data_dir, or the file with {flag}."
            )
        contents = {file: tuple(read_lines(file)) for file in files}
        fitting = [file for file in files if self._fits(len(contents[file]), rows)]
        fitting = _prefer(fitting, self.problem.shares_languages)
        if len({contents[file] for file in fitting}) == 1:
            return fitting[0]
        listed = ", ".join(f"{file.name} has {len(contents[file])}" for file in fitting or files)
        raise ExportError(
            f"{'More than one' if fitting else 'No'} vocabulary in {self.data_dir} has the checkpoint's "
            f"{rows} entries ({listed}); give the one used in training with {flag}."
        )


def _looks_like_vocabulary(path: Path) -> bool:
    """A custom problem may call its vocabulary anything, and the folder holds gigabytes of examples too."""
    try:
        if not path.is_file():  # opening a pipe or a device could wait for ever
            return False
        with path.open("rb") as file:
            return path.name.startswith("vocab.") or b"<pad>" in file.read(12)
    except OSError:
        return False


def _prefer(files: list[Path], test: Callable[[Path], bool]) -> list[Path]:
    return [file for file in files if test(file)] or files
