"""The translation of one document: its distinct rows go out, and their answers make the new file."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import Any

from t2x.client._documents import files
from t2x.client._documents.kinds import KINDS, choose_kind
from t2x.client._documents.passages import Context, MalformedError
from t2x.client._documents.report import FileReport
from t2x.client._documents.rewriting import Rewriter
from t2x.client._documents.rows import Answer
from t2x.client._errors import InputError
from t2x.client._languages import standard_tag
from t2x.client._results import Translation
from t2x.signatures.description import Description
from t2x.signatures.limits import Limits

Progress = Callable[[int, int], object]  # takes the number of rows that are done, and of all rows
_CUT_SHORT = "A length limit cut the translation short."


class DocumentJob:
    """Send the `rows` with the `options`, `add` the result of each, and `finish`."""

    def __init__(
        self,
        data: bytes,
        name: str,
        kind: str,
        encoding: str,
        model: Description | None,
        options: Mapping[str, Any],
        output_name: str = "",
    ) -> None:
        self._data, self._kind = data, kind
        languages = (
            options.get(side) or getattr(model, side, None) for side in ("source_lang", "target_lang")
        )
        source_lang, target_lang = (standard_tag(code) if code else None for code in languages)
        context = Context(source_lang, target_lang, kind, output_name)
        self._rewriters: dict[str, Rewriter] = {}
        self._results: list[Translation] = []
        with _explained(name, kind):
            self._module = import_module(f"{__package__}.kinds.{KINDS[kind].module}")
            parts = self._module.unpack(data) if KINDS[kind].is_archive else {"": data}
        for part, content in parts.items():
            with _explained(f"{part} in {name}" if part else name, kind):
                text = files.decode(content, encoding, KINDS[kind].declaration)
                self._rewriters[part] = Rewriter(text, self._module.passages(text, context), part)

        # The rows are text with tags of our own, whatever the file is. Only an export takes options.
        sets_format = model and model.task == "translation" and kind != "lines"
        self.options = {**options, "format": "text"} if sets_format else dict(options)
        most_bytes = (model.limits if model else Limits()).max_row_bytes
        distinct = dict.fromkeys(row for rewriter in self._rewriters.values() for row in rewriter.rows())
        self._cuts = {row: list(_cut(row, most_bytes)) for row in distinct}
        self.rows = [cut.rstrip() for cuts in self._cuts.values() for cut in cuts]

    def add(self, result: Translation, progress: Progress | None = None) -> None:
        self._results.append(result)
        if progress:
            progress(len(self._results), len(self.rows))

    def finish(self) -> tuple[bytes, FileReport]:
        waiting, report = iter(self._results), FileReport(self._kind)
        answers = {row: _answer(cuts, list(islice(waiting, len(cuts)))) for row, cuts in self._cuts.items()}
        completed = getattr(self._module, "completed", str)
        parts = {
            part: completed(each.rewrite(answers, report)).encode() for part, each in self._rewriters.items()
        }
        return self._module.pack(self._data, parts) if KINDS[self._kind].is_archive else parts[""], report


def job_for_file(
    source: Path,
    output: Path,
    kind: str | None,
    encoding: str,
    model: Description | None,
    options: Mapping[str, Any],
) -> DocumentJob:
    if output.exists() and output.samefile(source):
        raise InputError(f"{output} is both the input and the output; name another output file.")
    with source.open("rb") as file:
        data = files.read_within_limit(file, str(source))
    return DocumentJob(data, str(source), choose_kind(source, kind), encoding, model, options, output.name)


@contextmanager
def _explained(name: str, kind: str) -> Iterator[None]:
    try:
        yield
    except MalformedError as error:
        place = f"Line {error.line} of {name}" if error.line else f"The file {name}"
        raise InputError(f"{place} cannot be read as {KINDS[kind].title}: {error.fault}.") from None
    except ModuleNotFoundError as error:
        raise InputError(
            f"Reading {name} needs {error.name}, which is absent; run pip install 't2x-client[documents]'."
        ) from None


def _cut(row: str, most_bytes: int) -> Iterator[str]:
    """A row that the model would refuse, in parts that end with a sentence if they can, or with a word."""
    size, start = max(most_bytes // 4, 1), 0  # a character has at most 4 bytes
    is_too_long = len(row.encode(errors="replace")) > most_bytes
    while is_too_long and len(row) - start > size:
        ahead = row[start : start + size]
        found = re.match(r"(?s).*(?:[.!?]\s+|[。！？]|<br>)|.*\s|.+", ahead)
        assert found
        yield found[0]
        start += found.end()
    yield row[start:]


def _answer(cuts: list[str], results: list[Translation]) -> Answer:
    if error := next((result.error for result in results if result.error), None):
        return Answer("", [], error)
    text = "".join(result.text + cut[len(cut.rstrip()) :] for cut, result in zip(cuts, results, strict=True))
    warnings = [warning for result in results for warning in result.warnings]
    return Answer(text, warnings + [_CUT_SHORT] * any(result.truncated for result in results))
