"""t2x-query: sends a document or lines of text to a served model, and writes the answer."""

import argparse
import gc
import logging
import os
import sys
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from t2x.cli.flags import add_option_flags, add_version_flag, encoding_name, given_options
from t2x.cli.flags.connection import add_connection_flags, connection_settings
from t2x.client import ClientError, InputError
from t2x.client._documents.kinds import KINDS, choose_kind
from t2x.client.query.job import Query, QueryJob, tell
from t2x.signatures.options import OPTIONS


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="t2x-query",
        description="Translate a document, or translate or continue each line of a file, a pipe or a prompt.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add(
        "file",
        nargs="?",
        type=Path,
        default="-",
        metavar="FILE",
        help="a document, or one text on each line (default: standard input)",
    )
    add(
        "--server",
        required=True,
        metavar="URL",
        help="such as http://localhost:8501 or grpc://localhost:8500",
    )
    add("--model", required=True, metavar="NAME", help="the name that the model is served under")
    add(
        "--document",
        type=_kind,
        metavar="KIND",
        help=f"{', '.join(KINDS)} (default: by FILE's name, or else lines)",
    )
    add("--output", type=Path, metavar="FILE", help="where to write, in UTF-8 (default: standard output)")
    add(
        "--output_format",
        choices=["text", "jsonl"],
        help="default: jsonl for a .jsonl output or --n_best above 1",
    )
    add(
        "--encoding",
        type=encoding_name,
        default="utf-8",
        metavar="NAME",
        help="of the input (default: utf-8)",
    )
    either = parser.add_mutually_exclusive_group().add_argument
    either("--resume", action="store_true", help="go on where an earlier run to the same --output stopped")
    either("--overwrite", action="store_true", help="start again, though --output holds an unfinished job")
    add("--num_generate", type=int, metavar="N", help="tokens that a language model adds to each line")
    add(
        "--glossary",
        dest="glossary_file",
        type=Path,
        metavar="FILE",
        help="terms to enforce, as CSV or TSV: source, target; a term alone stays untranslated",
    )
    add("--reference", type=Path, metavar="FILE", help="a translation of each line, to print BLEU and chrF")
    add_version_flag(parser)
    add_option_flags(parser, {name: option for name, option in OPTIONS.items() if name != "glossary"})

    connection = parser.add_argument_group("connection")
    add_connection_flags(connection)
    add = connection.add_argument
    add("--batch_size", type=int, metavar="N", help="the most lines in a request (default: adapts)")
    add("--max_in_flight", type=int, default=2, metavar="N", help="requests under way at once (default: 2)")
    add(
        "--patience", type=float, default=600.0, metavar="SECONDS", help="for a server restart (default: 600)"
    )
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # its log repeats, less clearly, what our errors say
    logging.basicConfig(format="t2x-query: %(message)s")

    gc.set_threshold(50_000)  # results hold no cycles, and frequent collections only walk them again
    job = QueryJob(_query(args))
    try:
        job.run()
    except KeyboardInterrupt:
        tell(f"Interrupted.{job.how_to_go_on()}")
        os._exit(130)  # all output is flushed, and a normal exit would wait for the requests under way
    except BrokenPipeError:  # the reader, such as `head`, has all that it wants
        os._exit(141)
    except ClientError as error:
        tell(f"{error}{job.how_to_go_on()}")
        return 1
    except OSError as error:
        file = error.filename or args.output or "the output"
        tell(f"Cannot use {file}: {error.strerror}.{job.how_to_go_on()}")
        return 1
    if job.failures:
        tell(job.failures)
    return 1 if job.failures else 0


def _query(args: argparse.Namespace) -> Query:
    wants_json = (args.output and args.output.suffix == ".jsonl") or (args.n_best or 1) > 1
    length = {} if args.num_generate is None else {"num_generate": args.num_generate}
    derived = {
        "connection": connection_settings(args),
        "pacing": {name: getattr(args, name) for name in ("batch_size", "max_in_flight", "patience")},
        "options": given_options(args) | length,
        "output_format": args.output_format or ("jsonl" if wants_json else "text"),
    }
    values: dict[str, Any] = vars(args) | derived
    return Query(**{field.name: values[field.name] for field in fields(Query)})


def _kind(name: str) -> str:
    try:
        return choose_kind(Path(), name)
    except InputError:
        raise argparse.ArgumentTypeError(f"got {name!r}, expected one of {', '.join(KINDS)}") from None


if __name__ == "__main__":
    sys.exit(main())
