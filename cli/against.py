"""t2x-doctor --against: loads the two models that the flags name, and has them compared."""

import argparse
from pathlib import Path

from t2x.cli.flags.connection import connection_settings
from t2x.cli.process.progress import Progress
from t2x.cli.process.tensorflow_import import import_tensorflow
from t2x.client import InputError
from t2x.client.doctor.against.comparison import Bar, compare, usual_bar
from t2x.client.doctor.against.contenders import Contender, Export, question_for
from t2x.client.doctor.against.lines import read_lines
from t2x.client.doctor.report import Report

_KINDS = {"translation": "a translator", "generation": "a language model"}


def compare_against(args: argparse.Namespace) -> Report:
    lines, progress = read_lines(args.text, args.encoding or "utf-8"), Progress()
    progress("Loading TensorFlow")
    import_tensorflow()
    if args.server:
        ours = Export(f"{args.model} at {args.server}", args.server, args.model, connection_settings(args))
    else:
        ours = _load(args.folder, progress)
    descriptions, languages = (
        [ours.description],
        {name: code for name in ("source_lang", "target_lang") if (code := vars(args)[name])},
    )

    theirs: Contender
    if _saved_model(Path(args.against)):
        if args.base_model:
            raise InputError(
                f"--base_model is for a checkpoint, but {args.against} is an export; leave it out."
            )
        theirs = other = _load(Path(args.against), progress)
        descriptions.append(other.description)
        if ours.description.task != other.description.task:
            first, second = (_KINDS[each.task] for each in descriptions)
            raise InputError(f"{ours.name} is {first}, but {other.name} is {second}; compare two of a kind.")
        question = question_for(descriptions, languages)
    else:
        question = question_for(descriptions, languages)
        progress(f"Loading {args.against} in Transformers")
        from t2x.client.doctor.folder.checkpoint import Checkpoint

        theirs = checkpoint = Checkpoint(args.against, args.base_model, ours.description)
        question = checkpoint.question(question)

    is_usual = args.min_equal is None and args.min_chrf is None
    bar = usual_bar(descriptions) if is_usual else Bar(args.min_equal or 0, args.min_chrf or 0)
    report = compare(ours, theirs, lines, question, bar, progress)
    source_lang = args.source_lang or ours.description.source_lang or "en"
    if not (args.text or source_lang.startswith("en")):
        report.model.warn(
            f"The model reads {source_lang}, but the lines are English.", "Give others with --text."
        )
    return report


def _saved_model(path: Path) -> Path | None:
    from t2x.exporter.savedmodel.versions import find_saved_model

    folder = find_saved_model(path)
    return folder if (folder / "saved_model.pb").is_file() else None


def _load(path: Path, progress: Progress) -> Export:
    from t2x.server.api.in_process import URL, load_in_process
    from t2x.server.errors import SetupError

    folder = _saved_model(path)
    if folder is None:
        raise InputError(f"{path} is not an export; name the export first, and a checkpoint after --against.")
    progress(f"Loading {folder}")
    try:
        return Export(str(folder), URL, "export", load_in_process(folder))
    except SetupError as error:
        raise InputError(
            f"{folder} does not load ({error}); see what t2x-doctor says of it alone."
        ) from error
