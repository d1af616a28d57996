"""One run of t2x-query: lines in, through the model, lines out."""

import argparse
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import asdict
from importlib.util import find_spec
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from tqdm import tqdm

from t2x.cli import line_input, line_output
from t2x.cli.connection import connection_settings
from t2x.cli.flags import given_options
from t2x.cli.glossary_file import read_glossary
from t2x.cli.journal import Journal
from t2x.client import Client, Generator, InputError, Translation, Translator
from t2x.client.streams import Stream

if TYPE_CHECKING:
    from t2x.cli.reference import Reference


class QueryJob:
    def __init__(self, args: argparse.Namespace) -> None:
        self._args, self._resources = args, ExitStack()
        self._options: dict[str, Any] = given_options(args)
        self._journal: Journal | None = None
        self._reference: Reference | None = None
        self._can_resume = False
        self.lines_done = self.lines_failed = 0

    def run(self) -> None:
        with self._resources:
            self._run()

    def how_to_go_on(self) -> str:
        """A sentence to append to the message of a run that stopped, if it can be resumed."""
        if self._can_resume and self.lines_done:
            return f" {self.lines_done} lines are saved; add --resume to go on."
        return ""

    def _run(self) -> None:
        """Everything that can be checked is checked before the output file is touched."""
        args = self._args
        source: BinaryIO = sys.stdin.buffer
        if args.file != Path("-"):
            source = self._resources.enter_context(args.file.open("rb"))
        self._refuse_overwriting(source)
        is_file = source.seekable() and not source.isatty()
        survey = line_input.survey_file(source, args.encoding) if is_file else None
        self._read_side_files(survey)
        answer, model_facts = self._connect()
        sink = self._open_output(survey, model_facts)
        if self._reference and self.lines_done:
            self._reference.add_output(args.output.read_bytes())

        at_prompt = source.isatty()
        render = line_output.as_plain if at_prompt and sink.isatty() else line_output.as_text
        progress = tqdm(
            total=survey.line_count if survey else None,
            initial=self.lines_done,
            unit=" lines",
            disable=True if at_prompt or sink.isatty() else None,  # None: shown if stderr is a terminal
        )
        with progress:
            for burst in self._bursts(source, is_file):
                for results in answer(burst).chunks:
                    self._write(
                        results, line_output.as_json if args.output_format == "jsonl" else render, sink
                    )
                    progress.update(len(results))
        if self._reference:
            scores = self._reference.scores(args.target_lang or (model_facts or {}).get("target_lang"))
            # Standard output holds nothing but the translations, if they go there.
            print(*scores, sep="\n", file=sys.stdout if args.output else sys.stderr)

    def _refuse_overwriting(self, source: BinaryIO) -> None:
        args = self._args
        if not (args.output and args.output.is_file()):
            return
        files = {"reference": args.reference, "glossary": args.glossary_file}
        read = {"input": os.fstat(source.fileno())} | {
            role: path.stat() for role, path in files.items() if path
        }
        for role, status in read.items():
            if os.path.samestat(args.output.stat(), status):
                raise InputError(
                    f"{args.output} is both the {role} and the output; name another output file."
                )

    def _read_side_files(self, survey: line_input.Survey | None) -> None:
        args = self._args
        if args.glossary_file:
            self._options["glossary"] = read_glossary(args.glossary_file, args.encoding)
        if args.reference:
            if not find_spec("sacrebleu"):  # an extra of t2x-client
                raise InputError("--reference needs sacrebleu, which is absent; run pip install sacrebleu.")
            from t2x.cli.reference import Reference  # sacreBLEU is slow to import

            self._reference = Reference(args.reference, args.encoding, args.output_format)
            if survey:
                self._reference.check_line_count(survey.line_count)

    def _connect(self) -> tuple[Callable[[Iterable[str]], Stream[Any]], dict[str, Any] | None]:
        """A function that answers lines, and what the model says about itself."""
        args, options = self._args, self._options
        settings = connection_settings(args)
        with Client(args.server, args.model, **settings) as client:
            description = client.description()
        settings |= {name: getattr(args, name) for name in ("batch_size", "max_in_flight", "patience")}

        is_language_model = description is not None and description.task == "generation"
        if is_language_model and args.reference:
            raise InputError(
                f"--reference scores translations, but {args.model} is a language model; leave it out."
            )
        runner = (Generator if is_language_model else Translator)(args.server, args.model, **settings)
        self._resources.callback(runner.close)
        if args.num_generate is not None:
            options["num_generate"] = args.num_generate
        # A blank line costs a translation model nothing, and shows whether the options go together.
        for result in runner.stream([""] if options and not is_language_model else [], **options):
            if result.error:
                raise InputError(f"The model refuses these options: {result.error}")
        return lambda lines: runner.stream(lines, **options), asdict(description) if description else None

    def _open_output(self, survey: line_input.Survey | None, model_facts: dict[str, Any] | None) -> BinaryIO:
        args = self._args
        to_file = args.output and (args.output.is_file() or not args.output.exists())
        self._can_resume = bool(survey and to_file)
        if args.resume and not self._can_resume:
            raise InputError(
                "--resume needs a file as the input and a file as --output, not pipes; name both."
            )
        if not args.output:
            return sys.stdout.buffer
        if to_file:
            job = {
                "input": survey and survey.digest,
                "options": self._options,
                "output format": args.output_format,
                "model": [args.model, args.model_version, args.label, model_facts],
            }
            self._journal = Journal(args.output, job)
            if args.resume:
                self.lines_done, self.lines_failed = self._journal.resume()
            else:
                self._journal.begin()
        return self._resources.enter_context(args.output.open("ab"))

    def _bursts(self, source: BinaryIO, is_file: bool) -> Iterator[Iterable[str]]:
        """Runs of lines, each answered in full before the next is read."""
        encoding = self._args.encoding
        if is_file:
            yield islice(chain.from_iterable(line_input.read_file(source, encoding)), self.lines_done, None)
        elif source.isatty():
            tell("Type a line and press Enter. Ctrl-D ends.")
            yield from line_input.read_terminal("> " if sys.stdout.isatty() else "")
        else:
            yield from line_input.read_pipe(source.fileno(), encoding)

    def _write(
        self, results: list[Any], render: Callable[[line_output.Results, int], list[str]], sink: BinaryIO
    ) -> None:
        first_line, failed = self.lines_done + 1, []
        for line, result in enumerate(results, first_line):
            if result.error:
                failed.append(line)
                tell(f"line {line}: {result.error}")
            elif isinstance(result, Translation) and result.truncated:
                tell(f"line {line}: a length limit cut the translation short.")
        if failed and self._journal:
            self._journal.note_failures(failed)
        output = "\n".join([*render(results, first_line), ""]).encode("utf-8", "surrogateescape")
        sink.write(output)
        sink.flush()
        if self._reference:
            self._reference.add_output(output)
        self.lines_done += len(results)
        self.lines_failed += len(failed)


def tell(message: str) -> None:
    tqdm.write(f"t2x-query: {message}", file=sys.stderr)
