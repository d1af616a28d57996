"""t2x-doctor --against a checkpoint: an export agrees with its own, and with no other."""

import json

import pytest
from safetensors.numpy import load_file, save_file

from t2x.cli import doctor, export
from t2x.client.doctor.against.contenders import Question
from t2x.signatures.description import Description
from tests.language_model_tokenizers import train_llama_model
from tests.parity.reference import Reference
from tests.tiny_families import LANGUAGES, tiny_checkpoint
from tests.tiny_llamas import VOCAB, tiny_llama

pytestmark = pytest.mark.parity

TEXTS = ["the cat sat on the mat", "a dog is here", "good morning", "it is hot"]


def status(exported, other, *flags):
    (text := exported.parent / "lines.txt").write_text("\n".join(TEXTS))
    return doctor.main([str(exported), f"--against={other}", f"--text={text}", *flags])


@pytest.mark.parametrize("name", ["m2m100", "marian", "mbart", "mbart50", "mt5", "nllb"])
def test_each_family_is_asked_for_its_languages(name, tmp_path):
    from t2x.client.doctor.folder.checkpoint import Checkpoint

    folder, languages = tiny_checkpoint(name, tmp_path), LANGUAGES[name][-1]
    checkpoint = Checkpoint(str(folder), None, Description("translation", "transformers", name, "en"))
    found = checkpoint.answer(TEXTS[:1], Question(languages | {"max_length": 12, "beam_size": 2}))
    options = {"max_new_tokens": 11, "beam_size": 2, "n_best": 1, "min_length": 0}
    options |= {"repetition_penalty": 1.0, "no_repeat_ngram_size": 0}
    assert [found[0].text] == Reference(folder).translate(TEXTS[0], **languages, **options)["texts"]


def test_a_multilingual_translator(tmp_path, capsys):
    folder, exported = tiny_checkpoint("nllb", tmp_path), tmp_path / "export"
    assert export.main([str(folder), f"--export_dir={exported}", "--target_lang=deu_Latn"]) == 0
    assert status(exported, folder, "--target_lang=fra_Latn") == 0
    weights = load_file(folder / "model.safetensors")
    save_file({name: weight[::-1].copy() for name, weight in weights.items()}, folder / "model.safetensors")
    assert status(exported, folder) == 1
    assert "Lines that differ most" in capsys.readouterr().out


def test_a_language_model_s_adapter_with_sentencepiece(tmp_path, capsys):
    """A continuation's first space counts, which SentencePiece drops from what it decodes."""
    import peft
    import torch
    from transformers import AutoModelForCausalLM

    base, adapter, exported = tiny_llama("mistral", tmp_path), tmp_path / "adapter", tmp_path / "export"
    for name in "vocab.json", "merges.txt":
        (base / name).unlink()
    (base / "tokenizer.model").write_bytes(train_llama_model(TEXTS * 9, VOCAB))
    (base / "tokenizer_config.json").write_text(json.dumps({"add_bos_token": True}))
    weights = load_file(base / "model.safetensors")
    weights["lm_head.weight"][:259] = 0  # no byte tokens, whose broken runs Transformers decodes otherwise
    save_file(weights, base / "model.safetensors")
    torch.manual_seed(0)
    settings = peft.LoraConfig(target_modules="all-linear", init_lora_weights=False, lora_alpha=64)
    peft.get_peft_model(AutoModelForCausalLM.from_pretrained(base), settings).save_pretrained(adapter)
    assert export.main([str(adapter), f"--export_dir={exported}", "--num_generate=4"]) == 0
    assert status(exported, adapter) == 0, capsys.readouterr().out
    assert status(exported, base) == 1
