import ast
import configparser
import re
import subprocess
import sys
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def setup_of(folder):
    config = configparser.ConfigParser()
    config.read(folder / "setup.cfg")
    return config


def requirements(config):
    return set(re.findall(r"(?m)^[\w-]+", config["options"]["install_requires"]))


def test_both_distributions_have_one_version_and_t2x_has_all_that_the_client_needs():
    whole, client = setup_of(ROOT), setup_of(ROOT / "packaging" / "t2x-client")
    assert client["metadata"]["version"] == whole["metadata"]["version"]
    needs, has = (set(each["options"]["install_requires"].splitlines()) for each in (client, whole))
    needs |= set(client["options.extras_require"]["documents"].splitlines())
    assert needs <= has  # with the same bounds


@pytest.mark.parametrize("command", ["t2x-query", "t2x-doctor"])
def test_the_clients_commands_start_without_tensorflow(command):
    client = setup_of(ROOT / "packaging" / "t2x-client")
    module = re.search(f"{command} = (.+):main", client["options.entry_points"]["console_scripts"])[1]
    code = f"import sys; sys.modules['tensorflow'] = None; from {module} import main; main(['--version'])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == (
        f"{command} {client['metadata']['version']}\n"
    )


def test_t2x_client_requires_what_its_code_imports():
    sources = [*ROOT.glob("client/**/*.py"), *ROOT.glob("signatures/*.py"), ROOT / "cli/query.py"]
    # Reading a folder and comparing models need t2x, and a reference its extra.
    sources = [
        path
        for path in sources
        if path.parent.name not in ("folder", "against") and path.name != "reference.py"
    ]
    nodes = [node for source in sources for node in ast.walk(ast.parse(source.read_text()))]
    imported = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    imported += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    third_party = {name.partition(".")[0] for name in imported} - sys.stdlib_module_names - {"t2x"}
    client = setup_of(ROOT / "packaging" / "t2x-client")
    required, providers = requirements(client), packages_distributions()
    required |= set(re.findall(r"(?m)^[\w-]+", client["options.extras_require"]["documents"]))
    assert not {name for name in third_party if not required & {each.lower() for each in providers[name]}}
