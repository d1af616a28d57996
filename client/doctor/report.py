"""What the doctor has found, and how it reads on a terminal."""

from dataclasses import asdict, dataclass, field
from typing import Literal, NamedTuple

from t2x.client._wire.metadata import Signature
from t2x.signatures.description import Description


class Finding(NamedTuple):
    level: Literal["error", "warning"]  # an error will fail; a warning fails only when used in a certain way
    problem: str
    fix: str = ""


@dataclass
class Section:
    title: str
    lines: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    def error(self, problem: str, fix: str = "") -> None:
        self.findings.append(Finding("error", problem, fix))

    def warn(self, problem: str, fix: str = "") -> None:
        self.findings.append(Finding("warning", problem, fix))


@dataclass
class Report:
    model: Section
    signatures: dict[str, Signature] = field(default_factory=dict)
    example_inputs: dict[str, list[str]] = field(
        default_factory=dict
    )  # by signature: those that take Examples
    description: Description | None = None
    sections: list[Section] = field(default_factory=list)

    def count(self, level: str) -> int:
        sections = (self.model, *self.sections)
        return sum(finding.level == level for section in sections for finding in section.findings)

    def describe(self, description: Description) -> None:
        self.description = description
        facts = {
            "t2x export": f"{description.task}, from {description.source} ({description.toolkit})",
            "commit": description.commit,
            "source language": description.source_lang,
            "target language": description.target_lang,
            "source languages": " ".join(description.source_langs),
            "target languages": " ".join(description.target_langs),
            "quantization": description.quantization,
            "oldest server": f"TensorFlow Serving {description.oldest_server}",
        }
        if description.task != "wrapped":
            facts |= {
                "defaults": _pairs(dict(description.defaults)),
                "limits": _pairs(asdict(description.limits)),
            }
        self.model.lines += [f"{name}: {value}" for name, value in facts.items() if value]
        if description.target_langs and not description.target_lang:
            self.model.warn(
                "The model is multilingual and has no default target language, so serving_default refuses "
                "every request, and the other signatures each row that names none.",
                "Set target_lang in each row's options, or export the model again with --target_lang.",
            )

    def __str__(self) -> str:
        """Lines are left unbroken, so that commands can be pasted and messages searched for."""
        lines = []
        for section in self.model, *self.sections:
            lines += [section.title, *(f"  {line}" for line in section.lines)]
            for level, problem, fix in section.findings:
                lines += [f"  {level}: {problem}", *([f"    fix: {fix}"] if fix else [])]
            lines.append("")
        counts = {level: self.count(level) for level in ("error", "warning")}
        totals = [f"{count} {level}{'s' * (count > 1)}" for level, count in counts.items() if count]
        lines.append(f"Found {' and '.join(totals) or 'no problem'}.")
        # Names and messages come from a model or a server, and must not act on the terminal.
        return "\n".join("".join(c if c.isprintable() else ascii(c)[1:-1] for c in line) for line in lines)


def _pairs(values: dict[str, object]) -> str:
    return " ".join(f"{name}={value!r}" for name, value in values.items() if value not in (None, ""))
