"""Records Transformers' answers for the checkpoints of tests/tiny_llamas.py."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from transformers import AutoConfig, AutoModelForCausalLM

from tests.parity.reference import Reference
from tests.tiny_llamas import ANSWERS, CONFIGS, IDS, PROMPT_LENGTHS, SEARCHES, STEPS, tiny_llama

PROMPTS = ["the cat", "x", "a small house and a big dog, " * 20]


def shapes_of(name):
    config = AutoConfig.for_model(**json.loads(json.dumps(CONFIGS[name])))
    weights = AutoModelForCausalLM.from_config(config).named_parameters()
    return {key: list(weight.shape) for key, weight in weights}


def log_probs(model):
    """After each prompt, those of the next few of IDS."""
    every = model(torch.tensor([IDS])).logits[0].log_softmax(-1)[range(len(IDS) - 1), IDS[1:]].tolist()
    return [[round(value, 5) for value in every[length:][:STEPS]] for length in PROMPT_LENGTHS]


def searches(folder):
    """The end tokens are two that the model writes, each after another prompt."""
    reference = Reference(folder)
    end_ids = [reference.translate(prompt, max_new_tokens=9)["ids"][0][-1] for prompt in PROMPTS[:2]]

    def continued(prompt, min_length=0, **options):
        answer = reference.translate(
            prompt, max_new_tokens=40, min_new_tokens=min_length, eos_token_id=end_ids, **options
        )
        (ids,) = answer["ids"]
        return reference.tokenizer.decode(ids[:-1] if ids[-1] in end_ids else ids, skip_special_tokens=True)

    texts = [{prompt: continued(prompt, **options) for prompt in PROMPTS} for options in SEARCHES]
    return {"end_ids": end_ids, "texts": texts}


def main():
    answers = {}
    with TemporaryDirectory() as scratch:
        for name in CONFIGS:
            shapes = shapes_of(name)
            model = AutoModelForCausalLM.from_pretrained(tiny_llama(name, Path(scratch), shapes))
            answers[name] = {"shapes": shapes, "log_probs": log_probs(model)}
        answers["searches"] = searches(Path(scratch) / "qwen3")
    ANSWERS.write_text(json.dumps(answers) + "\n")


if __name__ == "__main__":
    main()
