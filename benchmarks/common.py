"""What the benchmarks of exports share: the text, a served export and a stopwatch."""

import argparse
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TypeVar

from t2x.server.launch import RunningServer, serve

Result = TypeVar("Result")

NEWS = Path(__file__).resolve().parents[2] / "shared" / "data" / "ntrex"


def add_text_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--file", type=Path, default=NEWS / "news.en", help="English text, a sentence a line")


def read_lines(file: Path) -> list[str]:
    if not file.is_file():
        raise SystemExit(
            f"{file} does not exist; name a text file with one English sentence a line, with --file."
        )
    return file.read_text(encoding="utf-8-sig").splitlines()


def serve_export(folder: Path, *flags: str) -> AbstractContextManager[RunningServer]:
    """As the model "model"."""
    return serve(
        "--model_name=model", f"--model_base_path={folder}", "--rest_api_timeout_in_ms=600000", *flags
    )


def timed(work: Callable[[], Result]) -> tuple[float, Result]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result
