"""The manual agrees with the code and with itself, and what it shows runs.

Tiny checkpoints stand in for downloads, and free ports for the usual ones. Export commands stop before
their graphs are traced, which the tests of each importer do. The stored export is served as `ende`.
"""

import ast
import importlib.util
import json
import re
import shlex
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack, chdir
from pathlib import Path

import pytest
import tensorflow as tf

from docs import options_page
from t2x.cli import doctor, export, query, serve
from t2x.client import Translator
from t2x.client._advice import advice_for
from t2x.exporter import api
from t2x.server.gateway.config import command_line
from tests.forking import shell_environment
from tests.manual.pages import COMMANDS, PAGES, PYTHON, ROOT, commands_of, quoted_messages
from tests.manual.workspace import furnish
from tests.serving import QUICK_LOAD, RECORDINGS, serve_models

PARSERS = {
    "t2x-export": export.build_parser().parse_args,
    "t2x-serve": serve.parse_flags,
    "t2x-query": query.build_parser().parse_args,
    "t2x-doctor": doctor.build_parser().parse_args,
    "t2x-gateway": command_line.parse,
}
# These show one export under several names.
ALIASES = {"pten": "ende", "shakespeare": "writer", "smol": "chat"}
# It starts two more servers, whose warm-up takes half a minute; tests/server covers both ways.
ONLY_IMPORTED = ["serving.md"]


def test_the_tables_of_options_and_limits_are_current():
    for page, text in options_page.pages().items():
        assert page.read_text(encoding="utf-8") == text, "run python -m docs.options_page"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    def exists(file, anchor):
        target = page.parent / file if file else page
        if not (anchor and target.exists()):
            return target.exists()
        headings = re.findall("(?m)^#+ (.+)", target.read_text(encoding="utf-8"))
        return anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]

    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not exists(*link)] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_named_make_targets_and_modules_exist():
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    targets = re.findall(r"(?m)^([a-z-]+):", (ROOT / "Makefile").read_text())
    shown = re.findall(r"`make ([a-z-]+)", manual) + [command.words[1] for command in commands_of("make")]
    assert set(shown) - set(targets) == set()
    modules = set(re.findall(r"python3? -m ([\w.]+)", manual))
    assert [module for module in modules if not importlib.util.find_spec(module)] == []


def test_quoted_messages_exist():
    """Each is one of ours, or the real server's as it was recorded or as the clients recognise it."""
    sources = [
        file
        for folder in ("signatures", "exporter", "server", "client", "cli", "beam")
        for file in ROOT.glob(f"{folder}/**/*.py")
    ]
    nodes = [node for file in sources for node in ast.walk(ast.parse(file.read_text(encoding="utf-8")))]
    known = [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
    known += [ast.unparse(node) for node in nodes if isinstance(node, ast.JoinedStr)]
    known += [line for file in RECORDINGS.glob("*.jsonl") for line in file.read_text("utf-8").splitlines()]

    def exists(quote):
        pattern = re.compile(".*".join(map(re.escape, quote.split("..."))))
        return advice_for(quote) or any(map(pattern.search, known))

    assert len(quoted_messages()) > 40
    assert [quote for quote in quoted_messages() if not exists(quote)] == []


@pytest.mark.parametrize("command", commands_of(*PARSERS), ids=str)
def test_flags_are_those_of_the_real_parsers(command):
    program, *arguments = command.words
    PARSERS[program](arguments)


@pytest.fixture(scope="module")
def furnished(tmp_path_factory):
    return furnish(tmp_path_factory.mktemp("manual"))


@pytest.fixture
def workspace(furnished, enes_export, tmp_path, monkeypatch):
    """A new current folder, in which an export takes every step but the tracing and saving of its graph."""
    shutil.copytree(furnished, tmp_path, dirs_exist_ok=True)
    shutil.copytree(enes_export, tmp_path / "models/ende")

    def write_version(module, signatures, export_dir, *_):
        return shutil.copytree(enes_export / "1", export_dir / "2")

    monkeypatch.setattr("t2x.exporter.export.endpoints", lambda *_: [])
    monkeypatch.setattr("t2x.exporter.export.write_version", write_version)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr("t2x.exporter.importers.huggingface.places.hf_hub_download", None)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def run_export(command):
    arguments = [str(Path(word).expanduser()) if word[0] == "~" else word for word in command.words[1:]]
    assert export.main(arguments) == 0


@pytest.mark.parametrize("command", commands_of("t2x-export"), ids=str)
def test_export_commands(workspace, command):
    before = set(workspace.rglob("saved_model.pb"))
    run_export(command)
    assert set(workspace.rglob("saved_model.pb")) > before


def test_container_commands_name_what_deploy_writes(workspace):
    [command] = [command for command in commands_of("t2x-export") if "--deploy_image" in command.words]
    run_export(command)
    words = {word for command in commands_of("docker", "kubectl") for word in command.words}
    paths, images = ({word for word in words if word.startswith(start)} for start in ("deploy/", "registry."))
    assert len(paths) == 3 and all(Path(path).exists() for path in paths)
    assert images == set(re.findall('image: "(.+)"', Path("deploy/ende/kubernetes.yaml").read_text()))


def test_the_custom_network(workspace):
    [block] = [block for block in PYTHON if block.page == "other-models.md"]
    names = {
        "encode": lambda ids, mask: ids,
        "step": lambda state, tokens, position: (tf.one_hot(tokens, 5), state),
        "tokenizer": api.CharacterSpec(("", "", "", "a", "b"), unknown_id=0),
    }
    exec(block.text, vars(api) | names)
    assert (workspace / "models/mine").exists()


class Reader:
    """Follows the manual in one folder, with its servers running."""

    def __init__(self, folder):
        self.folder = folder
        with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
            self.ports = {"8500": str(one.getsockname()[1]), "8501": str(other.getsockname()[1])}
        self.other_ports = {}  # of the servers that have the other models, by a pattern for their names

    def localized(self, text):
        for alias, name in ALIASES.items():
            text = text.replace(alias, name)
        others = (ports for names, ports in self.other_ports.items() if re.search(names, text))
        ports = next(others, self.ports)
        text = re.sub(r"\b850[01]\b", lambda found: ports[found[0]], text)
        assert set(re.findall(r"(?:://|localhost)\S*?:(\d+)", text)) <= set(ports.values()), (
            "an unknown server"
        )
        return text

    def start(self, text, **options):
        command = ["bash", "-o", "pipefail", "-c", self.localized(text)]
        return subprocess.Popen(
            command, cwd=self.folder, env=shell_environment(), encoding="utf-8", **options
        )

    def run(self, text):
        process = self.start(text, **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE))
        output, errors = process.communicate("ROMEO:\n")  # typed at any prompt
        assert process.returncode == 0, output + errors
        return output


def first(program, holding=""):
    return next(command for command in commands_of(program) if holding in command.text)


@pytest.fixture(scope="module")
def reader(furnished, enes_export, chat_server, tmp_path_factory):
    """Has started the README's server, and serves a language model and a toy one too."""
    reader = Reader(shutil.copytree(furnished, tmp_path_factory.mktemp("reader") / "home"))
    shutil.copytree(enes_export, reader.folder / "models/ende")
    flags = shlex.join(["--port=8500", *QUICK_LOAD])
    with ExitStack() as running:
        server = running.enter_context(reader.start(f"exec {first('t2x-serve').text.rstrip('&')} {flags}"))
        running.callback(server.terminate)
        with chdir(reader.folder):
            run_export(first("t2x-export", "shakespeare.txt"))
        others = reader.folder / "others"
        shutil.copytree(reader.folder / "models/writer", others / "writer")
        shutil.copytree(reader.folder / "my_saved_model", others / "any/1")
        second = running.enter_context(serve_models(others, *QUICK_LOAD))
        for names, each in {'writer|"any"': second, 'model="chat"|/chat:': chat_server}.items():
            urls = {"8500": each.grpc_url, "8501": each.rest_url}
            reader.other_ports[names] = {usual: url.rpartition(":")[2] for usual, url in urls.items()}
        reader.run(first("curl").text)  # which waits for the first server
        yield reader


@pytest.mark.parametrize("command", commands_of("curl", "printf", "t2x-query", "cat"), ids=str)
def test_commands_that_call_a_server(reader, command):
    if ":7784" in command.text:  # the gateway's protocol has tests of its own
        assert all("src" in item for item in json.loads(command.words[2]))
        return
    output = reader.run(command.text)
    if command.words[0] == "curl":
        [prediction] = json.loads(output)["predictions"]
        assert isinstance(prediction, str) or not prediction["error"]


# A comparison loads two more models, or needs Transformers; test_against.py and tests/parity run those.
@pytest.mark.parametrize(
    "command", [command for command in commands_of("t2x-doctor") if "--against" not in command.words], ids=str
)
def test_the_doctors_commands(reader, monkeypatch, command):
    monkeypatch.chdir(reader.folder)
    assert doctor.main([reader.localized(word) for word in command.words[1:]]) == 0


@pytest.mark.parametrize("block", [block for block in PYTHON if block.page != "other-models.md"], ids=str)
def test_python(reader, monkeypatch, block):
    monkeypatch.chdir(reader.folder)
    # Beam's default local runner would download a program.
    monkeypatch.setattr(sys, "argv", ["script.py", "--runner=FnApiRunner"])
    code = ast.parse(reader.localized(block.text))
    if block.page in ONLY_IMPORTED:
        code.body = [node for node in code.body if isinstance(node, ast.Import | ast.ImportFrom)]
    with Translator(reader.localized("grpc://localhost:8500"), model="ende") as translator:
        exec(
            compile(code, block.page, "exec"),
            {"__name__": "__main__", "translator": translator, "sentences": ["Good morning."]},
        )
    if "WriteToText" in block.text:
        lines = sorted(line for file in Path().glob("translated*") for line in file.read_text().splitlines())
        assert [(line[0], line.count("\t")) for line in lines] == [("a", 1), ("b", 1)]


def test_no_kind_of_command_goes_unchecked():
    run = {*PARSERS, "curl", "printf", "cat"}
    names_checked = {"docker", "kubectl", "make", "python"}
    installing = {"python3", "source", "pip"}  # packaging/check_installs.sh does that
    assert {command.words[0] for command in COMMANDS} <= run | names_checked | installing
