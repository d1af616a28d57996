import math
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from t2x.cli.gateway import main
from t2x.exporter.errors import ExportError
from t2x.server.errors import SetupError
from t2x.server.gateway.config.command_line import parse
from t2x.server.gateway.config.flags import FLAGS

# Every option of the original at its default, as its -save_config writes them.
ORIGINAL_CONFIG = """h = false|md = false|config = |save_config = saved.txt|host = 127.0.0.1|port = 7784
withAttn = false|model = model.t7|lm_model = |lm_weight = 0.1|beam_size = 5|max_sent_length = 250
replace_unk = false|replace_unk_tagged = false|lexical_constraints = false|limit_lexical_constraints = false
placeholder_constraints = false|phrase_table = |n_best = 1|max_num_unks = inf|target_subdict = |fp16 = false
pre_filter_factor = 1|length_norm = 0|coverage_norm = 0|eos_norm = 0|dump_input_encoding = false|gpuid = 0
save_beam_to = |fallback_to_cpu = false|no_nccl = false|log_file = |disable_logs = false|log_level = INFO
log_tag = |mode = conservative|joiner_annotate = false|joiner = ￭|joiner_new = false|case_feature = false
segment_case = false|segment_alphabet = |segment_numbers = false|segment_alphabet_change = false|bpe_model =
bpe_EOT_marker = </w>|bpe_BOT_marker = <w>|bpe_case_insensitive = false|bpe_mode = suffix|hook_file =
batch_size = 64""".replace("|", "\n")


def options_of(*arguments):
    return parse(list(map(str, arguments)))[0]


def test_the_original_s_config_holds_our_defaults(tmp_path):
    (tmp_path / "config").write_text(ORIGINAL_CONFIG)
    options = options_of("-config", tmp_path / "config")
    assert [name for name in FLAGS if options.is_changed(name)] == ["config", "model"]


def test_values_as_the_original_takes_them():
    options = options_of(
        *[
            "-withAttn",
            "-fp16",
            "1",
            "-replace_unk",
            "false",
            "-gpuid",
            "1,2",
            "3",
            "-segment_alphabet",
            "Han",
            "Thai",
            "--n_best=2",
        ],
        *["-max_num_unks", "inf", "-beam_size", "3.0", "-joiner", "--"],
    )
    assert (options.withAttn, options.fp16, options.replace_unk) == (True, True, False)
    assert (options.gpuid, options.segment_alphabet, options.joiner) == ((1, 2, 3), ("Han", "Thai"), "--")
    assert (options.n_best, options.max_num_unks, options.beam_size) == (2, math.inf, 3)


def test_the_file_overrides_the_command_line_however_it_was_saved(tmp_path):
    (tmp_path / "config").write_bytes(b"\xef\xbb\xbfbeam_size=2\r\n\r\n  # note\r\nmodel = my = model.t7 ")
    options = options_of("-beam_size", 7, "-config", tmp_path / "config", "-n_best", 2)
    assert (options.beam_size, options.n_best, options.model) == (2, 2, "my = model.t7")


def test_a_saved_config_does_not_switch_off_the_command_line_s_keys(tmp_path):
    main(["-save_config", str(saved := tmp_path / "saved")])
    options = options_of("-config", saved, "-api_key_file", "keys.txt", "-allow_origin", "https://a.example")
    assert (options.api_key_file, options.allow_origin) == ("keys.txt", ("https://a.example",))


def test_comments_after_settings(tmp_path):
    lines = [
        "beam_size = 2 # fast",
        "log_file = # none",
        "joiner = # # mine",
        "model = run #2/a#b.t7\t# new = 1",
    ]
    (tmp_path / "config").write_text("\n".join(lines))
    options = options_of("-config", tmp_path / "config")
    assert (options.beam_size, options.log_file, options.joiner, options.model) == (
        2,
        "",
        "#",
        "run #2/a#b.t7",
    )


@pytest.mark.parametrize("text", ["#", "a # b", "# a", "a #", r"a\#b"])
def test_a_saved_value_never_becomes_a_comment(tmp_path, text):
    main(["-log_tag", text, "-save_config", str(tmp_path / "saved")])
    assert options_of("-config", tmp_path / "saved").log_tag == text


def test_a_saved_config_loads_as_it_was(tmp_path):
    flags = ["-segment_alphabet", "Han,Thai", "-length_norm", "0.6", "-withAttn", "-log_tag", "a b"]
    main([*flags, "-save_config", str(tmp_path / "saved")])
    names = {line.partition(" = ")[0] for line in (tmp_path / "saved").read_text().splitlines()}
    assert names >= {line.partition(" =")[0] for line in ORIGINAL_CONFIG.splitlines()}
    assert {**options_of("-config", tmp_path / "saved"), "config": ""} == dict(options_of(*flags))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-beem_size 3", "unknown option -beem_size; did you mean -beam_size?"),
        ("-port 1 -port 2", "-port is given twice"),
        ("-beam_size 0", "-beam_size got '0'; expected a whole number from 1"),
        ("-beam_size 1e99", "-beam_size got '1e99'"),
        ("-beam_size", "-beam_size got no value"),
        ("-n_best 1 2", "-n_best got '1' '2'"),
        ("-max_num_unks 0", "or inf"),
        ("-length_norm nan", "-length_norm got 'nan'"),
        ("-eos_norm -1", "-eos_norm got '-1'"),
        ("-withAttn yes", "expected true or false"),
        ("-mode char", "expected one of space, conservative, aggressive"),
        ("model.t7", "name the model with -model"),
        ("-config missing", "Cannot read missing"),
        ("-port 1", "Name a checkpoint or an export with -model"),
    ],
)
def test_a_bad_command_line(capsys, arguments, message):
    assert main(arguments.split()) == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("line", ["beam_size 3", "beam_size = x", "colour = red"])
def test_a_bad_line_is_named(tmp_path, line):
    (tmp_path / "config").write_text(f"# first\n{line}\n")
    with pytest.raises(SetupError, match=r"Line 2 of .*config: "):
        options_of("-config", tmp_path / "config")


_LINES = st.tuples(
    st.sampled_from([name for name in FLAGS if name != "hook_file"]), st.text() | st.floats().map(str)
)


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.binary() | _LINES.map(lambda line: " = ".join(line).encode()))
def test_any_config_loads_or_is_refused_in_one_line(tmp_path_factory, content):
    config = tmp_path_factory.getbasetemp() / "any.config"
    config.write_bytes(content)
    try:
        assert options_of("-config", config).beam_size >= 1
    except (SetupError, ExportError) as error:
        assert str(config) in str(error) and "\n" not in str(error)


@pytest.mark.parametrize(
    ("arguments", "entry"),
    [
        ("-h", "\n  -{} "),
        ("-help", "\n  -{} "),
        ("--help", "\n  -{} "),
        ("-md", "\n* `-{}` ("),
        ("-h -md", "\n* `-{}` ("),
    ],
)
def test_help_lists_every_flag(capsys, arguments, entry):
    assert main(arguments.split()) == 0
    text = capsys.readouterr().out
    assert all(entry.format(name) in text for name in FLAGS)
    assert ("\n## Tokenizer options\n" in text) == ("-md" in arguments)


def test_a_gateway_for_a_model_server_imports_no_tensorflow():
    code = "import sys, t2x.cli.gateway, t2x.server.gateway.startup; sys.exit('tensorflow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_version(capsys):
    assert main(["--version"]) == 0
    assert capsys.readouterr().out.startswith("t2x-gateway 0.")
