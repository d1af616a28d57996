"""Has Transformers build the checkpoints in tests/fixtures/huggingface, and records its answers for them."""

import json
import random
import shutil
import sys

import torch
from safetensors.numpy import load_file, save_file
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

from tests.awkward_text import AWKWARD_TEXT
from tests.checkpoints import change_json
from tests.parity.make_tiny_t5 import RULES, sentence_pair
from tests.parity.reference import Reference
from tests.parity.tiny_tokenizers import write_tokenizer
from tests.tiny_families import FAMILIES, LANGUAGES, random_weights

SIZES = {"layers": 2, "attention_heads": 2, "ffn_dim": 20}
BART = {"d_model": 16, "max_position_embeddings": 64} | {
    f"{stack}_{name}": size for stack in ("encoder", "decoder") for name, size in SIZES.items()
}
MARIAN = BART | {"activation_function": "swish", "scale_embedding": True}
TASKS = {
    f"translation_en_to_{code}": {"prefix": f"{word}: "} for code, word in (("de", "Haus"), ("fr", "flag"))
}
MODELS = {
    "bart": ("bart", BART),
    "gpt2": ("gpt2", {"n_embd": 16, "n_layer": 2, "n_head": 2, "n_positions": 64}),
    "m2m100": ("m2m_100", BART),
    "marian": ("marian", MARIAN),
    "marian-separate": ("marian", MARIAN | {"share_encoder_decoder_embeddings": False}),
    "mbart": ("mbart", BART | {"scale_embedding": True}),
    "mbart50": ("mbart", BART | {"decoder_start_token_id": 2, "activation_function": "relu"}),
    "mt5": ("mt5", {"d_model": 16, "d_kv": 4, "d_ff": 20, "num_layers": 2, "task_specific_params": TASKS}),
    "nllb": ("m2m_100", BART),
}
GENERATION = {
    "bart": {"forced_bos_token_id": 0, "no_repeat_ngram_size": 2, "num_beams": 3, "early_stopping": True},
    "marian": {"renormalize_logits": True, "num_beams": 4},
    "m2m100": {"early_stopping": "never"},
    "mbart": {"repetition_penalty": 1.3},
}
REQUESTS = [
    {},
    {"beam_size": 1},
    {"beam_size": 4, "n_best": 2},
    {"beam_size": 1, "repetition_penalty": 1.5, "no_repeat_ngram_size": 2},
    {"beam_size": 3, "repetition_penalty": 1.5, "no_repeat_ngram_size": 1, "length_norm": 0.0},
]
MORE_TEXT = [
    "a <mask> b<s>",
    "it's  THEY'RE \n\n 12 3.5x\t",
    ">>fra<< cat",
    ">>x<<",
    "de_DE __de__ deu_Latn a",
]


def build(name, folder):
    model_type, settings = MODELS[name]
    AutoConfig.for_model(model_type).save_pretrained(folder)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    ids = {f"{role}_token_id": getattr(tokenizer, f"{role}_token_id") for role in ("bos", "eos", "pad")}
    if model_type == "marian":
        ids["decoder_start_token_id"] = tokenizer.pad_token_id
        ids["decoder_vocab_size"] = len(tokenizer.decoder)
    config = AutoConfig.for_model(model_type, vocab_size=len(tokenizer), **ids | settings)
    model = (AutoModelForCausalLM if name == "gpt2" else AutoModelForSeq2SeqLM).from_config(config)
    model.save_pretrained(folder)
    shapes = {key: weight.shape for key, weight in load_file(folder / "model.safetensors").items()}
    if name == "mt5":
        shapes["lm_head.weight"] = shapes["shared.weight"]  # as in the published models
    save_file(random_weights(shapes), folder / "model.safetensors", {"format": "pt"})
    change_json(folder / "generation_config.json", **GENERATION.get(name, {}))
    return shapes


def ban_usual_tokens(folder, text):
    """Bans a token and a pair that the model would write, so that the bans change its answers."""
    reference = Reference(folder)
    (ids,) = reference.translate(text, target_lang="deu", beam_size=1)["ids"]
    pair = next(ids[at : at + 2] for at in range(2, len(ids)) if ids[1] not in ids[at : at + 2])
    change_json(folder / "generation_config.json", bad_words_ids=[ids[:1], ids[1:2], pair])


def record(name, folder, texts):
    reference = Reference(folder)
    tokenizer, size = reference.tokenizer, reference.model.get_output_embeddings().weight.shape[0]
    encoded = {text: tokenizer(text, add_special_tokens=False).input_ids for text in AWKWARD_TEXT + MORE_TEXT}
    id_lists = [random.choices(range(size), k=6) for _ in range(20)]
    searches = []
    for index, text in enumerate(texts):
        for options in REQUESTS:
            options = options | LANGUAGES[name][index % len(LANGUAGES[name])]
            if name == "gpt2":
                options.pop("n_best", None)
                answer = reference.translate(text, max_new_tokens=12, **options)
            else:
                options |= {"max_length": 12} if "beam_size" in options else {}
                answer = reference.translate(text, **options)
            searches.append(
                {"text": text, "options": options, "texts": answer["texts"], "scores": answer["scores"]}
            )
    decoded = [[ids, tokenizer.decode(ids, skip_special_tokens=True)] for ids in id_lists]
    return {"encoded": encoded, "decoded": decoded, "searches": searches}


def main():
    torch.set_num_threads(1)
    for name in sys.argv[1:] or MODELS:
        random.seed(0)
        sources, targets = zip(*(sentence_pair() for _ in range(300)), strict=True)
        texts = [sentence_pair(longest)[0] for longest in (2, 5, 8, 12)]
        folder = FAMILIES / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        write_tokenizer(name, folder, sources, targets, 60, RULES | dict.fromkeys("\t\n\r", " "))
        shapes = build(name, folder)
        if name == "marian":
            ban_usual_tokens(folder, texts[0])
        answers = {"shapes": shapes, **record(name, folder, texts)}
        (folder / "model.safetensors").unlink()
        (folder / "answers.json").write_text(json.dumps(answers) + "\n")


if __name__ == "__main__":
    main()
