"""SmolLM2 in int8 through a running server, beside CTranslate2 and llama.cpp, on the same cores.

python -m benchmarks.generation --news DIR [--llama_server PROGRAM] [--models DIR]

Each rival is timed once at each of its settings. Then all take turns, each at its best.
"""

import argparse
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks import llama_cpp, rivals
from benchmarks.common import serve_export
from benchmarks.compare import Engine, call_t2x, run
from benchmarks.news import add_news_flag, whole_articles
from benchmarks.rivals import CORES, Job, Rival, Threads
from benchmarks.subjects import Subject
from t2x.client import Client
from t2x.exporter.deployment.server_advice import server_flags
from t2x.exporter.settings import ExportSettings

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT_TOKENS = NEW_TOKENS = 64
JOB = Job(MODEL, "", generates=True, beam_size=1, fixed_length=NEW_TOKENS)


def prepare(folder: Path) -> None:
    """Writes each engine's form of the model, unless an earlier run has."""
    subject = Subject(MODEL)
    writers: dict[str, Callable[[Path], object]] = {
        "t2x": lambda path: subject.export(path, ExportSettings(quantize="int8")),
        "ct2": subject.convert,
        "q8_0.gguf": lambda path: llama_cpp.write_gguf(subject.spec(), path),
    }
    for name, write in writers.items():
        if not (folder / name).exists():
            write(folder / name)


def continuations(client: Client, prompts: list[str]) -> list[str]:
    return list(map(str.removeprefix, call_t2x(client, JOB, False, False, prompts), prompts))


def rival_settings(folder: Path, program: str, batch: int, stack: ExitStack) -> dict[str, dict[str, Engine]]:
    """By rival, an engine for each setting that is worth trying."""
    ctranslate2 = partial(
        stack.enter_context(Rival()).call, rivals.run_ctranslate2, str(folder / "ct2"), "int8"
    )
    threads = [Threads(1, CORES, batch), Threads(min(CORES, batch), 1, max(batch // CORES, 1))]
    flags = [
        f"--threads {CORES} --parallel {batch} --ctx-size {256 * batch} --flash-attn {on}"
        for on in ("on", "off")
    ]
    serve = partial(llama_cpp.serve, program, folder / "q8_0.gguf", new_tokens=NEW_TOKENS)
    return {
        "CTranslate2": {str(each): partial(ctranslate2, each, JOB) for each in threads},
        "llama.cpp": {each: stack.enter_context(serve(each.split())) for each in flags},
    }


def fastest(settings: dict[str, Engine], requests: list[list[str]]) -> Engine:
    seconds = {}
    for setting, engine in settings.items():
        engine(requests[0][:2])
        seconds[setting] = run(engine, requests)[0]
        print(f"  {seconds[setting]:6.2f} s at {setting}", flush=True)
    return settings[min(seconds, key=seconds.__getitem__)]


def shared_length(one: str, other: str) -> int:
    return [*map(str.__eq__, one, other), False].index(False)


def race(engines: dict[str, Engine], requests: list[list[str]], rounds: int) -> None:
    results = [{name: run(engine, requests) for name, engine in engines.items()} for _ in range(rounds)]
    ours = results[0]["t2x"][1]
    for name in engines:
        speed = median(len(ours) * NEW_TOKENS / each[name][0] for each in results)
        ratios = [each[name][0] / each["t2x"][0] for each in results]
        # Shows that a rival runs the same model.
        shared = median(map(shared_length, ours, results[0][name][1]))
        print(
            f"{name:14}{speed:6.0f} new tokens/s; t2x has {median(ratios):.2f}x ({min(ratios):.2f} to "
            f"{max(ratios):.2f}); the first {shared:.0f} characters are the same",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add_news_flag(parser)
    parser.add_argument("--llama_server", default="llama-server", metavar="PROGRAM")
    parser.add_argument(
        "--models", type=Path, metavar="DIR", help="keeps the converted models for the next run"
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--batches", type=int, nargs="+", default=[32, 1], help="prompts in a request")
    parser.add_argument(
        "--default_flags", action="store_true", help="also time a server with no thread flags"
    )
    args = parser.parse_args()
    tokenizer = rivals.load_tokenizer(MODEL)
    articles = tokenizer.encode_batch(whole_articles(args.news))
    prompts = [tokenizer.decode(each.ids[:PROMPT_TOKENS]) for each in articles if len(each) >= PROMPT_TOKENS]
    with ExitStack() as stack:
        folder = args.models or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        prepare(folder)
        servers = {"t2x": server_flags()} | ({"t2x, no flags": []} if args.default_flags else {})
        ours: dict[str, Engine] = {}
        for name, flags in servers.items():
            server = stack.enter_context(serve_export(folder / "t2x", *flags, "--enable_model_warmup=false"))
            client = stack.enter_context(Client(server.grpc_url, "model", timeout=600))
            ours[name] = partial(continuations, client)
            ours[name](prompts[-1:])
        for batch in args.batches:
            print(f"{batch} at once")
            requests = [prompts[:batch]] if batch > 1 else [[each] for each in prompts[:3]]
            with ExitStack() as running:
                settings = rival_settings(folder, args.llama_server, batch, running)
                best = {name: fastest(each, requests) for name, each in settings.items()}
                race(ours | best, requests, args.rounds)


if __name__ == "__main__":
    main()
