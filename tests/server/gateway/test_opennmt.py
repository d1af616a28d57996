"""The gateway beside the recorded answers of OpenNMT's own server."""

import json
from collections import defaultdict
from contextlib import contextmanager

import pytest

from t2x.exporter.importers import import_model
from t2x.server.gateway.config.command_line import parse
from t2x.server.gateway.config.export_flags import export_settings, import_request
from t2x.server.gateway.config.flags import SEARCH_OPTIONS, spelled
from tests.checkpoints import read_rows, shared_path
from tests.exporter.importers.test_opennmt_tf import CASES as TRANSFORMER_CASES
from tests.exports import serve_exports
from tests.server.gateway.running import gateway, refusal

TOKENIZER = "-mode aggressive -joiner_annotate -segment_numbers"
# One export serves every command line that differs only in options that hold per row.
EXPORTS = {
    "plain": "",
    "phrases": "-phrase_table phrases.txt",
    "subdict": "-target_subdict subdict.txt",
    "no_names": "-target_subdict subdict-no-names.txt -phrase_table phrases.txt",
}


@pytest.fixture(scope="module")
def lua():
    return shared_path("fixtures/opennmt-lua")


@pytest.fixture(scope="module")
def sound_cases(lua):
    by_arguments = defaultdict(list)
    for case in read_rows(lua / "cases.jsonl"):
        if "original_bug" not in case:
            by_arguments[case["args"]].append(case)
    return by_arguments


@contextmanager
def served(lua, name, folder):
    files = [str(lua / word) if word.endswith(".txt") else word for word in EXPORTS[name].split()]
    options, _ = parse(["-model", str(lua / "words.t7"), *TOKENIZER.split(), *files])
    spec = import_model(import_request(options.model, options))
    with serve_exports(
        folder, {name: spec}, settings={name: export_settings(options)}, signatures=["translate", "inspect"]
    ) as running:
        yield running


@pytest.fixture(scope="module")
def server(lua, tmp_path_factory):
    with served(lua, "plain", tmp_path_factory.mktemp("lua")) as running:
        yield running


def close_to(expected):
    if isinstance(expected, dict):
        return {key: close_to(value) for key, value in expected.items()}
    if isinstance(expected, list):
        return list(map(close_to, expected))
    # Lua writes a weight of 1.0 as 1.
    return pytest.approx(expected, abs=1e-3) if isinstance(expected, int | float) else expected


def assert_answers(running, cases):
    answers = running.translate(*(item for case in cases for item in case["request"]))
    for case, answer in zip(cases, answers, strict=True):
        assert [answer] == close_to(case["response"]), case["args"]


def assert_command_lines(server, name, sound_cases):
    checked = 0
    for line, cases in sound_cases.items():
        options, _ = parse(line.split())
        subdict = {"subdict.txt": "subdict", "subdict-no-names.txt": "no_names"}.get(options.target_subdict)
        if options.model == "words.t7" and name == (
            subdict or ("phrases" if options.phrase_table else "plain")
        ):
            given = [flag for flag in (*SEARCH_OPTIONS, "withAttn") if options.is_given(flag)]
            flags = [f"-{flag}={spelled(options[flag])}" for flag in given]
            with gateway("-server", server.grpc_url, "-model", name, *flags) as running:
                assert_answers(running, cases)
            checked += 1
    assert checked


def test_command_lines_without_files(server, sound_cases):
    assert_command_lines(server, "plain", sound_cases)


@pytest.mark.parity
@pytest.mark.parametrize("name", ["phrases", "subdict", "no_names"])
def test_command_lines_that_need_an_export_of_their_own(lua, sound_cases, name, tmp_path):
    with served(lua, name, tmp_path) as running:
        assert_command_lines(running, name, sound_cases)


def test_the_beam_file(server, lua, tmp_path):
    flags = ["-model", "plain", "-beam_size", 3, "-save_beam_to", tmp_path / "beam.json"]
    with gateway("-server", server.rest_url, *flags) as running:
        for line in (lua / "translate-input.txt").read_text().splitlines():
            running.translate(line.replace(" ￭", ""))
        ours, theirs = (json.loads((folder / "beam.json").read_text()) for folder in (tmp_path, lua))
    # The original's scores for the first sentence, which its batch padded, are off by up to 0.14.
    del ours["scores"][0], theirs["scores"][0]
    assert ours == close_to(theirs)


def test_the_input_encoding(server, lua):
    texts = (lua / "translate-input.txt").read_text().replace(" ￭", "").splitlines()
    expected = [
        list(map(float, line.split()[1:])) for line in (lua / "encoding.txt").read_text().splitlines()
    ]
    with gateway("-server", server.rest_url, "-model", "plain", "-dump_input_encoding") as running:
        assert [best["encoding"] for [best] in running.translate(*texts, " ")] == close_to([*expected, []])


def test_hooks_that_change_nothing_keep_placeholders(server, tmp_path):
    (tmp_path / "hooks.py").write_text("def post_tokenize(opt, tokens):\n    return tokens")
    texts = ["Peter buys ｟num：12｠ apples.", "｟num：1 000｠｟x｠, ｟num：3｠"]
    flags = ["-server", server.rest_url, "-model", "plain", "-placeholder_constraints"]
    with gateway(*flags) as plain, gateway(*flags, "-hook_file", tmp_path / "hooks.py") as hooked:
        expected = plain.translate(*texts)
        assert "12" in expected[0][0]["tgt"]
        assert hooked.translate(*texts) == close_to(expected)


def test_flags_that_the_model_refuses_stop_the_start(server):
    assert "n_best" in refusal("-server", server.rest_url, "-model", "plain", "-n_best", 3, "-beam_size", 2)


def test_the_original_s_command_line_on_a_model_with_features(lua):
    cases = [case for case in read_rows(lua / "cases.jsonl") if "case.t7" in case["args"]]
    for best, second in (case["response"][0] for case in cases):
        second["src"] = best["src"]  # the original repeats the features in the second rank
    with gateway(*cases[0]["args"].split(), cwd=lua) as running:
        assert_answers(running, cases)
        blank, _ = running.translate(" ", "Hello")
        assert [(entry["tgt"], entry["attn"]) for entry in blank] == [("", [])] * 2
        assert "Item 1 cannot be translated" in running.post([{"src": "Hello", "feats": ["extra"]}]).text


def test_an_opennmt_tf_checkpoint(transformer):
    cases = [case for case in TRANSFORMER_CASES if "beam4_nbest3" not in case.get("peer_bug_affects", [])]
    answers = transformer.translate(*(case["text"] for case in cases))
    expected = [
        [
            {
                "tgt": one["text"],
                "src": " ".join(case["tokens"]),
                "n_best": rank,
                "pred_score": one["log_prob"],
            }
            for rank, one in enumerate(case["decode"]["beam4_nbest3"], 1)
        ]
        for case in cases
    ]
    assert answers == close_to(expected)


def test_a_truncated_checkpoint(lua, tmp_path):
    (tmp_path / "cut.t7").write_bytes((lua / "case.t7").read_bytes()[:100_000])
    assert "cut.t7" in refusal("-model", tmp_path / "cut.t7")
