"""T5's tokenizer, from tokenizer.json or from spiece.model and the files beside it."""

import base64
from dataclasses import replace
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError
from sentencepiece.sentencepiece_model_pb2 import ModelProto  # type: ignore[attr-defined]

from t2x.exporter.errors import ExportError
from t2x.exporter.importers.config import Config
from t2x.exporter.importers.files import read_bytes, read_json_object
from t2x.exporter.importers.huggingface.repository import Repository
from t2x.exporter.tokenizers.sentencepiece import SentencePieceSpec

_TOKENIZER = "tokenizer.json"
_CLASSES = ("T5Tokenizer", "T5TokenizerFast")
_SPECIAL_TOKENS = {"eos_token": "</s>", "unk_token": "<unk>", "pad_token": "<pad>"}


def read_tokenizer(repository: Repository) -> tuple[SentencePieceSpec, int]:
    """The tokenizer, and the id that it puts after each text."""
    config = repository.settings("tokenizer_config.json", required=False)
    if config.get("tokenizer_class", str, _CLASSES[0]) not in _CLASSES:
        raise config.unsupported("tokenizer_class", _CLASSES[0])
    path = repository.require(_TOKENIZER, "spiece.model")
    try:
        if path.name == _TOKENIZER:
            spec = _from_tokenizer_json(path)
        else:
            added = repository.settings("added_tokens.json", required=False).values
            spec = _from_sentencepiece(path, config.get("extra_ids", int, 100))
            spec = _with_added(spec, [{"content": text, "id": id_} for text, id_ in added.items()])
        listed = config.get("added_tokens_decoder", dict, {})
        spec = _with_added(spec, [{**token, "id": int(id_)} for id_, token in listed.items()])
        spec = _with_added(spec, _special_tokens(spec, config))
    except (AttributeError, DecodeError, KeyError, TypeError, ValueError) as error:
        raise ExportError(
            f"{path} and the files beside it are not a whole tokenizer ({type(error).__name__}: {error}); "
            "download or copy them again."
        ) from error
    tidy_spaces = config.get("clean_up_tokenization_spaces", bool, False)
    return replace(spec, tidy_spaces=tidy_spaces), spec.added[_named_token(config, "eos_token")]


def _from_tokenizer_json(path: Path) -> SentencePieceSpec:
    """Like Transformers' T5Tokenizer, takes only the vocabulary and the compiled normaliser from the file."""
    file = read_json_object(path)
    model = Config(file["model"], path.name)
    if model.get("type", str, "Unigram") != "Unigram":
        raise model.unsupported("type", "a Unigram model")
    normalizer = file.get("normalizer") or {}
    charsmaps = [step.get("precompiled_charsmap") for step in normalizer.get("normalizers", [normalizer])]
    spec = SentencePieceSpec(
        pieces=tuple((str(text), float(score)) for text, score in model.get("vocab", list)),
        unknown_id=model.get("unk_id", int),
        charsmap=base64.b64decode(next(filter(None, charsmaps), "")),
    )
    return _with_added(spec, file.get("added_tokens", []))


def _from_sentencepiece(path: Path, extra_ids: int) -> SentencePieceSpec:
    model = ModelProto.FromString(read_bytes(path))
    if not model.pieces or model.trainer_spec.model_type != model.trainer_spec.UNIGRAM:
        raise ExportError(
            f"{path} is not a unigram SentencePiece model; use the one that the model came with."
        )
    sentinels = [(f"<extra_id_{number}>", 0.0) for number in reversed(range(extra_ids))]
    spec = SentencePieceSpec(
        pieces=(*((piece.piece, piece.score) for piece in model.pieces), *sentinels),
        unknown_id=model.trainer_spec.unk_id,
        charsmap=model.normalizer_spec.precompiled_charsmap,
    )
    kinds = ModelProto.SentencePiece
    symbols = [
        {"content": piece.piece, "id": id_, "special": piece.type == kinds.CONTROL}
        for id_, piece in enumerate(model.pieces)
        if piece.type in (kinds.CONTROL, kinds.USER_DEFINED)
    ]
    return _with_added(spec, symbols)


def _with_added(spec: SentencePieceSpec, tokens: list[dict[str, Any]]) -> SentencePieceSpec:
    for token in tokens:
        if token.get("single_word"):
            raise ExportError(
                f"The added token {token['content']!r} sets single_word, which is not supported; "
                "turn it off in a local copy of the tokenizer."
            )
    return replace(
        spec,
        added={**spec.added, **{str(token["content"]): int(token["id"]) for token in tokens}},
        hidden_ids=spec.hidden_ids | {token["id"] for token in tokens if token.get("special")},
    )


def _special_tokens(spec: SentencePieceSpec, config: Config) -> list[dict[str, Any]]:
    """The tokens that the settings name as special. Those that the vocabulary lacks follow its last id."""
    ids = {text: id_ for id_, (text, _) in enumerate(spec.pieces)} | dict(spec.added)
    others = config.values.get("extra_special_tokens") or config.values.get("additional_special_tokens") or []
    texts = [
        *(_named_token(config, name) for name in _SPECIAL_TOKENS),
        *map(_content, others.values() if isinstance(others, dict) else others),
        *(text for text in ids if text.startswith("<extra_id_")),
    ]
    new = [text for text in dict.fromkeys(texts) if text not in ids]
    ids |= {text: id_ for id_, text in enumerate(new, spec.size)}
    return [{"content": text, "id": ids[text], "special": True} for text in texts]


def _named_token(config: Config, name: str) -> str:
    return _content(config.values.get(name) or _SPECIAL_TOKENS[name])


def _content(token: str | dict[str, str]) -> str:
    return token if isinstance(token, str) else token["content"]
