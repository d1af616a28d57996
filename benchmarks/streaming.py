"""What streaming costs: python -m benchmarks.streaming EXPORT --news DIR

EXPORT is the folder of versions of a language model with a chat template.
"""

import argparse
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.common import serve_export, timed
from benchmarks.news import add_news_flag
from t2x.client import Generator
from t2x.exporter.deployment.server_advice import server_flags

_TOKENS = 256
_SAMPLING = {"temperature": 0.8, "top_p": 0.95, "seed": 1, "repetition_penalty": 1.1}


def measure(generator: Generator, text: str, options: dict[str, Any], rounds: int) -> list[str]:
    """One row of the table. Each time is the median of the rounds."""
    messages = [{"role": "user", "content": f"Write a long story that begins like this: {text}"}]
    options = options | {"min_length": _TOKENS}

    def one_round() -> tuple[float, float, float, float, int, bool]:
        prompt, _ = timed(lambda: generator.chat(messages, 1, **options))
        whole, reply = timed(lambda: generator.chat(messages, _TOKENS, **options))
        stream = generator.chat_stream(messages, _TOKENS, **options)
        first, start = timed(lambda: next(stream))
        later, rest = timed(lambda: list(stream))
        return prompt, whole, first, first + later, 1 + len(rest), start + "".join(rest) == reply.text

    prompt_tokens = generator.chat(messages, 2, **options).prompt_tokens  # which also prepares the search
    *times, pieces, equal = zip(*(one_round() for _ in range(rounds)), strict=True)
    prompt, whole, first, streamed = map(median, times)
    step = (whole - prompt) / (_TOKENS - 1)
    return [
        str(prompt_tokens),
        "sampled" if "seed" in options else "greedy",
        f"{first:.2f} s",
        f"{1.5 * (prompt - step) + 8 * step:.2f} s",
        f"{streamed:.1f} s",
        f"{whole:.1f} s",
        f"{streamed / whole:.2f}",
        str(pieces[0]),
        "yes" if all(equal) else "NO",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("export", type=Path)
    add_news_flag(parser)
    parser.add_argument("--words", type=int, nargs="+", default=[16, 200, 750], help="of news in each prompt")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    words = " ".join(args.news.en).split()
    cases = [(count, {"temperature": 0.0}) for count in args.words] + [(args.words[0], _SAMPLING)]

    print("| prompt tokens | search | first text | limit | streamed | unstreamed | ratio | pieces | equal |")
    print("|---" * 9 + "|")
    with (
        serve_export(args.export.absolute(), "--enable_model_warmup=false", *server_flags()) as server,
        Generator(server.grpc_url, "model", timeout=600) as generator,
    ):
        for count, options in cases:
            row = measure(generator, " ".join(words[:count]), options, args.rounds)
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
