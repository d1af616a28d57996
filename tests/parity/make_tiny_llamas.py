"""Records Transformers' answers for the checkpoints of tests/tiny_llamas.py."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from transformers import AutoConfig, AutoModelForCausalLM

from tests.tiny_llamas import ANSWERS, CONFIGS, IDS, PROMPT_LENGTHS, STEPS, tiny_llama


def shapes_of(name):
    config = AutoConfig.for_model(**json.loads(json.dumps(CONFIGS[name])))
    weights = AutoModelForCausalLM.from_config(config).named_parameters()
    return {key: list(weight.shape) for key, weight in weights}


def log_probs(model):
    """After each prompt, those of the next few of IDS."""
    every = model(torch.tensor([IDS])).logits[0].log_softmax(-1)[range(len(IDS) - 1), IDS[1:]].tolist()
    return [[round(value, 5) for value in every[length:][:STEPS]] for length in PROMPT_LENGTHS]


def main():
    answers = {}
    with TemporaryDirectory() as scratch:
        for name in CONFIGS:
            shapes = shapes_of(name)
            model = AutoModelForCausalLM.from_pretrained(tiny_llama(name, Path(scratch), shapes))
            answers[name] = {"shapes": shapes, "log_probs": log_probs(model)}
    ANSWERS.write_text(json.dumps(answers) + "\n")


if __name__ == "__main__":
    main()
