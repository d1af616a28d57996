"""Has PyTorch write the files in tests/fixtures/huggingface/torch."""

from collections import OrderedDict
from pathlib import Path

import torch

FOLDER = Path(__file__).parents[1] / "fixtures" / "huggingface" / "torch"


def main():
    table = torch.arange(12.0).reshape(3, 4)
    tensors = OrderedDict(
        table=torch.nn.Parameter(table), view=table.T[1:], half=table.half(), brain=table.bfloat16()
    )
    tensors._metadata = {"": {"version": 1}}  # as a module's state_dict has
    FOLDER.mkdir(exist_ok=True)
    torch.save(tensors, FOLDER / "zip.bin")
    torch.save(tensors, FOLDER / "legacy.bin", _use_new_zipfile_serialization=False)


if __name__ == "__main__":
    main()
