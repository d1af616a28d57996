"""One run of t2x-query: lines or a document in, through the model, and out."""

import io
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO

from tqdm import tqdm

from t2x.client import InputError, Translation
from t2x.client._documents import files
from t2x.client._documents.job import DocumentJob
from t2x.client._documents.kinds import choose_kind
from t2x.client._endpoint import Settings
from t2x.client._jobs.windows import JobSettings
from t2x.client._output import claimed, name_reserved, write_whole
from t2x.client.query import line_input
from t2x.client.query.glossary_file import read_glossary
from t2x.client.query.journal import Journal, forget_job, refuse_unfinished_job, version_to_keep
from t2x.client.query.line_input import InputFile
from t2x.client.query.line_output import as_json, as_text
from t2x.client.query.reference import Reference
from t2x.client.query.served_model import ServedModel

_STANDARD_INPUT = Path("-")


@dataclass(frozen=True)
class Query:
    """What t2x-query is asked to do. Its flags explain the fields."""

    server: str
    model: str
    connection: Settings
    pacing: JobSettings
    options: dict[str, Any]
    file: Path
    document: str | None
    encoding: str
    glossary_file: Path | None
    reference: Path | None
    output: Path | None
    output_format: str
    resume: bool
    overwrite: bool


class QueryJob:
    def __init__(self, query: Query) -> None:
        self._query, self._resources = query, ExitStack()
        self._options = dict(query.options)
        self._journal: Journal | None = None
        self._reference: Reference | None = None
        self._can_resume = self._is_page = False
        self.lines_done = self.lines_failed = 0
        self.failures = ""  # a sentence that sums them up, after a run that had any

    def run(self) -> None:
        """Everything that can be checked is checked before the output file is touched."""
        query = self._query
        with self._resources:
            source: BinaryIO = sys.stdin.buffer
            if query.file != _STANDARD_INPUT:
                source = self._resources.enter_context(query.file.open("rb"))
            self._refuse_overwriting(source)
            if (kind := choose_kind(query.file, query.document)) == "lines":
                self._run_lines(source)
            else:
                self._run_document(source, kind)

    def how_to_go_on(self) -> str:
        """A sentence to append to the message of a run that stopped, if it can be resumed."""
        if self._can_resume and self.lines_done:
            return f" {self.lines_done} lines are saved; add --resume to go on."
        return ""

    def _run_document(self, source: BinaryIO, kind: str) -> None:
        query = self._query
        model = self._find_model(at_prompt=False)
        for_lines = {
            "--reference": query.reference,
            "Output as jsonl": query.output_format == "jsonl",
            "A language model": model.is_language_model,
        }
        if given := next((name for name, value in for_lines.items() if value), None):
            raise InputError(
                f"{given} works on lines, but the input is read as {kind}; add --document lines."
            )
        self._read_glossary(model.defaults | self._options)
        model.check_options(self._options)
        name = "the input" if query.file == _STANDARD_INPUT else str(query.file)
        data = files.read_within_limit(source, name)
        output_name = query.output.name if query.output else ""
        job = DocumentJob(data, name, kind, query.encoding, model.description, self._options, output_name)
        if query.output:
            self._resources.enter_context(claimed(query.output))
            if query.output.is_file() and not query.overwrite:
                self._refuse_unfinished_lines(query.output, data)
        with tqdm(total=len(job.rows), unit=" texts", disable=None) as progress:
            for result in chain.from_iterable(model.answer(job.rows, job.options)):
                job.add(result)
                progress.update()
        data, report = job.finish()
        if query.output:
            write_whole(query.output, data)
            forget_job(query.output)
        else:
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
        for warning in report.warnings:
            tell(f"{warning.place}: warning: {warning.message}")
        for failure in report.failures:
            tell(str(failure))
        if report.failures:
            self.failures = f"{len(report.failures)} of {report.units} units failed; each stays as it was."

    def _refuse_unfinished_lines(self, output: Path, document: bytes) -> None:
        digest = line_count = None
        with suppress(InputError):  # then no job has read it as lines
            as_lines = InputFile(io.BytesIO(document), self._query.encoding)
            digest, line_count = as_lines.digest, as_lines.line_count
        with output.open("rb") as file:
            remedy = "adding --document lines --resume, or replace it with --overwrite"
            refuse_unfinished_job(output, file, digest, line_count, remedy)

    def _run_lines(self, source: BinaryIO) -> None:
        query = self._query
        at_prompt = source.isatty()
        file = InputFile(source, query.encoding) if source.seekable() and not at_prompt else None
        model = self._find_model(at_prompt)
        in_force = model.defaults | self._options
        self._is_page = in_force.get("format") == "html" and not at_prompt
        self._read_glossary(in_force)
        if query.reference:
            self._reference = Reference(query.reference, query.encoding, query.output_format)
            if file and not self._is_page:
                self._reference.check_line_count(file.line_count)
        if model.is_language_model and query.reference:
            raise InputError(
                f"--reference scores translations, but {query.model} is a language model; leave it out."
            )
        model.check_options(self._options)
        sink = self._open_output(file, model)
        self._answer(model, source, file, sink)
        if file and query.file != _STANDARD_INPUT and query.file.is_file():
            file.check_unchanged(query.file)
        if self._journal:
            self._journal.finish(self.lines_done)
        if self._reference:
            scores = self._reference.scores(in_force.get("target_lang"), self._is_page)
            # Standard output holds nothing but the translations, if they go there.
            print(*scores, sep="\n", file=sys.stdout if query.output else sys.stderr)
        if self.lines_failed:
            self.failures = (
                f"{self.lines_failed} of {self.lines_done} lines failed; each keeps its place in the output."
            )

    def _answer(self, model: ServedModel, source: BinaryIO, file: InputFile | None, sink: BinaryIO) -> None:
        bursts = self._bursts(source, file)
        if self._is_page:
            lines = list(chain.from_iterable(bursts))
            bursts = iter([["\n".join(lines)]] if lines else [])
        keeps_breaks = self._is_page or (source.isatty() and sink.isatty())
        progress = tqdm(
            total=file.line_count if file else None,
            initial=self.lines_done,
            unit=" lines",
            disable=source.isatty() or self._is_page or sink.isatty() or None,  # None: on a terminal
        )
        with progress:
            for burst in bursts:
                for results in model.answer(burst, self._options):
                    self._write(results, sink, keeps_breaks)
                    progress.update(len(results))

    def _find_model(self, at_prompt: bool) -> ServedModel:
        query = self._query
        begun_by = version_to_keep(query.output) if query.resume and query.output else None
        model = ServedModel(
            query.server, query.model, query.connection, query.pacing, begun_by, follows=at_prompt
        )
        self._resources.callback(model.close)
        return model

    def _refuse_overwriting(self, source: BinaryIO) -> None:
        query = self._query
        if not (query.output and query.output.is_file()):
            return
        others = {"reference": query.reference, "glossary": query.glossary_file}
        read = {"input": os.fstat(source.fileno())}
        read |= {role: path.stat() for role, path in others.items() if path}
        for role, status in read.items():
            if os.path.samestat(query.output.stat(), status):
                raise InputError(
                    f"{query.output} is both the {role} and the output; name another output file."
                )

    def _read_glossary(self, in_force: dict[str, Any]) -> None:
        if path := self._query.glossary_file:
            languages = in_force.get("source_lang"), in_force.get("target_lang")
            self._options["glossary"] = read_glossary(path, self._query.encoding, *languages)

    def _open_output(self, file: InputFile | None, model: ServedModel) -> BinaryIO:
        query = self._query
        to_file = query.output and (query.output.is_file() or not query.output.exists())
        self._can_resume = bool(file and to_file)
        if query.resume and not self._can_resume:
            raise InputError(
                "--resume needs a file as the input and a file as --output, not pipes; name both."
            )
        if not query.output:
            return sys.stdout.buffer
        if not to_file:
            return self._resources.enter_context(query.output.open("ab"))
        asked_for = [query.model, query.connection.get("version"), query.connection.get("label")]
        job = {
            "input": file and file.digest,
            "options": self._options,
            "output format": query.output_format,
            "model": [*asked_for, model.description and asdict(model.description)],
            "version": model.version,
        }
        line_count = 1 if self._is_page else file.line_count if file else None
        with name_reserved(query.output):  # until the journal has locked the file itself
            sink = self._resources.enter_context(query.output.open("a+b"))
            self._journal = Journal(query.output, sink, job, line_count)
        if query.resume:
            self.lines_done, self.lines_failed = self._journal.resume()
        elif not query.overwrite:
            remedy = "adding --resume, or start again with --overwrite"
            refuse_unfinished_job(query.output, sink, file.digest if file else None, line_count, remedy)
        if self._is_page or not query.resume:  # a page is one text, so no part of it can be kept
            self.lines_done = self.lines_failed = 0
            self._journal.begin()
        if self._reference:
            sink.seek(0)
            self._reference.add_output(sink.read())
        return sink

    def _bursts(self, source: BinaryIO, file: InputFile | None) -> Iterator[Iterable[str]]:
        """Runs of lines, each answered in full before the next is read."""
        if file:
            yield islice(file.lines(), self.lines_done, None)
        elif source.isatty():
            tell("Type a line and press Enter. Ctrl-D ends.")
            yield from line_input.read_terminal("> " if sys.stdout.isatty() else "")
        else:
            yield from line_input.read_pipe(source.fileno(), self._query.encoding)

    def _write(self, results: list[Any], sink: BinaryIO, keeps_breaks: bool) -> None:
        first_line, failed = self.lines_done + 1, []
        for line, result in enumerate(results, first_line):
            if result.error:
                failed.append(line)
                tell(f"line {line}: {result.error}")
            elif isinstance(result, Translation):
                if result.truncated:
                    tell(f"line {line}: a length limit cut the translation short.")
                for warning in result.warnings:
                    tell(f"line {line}: warning: {warning}")
        if failed and self._journal:
            self._journal.note_failures(failed)
        is_json = self._query.output_format == "jsonl"
        lines = as_json(results, first_line) if is_json else as_text(results, keeps_breaks)
        output = "\n".join([*lines, ""]).encode("utf-8", "surrogateescape")
        sink.write(output)
        sink.flush()
        if self._reference:
            self._reference.add_output(output)
        self.lines_done += len(results)
        self.lines_failed += len(failed)


def tell(message: str) -> None:
    tqdm.write(f"t2x-query: {message}", file=sys.stderr)
