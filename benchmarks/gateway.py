"""What t2x-gateway costs: the time added to a call, the rate kept for 16 callers, and its start.

    python -m benchmarks.gateway EXPORT --news DIR

EXPORT is a folder of versions of a model from English to German. The same caller posts to the model server's
REST port and to the gateway, in turns.
"""

import argparse
import asyncio
import statistics
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import aiohttp
import psutil

from benchmarks.common import serve_export
from benchmarks.news import add_news_flag
from t2x.exporter.deployment.server_advice import THREAD_LIMITS
from t2x.server.launch import serve
from testbed.gateway import running_gateway

PARTS = ("call", "rate", "start")
CALLERS = 16
DIRECT = "the model server"
SHORT = "Good morning."


class Way(NamedTuple):
    url: str
    body: Callable[[str], Any]


def ways(server_url: str, gateway_url: str) -> dict[str, Way]:
    def predict(text: str) -> Any:
        return {"signature_name": "translate", "instances": [{"sentence": text, "options": ""}]}

    return {
        DIRECT: Way(f"{server_url}/v1/models/model:predict", predict),
        "LibreTranslate": Way(f"{gateway_url}/translate", lambda q: {"q": q, "source": "en", "target": "de"}),
        "DeepL, detecting": Way(f"{gateway_url}/v2/translate", lambda q: {"text": [q], "target_lang": "DE"}),
        "OpenNMT": Way(f"{gateway_url}/translator/translate", lambda text: [{"src": text}]),
    }


async def seconds_for(session: aiohttp.ClientSession, way: Way, lines: Sequence[str], callers: int) -> float:
    waiting = iter(lines)

    async def caller() -> None:
        for line in waiting:
            async with session.post(way.url, json=way.body(line)) as response:
                await response.read()

    start = time.perf_counter()
    await asyncio.gather(*(caller() for _ in range(callers)))
    return time.perf_counter() - start


async def in_turns(
    by_name: Mapping[str, Way], lines: Sequence[str], callers: int, rounds: int
) -> list[dict[str, float]]:
    """Each round's seconds for each way, after one to warm up. The order changes from round to round."""
    names, seconds = list(by_name), []
    async with aiohttp.ClientSession(raise_for_status=True) as session:
        for turn in range(rounds + 1):
            order = names[turn % len(names) :] + names[: turn % len(names)]
            sent = lines if turn else lines[:callers]
            seconds.append({name: await seconds_for(session, by_name[name], sent, callers) for name in order})
    return seconds[1:]


def added_time(by_name: Mapping[str, Way]) -> None:
    rounds = asyncio.run(in_turns(by_name, [SHORT], 1, 80))
    for name in by_name:
        took = statistics.median(each[name] for each in rounds)
        added = statistics.median(each[name] - each[DIRECT] for each in rounds)
        print(f"one call; {name}: {1000 * took:.1f} ms, {1000 * added:+.2f} ms", flush=True)


def rate_kept(by_name: Mapping[str, Way], lines: Sequence[str], count: int) -> None:
    rounds = asyncio.run(in_turns(by_name, lines, CALLERS, count))
    for name in by_name:
        rate = len(lines) / statistics.median(each[name] for each in rounds)
        shares = sorted(each[DIRECT] / each[name] for each in rounds)
        kept = f"{statistics.median(shares):.1%} ({shares[0]:.1%} to {shares[-1]:.1%})"
        print(f"{CALLERS} callers; {name}: {rate:.1f} sentences/s, {kept}", flush=True)


@contextmanager
def cpu_share(gateway_pid: int, server_pid: int) -> Iterator[None]:
    """Rates vary with how callers happen to be merged; what the gateway takes of the cores does not."""

    def used() -> list[float]:
        return [sum(psutil.Process(pid).cpu_times()[:2]) for pid in (gateway_pid, server_pid)]

    before = used()
    yield
    gateway, server = (after - start for start, after in zip(before, used(), strict=True))
    print(f"CPU time in all rounds: the gateway {gateway:.2f} s, the model server {server:.1f} s", flush=True)


def start_times(export: Path, flags: Sequence[str]) -> None:
    served = ("--model_name=model", f"--model_base_path={export}", *flags)
    starts: dict[str, Callable[[], AbstractContextManager[Any]]] = {
        DIRECT: lambda: serve(*served),
        "the gateway": lambda: running_gateway("-model", export),
    }
    for name, start in starts.items():
        began = time.perf_counter()
        with start():
            print(f"start; {name}: {time.perf_counter() - began:.1f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("export", type=lambda folder: Path(folder).absolute())
    add_news_flag(parser)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--protocol", choices=("grpc", "rest"), default="rest", help="behind the gateway")
    parser.add_argument("--lines", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=6)
    arguments = parser.parse_args()
    flags = ["--tensorflow_intra_op_parallelism=1", *THREAD_LIMITS]
    if {"call", "rate"} & set(arguments.parts):
        with (
            serve_export(arguments.export, *flags) as server,
            running_gateway(
                "-server", getattr(server, f"{arguments.protocol}_url"), "-model", "model"
            ) as gateway,
        ):
            by_name = ways(server.rest_url, gateway.url)
            if "call" in arguments.parts:
                added_time(by_name)
            if "rate" in arguments.parts:
                with cpu_share(gateway.process.pid, server.process.pid):
                    two = {name: by_name[name] for name in (DIRECT, "DeepL, detecting")}
                    rate_kept(two, arguments.news.en[: arguments.lines], arguments.rounds)
    if "start" in arguments.parts:
        start_times(arguments.export, flags)


if __name__ == "__main__":
    main()
