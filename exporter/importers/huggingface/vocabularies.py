"""A tokenizer's ordinary vocabulary, from each kind of file that may hold it."""

import base64
from pathlib import Path
from typing import Any, Literal

from google.protobuf.message import DecodeError
from sentencepiece.sentencepiece_model_pb2 import ModelProto  # type: ignore[attr-defined]

from t2x.exporter.errors import ExportError
from t2x.exporter.importers.config import Config
from t2x.exporter.importers.files import read_bytes, read_json_object, read_lines
from t2x.exporter.tokenizers.byte_bpe import ByteBpeSpec
from t2x.exporter.tokenizers.byte_fallback import BYTE_PIECES, ByteFallbackSpec
from t2x.exporter.tokenizers.sentencepiece import SentencePieceSpec

Algorithm = Literal["unigram", "bpe"]
Merges = tuple[tuple[str, str], ...]
_FAIRSEQ_FIRST = ("<s>", "<pad>", "</s>", "<unk>")
_LARGEST_SCORE = 3.41e38  # about that of float32


def read_ids(path: Path) -> dict[str, int]:
    return _checked_ids(read_json_object(path), str(path))


def _checked_ids(ids: dict[str, Any], origin: str) -> dict[str, int]:
    if not ids or not all(type(id_) is int and id_ >= 0 for id_ in ids.values()):
        raise ExportError(f"{origin} does not give an id for each token; download or copy it again.")
    return ids


def _is_piece(text: object, score: float) -> bool:
    """Protobuf gives bytes for a piece that is not UTF-8."""
    return isinstance(text, str) and abs(score) <= _LARGEST_SCORE


def read_sentencepiece(path: Path) -> Any:
    try:
        model = ModelProto.FromString(read_bytes(path))
    except DecodeError:
        model = ModelProto()
    is_whole = model.pieces and model.HasField("trainer_spec")
    if not is_whole or not all(_is_piece(piece.piece, piece.score) for piece in model.pieces):
        raise ExportError(f"{path} is not a whole SentencePiece model; download or copy it again.")
    return model


def pieces_from_json(file: dict[str, Any], algorithm: Algorithm) -> SentencePieceSpec:
    """Like Transformers, takes only the vocabulary and the compiled normaliser from tokenizer.json."""
    model = _model(file, "Unigram" if algorithm == "unigram" else "BPE")
    normalizer = file.get("normalizer") or {}
    charsmaps = [step.get("precompiled_charsmap") for step in normalizer.get("normalizers", [normalizer])]
    charsmap = base64.b64decode(next(filter(None, charsmaps), ""))
    if algorithm == "unigram":
        pieces = tuple((text, float(score)) for text, score in model.get("vocab", list))
        if not all(_is_piece(*piece) for piece in pieces):
            raise model.unsupported("vocab", "pieces of text with finite scores")
        return SentencePieceSpec(pieces=pieces, unknown_id=model.get("unk_id", int), charsmap=charsmap)
    ids, merges = model.get("vocab", dict), _merges(model.get("merges", list))
    ranks = _piece_ranks(merges)
    texts = {id_: text for text, id_ in ids.items()}
    pieces = tuple((texts[id_], -ranks.get(texts[id_], len(merges))) for id_ in range(len(ids)))
    unknown_id = ids[model.get("unk_token", str, "<unk>")]
    return SentencePieceSpec(pieces=pieces, unknown_id=unknown_id, algorithm="bpe", charsmap=charsmap)


def pieces_from_model(
    path: Path, algorithm: Algorithm, appended: list[str], *, fairseq_order: bool
) -> tuple[SentencePieceSpec, list[dict[str, Any]]]:
    """The vocabulary, and the model's own symbols as added tokens. fairseq puts its four tokens first."""
    model = read_sentencepiece(path)
    if model.trainer_spec.model_type != model.trainer_spec.ModelType.Value(algorithm.upper()):
        raise ExportError(
            f"{path} is not a {algorithm} SentencePiece model; use the one that the model came with."
        )
    pieces = [(piece.piece, piece.score) for piece in model.pieces]
    if fairseq_order:
        pieces = [(text, 0.0) for text in _FAIRSEQ_FIRST] + [p for p in pieces if p[0] not in _FAIRSEQ_FIRST]
    spec = SentencePieceSpec(
        pieces=(*pieces, *((text, 0.0) for text in appended)),
        unknown_id=_FAIRSEQ_FIRST.index("<unk>") if fairseq_order else model.trainer_spec.unk_id,
        algorithm=algorithm,
        charsmap=model.normalizer_spec.precompiled_charsmap,
    )
    return spec, _own_symbols(model)


def fallback_from_model(path: Path) -> tuple[ByteFallbackSpec, list[dict[str, Any]]]:
    """The vocabulary, and the model's own symbols as added tokens."""
    model = read_sentencepiece(path)
    trainer, normalizer = model.trainer_spec, model.normalizer_spec
    for name, is_usual in {
        "model_type": trainer.model_type == trainer.BPE,
        "byte_fallback": trainer.byte_fallback,
        "normalization_rule_name": not normalizer.precompiled_charsmap,
        "remove_extra_whitespaces": not normalizer.remove_extra_whitespaces,
    }.items():
        if not is_usual:
            raise ExportError(
                f"{path} was trained with a {name} that t2x does not support for this model; it expects BPE "
                "with byte fallback that keeps text as it is. Use the tokenizer that the model came with."
            )
    spec = ByteFallbackSpec(
        ids={piece.piece: id_ for id_, piece in enumerate(model.pieces)},
        scores={piece.piece: piece.score for piece in model.pieces if piece.type == piece.NORMAL},
        prefixed="first" if normalizer.add_dummy_prefix else "never",
    )
    return spec, _own_symbols(model)


def fallback_from_json(file: dict[str, Any]) -> ByteFallbackSpec:
    model = _model(file, "BPE")
    ids = _checked_ids(model.get("vocab", dict), model.origin)
    if not ids.keys() >= set(BYTE_PIECES):
        raise model.unsupported("byte_fallback", "a vocabulary with all of <0x00> to <0xFF>")
    ranks = _piece_ranks(_known_merges(ids, model.get("merges", list), model.origin))
    return ByteFallbackSpec(ids=ids, scores={piece: -rank for piece, rank in ranks.items()})


def _own_symbols(model: Any) -> list[dict[str, Any]]:
    return [
        {"content": piece.piece, "special": piece.type == piece.CONTROL}
        for piece in model.pieces
        if piece.type in (piece.CONTROL, piece.USER_DEFINED)
    ]


def _piece_ranks(merges: Merges) -> dict[str, int]:
    """SentencePiece ranks a merge by the piece that it makes."""
    return {left + right: rank for rank, (left, right) in reversed(list(enumerate(merges)))}


def bytes_from_json(file: dict[str, Any]) -> ByteBpeSpec:
    model = _model(file, "BPE")
    ids = _checked_ids(model.get("vocab", dict), model.origin)
    return ByteBpeSpec(ids=ids, merges=_known_merges(ids, model.get("merges", list), model.origin))


def bytes_from_files(vocab: Path, merges: Path) -> ByteBpeSpec:
    lines = [line for line in read_lines(merges) if line and not line.startswith("#version")]
    ids = read_ids(vocab)
    return ByteBpeSpec(ids=ids, merges=_known_merges(ids, lines, str(merges)))


def _known_merges(ids: dict[str, int], merges: list[Any], origin: str) -> Merges:
    pairs = _merges(merges)
    for left, right in pairs:
        if not {left, right, left + right} <= ids.keys():
            raise ExportError(
                f"{origin} has the merge {left!r} {right!r}, which the vocabulary lacks; "
                "download or copy the tokenizer's files again."
            )
    return pairs


def _model(file: dict[str, Any], kind: str) -> Config:
    model = Config(file["model"], "tokenizer.json")
    if model.get("type", str, kind) != kind:
        raise model.unsupported("type", f"a {kind} model")
    return model


def _merges(merges: list[Any]) -> Merges:
    pairs = (merge.partition(" ")[::2] if isinstance(merge, str) else merge for merge in merges)
    return tuple((left, right) for left, right in pairs)
