"""What the user says about a source. Imports no TensorFlow, so that `--help` is quick."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from t2x.exporter.errors import ExportError


def _flag(help: str, kind: type = str, *, t2t: bool = False) -> Any:
    return field(default=None, metadata={"help": help, "type": kind, "t2t": t2t})


@dataclass(frozen=True, kw_only=True)
class ImportRequest:
    """Each field with metadata is a t2x-export flag of the same name. None means that it was not given."""

    source: str  # a folder, a file or a Hugging Face name
    source_lang: str | None = _flag("the source language, such as en")
    target_lang: str | None = _flag("the target language, such as de; picks a T5 model's task")
    source_prefix: str | None = _flag("text put before each source, such as a T5 task prefix")
    base_model: str | None = _flag("the Hugging Face name or the folder of the model that was fine-tuned")
    revision: str | None = _flag("the branch, tag or commit to fetch from Hugging Face (default main)")
    vocab: Path | None = _flag("the vocabulary file, or the source's when there are two", Path)
    target_vocab: Path | None = _flag("the target's vocabulary file", Path)
    num_heads: int | None = _flag("attention heads, for a checkpoint that does not record them", int)
    ffn_activation: str | None = _flag(
        "an OpenNMT-tf model's activation, if not relu: gelu, gelu_tanh or swish"
    )
    config: Path | None = _flag("an OpenNMT-tf run's YAML configuration", Path)
    tokenizer: Mapping[str, Any] | None = None  # the fields of OpenNMT's TokenizerSettings that were given

    model: str | None = _flag("the model's name; only transformer is supported", t2t=True)
    problem: str | None = _flag("the problem's name, which helps to find the vocabulary", t2t=True)
    data_dir: Path | None = _flag("the folder that holds the vocabulary", Path, t2t=True)
    hparams_set: str | None = _flag("the named settings, for a checkpoint without hparams.json", t2t=True)
    hparams: str | None = _flag("changes to the settings, as name=value,name=value", t2t=True)
    decode_hparams: str | None = _flag("search defaults, such as beam_size=4,alpha=0.6", t2t=True)
    checkpoint_path: Path | None = _flag("the checkpoint to export, in place of the latest", Path, t2t=True)
    t2t_usr_dir: Path | None = _flag("accepted; its code is never run", Path, t2t=True)

    def allow_only(self, kind: str, *names: str) -> None:
        """Refuses any given flag but `names` and the languages. `kind` reads like "a Hugging Face model"."""
        allowed = {"source", "source_lang", "target_lang", *names}
        for flag in fields(self):
            if flag.name not in allowed and getattr(self, flag.name) is not None:
                name = (
                    next(iter(self.tokenizer)) if flag.name == "tokenizer" and self.tokenizer else flag.name
                )
                raise ExportError(f"--{name} does not apply to {kind}; leave it out.")


T2T_FLAGS = tuple(flag.name for flag in fields(ImportRequest) if flag.metadata.get("t2t"))


def checkpoint_folder(path: Path) -> Path:
    """The folder of a checkpoint that is given by its folder, its prefix or one of its files."""
    return path if path.is_dir() else path.parent
