"""An output file that one run writes at a time, and that `t2x-query --resume` can go on with.

The output itself says how far a job got: each whole line answers one input line. A hidden record beside it
says which job that was, on its first line, and then which lines failed.
"""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from t2x.client import InputError
from t2x.client._output import lock
from t2x.signatures.description import Description

_START_AGAIN = "start again with --overwrite"


class _Record(NamedTuple):
    job: dict[str, Any]  # the first release's have no "version" and no "lines"
    failed_lines: list[int]


def version_to_keep(output: Path) -> int | None:
    """The version of the model that wrote the lines in `output`, if that is known."""
    record = _read_record(output)
    return record.job.get("version") if record and output.is_file() and output.stat().st_size else None


def refuse_unfinished_job(
    output: Path, file: BinaryIO, input_digest: str | None, line_count: int | None, remedy: str
) -> None:
    """Raises InputError if the lines in `output`, open as `file`, are those of a job that has more to come.

    The first release recorded no length, so its jobs are judged by the present input, if that is theirs.
    """
    if not (record := _read_record(output)):
        return
    done, _ = _whole_lines(file)
    same_input = input_digest and record.job.get("input") == input_digest
    wanted = record.job.get("lines", line_count if same_input else 0)
    if done and (wanted is None or done < wanted):
        raise InputError(f"{output} holds {done} lines of an unfinished job; go on with it by {remedy}.")


def forget_job(output: Path) -> None:
    """For an output that no longer holds the job's lines."""
    if (record := _record_path(output)).exists():
        record.unlink()


class Journal:
    def __init__(
        self, output: Path, file: BinaryIO, job: Mapping[str, object], line_count: int | None
    ) -> None:
        """`file` is the output, open to read and append; it stays locked until it is closed.

        `job` maps each thing that shapes the output, named as a message would name it, to its value.
        `line_count` is the number of lines that it is to have; a pipe's is not known until it ends.
        """
        lock(file, output)
        self._output, self._file, self._line_count = output, file, line_count
        self._job = json.loads(json.dumps(job))
        self._failed_lines: list[int] = []
        self._earlier = _read_record(output)

    def begin(self) -> None:
        # Emptied first: a kill in between must not leave old output that passes for this job's.
        self._file.truncate(0)
        self._failed_lines = []
        self._write_record()

    def resume(self) -> tuple[int, int]:
        """Drops a half-written last line. Gives the number of lines done, and of those that failed."""
        if self._output.stat().st_size == 0:
            self.begin()
            return 0, 0
        if not self._earlier:
            raise InputError(
                f"Cannot resume {self._output}: its record {_record_path(self._output).name} is missing or "
                f"damaged; {_START_AGAIN}."
            )
        earlier = {"version": self._job["version"]} | self._earlier.job
        for name, value in self._job.items():
            if earlier.get(name) != value:
                raise InputError(
                    f"Cannot resume {self._output}: the {name} changed since it was begun; "
                    f"put that back, or {_START_AGAIN}."
                )
        done, whole_size = _whole_lines(self._file)
        self._file.truncate(whole_size)
        self._failed_lines = [line for line in self._earlier.failed_lines if line <= done]
        self._write_record()
        return done, len(self._failed_lines)

    def note_failures(self, lines: list[int]) -> None:
        self._failed_lines += lines
        with _record_path(self._output).open("a") as file:
            file.write(_as_lines(lines))

    def finish(self, line_count: int) -> None:
        self._line_count = line_count
        self._write_record()

    def _write_record(self) -> None:
        path = _record_path(self._output)
        header = json.dumps(self._job | {"lines": self._line_count})
        draft = path.with_suffix(".t2x-draft")
        draft.write_text(_as_lines([header, *self._failed_lines]))
        draft.replace(path)


def _whole_lines(file: BinaryIO) -> tuple[int, int]:
    """Their number, and their size in bytes."""
    count = size = 0
    file.seek(0)
    for line in file:
        if line.endswith(b"\n"):
            count, size = count + 1, size + len(line)
    return count, size


def _record_path(output: Path) -> Path:
    return output.with_name(f".{output.name}.t2x-job")


def _read_record(output: Path) -> _Record | None:
    """None if it is missing or damaged."""
    try:
        header, *failures, _half_written = _record_path(output).read_text().split("\n")
        job = dict(json.loads(header))
        if facts := job["model"][-1]:  # the same export's description has more fields in a later release
            job["model"][-1] = json.loads(Description.from_json(json.dumps(facts)).to_json())
        return _Record(job, [int(line) for line in failures])
    except (FileNotFoundError, ValueError, LookupError, TypeError):
        return None


def _as_lines(entries: Iterable[object]) -> str:
    return "".join(f"{entry}\n" for entry in entries)
