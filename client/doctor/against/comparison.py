"""Has both models answer, measures how alike the answers are, and gives the verdict."""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from sacrebleu.metrics import CHRF

from t2x.client.doctor.against.contenders import Answer, Contender, Question
from t2x.client.doctor.against.lines import Lines
from t2x.client.doctor.report import Report, Section
from t2x.signatures.description import Description

_SHOWN_LINES = 5
_SHOWN_CHARACTERS = 400


class Bar(NamedTuple):
    """The least that counts as agreement; both are from 0 to 100."""

    equal: float = 0
    chrf: float = 0


class _Row(NamedTuple):
    number: int
    text: str
    ours: Answer
    theirs: Answer


def usual_bar(descriptions: Sequence[Description]) -> Bar:
    """In float32 only a near tie can change an answer. Quantization changes words, but not the sense."""
    if not any(description.quantization for description in descriptions):
        return Bar(equal=90)
    # A translation is tied to its source, but a language model goes its own way after one other word.
    return Bar(chrf=50 if descriptions[0].task == "generation" else 80)


def compare(
    ours: Contender,
    theirs: Contender,
    lines: Lines,
    question: Question,
    bar: Bar,
    progress: Callable[[str], None],
) -> Report:
    report = Report(Section(f"Comparison on {len(lines)} line{'s' * (len(lines) > 1)}"))
    summary, texts, answers = report.model, list(lines.values()), []
    for label, contender in ("A", ours), ("B", theirs):
        progress(f"Asking {contender.name}")
        contender.answer(texts[:2], question)  # a first call prepares the graph
        started = time.perf_counter()
        answers.append(contender.answer(texts, question))
        speed = len(texts) / (time.perf_counter() - started)
        summary.lines.append(f"{label}: {contender.name} ({contender.facts}), speed {speed:.1f} lines/s")
        for warning in contender.warnings:
            summary.warn(warning)
    asked = " ".join(f"{name}={value!r}" for name, value in question.options.items())
    summary.lines.append(f"both are asked{' in a chat' * question.is_chat} with: {asked}")

    rows = _answered(list(map(_Row, lines, texts, *answers)), summary)
    if rows:
        _judge(rows, bar, summary)
    if differing := [row for row in rows if row.ours != row.theirs]:
        report.sections.append(_most_different(differing))
    return report


def _answered(rows: list[_Row], summary: Section) -> list[_Row]:
    """The rows that at least one model answered."""
    refused = [row for row in rows if row.ours.error and row.theirs.error]
    if refused:
        note = summary.error if len(refused) == len(rows) else summary.warn
        note(f"Neither model answered {_count(refused)}, which cannot be compared: {refused[0].ours.error}")
    for label, failed in (
        ("A", [row for row in rows if row.ours.error and not row.theirs.error]),
        ("B", [row for row in rows if row.theirs.error and not row.ours.error]),
    ):
        if failed:
            summary.error(
                f"Only {label} refused {_count(failed)}: {failed[0].ours.error or failed[0].theirs.error}"
            )
    return [row for row in rows if not (row.ours.error and row.theirs.error)]


def _judge(rows: list[_Row], bar: Bar, summary: Section) -> None:
    equal = sum(row.ours == row.theirs for row in rows)
    share = 100 * equal / len(rows)
    chrf = 100.0 if equal == len(rows) else _chrf(rows)
    summary.lines += [
        f"equal answers: {equal} of {len(rows)} ({share:.1f}%)",
        f"chrF between them: {chrf:.1f}",
    ]
    if not any(row.ours.text.strip() or row.theirs.text.strip() for row in rows):
        summary.warn("Every answer is empty, which shows little.", "Give other lines with --text.")
    fix = "Read the lines below, and check that both are the same model with the same settings."
    if share < bar.equal:
        summary.error(f"They disagree: under {bar.equal:g}% of the answers are equal (--min_equal).", fix)
    if chrf < bar.chrf:
        summary.error(f"They disagree: chrF is under {bar.chrf:g} (--min_chrf).", fix)
    if not any(finding.level == "error" for finding in summary.findings):
        needs = [f"{bar.equal:g}% equal answers"] * bool(bar.equal) + [f"chrF {bar.chrf:g}"] * bool(bar.chrf)
        summary.lines.append(f"They agree, which takes {' and '.join(needs) or 'only an answer from each'}.")


def _most_different(rows: list[_Row]) -> Section:
    section = Section("Lines that differ most")
    for chrf, row in sorted((_chrf([row]), row) for row in rows)[:_SHOWN_LINES]:
        section.lines.append(f"line {row.number}, chrF {chrf:.1f}: {_cut(row.text)}")
        for label, answer in ("A", row.ours), ("B", row.theirs):
            section.lines.append(
                f"  {label}: {f'(error) {answer.error}' if answer.error else _cut(answer.text)}"
            )
    return section


def _chrf(rows: list[_Row]) -> float:
    """Neither side is the reference, so it is the lower of the scores both ways."""
    ours, theirs = [row.ours.text for row in rows], [row.theirs.text for row in rows]
    return min(CHRF().corpus_score(one, [other]).score for one, other in ((ours, theirs), (theirs, ours)))


def _count(rows: list[_Row]) -> str:
    return f"line {rows[0].number}" + (f" and {len(rows) - 1} more" if len(rows) > 1 else "")


def _cut(text: str) -> str:
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}..."
