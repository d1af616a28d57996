"""Trains the models in tests/fixtures/t5 and records Transformers' answers for them."""

import json
import random
import shutil
from pathlib import Path

import torch
from transformers import AutoTokenizer, T5Config, T5ForConditionalGeneration

from tests.awkward_text import AWKWARD_TEXT
from tests.parity.reference import Reference
from tests.parity.tiny_tokenizers import train_pieces

FOLDER = Path(__file__).parents[1] / "fixtures" / "t5"
PREFIX = "to German: "
WORDS = {
    "the": "die",
    "cat": "Katze",
    "dog": "Hund",
    "house": "Haus",
    "fine": "fein",
    "flag": "Fahne",
    "sees": "sieht",
    "is": "ist",
    "green": "grün",
    "here": "hier",
    "and": "und",
    "100": "100",
    ",": ",",
    "?": "?",
}
RULES = {"ﬁ": "fi", "ﬂ": "fl", "\xa0": " ", "▁": " ", "\x0b": "", "\u200b": "", "＜": "<", "＞": ">"}
REQUESTS = [
    {},
    {"beam_size": 1, "max_length": 40},
    {"beam_size": 1, "max_length": 4},
    {"beam_size": 1, "max_length": 40, "min_length": 9},
    {"beam_size": 4, "n_best": 4, "max_length": 40},
    {"beam_size": 4, "n_best": 4, "max_length": 5},
    {"beam_size": 4, "n_best": 2, "max_length": 40, "min_length": 9},
    {"beam_size": 3, "n_best": 3, "max_length": 24, "length_norm": 2.0},
    {"beam_size": 3, "n_best": 3, "max_length": 40, "length_norm": 0.0},
    {"beam_size": 2, "n_best": 2, "max_length": 40, "length_norm": -1.0},
]
TASK = {"prefix": PREFIX, "num_beams": 4, "early_stopping": True, "max_length": 30}


def sentence_pair(longest=8):
    words = random.choices(list(WORDS), k=random.randint(1, longest))
    return " ".join(words), " ".join(WORDS[word] for word in words)


def write_tokenizer(folder):
    text = [*(side for _ in range(300) for side in sentence_pair()), *[PREFIX + "it's n't 00 ."] * 20]
    train_pieces(folder / "spiece.model", text, 60, RULES, pad_id=0, eos_id=1, unk_id=2, bos_id=-1)
    settings = {"tokenizer_class": "T5Tokenizer", "extra_ids": 11, "clean_up_tokenization_spaces": True}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))


def train(tokenizer, steps, **settings):
    config = T5Config(
        vocab_size=len(tokenizer) + 5,
        d_model=24,
        d_kv=8,
        d_ff=40,
        num_heads=4,
        num_layers=2,
        relative_attention_num_buckets=8,
        relative_attention_max_distance=16,
        dropout_rate=0.0,
        decoder_start_token_id=0,
        **settings,
    )
    model = T5ForConditionalGeneration(config)
    if settings.get("tie_word_embeddings") is False:
        model.lm_head.weight = torch.nn.Parameter(torch.randn_like(model.shared.weight) / 5)
    optimizer = torch.optim.Adam(model.parameters(), 1e-2)
    for _ in range(steps):  # few enough that the model stays unsure, so that search settings matter
        sources, targets = zip(*(sentence_pair() for _ in range(32)), strict=True)
        batch = tokenizer([PREFIX + source for source in sources], padding=True, return_tensors="pt")
        labels = tokenizer(list(targets), padding=True, return_tensors="pt").input_ids
        optimizer.zero_grad()
        model(**batch, labels=labels.masked_fill(labels == 0, -100)).loss.backward()
        optimizer.step()
    return model


def tokenizer_answers(folder):
    tokenizer = AutoTokenizer.from_pretrained(folder)
    encoded = {text: tokenizer(text, add_special_tokens=False).input_ids for text in AWKWARD_TEXT}
    id_lists = [*encoded.values(), *(random.choices(range(len(tokenizer) + 5), k=6) for _ in range(40))]
    decoded = [[ids, tokenizer.decode(ids, skip_special_tokens=True)] for ids in id_lists]
    return {"encoded": encoded, "decoded": decoded}


def search_answers(folder, texts, **settings):
    reference = Reference(folder)
    return [
        {"text": text, "options": options, **reference.translate(PREFIX + text, **settings | options)}
        for text in texts
        for options in REQUESTS
    ]


def main():
    random.seed(0)
    torch.manual_seed(0)
    torch.set_num_threads(1)
    original, gated = FOLDER / "original", FOLDER / "gated"
    for folder in (original, gated):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
    write_tokenizer(original)
    tokenizer = AutoTokenizer.from_pretrained(original)

    train(tokenizer, 600, task_specific_params={"translation_en_to_de": TASK}).save_pretrained(original)
    config = json.loads((original / "config.json").read_text())
    for newer in ("scale_decoder_outputs", "tie_word_embeddings", "dense_act_fn", "is_gated_act"):
        del config[newer]
    (original / "config.json").write_text(json.dumps(config, indent=1))

    model = train(
        tokenizer, 150, feed_forward_proj="gated-gelu", tie_word_embeddings=False, num_decoder_layers=1
    )
    model.to(torch.bfloat16).save_pretrained(gated, max_shard_size="30KB")
    tokenizer.add_tokens(["{", "hot dog"])
    tokenizer.save_pretrained(gated)

    texts = [sentence_pair(longest)[0] for longest in (2, 4, 6, 8, 8, 40)]
    answers = {
        "tokenizers": {folder.name: tokenizer_answers(folder) for folder in (original, gated)},
        "searches": {
            "original": search_answers(original, texts, beam_size=4, early_stopping=True, max_length=30),
            "gated": search_answers(gated, texts),
            "never": search_answers(gated, texts, early_stopping="never"),
        },
    }
    late = search_answers(original, texts, beam_size=4, early_stopping=False, max_length=30)
    assert late != answers["searches"]["original"], "early_stopping changes no answer; train for longer"
    assert answers["searches"]["gated"] != answers["searches"]["never"], "nor does early_stopping='never'"
    (FOLDER / "answers.json").write_text(json.dumps(answers) + "\n")


if __name__ == "__main__":
    main()
