"""Fine-tunes as people save them: apart from their base, in a Trainer's run, or on a Hub that may be down."""

import shutil
import threading

import numpy as np
import pytest
from huggingface_hub import constants
from safetensors.numpy import load_file, save_file

from t2x.cli import export
from t2x.exporter.errors import ExportError
from t2x.exporter.importers import ImportRequest, import_model
from t2x.exporter.networks import onednn
from tests.adapters import add_adapter, changes, first_cell
from tests.exporter.importers.stand_in_hub import Hub
from tests.tiny_families import tiny_checkpoint

TOKENIZER = ("vocab.json", "merges.txt")


def load(source, **flags):
    return import_model(ImportRequest(source=str(source), **flags))


def kernel(spec):
    return spec.network.decoder.layers[0].self_attention.output.kernel


@pytest.fixture
def base(tmp_path):
    return tiny_checkpoint("gpt2", tmp_path)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with Hub() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, server.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setenv("HF_TOKEN", "none")
        yield server
        server.shutdown()


def lora(folder, base, more=None, **settings):
    """It adds 2 to one cell of `kernel`."""
    folder.mkdir(parents=True)
    update = first_cell("transformer.h.0.attn.c_proj", *kernel(load(base)).shape)
    add_adapter(folder, update | (more or {}), **settings)
    return folder


def trained(base, folder, step, without=()):
    """A copy whose weights have all grown by `step`."""
    shutil.copytree(base, folder, ignore=shutil.ignore_patterns(*without))
    weights = load_file(base / "model.safetensors")
    save_file({name: weight + step for name, weight in weights.items()}, folder / "model.safetensors")
    return folder


def test_an_adapter_alone_takes_the_base_that_it_or_the_user_names(base, tmp_path):
    moved = lora(tmp_path / "moved", base, base_model_name_or_path="/another/machine")
    for spec in (
        load(lora(tmp_path / "lora", base, base_model_name_or_path=str(base))),
        load(moved, base_model=str(base)),
    ):
        assert changes(kernel(spec), kernel(load(base))) == {(1, 0): 2}
    assert (spec.source, spec.commit) == ("moved", None)
    with pytest.raises(ExportError, match=r"--base_model.*/another/machine does not exist"):
        load(moved)


def test_an_adapter_brings_its_own_tokenizer_and_a_larger_vocabulary(base, tmp_path):
    rows, width = load(base).network.output_embedding.shape
    table = np.arange((rows + 1) * width).reshape(-1, width)
    folder = lora(tmp_path / "lora", base, {"transformer.wte.weight": table})
    for name in TOKENIZER:
        shutil.copy(base / name, folder)
    (folder / "added_tokens.json").write_text(f'{{"<formal>": {rows}}}')
    spec = load(folder, base_model=str(base))
    assert spec.source_tokenizer.added.ids["<formal>"] == rows
    assert (spec.network.output_embedding == table).all() and (spec.network.decoder.embedding == table).all()


@pytest.mark.parametrize("wrapped", ["_orig_mod.{}", "module.{}", "module._orig_mod.{}"])
def test_the_names_of_training_wrappers_are_dropped(wrapped, base, tmp_path):
    plain = kernel(load(base))
    folder = lora(tmp_path / "lora", base)
    for path in base / "model.safetensors", folder / "adapter_model.safetensors":
        save_file({wrapped.format(name): weight for name, weight in load_file(path).items()}, path)
    assert changes(kernel(load(folder, base_model=str(base))), plain) == {(1, 0): 2}


def test_a_run_gives_its_latest_whole_checkpoint_and_says_so(base, tmp_path):
    run = tmp_path / "run"
    for step in 9, 10:
        trained(base, run / f"checkpoint-{step}", step, without=TOKENIZER)
    (run / "checkpoint-11").mkdir()
    with pytest.raises(ExportError, match=r"checkpoint-10 has no tokenizer.json.*--base_model"):
        load(run)
    spec = load(run, base_model=str(base))
    assert np.allclose(kernel(spec), kernel(load(base)) + 10)
    assert spec.source == "run/checkpoint-10" and "latest checkpoint, checkpoint-10" in spec.notes[0]

    for name in TOKENIZER:
        shutil.copy(base / name, run)
    assert np.allclose(kernel(load(run / "checkpoint-9")), kernel(load(base)) + 9)
    shutil.copytree(base, run, dirs_exist_ok=True)  # as save_model does when the run ends
    assert (kernel(load(run)) == kernel(load(base))).all() and not load(run).notes


def test_a_revision_is_fetched_and_its_commit_kept(base, hub, tmp_path):
    latest, tagged = hub.push("a/b", base), hub.push("a/b", trained(base, tmp_path / "v1", 1), "v1")
    assert load("a/b").commit == latest
    for revision in "v1", tagged:
        spec = load("a/b", revision=revision)
        assert spec.commit == tagged and np.allclose(kernel(spec), kernel(load(base)) + 1)
    with pytest.raises(ExportError, match="at the revision v2 could not be fetched"):
        load("a/b", revision="v2")

    folder = lora(tmp_path / "lora", base, base_model_name_or_path="a/b", revision="v1")
    assert (load(folder).commit, load(folder, revision="main").commit) == (tagged, latest)
    own = hub.push("a/lora", folder, "best")
    assert load("a/lora", revision="best").commit == own
    assert (kernel(load("a/lora", revision="best")) == kernel(load(folder))).all()


@pytest.mark.parametrize("outage", ["refused", 503, 429, "offline"])
def test_a_cached_model_needs_no_hub(outage, base, hub, tmp_path, monkeypatch):
    commit, before = hub.push("a/b", base), load("a/b")
    snapshot = tmp_path / "cache/models--a--b/snapshots" / commit
    shutil.rmtree(snapshot.parent.parent / ".no_exist")  # which `hf download` does not write
    if outage == "refused":
        hub.shutdown()
        hub.server_close()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", outage == "offline")
    hub.failure, hub.requests = outage, 0

    spec = load("a/b")
    assert (kernel(spec) == kernel(before)).all() and spec.source_tokenizer == before.source_tokenizer
    assert spec.commit == commit and "took the cached a/b" in spec.notes[0]
    assert hub.requests <= 1
    (snapshot / "model.safetensors").unlink()
    with pytest.raises(ExportError, match=r"cached copy of a/b has no model.safetensors.*not reached"):
        load("a/b")


@pytest.mark.parametrize("flag", ["revision", "base_model"])
def test_a_flag_that_would_do_nothing_is_refused(flag, base):
    with pytest.raises(ExportError, match=f"--{flag} .*leave it out"):
        load(base, **{flag: str(base)})


def test_int8_is_refused_at_once_where_tensorflow_lacks_its_ops(tmp_path, monkeypatch, capsys):
    add_op = onednn._add_op
    monkeypatch.setattr(onednn, "_add_op", lambda kind, *rest, **named: add_op("_Absent", *rest, **named))
    onednn.has_vnni.cache_clear()
    assert export.main([str(tmp_path / "unread"), "--quantize=int8", f"--export_dir={tmp_path}"]) == 1
    assert "int8 cannot be exported on this machine" in capsys.readouterr().err
