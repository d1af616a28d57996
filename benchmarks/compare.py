"""t2x through a running server, beside CTranslate2 and Transformers, in alternating rounds on the same cores.

python -m benchmarks.compare --news DIR [CASE ...] [--default_flags]

The case `gpu` runs benchmarks/gpu.py, which needs a GPU and has further flags of its own.
"""

import argparse
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks import gpu, rivals
from benchmarks.common import serve_export, timed
from benchmarks.news import add_news_flag
from benchmarks.rivals import CORES, Job, Rival, Threads
from t2x.client import Client
from t2x.signatures.options import encode_options

Engine = Callable[[list[str]], list[str]]


@dataclass(frozen=True)
class Case:
    model: str = "google-t5/t5-small"
    target_lang: str | None = "de"
    random: bool = False
    int8: bool = True
    beam_size: int = 4
    sentences: int = 128
    one_at_a_time: bool = False
    fixed_length: int | None = None
    with_transformers: bool = False


CASES = {
    "float32": Case(int8=False, with_transformers=True),
    "int8": Case(),
    "int8-greedy": Case(beam_size=1),
    "int8-single": Case(sentences=24, one_at_a_time=True),
    "base-int8": Case(random=True, fixed_length=32),
    "float32-single": Case(int8=False, sentences=12, one_at_a_time=True),
    "base-float32": Case(int8=False, random=True, fixed_length=32, sentences=64),
    "gpt2-int8": Case("distilbert/distilgpt2", None, beam_size=1, fixed_length=32, sentences=64),
    "bart-int8": Case("facebook/bart-large-cnn", None, fixed_length=32, sentences=16),
}
DEFAULT_CASES = list(CASES)[:5]
TRANSFORMERS_ROUNDS = 2  # it takes longer than all the rest


def call_t2x(client: Client, job: Job, counts_start: bool, raw: bool, texts: list[str]) -> list[str]:
    # The checkpoint's sampling and repeat settings are turned off, since the rivals run without them.
    options = {"raw": raw, "beam_size": job.beam_size, "temperature": 0, "no_repeat_ngram_size": 0}
    if job.generates:
        every = {
            "num_generate": job.fixed_length,
            "options": encode_options(options | {"min_length": job.fixed_length}),
        }
        inputs = {"start_string": texts} | {name: [value] * len(texts) for name, value in every.items()}
        outputs = client.predict(inputs, "sample")
        found = outputs["text"]
    else:
        if job.fixed_length:
            options |= dict.fromkeys(["min_length", "max_length"], job.fixed_length + counts_start)
        outputs = client.predict(
            {"sentence": texts, "options": [encode_options(options)] * len(texts)}, "translate"
        )
        found = outputs["translations"][:, 0]
    if any(outputs["error"]):
        raise SystemExit(max(outputs["error"]))
    return list(found)


def run(engine: Engine, requests: list[list[str]]) -> tuple[float, list[str]]:
    return timed(lambda: [text for request in requests for text in engine(request)])


def fastest_threads(ctranslate2: Callable[..., list[str]], job: Job, requests: list[list[str]]) -> Threads:
    size = len(requests[0])
    batch_sizes = sorted({max(1, min(batch_size, size // CORES)) for batch_size in (16, 32, 64)})
    candidates = [Threads(1, CORES, 32), *(Threads(CORES, 1, batch_size) for batch_size in batch_sizes)]
    seconds = {}
    with Rival() as trial:
        for threads in candidates:
            engine = partial(trial.call, ctranslate2, threads, job)
            engine(requests[0][:1])
            seconds[threads] = run(engine, requests)[0]
    return min(seconds, key=seconds.__getitem__)


def measure(name: str, case: Case, args: argparse.Namespace, stack: ExitStack) -> None:
    from benchmarks.subjects import Subject
    from t2x.exporter.api import ExportSettings
    from t2x.exporter.deployment.server_advice import server_flags

    rows = slice(args.skip, args.skip + case.sentences)
    texts = args.news.en[rows]
    requests = [[text] for text in texts] if case.one_at_a_time else [texts]
    scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    subject = Subject(case.model, case.target_lang, case.random)
    settings = ExportSettings(quantize="int8" if case.int8 else None)
    spec = subject.export(scratch / "t2x", settings)
    subject.convert(scratch / "ct2")
    job = Job(case.model, spec.source_prefix, spec.task == "generation", case.beam_size, case.fixed_length)

    ctranslate2 = partial(rivals.run_ctranslate2, str(scratch / "ct2"), "int8" if case.int8 else "float32")
    threads = fastest_threads(ctranslate2, job, requests)
    engines: dict[str, Engine] = {}
    peaks: dict[str, Callable[[], int]] = {}
    servers = {"t2x": server_flags()} | ({"t2x, default flags": []} if args.default_flags else {})
    for label, flags in servers.items():
        server = stack.enter_context(serve_export(scratch / "t2x", *flags, "--enable_model_warmup=false"))
        client = stack.enter_context(Client(server.grpc_url, model="model", timeout=600))
        # Only in int8 is the raw search another one.
        for name_of_mode, raw in ({label: False} | ({f"{label}, raw": True} if case.int8 else {})).items():
            engines[name_of_mode] = partial(call_t2x, client, job, spec.rules.length_counts_start, raw)
            peaks[name_of_mode] = partial(rivals.peak_bytes, server.process.pid)
    others = {"CTranslate2": partial(ctranslate2, threads)}
    if case.with_transformers:
        others["Transformers"] = partial(rivals.run_transformers)
    for label, function in others.items():
        rival = stack.enter_context(Rival())
        engines[label] = partial(rival.call, function, job)
        peaks[label] = partial(rival.call, rivals.peak_bytes)

    # Warmed on other sentences, so that the first round shows what a new request costs.
    for engine in engines.values():
        for count in (1, len(requests[0][:8])):
            engine(args.news.en[-count:])
    rounds = [
        {
            label: run(engine, requests)
            for label, engine in engines.items()
            if label != "Transformers" or number < TRANSFORMERS_ROUNDS
        }
        for number in range(args.rounds)
    ]

    print(f"\n{name}: {len(texts)} sentences in {len(requests)} request(s); CTranslate2 at {threads}")
    references = None if case.fixed_length else args.news.de[rows]
    report(rounds, peaks, job, len(requests), references)


def report(
    rounds: list[dict[str, tuple[float, list[str]]]],
    peaks: dict[str, Callable[[], int]],
    job: Job,
    requests: int,
    references: list[str] | None,
) -> None:
    import sacrebleu

    def speed(seconds: float, texts: list[str]) -> float:
        tokenizer = rivals.load_tokenizer(job.model)
        return sum(job.fixed_length or len(tokenizer.encode(text).ids) for text in texts) / seconds

    print(f"{'':20}{'tokens/s':>9}{'ms/request':>12}{'peak MB':>9}{'BLEU':>7}{'same text':>13}  t2x's gain")
    for label, peak in peaks.items():
        joined = [each for each in rounds if label in each]
        texts = rounds[0][label][1]
        ratios = [speed(*each["t2x"]) / speed(*each[label]) for each in joined]
        same = sum(map(str.__eq__, texts, rounds[0]["t2x"][1]))
        bleu = f"{sacrebleu.corpus_bleu(texts, [references]).score:.1f}" if references else "-"
        print(
            f"{label:20}{median(speed(*each[label]) for each in joined):9.0f}"
            f"{median(each[label][0] for each in joined) * 1000 / requests:12.0f}{peak() / 1e6:9.0f}{bleu:>7}"
            f"{'-' if job.fixed_length else same:>13}  "
            f"{median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"gpu, or any of {', '.join(CASES)}")
    add_news_flag(parser)
    parser.add_argument("--skip", type=int, default=0, help="lines to pass over")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument(
        "--default_flags", action="store_true", help="also time a server with no thread flags"
    )
    parser.add_argument("--without_transformers", action="store_true")
    args = parser.parse_args()
    if args.cases == ["gpu"]:
        gpu.measure(args.news, args.rounds)
        return
    if unknown := set(args.cases) - set(CASES):
        parser.error(f"there is no case {', '.join(unknown)}; use any of {', '.join(CASES)}")

    from t2x.cli.process.tensorflow_import import import_tensorflow

    import_tensorflow()
    for name in args.cases or DEFAULT_CASES:
        case = replace(CASES[name], with_transformers=False) if args.without_transformers else CASES[name]
        with ExitStack() as stack:
            measure(name, case, args, stack)


if __name__ == "__main__":
    main()
