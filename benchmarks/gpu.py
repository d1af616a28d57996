"""t5-small exported for a GPU, through a running server, beside CTranslate2 in float16 on the same GPU.

python -m benchmarks.gpu --news DIR [--folder DIR] [--starts N]

After each case's figures comes a split of the float16 request's time.
"""

import argparse
import os
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from statistics import mean, median
from typing import Any

from benchmarks import rivals
from benchmarks.common import serve_export, timed
from benchmarks.news import News, add_news_flag
from benchmarks.rivals import Job, Rival, Threads
from t2x.client import Client
from t2x.exporter.deployment.server_advice import SERVER_ENVIRONMENT, compile_cache, server_flags
from t2x.signatures.options import encode_options

MODEL, PREFIX = "google-t5/t5-small", "translate English to German: "
PRECISIONS = ("float16", "float32")
# Each case's sentences, and how many of them go in a request.
CASES = {"one sentence": (24, 1), "128": (128, 128), "1,000": (1000, 1000)}

Engine = Callable[[list[str]], list[str]]


def prepare(folder: Path, name: str) -> None:
    """Exports in that precision, or converts for CTranslate2."""
    from t2x.cli.process.tensorflow_import import import_tensorflow

    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    import_tensorflow()
    from benchmarks.subjects import Subject
    from t2x.exporter.api import ExportSettings

    if name == "ctranslate2":
        Subject(MODEL).convert(folder / name)
    else:
        settings = ExportSettings(device="gpu", quantize="float16" if name == "float16" else None)
        Subject(MODEL, "de").export(folder / name, settings)


@contextmanager
def served(export: Path) -> Iterator[Client]:
    with (
        serve_export(export, *server_flags("gpu")) as server,
        Client(server.grpc_url, model="model", timeout=600) as client,
    ):
        yield client


def call_t2x(client: Client, options: dict[str, Any], texts: list[str]) -> list[str]:
    rows = {"sentence": texts, "options": [encode_options(options)] * len(texts)}
    outputs = client.predict(rows, "translate")
    if any(outputs["error"]):
        raise SystemExit(max(outputs["error"]))
    return list(outputs["translations"][:, 0])


def run(engine: Engine, requests: list[list[str]]) -> tuple[float, list[str]]:
    """Output tokens a second, and the texts."""
    seconds, texts = timed(lambda: [text for request in requests for text in engine(request)])
    return sum(len(each.ids) for each in rivals.load_tokenizer(MODEL).encode_batch(texts)) / seconds, texts


def fastest_ctranslate2(rival: Rival, folder: Path, beam_size: int, requests: list[list[str]]) -> Engine:
    job = Job(MODEL, PREFIX, False, beam_size, None, "cuda")
    sizes = {min(size, len(requests[0])) for size in (64, 128, 256, 512, 1000)}
    engines = [
        partial(rival.call, rivals.run_ctranslate2, str(folder), "float16", Threads(1, 0, size), job)
        for size in sizes
    ]
    return max(engines, key=lambda engine: max(run(engine, requests)[0] for _ in range(2)))


def compare(
    engines: dict[str, Engine], requests: list[list[str]], references: list[str], rounds: int
) -> None:
    import sacrebleu

    _, *timings = [
        {name: run(engine, requests) for name, engine in engines.items()} for _ in range(rounds + 1)
    ]
    for name in engines:
        texts = timings[0][name][1]
        ratios = [each[name][0] / each["CTranslate2"][0] for each in timings]
        bleu = sacrebleu.corpus_bleu(texts, [references]).score
        print(
            f"  {name:24}{median(each[name][0] for each in timings):9.0f} tokens/s  {median(ratios):.2f}x "
            f"({min(ratios):.2f} to {max(ratios):.2f})  BLEU {bleu:.2f}"
            f"  {sum(map(str.__eq__, texts, timings[0]['float32'][1]))} as float32",
            flush=True,
        )


def split_time(client: Client, options: dict[str, Any], requests: list[list[str]], rounds: int) -> None:
    """Where a request's time goes, from the differences between requests that do more and more."""
    in_default_mode = options | {"raw": False}  # where an empty row is not searched
    stages = {
        "the call, with empty rows": (in_default_mode, [[""] * len(request) for request in requests]),
        "reading the text, the encoder and one step": (options | {"max_length": 2}, requests),
        "the other steps and their text": (options, requests),
        "default mode's checks and second attempts": (in_default_mode, requests),
    }
    before = 0.0
    for stage, (asked, sent) in stages.items():
        calls = [partial(call_t2x, client, asked, request) for request in sent]
        seconds = median(mean(timed(call)[0] for call in calls) for _ in range(rounds))
        print(f"  {1000 * (seconds - before):+8.1f} ms a request for {stage}", flush=True)
        before = seconds


@contextmanager
def workplace(kept: Path | None) -> Iterator[Path]:
    """A folder with the three models. The servers that start meanwhile share the GPU."""
    os.environ.update(SERVER_ENVIRONMENT, TF_FORCE_GPU_ALLOW_GROWTH="true")
    with tempfile.TemporaryDirectory() as scratch, Rival(3) as workers:
        folder = (kept or Path(scratch)).absolute()
        missing = [name for name in (*PRECISIONS, "ctranslate2") if not (folder / name).exists()]
        list(workers.map(partial(prepare, folder), missing))
        yield folder


def measure(news: News, rounds: int, kept: Path | None = None) -> None:
    with workplace(kept) as folder, ExitStack() as stack, ThreadPoolExecutor() as threads:
        os.environ.update(compile_cache(folder / "compiled"))
        starts = threads.map(
            lambda name: timed(lambda: stack.enter_context(served(folder / name))), PRECISIONS
        )
        (seconds, half), (_, full) = starts
        print(f"The float16 server was ready after {seconds:.0f} s.")
        rival = stack.enter_context(Rival())
        for beam_size in (4, 1):
            for case, (count, per_request) in CASES.items():
                requests = [news.en[start : start + per_request] for start in range(0, count, per_request)]
                raw = {"beam_size": beam_size, "raw": True}
                engines: dict[str, Engine] = {
                    "float16": partial(call_t2x, half, raw),
                    "float16, default mode": partial(call_t2x, half, raw | {"raw": False}),
                    "float32": partial(call_t2x, full, raw),
                    "CTranslate2": fastest_ctranslate2(rival, folder / "ctranslate2", beam_size, requests),
                }
                print(f"{case}, beam {beam_size}")
                compare(engines, requests, news.de[:count], rounds)
                split_time(half, raw, requests, rounds)


def start_afresh(news: News, starts: int, kept: Path | None) -> None:
    """Starts that many float16 servers side by side. Each compiles, and picks its kernels, for itself."""
    import sacrebleu

    def start(folder: Path) -> list[str]:
        with served(folder / "float16") as client:
            return call_t2x(client, {"raw": True}, news.en[:1000])

    with workplace(kept) as folder, ThreadPoolExecutor(starts) as threads:
        answers = list(threads.map(start, [folder] * starts))
    for number, texts in enumerate(answers, 1):
        bleu, same = (
            sacrebleu.corpus_bleu(texts, [news.de[:1000]]).score,
            sum(map(str.__eq__, texts, answers[0])),
        )
        print(f"start {number}: BLEU {bleu:.2f}, {same} of {len(texts)} texts as in the first")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add_news_flag(parser)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--folder", type=Path, help="keeps the models and compiled programs for the next run")
    parser.add_argument(
        "--starts", type=int, help="in place of timing, compare this many fresh servers' texts"
    )
    args = parser.parse_args()
    if args.starts:
        start_afresh(args.news, args.starts, args.folder)
    else:
        measure(args.news, args.rounds, args.folder)


if __name__ == "__main__":
    main()
