"""Lines of text from a file, a pipe or a terminal. Only a line feed ends a line, as `wc -l` counts them."""

import codecs
import contextlib
import hashlib
import os
import queue
import threading
import zlib
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, zip_longest
from pathlib import Path
from typing import BinaryIO

from t2x.client import InputError

_BLOCK_BYTES = 2**16
_PAUSE_SECONDS = 0.05


def split_lines(blocks: Iterable[bytes], encoding: str) -> Iterator[list[str]]:
    """For each block, the lines that it completes."""
    decoder = codecs.getincrementaldecoder(encoding)()
    unfinished: list[str] = []
    line_count, at_start = 0, True
    for block in chain(blocks, [None]):
        try:
            text = decoder.decode(block or b"", final=block is None)
        except UnicodeError as error:
            before = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
            raise _wrong_encoding(line_count + before.count(b"\n") + 1, encoding) from None
        if at_start and text:
            text, at_start = text.removeprefix("\ufeff"), False
            if "\0" in text[:2]:  # UTF-16 without a byte order mark can pass for UTF-8
                raise _wrong_encoding(1, encoding)
        *lines, rest = text.split("\n")
        if lines:
            lines[0], unfinished = "".join([*unfinished, lines[0]]), []
        unfinished.append(rest)
        line_count += len(lines)
        yield [line.rstrip("\r") for line in lines]
    if last := "".join(unfinished):
        # With no line feed anywhere, carriage returns are the line ends, as classic Mac programs save them.
        yield [last.rstrip("\r")] if line_count else last.removesuffix("\r").split("\r")


def read_file(file: BinaryIO, encoding: str) -> Iterator[list[str]]:
    return split_lines(_blocks(file), encoding)


class InputFile:
    """Is read through once at the start, so that a fault in it is found before any work is done."""

    def __init__(self, file: BinaryIO, encoding: str) -> None:
        self._file, self._encoding, self._start = file, encoding, file.tell()
        self._checksums: list[int] = []
        self.line_count, digest = 0, hashlib.sha256()
        for lines in split_lines(self._noted_blocks(), encoding):
            self.line_count += len(lines)
            digest.update("\n".join([*lines, ""]).encode("utf-8", "surrogatepass"))
        # Of the decoded lines, so it ignores a byte order mark and the kind of line end.
        self.digest = digest.hexdigest()

    def lines(self) -> Iterator[str]:
        """Raises InputError before it gives any line that has changed since then."""
        return chain.from_iterable(split_lines(self._unchanged_blocks(self._file), self._encoding))

    def check_unchanged(self, path: Path) -> None:
        """Notices a change behind the last line read, or another file under the same name."""
        with path.open("rb") as file:
            for _ in self._unchanged_blocks(file):
                pass

    def _noted_blocks(self) -> Iterator[bytes]:
        for block in _blocks(self._file):
            self._checksums.append(zlib.crc32(block))
            yield block

    def _unchanged_blocks(self, file: BinaryIO) -> Iterator[bytes]:
        file.seek(self._start)
        for block, checksum in zip_longest(_blocks(file), self._checksums):
            if block is None or zlib.crc32(block) != checksum:
                raise InputError(
                    "The input changed during the run, and the output answers it as it was; put it back, "
                    "or start again with --overwrite."
                )
            yield block


def read_pipe(descriptor: int, encoding: str) -> Iterator[Iterator[str]]:
    """Bursts of lines. One ends when the writer pauses, since it may be waiting for the answers."""
    arrivals: queue.Queue[list[str] | Exception | None] = queue.Queue(maxsize=4)
    blocks = iter(partial(os.read, descriptor, _BLOCK_BYTES), b"")
    ending: list[Exception | None] = []

    def pump() -> None:
        try:
            for lines in split_lines(blocks, encoding):
                arrivals.put(lines)
            arrivals.put(None)
        except Exception as error:  # the reading thread raises it
            arrivals.put(error)

    def burst(arrival: list[str] | Exception | None) -> Iterator[str]:
        with contextlib.suppress(queue.Empty):
            while isinstance(arrival, list):
                yield from arrival
                arrival = arrivals.get(timeout=_PAUSE_SECONDS)
            ending.append(arrival)

    threading.Thread(target=pump, daemon=True).start()
    while not ending:
        yield burst(arrivals.get())
    if ending[0]:
        raise ending[0]


def read_terminal(prompt: str) -> Iterator[list[str]]:
    with contextlib.suppress(ImportError):
        import readline  # noqa: F401 - importing it gives input() editing and history
    with contextlib.suppress(EOFError):
        while True:
            yield [input(prompt)]


def _blocks(file: BinaryIO) -> Iterator[bytes]:
    return iter(partial(file.read, _BLOCK_BYTES), b"")


def _wrong_encoding(line: int, encoding: str) -> InputError:
    return InputError(
        f"Line {line} of the input is not {encoding} text; name its encoding with --encoding "
        "(such as cp1252, utf-16 or utf-16-le)."
    )
