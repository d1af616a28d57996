"""Each flag's effect, or its notice. The last test holds this file to the whole table."""

import json
import re
from pathlib import Path
from urllib.parse import parse_qsl

import pytest

from t2x.server.gateway.config.command_line import parse
from t2x.server.gateway.config.export_flags import export_settings, import_request
from t2x.server.gateway.config.flags import FILE_FIELDS, FLAGS, SOURCE_FIELDS, TOKENIZER_FIELDS
from t2x.server.gateway.embedded import session_config
from tests.server.gateway.running import free_port, gateway, refusal
from tests.server.gateway.test_command_line import ORIGINAL_CONFIG

SEARCH = {
    "beam_size": "7",
    "max_sent_length": "9",
    "n_best": "2",
    "length_norm": "0.5",
    "coverage_norm": "0.25",
    "eos_norm": "1.5",
    "max_num_unks": "3",
    "pre_filter_factor": "4",
    "lm_weight": "0.75",
    **dict.fromkeys(["replace_unk", "replace_unk_tagged", "placeholder_constraints"], "true"),
    **dict.fromkeys(["lexical_constraints", "limit_lexical_constraints"], "true"),
    "source_lang": "en",
    "target_lang": "de",
}
ALWAYS_SENT = {"raw": "true", "attention": "false", "beam_trace": "false"}
EXPORT_FLAGS = [field.name for field in (*TOKENIZER_FIELDS, *FILE_FIELDS, *SOURCE_FIELDS)]


def sent_options(running):
    return dict(parse_qsl(running.translate("x")[0][0]["tgt"]))


def other_value(flag):
    return flag.choices[-1] if flag.choices else {bool: "true", int: "3"}.get(flag.type, "other")


def test_search_flags_go_with_each_row(mirror):
    with gateway(
        *mirror, *(word for name, value in SEARCH.items() for word in (f"-{name}", value))
    ) as running:
        expected = {name.replace("max_sent_length", "max_length"): value for name, value in SEARCH.items()}
        assert sent_options(running) == ALWAYS_SENT | expected


def test_flags_left_out_leave_the_model_s_defaults_and_are_saved_so(mirror, tmp_path):
    with gateway(*mirror, "-save_config", tmp_path / "saved") as running:
        assert sent_options(running) == ALWAYS_SENT
    assert "\nbeam_size = 3\n" in (tmp_path / "saved").read_text()


def test_the_original_s_config_loads_with_a_finished_export(mirror, tmp_path):
    port = free_port()
    (tmp_path / "config").write_text(ORIGINAL_CONFIG.replace("model.t7", "mirror").replace("7784", str(port)))
    with gateway(*mirror, "-config", tmp_path / "config", port=port, cwd=tmp_path) as running:
        # n_best is the model's default today, but a later version may have another.
        wanted = ALWAYS_SENT | {"beam_size": "5", "max_length": "250", "n_best": "1"}
        assert wanted.items() <= sent_options(running).items()
    assert not (tmp_path / "saved.txt").exists()


@pytest.mark.parametrize("name", EXPORT_FLAGS)
def test_export_flags_reach_the_export(name):
    options, _ = parse([f"-{name}", other_value(FLAGS[name])])
    request = import_request(options.model, options)
    reached = vars(request) | vars(export_settings(options)) | dict(request.tokenizer or {})
    assert str(reached[name]) == str(options[name]) and options.is_changed(name)


@pytest.mark.parametrize("flag", ["-mode aggressive", "-phrase_table phrases.txt"])
def test_export_flags_are_refused_with_a_finished_export(mirror, flag):
    assert f"{flag.split()[0]} cannot change a finished export" in refusal(*mirror, *flag.split())


def test_server_flags(mirror):
    port = free_port()
    flags = ["-host", "localhost", "-port", port, "-withAttn", "-batch_size", 2]
    with gateway(*mirror, *flags, port=port) as running:
        answers = running.translate(*"abcde")
        assert [(best["src"], best["pred_score"]) for [best] in answers] == list(
            zip("abcde", [2, 2, 2, 2, 1], strict=True)
        )
        assert answers[4][0].keys() == {
            "tgt",
            "src",
            "n_best",
            "pred_score",
            "attn",
            "src_tokens",
            "tgt_tokens",
        }
        assert f"http://localhost:{port}/" in running.output()
        assert "check that it is free" in refusal(*mirror, "-port", port)


def test_device_flags_on_a_machine_without_that_gpu(mirror_export):
    assert "-gpuid asks for GPU 99, but" in refusal("-model", mirror_export, "-gpuid", 99)
    with gateway(
        "-model", mirror_export / "1", *["-gpuid", "99", "-fallback_to_cpu", "-fp16", "-no_nccl"]
    ) as running:
        assert running.translate("x")[0][0]["src"] == "x"
        warnings = re.findall(r"WARNING\] (-\w+)", running.output())
    assert sorted(warnings) == ["-fp16", "-gpuid", "-no_nccl"]


def test_the_session_that_device_flags_ask_for():
    options = parse(["-gpuid", "2,1", "-fp16", "-beam_size", "3"])[0]
    assert session_config(options, gpu_count=2).gpu_options.visible_device_list == "1"
    settings = export_settings(options, on_gpu=True)
    assert (settings.device, settings.quantize, settings.defaults) == ("gpu", "float16", {"beam_size": 3})
    assert export_settings(options).quantize is None
    assert dict(session_config(parse([])[0], gpu_count=2).device_count) == {"GPU": 0}


def test_a_text_log_is_appended_to(mirror, tmp_path):
    (tmp_path / "log").write_text("earlier\n")
    with gateway(
        *mirror, "-log_file", tmp_path / "log", "-log_level", "DEBUG", "-log_tag", "100%"
    ) as running:
        running.translate("x")
        assert running.output() == ""
    earlier, *lines = (tmp_path / "log").read_text().splitlines()
    levels = {re.fullmatch(r"100% \[\d\d/\d\d/\d\d \d\d:\d\d:\d\d (\w+)\] .+", line)[1] for line in lines}
    assert (earlier, levels) == ("earlier", {"DEBUG", "INFO"})


def test_a_json_log_keeps_to_the_level_and_is_closed(mirror, tmp_path):
    (tmp_path / "log.json").write_text("earlier")
    with gateway(*mirror, "-log_file", tmp_path / "log.json", "-log_level", "WARNING", "-no_nccl") as running:
        running.translate("x")
        assert running.stop() == 0
    [[level, _, message], end] = json.loads((tmp_path / "log.json").read_text())
    assert (level, message.split()[0], end) == ("WARNING", "-no_nccl", [])


def test_no_log(mirror):
    with gateway(*mirror, "-disable_logs", "-no_nccl") as running:
        running.translate("x")
        assert (running.stop(), running.output()) == (0, "")


def test_every_flag_is_tested():
    tests = "".join(file.read_text() for file in Path(__file__).parent.glob("test_*.py"))
    used = {*re.findall(r"[\" ]--?([A-Za-z]\w*)", tests), *SEARCH, *EXPORT_FLAGS}
    assert FLAGS.keys() - used == set()
