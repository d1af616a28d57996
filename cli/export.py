"""t2x-export: a checkpoint in, a text-to-text SavedModel out."""

import argparse
import os
import sys
from collections.abc import Sequence
from dataclasses import Field, fields
from pathlib import Path
from typing import Any, NoReturn

from t2x.cli.flags import add_option_flags, add_switch, add_version_flag, whole_number
from t2x.cli.flags.deploy import DEPLOY_FLAGS, deploy, find_export, image_name
from t2x.cli.flags.tensor2tensor import add_trainer_flags, expand_absl_forms
from t2x.cli.process.progress import Progress
from t2x.cli.process.signals import sigterm_as_interrupt
from t2x.cli.process.tensorflow_import import import_tensorflow
from t2x.exporter.deployment.folder import check_folder
from t2x.exporter.deployment.server_advice import (
    SERVER_ENVIRONMENT,
    compile_cache,
    serve_command,
    server_flags,
    spelled,
)
from t2x.exporter.errors import ExportError
from t2x.exporter.importers import ImportRequest, import_model
from t2x.exporter.settings import QUANTIZATIONS, USUAL_NUM_GENERATE, ExportSettings
from t2x.exporter.tokenizers.opennmt.settings import TokenizerSettings
from t2x.signatures.limits import Limits
from t2x.signatures.options import OPTIONS

_EXAMPLES = """examples:
  t2x-export google-t5/t5-small --target_lang de --export_dir models/ende
  t2x-export --model=transformer --problem=translate_ende_wmt32k --data_dir=DATA --output_dir=TRAIN
  t2x-export models/ende --deploy deploy/ende

Request options given here become the model's defaults."""
_SOURCE_FLAGS = [flag for flag in fields(ImportRequest) if flag.metadata]
_FILE_FLAGS = {flag.name: flag for flag in fields(ExportSettings) if flag.metadata}
_SETTINGS = ("num_generate", "device", "quantize", "parallel_batches", "t2t_signature", *_FILE_FLAGS)
# The languages are flags of the source, whose importer makes them the defaults.
_OPTION_FLAGS = {name: option for name, option in OPTIONS.items() if not hasattr(ImportRequest, name)}
_count = whole_number(1, 2**31 - 1)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}; see {self.prog} --help.\n")


@sigterm_as_interrupt()  # so that an unfinished folder is removed
def main(argv: Sequence[str] | None = None) -> int:
    parser = build_parser()
    try:
        args = parser.parse_args(expand_absl_forms(sys.argv[1:] if argv is None else argv))
        if args.deploy_image and not args.deploy:
            parser.error("--deploy_image goes only with --deploy")
        progress = Progress()
        if args.wrap:
            folder = _wrap(parser, args, progress)
        elif args.deploy and not (
            args.output_dir or args.checkpoint_path or (args.source and args.export_dir)
        ):
            folder = _earlier_export(parser, args)
        else:
            folder = _export(parser, args, progress)
        if args.deploy:
            progress(f"Writing {args.deploy}")
            deploy(folder, args)
    except (ExportError, OSError) as error:
        print(f"{parser.prog}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _export(parser: _Parser, args: argparse.Namespace, progress: Progress) -> Path:
    if args.export_as_tfhub:
        parser.error("--export_as_tfhub is not supported, since t2x writes SavedModels only")
    if args.source and args.output_dir:
        parser.error("SOURCE and --output_dir both name the model, so give only one")
    t2t_source = args.output_dir or args.checkpoint_path
    if not (args.source or t2t_source):
        parser.error("name the model to export: SOURCE, --output_dir or --wrap")
    if args.trainer_flag and not t2t_source:
        parser.error(f"{args.trainer_flag} is a flag of t2t-exporter and goes only with --output_dir")
    if not (args.export_dir or t2t_source):
        parser.error("--export_dir is required")
    request = ImportRequest(
        source=args.source or str(t2t_source.absolute()),
        tokenizer=_given(args, [flag.name for flag in fields(TokenizerSettings)]) or None,
        **_given(args, [flag.name for flag in _SOURCE_FLAGS]),
    )
    settings = ExportSettings(
        defaults=_given(args, list(_OPTION_FLAGS)),
        limits=Limits(**_given(args, [limit.name for limit in fields(Limits)])),
        **_given(args, _SETTINGS),
    )

    _prepare(args, progress)
    from t2x.exporter.export import check_quantization, export
    from t2x.exporter.importers.tensor2tensor.train_dir import export_folder

    check_quantization(settings)  # before a download of gigabytes
    progress(f"Reading {request.source}")
    spec = import_model(request)
    for note in spec.notes:
        print(note, flush=True)
    if args.num_generate is not None and spec.task != "generation":
        raise ExportError("--num_generate does not apply to a translation model; use --max_length.")
    export_dir = args.export_dir or export_folder(args.checkpoint_path or t2t_source)
    folder = export(spec, export_dir, settings, progress=progress)
    if spec.needs_target_lang:
        print(
            f"The model writes {len(spec.target_langs)} languages and has no default, so serving_default "
            "refuses every row, and the others need the option target_lang; --target_lang sets a default."
        )
    command = serve_command(folder, server_flags(settings.device))
    print(f"Exported {spec.source} to {folder}\nServe it with:\n  {command}")
    print(f"tensorflow_model_server takes the same flags; set {spelled(SERVER_ENVIRONMENT)} for it.")
    if settings.device == "gpu":
        print(f"To start faster from the second time on, set {spelled(compile_cache('FOLDER'))}")
    return folder


def _wrap(parser: _Parser, args: argparse.Namespace, progress: Progress) -> Path:
    if flag := _other_flag(args, "wrap"):
        parser.error(f"{flag} does not apply to --wrap, which keeps the model's own graph")
    if not args.export_dir:
        parser.error("--export_dir is required")

    _prepare(args, progress)
    from t2x.exporter.wrap import wrap

    progress(f"Wrapping {args.wrap}")
    result = wrap(args.wrap, args.export_dir)
    for warning in result.warnings:
        print(f"{parser.prog}: warning: {warning}", file=sys.stderr)
    command = serve_command(result.folder)
    print(f"Wrapped {args.wrap} into {result.folder}\nServe it with:\n  {command}")
    return result.folder


def _earlier_export(parser: _Parser, args: argparse.Namespace) -> Path:
    if not (args.source or args.export_dir):
        parser.error("name the model to deploy: an export, or a SOURCE and --export_dir")
    if flag := _other_flag(args, "source"):
        parser.error(f"{flag} applies to a new export, which needs both a SOURCE and --export_dir")
    import_tensorflow()
    return find_export(args.export_dir or Path(args.source))


def _prepare(args: argparse.Namespace, progress: Progress) -> None:
    if args.deploy:  # refused now, and not after minutes of work
        check_folder(args.deploy, args.export_dir or args.output_dir or args.checkpoint_path)
    progress("Loading TensorFlow")
    os.environ.setdefault("CUDA_VISIBLE_DEVICES", "")  # it needs no GPU, and would take all of its memory
    import_tensorflow()


def _other_flag(args: argparse.Namespace, allowed: str) -> str | None:
    """A flag that was given beside `allowed` and those that say where to write."""
    names = [name for name in vars(args) if name not in (allowed, "export_dir", *DEPLOY_FLAGS)]
    spelled = {"source": "SOURCE", "trainer_flag": args.trainer_flag}
    return next((spelled.get(name, f"--{name}") for name in _given(args, names)), None)


def _given(args: argparse.Namespace, names: Sequence[str]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(args, name)) is not None}


def build_parser() -> _Parser:
    parser = _Parser(
        prog="t2x-export",
        usage="%(prog)s SOURCE --export_dir DIR [flags]",
        description="Export a trained model as one text-to-text SavedModel for TensorFlow Serving.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("source", nargs="?", metavar="SOURCE", help="a folder, a file or a Hugging Face name")
    parser.add_argument("--export_dir", type=_path, metavar="DIR", help="gets the next numbered version")
    parser.add_argument("--wrap", type=_path, metavar="DIR", help="give any SavedModel batched signatures")
    parser.add_argument(
        "--deploy",
        type=_path,
        metavar="DIR",
        help="also write files for Docker, Compose and Kubernetes; SOURCE may then be an earlier export",
    )
    parser.add_argument(
        "--deploy_image",
        type=image_name,
        metavar="NAME",
        help="what those files call the image (default: the model's name, tagged with its version)",
    )
    add_version_flag(parser)

    source = parser.add_argument_group("the source")
    t2t = parser.add_argument_group("tensor2tensor (t2t-exporter's other flags are accepted too)")
    t2t.add_argument(
        "--output_dir",
        type=_path,
        metavar="PATH",
        help="the train folder; exports go under its export/ by default",
    )
    for flag in _SOURCE_FLAGS:
        _add_field(t2t if flag.metadata["t2t"] else source, flag)
    t2t.add_argument(
        "--t2t_signature",
        action="store_const",
        const=True,
        help="make serving_default the original's: serialised Examples in, ids out",
    )
    add_trainer_flags(parser)
    tokenizer = parser.add_argument_group("OpenNMT's tokenizer")
    for flag in fields(TokenizerSettings):
        _add_field(tokenizer, flag)

    export = parser.add_argument_group("the export")
    export.add_argument("--device", choices=list(QUANTIZATIONS), help="what will run the model (default cpu)")
    export.add_argument(
        "--quantize",
        choices=list(QUANTIZATIONS.values()),
        help="store and multiply weights in 8 bits on a CPU, or in 16 on a GPU",
    )
    export.add_argument(
        "--num_generate",
        type=_count,
        metavar="N",
        help=f"tokens that a language model's serving_default adds "
        f"(default: the checkpoint's, or {USUAL_NUM_GENERATE}, and at most half of its positions)",
    )
    export.add_argument(
        "--parallel_batches",
        type=_count,
        metavar="N",
        help="searches that run side by side (default: as many as the server has cores, up to 32)",
    )
    for flag in _FILE_FLAGS.values():
        _add_field(export, flag)
    add_option_flags(parser, _OPTION_FLAGS)
    limits = parser.add_argument_group("limits")
    for limit in fields(Limits):
        help_text = f"{limit.metadata['help']} (default {limit.default})"
        limits.add_argument(f"--{limit.name}", type=_count, metavar="N", help=help_text)
    return parser


def _add_field(group: argparse._ArgumentGroup, flag: Field[Any]) -> None:
    kinds = {Path: (_path, "PATH"), int: (_count, "N"), str: (_text, "TEXT"), tuple: (_words, "A,B")}
    if flag.metadata["type"] is bool:
        add_switch(group, flag.name, flag.metadata["help"])
    else:
        kind, metavar = kinds[flag.metadata["type"]]
        group.add_argument(f"--{flag.name}", type=kind, metavar=metavar, help=flag.metadata["help"])


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.replace(",", " ").split())


def _path(text: str) -> Path | None:
    # Scripts for t2t-exporter write --data_dir=~/data, which no shell expands, and --t2t_usr_dir= for none.
    return Path(text).expanduser() if text else None


def _text(text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise argparse.ArgumentTypeError("expected UTF-8 text") from None
    return text


if __name__ == "__main__":
    sys.exit(main())
