"""A tiny GPT-2 with a chat template. Its weights come from a seed, and it writes about a byte a token."""

import json

from safetensors.numpy import save_file

from tests.checkpoints import copy_of
from tests.tiny_families import FAMILIES, random_weights, recorded

POSITIONS = 512
START, END = "<|im_start|>", "<|im_end|>"
TEMPLATE = (
    "{{ bos_token }}{% for message in messages %}"
    "{% if message.role == 'system' and not loop.first %}"
    "{{ raise_exception('system goes first') }}{% endif %}"
    "{{ '<|im_start|>' + message.role + '\\n' + message.content | trim + '<|im_end|>\\n' }}"
    "{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"
)


def chat_checkpoint(parent, template=TEMPLATE):
    folder = copy_of(FAMILIES / "gpt2", parent)
    config = json.loads((folder / "config.json").read_text())
    size, width = config["vocab_size"], config["n_embd"]
    config |= {"vocab_size": size + 2, "n_positions": POSITIONS}
    (folder / "config.json").write_text(json.dumps(config))
    settings = {
        "added_tokens_decoder": {
            size + n: {"content": text, "special": True} for n, text in enumerate([START, END])
        },
        "add_bos_token": True,
        "bos_token": "<|endoftext|>",
        "chat_template": template,
    }
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    shapes = recorded("gpt2")["shapes"]
    shapes |= {"transformer.wte.weight": [size + 2, width], "transformer.wpe.weight": [POSITIONS, width]}
    save_file(random_weights(shapes), folder / "model.safetensors")
    return folder


def export_chat_model(folder):
    """Returns the folder of its versions."""
    # Most tests that import this module need no TensorFlow.
    from t2x.exporter.export import export
    from t2x.exporter.importers import ImportRequest, import_model

    return export(import_model(ImportRequest(source=str(chat_checkpoint(folder)))), folder / "export").parent
