"""t2x-doctor --against. tests/parity has the comparisons with Transformers."""

import sys
from dataclasses import dataclass, field

import pytest

from t2x.cli.doctor import main
from t2x.client.doctor.against.comparison import Bar, compare, usual_bar
from t2x.client.doctor.against.contenders import Answer, Export, Question, question_for
from t2x.client.doctor.against.lines import read_lines
from t2x.signatures.description import Description
from tests.serving import TOY_MODELS

LINES = {1: "the cat sat on the mat", 2: "a dog barks", 4: "it rains all day", 5: "good morning"}


@dataclass
class Scripted:
    """Answers with the line itself, unless it is told otherwise."""

    answers: dict[int, Answer] = field(default_factory=dict)
    name: str = "scripted"
    facts: str = ""
    warnings: tuple = ()

    def answer(self, texts, question):
        changed = {LINES[number]: answer for number, answer in self.answers.items()}
        return [changed.get(text, Answer(text)) for text in texts]


def compared(ours, theirs, bar):
    report = compare(Scripted(ours), Scripted(theirs), LINES, Question({}), bar, lambda step: None)
    return report.count("error"), str(report)


def test_the_report_has_the_figures_and_the_worst_line_first():
    changed = {1: Answer("the cat sat on the hat"), 4: Answer("zzz\x1b[2J")}
    errors, report = compared({}, changed, Bar(equal=90))
    assert errors == 1 and "equal answers: 2 of 4 (50.0%)" in report and "They disagree" in report
    assert report.index("line 4, chrF 0.0: it rains") < report.index(r"B: zzz\x1b") < report.index("line 1,")
    assert "line 2" not in report
    verdicts = [compared({}, changed, bar)[0] for bar in (Bar(equal=50), Bar(chrf=50), Bar(chrf=80))]
    assert verdicts == [0, 0, 1]


def test_a_line_that_only_one_model_refuses_is_a_disagreement():
    refused = Answer(error="It is too long.")
    errors, report = compared({2: refused, 5: refused}, {2: refused}, Bar())
    assert errors == 1 and "Only A refused line 5: It is too long." in report
    assert "warning: Neither model answered line 2" in report and "2 of 3" in report
    assert compared(*[dict.fromkeys(LINES, refused)] * 2, Bar())[0] == 1


def test_only_quantization_lowers_the_bar():
    exact, int8 = (Description("translation", "custom", "m", quantization=kind) for kind in (None, "int8"))
    assert usual_bar([exact, exact]).equal > 0 == usual_bar([exact, int8]).equal
    assert usual_bar([exact, int8]).chrf > 0


def test_lines_keep_their_numbers_as_windows_saves_them(tmp_path):
    (tmp_path / "text").write_bytes("\ufeffOne.\r\n\r\nTwo é.".encode())
    assert read_lines(tmp_path / "text", "utf-8") == {1: "One.", 3: "Two é."}


def test_a_served_export_agrees_with_its_folder(enes_server, enes_export, tmp_path, capsys):
    (tmp_path / "text").write_text("Good morning.\nThank you.\n")
    served = [f"--server={enes_server.rest_url}", "--model=enes"]
    assert main([*served, f"--against={enes_export}", f"--text={tmp_path / 'text'}"]) == 0
    report = capsys.readouterr().out
    assert "equal answers: 2 of 2" in report and "They agree" in report and report.count("lines/s") == 2


def test_a_language_model_gives_only_what_it_adds(chat_server):
    export = Export("chat", chat_server.rest_url, "chat", {})
    question = question_for([export.description], {})
    (reply,), (added,) = (export.answer(["Hello"], question._replace(is_chat=chat)) for chat in (True, False))
    assert question.is_chat and reply.text and added.text
    assert reply != added and not added.text.startswith("Hello")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--text=lines"], "--text goes only with --against"),
        (["--against=b", "--text=absent"], "Cannot read absent"),
        (["--against=b", "--text=blank"], "blank has no text"),
        (["--against=b", "--text=wide"], "--encoding"),
        (["--against=b", "--min_chrf=101"], "from 0 to 100"),
        (["--against=b"], "is not an export"),
    ],
)
def test_bad_input_is_refused(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "blank").write_text("\n \n")
    (tmp_path / "wide").write_text("Hello", encoding="utf-16")
    with pytest.raises(SystemExit, match="2"):
        main([str(tmp_path), *arguments])
    assert message in capsys.readouterr().err


def test_only_t2x_exports_are_compared(capsys):
    with pytest.raises(SystemExit, match="2"):
        main([str(TOY_MODELS / "toy"), f"--against={TOY_MODELS / 'toy'}"])
    assert "is not a t2x export" in capsys.readouterr().err


def test_a_checkpoint_needs_transformers(enes_server, tmp_path, monkeypatch):
    (tmp_path / "config.json").write_text("{}")
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "t2x.client.doctor.folder.checkpoint", raising=False)
    with pytest.raises(SystemExit, match="pip install transformers torch"):
        main([f"--server={enes_server.rest_url}", "--model=enes", f"--against={tmp_path}"])
