"""The flags of t2x-doctor --against."""

import argparse
from pathlib import Path

from t2x.cli.flags import encoding_name

COMPARISON_FLAGS = ("text", "encoding", "source_lang", "target_lang", "base_model", "min_equal", "min_chrf")


def add_comparison_flags(group: argparse._ArgumentGroup) -> None:
    add = group.add_argument
    add(
        "--against",
        metavar="OTHER",
        help="another export, or a Hugging Face checkpoint for Transformers to run",
    )
    add(
        "--text",
        type=Path,
        metavar="FILE",
        help="a sentence or prompt on each line (default: some English ones)",
    )
    add("--encoding", type=encoding_name, metavar="NAME", help="of FILE (default utf-8)")
    add("--source_lang", metavar="CODE", help="the language of FILE, for a multilingual model")
    add("--target_lang", metavar="CODE", help="the language to translate into, for a multilingual model")
    add("--base_model", metavar="NAME", help="the model that OTHER was fine-tuned from, as for t2x-export")
    add("--min_equal", type=_percent, metavar="N", help="the percentage of equal answers that is agreement")
    add("--min_chrf", type=_percent, metavar="N", help="the chrF that is agreement")


def _percent(text: str) -> float:
    try:
        if 0 <= (number := float(text.removesuffix("%"))) <= 100:
            return number
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"got {text!r}, expected a number from 0 to 100")
