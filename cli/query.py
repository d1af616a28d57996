"""t2x-query: sends lines of text to a served model, and writes one line for each."""

import argparse
import gc
import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from t2x.cli.flags import add_option_flags
from t2x.signatures.options import OPTIONS


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="t2x-query",
        description="Translate or continue each line of a file, a pipe or a prompt with a served model.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add(
        "file",
        nargs="?",
        type=Path,
        default="-",
        metavar="FILE",
        help="one text on each line (default: standard input)",
    )
    add(
        "--server",
        required=True,
        metavar="URL",
        help="such as http://localhost:8501 or grpc://localhost:8500",
    )
    add("--model", required=True, metavar="NAME", help="the name that the model is served under")
    add("--output", type=Path, metavar="FILE", help="where to write, in UTF-8 (default: standard output)")
    add(
        "--output_format",
        choices=["text", "jsonl"],
        help="default: jsonl for a .jsonl output or --n_best above 1",
    )
    add("--encoding", type=_encoding, default="utf-8", metavar="NAME", help="of the input (default: utf-8)")
    add("--resume", action="store_true", help="go on where an earlier run to the same --output stopped")
    add("--num_generate", type=int, metavar="N", help="tokens that a language model adds to each line")
    add_option_flags(parser, OPTIONS)

    add = parser.add_argument_group("connection").add_argument
    add("--model_version", type=int, metavar="N", help="default: the highest loaded")
    add("--label", help="a version label from the server's model config")
    add("--batch_size", type=int, metavar="N", help="the most lines in a request (default: adapts)")
    add("--max_in_flight", type=int, default=2, metavar="N", help="requests under way at once (default: 2)")
    add("--timeout", type=float, default=60.0, metavar="SECONDS", help="for one request (default: 60)")
    add("--retries", type=int, metavar="N", help="for one request, if the server is down or busy")
    add("--patience", type=float, default=60.0, metavar="SECONDS", help="for a server restart (default: 60)")
    add(
        "--header", type=_header, action="append", default=[], metavar="'NAME: VALUE'", help="may be repeated"
    )
    add("--gzip", action="store_true", help="compress requests")
    add("--ca_file", metavar="PEM", help="certificates to trust instead of the public ones")
    add("--cert_file", metavar="PEM", help="the client's certificate, for mutual TLS")
    add("--key_file", metavar="PEM", help="its key")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    wants_json = (args.output and args.output.suffix == ".jsonl") or (args.n_best or 1) > 1
    args.output_format = args.output_format or ("jsonl" if wants_json else "text")
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # its log repeats, less clearly, what our errors say
    logging.basicConfig(format="t2x-query: %(message)s")

    from t2x.cli.query_job import QueryJob, tell
    from t2x.client import ClientError

    gc.set_threshold(50_000)  # results hold no cycles, and frequent collections only walk them again
    job = QueryJob(args)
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
    if job.lines_failed:
        tell(f"{job.lines_failed} of {job.lines_done} lines failed; each keeps its place in the output.")
    return 1 if job.lines_failed else 0


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise argparse.ArgumentTypeError(f"got {name!r}, expected one such as utf-16 or cp1252") from None
    return name


def _header(text: str) -> tuple[str, str]:
    name, colon, value = text.partition(":")
    if not colon:
        raise argparse.ArgumentTypeError("expected 'NAME: VALUE'")
    return name.strip(), value.strip()


if __name__ == "__main__":
    sys.exit(main())
