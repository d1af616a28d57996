"""LoRA adapters as PEFT saves them, with updates small enough to work out."""

import json

import numpy as np
from safetensors.numpy import save_file


def add_adapter(folder, weights, **settings):
    config = {"peft_type": "LORA", "r": 4, "lora_alpha": 8, "loftq_config": {}} | settings
    (folder / "adapter_config.json").write_text(json.dumps(config))
    named = {f"base_model.model.{name}": np.float32(value) for name, value in weights.items()}
    save_file(named, folder / "adapter_model.safetensors")


def first_cell(layer, inputs, outputs, names="lora_{}.weight"):
    """An update of rank 4 that adds 1, before scaling, to what input 1 gives output 0."""
    down, up = np.zeros((4, inputs)), np.zeros((outputs, 4))
    down[2, 1] = up[0, 2] = 1
    return {f"{layer}.{names.format('A')}": down, f"{layer}.{names.format('B')}": up}


def changes(after, before):
    return {tuple(at): round(float((after - before)[tuple(at)]), 4) for at in np.argwhere(after != before)}
