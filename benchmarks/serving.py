"""One export of t5-small: start-up, memory, each job over each transport, and growth."""

import argparse
import re
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from html import escape
from pathlib import Path
from statistics import median
from typing import Any

import psutil

from benchmarks.common import serve_export, timed
from benchmarks.news import add_news_flag
from benchmarks.rivals import peak_bytes
from benchmarks.subjects import Subject
from t2x.client import Client, Translator
from t2x.exporter.deployment.server_advice import server_flags
from t2x.exporter.settings import ExportSettings
from t2x.server.launch import RunningServer

TOY_MODEL = Path(__file__).resolve().parents[1] / "tests/fixtures/tf-serving/models/toy"


def megabytes(server: RunningServer) -> float:
    return psutil.Process(server.process.pid).memory_info().rss / 1e6


def first_request(server: RunningServer, sentence: str) -> None:
    with Client(server.rest_url, model="model") as client:
        client.metadata()
        first, *later = (timed(lambda: client.predict([sentence]))[0] * 1000 for _ in range(8))
    print(f"first request {first:.0f} ms, median of the next seven {median(later):.0f} ms")


def jobs(server: RunningServer, lines: list[str]) -> None:
    some = lines[:32]
    longest = [max(re.findall("[A-Za-z]+", line), key=len) for line in some]
    glossary = {word: word.title() for word in longest}
    marked = [
        f"<p>{escape(line, quote=False).replace(word, f'<b>{word}</b>', 1)}</p>"
        for line, word in zip(some, longest, strict=True)
    ]
    work: dict[str, Callable[[Translator], Any]] = {
        "translate 1": lambda translator: translator.translate(some[:1]),
        "translate 32": lambda translator: translator.translate(some),
        "n_best=4, 32": lambda translator: translator.translate(some, n_best=4),
        "sample 32": lambda translator: translator.translate(some, temperature=1.0, top_k=50, seed=1),
        "score 32": lambda translator: translator.score(zip(some, some, strict=True)),
        "32 as one paragraph": lambda translator: translator.translate([" ".join(some)]),
        "32 as an HTML page": lambda translator: translator.translate(["".join(marked)], format="html"),
        "32 with a term each": lambda translator: translator.translate(some, glossary=glossary),
    }
    for url in (server.rest_url, server.grpc_url):
        with Translator(url, model="model") as translator:
            for name, job in work.items():
                seconds = min(timed(partial(job, translator))[0] for _ in range(2))
                print(f"{url.partition(':')[0]:5}{name:22}{seconds * 1000:8.0f} ms", flush=True)


def growth(server: RunningServer, lines: list[str], empty: float) -> None:
    words = " ".join(lines).split()
    with Client(server.grpc_url, model="model", timeout=600) as client:
        for sentences, length in ((32, 32), (320, 32), (32, 320)):
            size = length // 2  # words, which is about `length` tokens
            texts = [" ".join(words[row * 16 : row * 16 + size]) for row in range(sentences)]
            options = [f"raw=true&min_length={length}&max_length={length}"] * sentences
            seconds, _ = timed(partial(client.predict, {"sentence": texts, "options": options}, "translate"))
            peak = peak_bytes(server.process.pid) / 1e6 - empty
            print(
                f"{sentences} sentences of {length} tokens: {seconds:.1f} s, peak so far {peak:.0f} MB",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_news_flag(parser)
    parser.add_argument("--quantize", choices=["int8"])
    parser.add_argument("--start_only", action="store_true", help="stop after start-up and memory")
    args = parser.parse_args()
    lines = args.news.en[300:]
    settings = ExportSettings(quantize=args.quantize)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        seconds, _ = timed(lambda: Subject("google-t5/t5-small", "de").export(folder, settings))
        weights = sum(file.stat().st_size for file in folder.glob("*/variables/*")) / 1e6
        print(f"export {seconds:.0f} s, weights {weights:.0f} MB")
        with serve_export(TOY_MODEL) as server:
            empty = megabytes(server)
        with ExitStack() as stack:
            seconds, server = timed(lambda: stack.enter_context(serve_export(folder, *server_flags())))
            print(
                f"load and warm-up {seconds:.1f} s, {megabytes(server) - empty:.0f} MB above an empty server"
            )
            first_request(server, lines[0])
            if args.start_only:
                return
            jobs(server, lines)
            growth(server, lines, empty)


if __name__ == "__main__":
    main()
