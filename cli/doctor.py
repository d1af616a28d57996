"""t2x-doctor: explains how to call a model, what will fail, and how to fix it."""

import argparse
import io
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from t2x.cli.flags import add_version_flag
from t2x.cli.flags.comparison import COMPARISON_FLAGS, add_comparison_flags
from t2x.cli.flags.connection import add_connection_flags, connection_settings
from t2x.cli.process.tensorflow_import import import_tensorflow
from t2x.client import Client, ClientError, InputError
from t2x.client.doctor.report import Report
from t2x.client.doctor.request_body import RequestFile, check_body
from t2x.client.doctor.running import examine_server


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="t2x-doctor",
        usage="%(prog)s DIR | --server URL --model NAME [--against OTHER] [FLAG ...]",
        description="List a model's signatures, print a request for each, and explain what will fail. "
        "With --against, say whether two models give the same answers.",
        epilog="The exit status is 1 if an error was found or the two disagree, and otherwise 0.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("folder", nargs="?", type=Path, metavar="DIR", help="a SavedModel, or the folder of its versions")
    add("--server", metavar="URL", help="such as http://localhost:8501; each signature is sent a made-up row")
    add("--model", metavar="NAME", help="the name that the model is served under (default: the folder's)")
    add("--request", type=Path, metavar="FILE", help="a JSON body to check; a REST server is also sent it")
    add(
        "--server_version",
        type=_minor_version,
        metavar="2.N",
        help="the TensorFlow Serving that is to run DIR",
    )
    add_version_flag(parser)
    add_comparison_flags(parser.add_argument_group("comparing, before a rollout"))
    add_connection_flags(parser.add_argument_group("connection"))
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    parser = build_parser()
    args = parser.parse_args(argv)
    if bool(args.folder) == bool(args.server):
        parser.error("give either a folder or --server")
    if args.server and not args.model:
        parser.error("--server needs --model, since a server does not list its models")
    if args.server and args.server_version:
        parser.error("--server_version applies to a folder; a running server is simply tried")
    is_comparison = args.against is not None
    for name in ("request", "server_version") if is_comparison else COMPARISON_FLAGS:
        if vars(args)[name] is not None:
            parser.error(f"--{name} {'does not go' if is_comparison else 'goes only'} with --against")
    if args.against == "":
        parser.error("--against is empty; name an export or a checkpoint")
    try:
        request = args.request and RequestFile(str(args.request), args.request.read_bytes())
    except OSError as error:
        parser.error(f"cannot read {args.request}: {error.strerror}")
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    try:
        report = _examine(args, request)
    except InputError as error:
        parser.error(str(error))
    except ClientError as error:
        sys.exit(f"{parser.prog}: {error}")
    except ModuleNotFoundError as error:
        sys.exit(f"{parser.prog}: {_needs(error.name or '', is_comparison)}")
    except KeyboardInterrupt:
        return 130
    if isinstance(sys.stdout, io.TextIOWrapper):  # the report quotes text that a pipe's encoding may lack
        sys.stdout.reconfigure(errors="backslashreplace")
    print(report)
    return 1 if report.count("error") else 0


def _examine(args: argparse.Namespace, request: RequestFile | None) -> Report:
    if args.against:
        from t2x.cli.against import compare_against  # needs all of t2x

        return compare_against(args)
    if args.server:
        with Client(args.server, args.model, **connection_settings(args)) as client:
            return examine_server(client, request)
    import_tensorflow()
    from t2x.client.doctor.folder.examine import examine_folder

    report = examine_folder(args.folder, args.model, args.server_version)
    if request:
        report.sections.append(check_body(*request, report))
    return report


def _needs(module: str, is_comparison: bool) -> str:
    if module in ("torch", "transformers", "peft"):
        packages = "peft" if module == "peft" else "transformers torch"
        return f"running a checkpoint needs {module}; run pip install {packages}, or compare with an export."
    if is_comparison:
        return f"--against needs {module}; install t2x in place of t2x-client."
    return f"reading a folder needs {module}; install t2x, or use --server."


def _minor_version(text: str) -> str:
    if not (parts := re.fullmatch(r"([0-9]+\.[0-9]+)(\.[0-9]+)?", text)):
        raise argparse.ArgumentTypeError(f"got {text!r}, expected a version such as 2.13")
    return parts[1]


if __name__ == "__main__":
    sys.exit(main())
