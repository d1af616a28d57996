"""The transformer tutorial's two vocabularies: from flags, or from the SavedModel."""

from collections import Counter
from pathlib import Path

from t2x.exporter.errors import ExportError
from t2x.exporter.importers.files import read_lines
from t2x.exporter.importers.request import ImportRequest
from t2x.exporter.importers.tutorials.saved_layers import SavedLayers
from t2x.exporter.tokenizers.wordpiece import END, START, UNKNOWN, WordPieceSpec


def find_word_pieces(
    saved: SavedLayers, request: ImportRequest, source_size: int, target_size: int
) -> tuple[WordPieceSpec, WordPieceSpec]:
    """The source's and the target's vocabulary, each as long as its embedding."""
    own = {} if request.vocab and request.target_vocab else _own_vocabularies(saved)
    # Sizes tell the two apart. Where they are equal, names do: the tutorial translates pt to en.
    languages = [request.source_lang, request.target_lang]
    if not all(language in own for language in languages):
        languages = ["pt", "en"] if own.keys() == {"pt", "en"} else [None, None]

    def find(flag: str, given: Path | None, size: int, language: str | None) -> WordPieceSpec:
        found = {str(given): tuple(read_lines(given))} if given else own
        fitting = {name: pieces for name, pieces in found.items() if len(pieces) == size}
        if language in fitting:
            return _checked(fitting[language], f"The {language} vocabulary")
        if len(set(fitting.values())) == 1:
            name, pieces = fitting.popitem()
            return _checked(pieces, f"The vocabulary {name}")
        sizes = " and ".join(f"{name} has {len(pieces)}" for name, pieces in found.items())
        raise saved.misfit(
            f"The model needs a vocabulary of {size} word pieces, and {sizes or 'its weights have none'}",
            f"give the one that it was trained with as {flag}",
        )

    return (
        find("--vocab", request.vocab, source_size, languages[0]),
        find("--target_vocab", request.target_vocab, target_size, languages[1]),
    )


def _own_vocabularies(saved: SavedLayers) -> dict[str, tuple[str, ...]]:
    """By language. An asset outranks a variable, which the tutorial reads in the machine's own encoding."""
    variables = {
        path.split("/")[-2]: tuple(piece.decode(errors="replace") for piece in pieces)
        for path, pieces in saved.word_lists.items()
        if path.endswith("/vocab")
    }
    assets = filter(Path.is_file, saved.saved_model.glob("assets/*_vocab.txt") if saved.saved_model else [])
    return variables | {
        path.name.removesuffix("_vocab.txt"): tuple(read_lines(path)) for path in sorted(assets)
    }


def _checked(pieces: tuple[str, ...], name: str) -> WordPieceSpec:
    # Whitespace is never part of a word piece, so any that an editor left around one can go.
    pieces = tuple(piece.strip(" \t") for piece in pieces)
    remedy = "give the file that the model was trained with, one word piece a line"
    for marker in (UNKNOWN, START, END):
        if marker not in pieces:
            raise ExportError(f"{name} lacks {marker}; {remedy}.")
    if "" in pieces:
        raise ExportError(f"{name} is empty at line {pieces.index('') + 1}; {remedy}.")
    [(piece, count)] = Counter(pieces).most_common(1)
    if count > 1:
        raise ExportError(f"{name} lists {piece!r} {count} times; {remedy}.")
    return WordPieceSpec(pieces)
