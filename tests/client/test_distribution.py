import ast
import configparser
import re
import sys
from importlib.metadata import packages_distributions
from pathlib import Path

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
    assert requirements(client) <= requirements(whole)


def test_t2x_client_requires_what_its_code_imports():
    sources = [*ROOT.glob("client/*.py"), *ROOT.glob("signatures/*.py"), *ROOT.glob("cli/query*.py")]
    nodes = [node for source in sources for node in ast.walk(ast.parse(source.read_text()))]
    imported = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    imported += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    third_party = {name.partition(".")[0] for name in imported} - sys.stdlib_module_names - {"t2x"}
    required, providers = requirements(setup_of(ROOT / "packaging" / "t2x-client")), packages_distributions()
    assert not {name for name in third_party if not required & set(providers[name])}
