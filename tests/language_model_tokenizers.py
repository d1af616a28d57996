"""Small tokenizers in the files that language models come with."""

import io
import json

import sentencepiece

from t2x.exporter.tokenizers.byte_fallback import BYTE_PIECES

_TAIL = r"|\s*[\r\n]+|\s+(?!\S)|\s+"
_CLITICS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
PATTERNS = {
    "llama3": rf"{_CLITICS}|{_LEAD}\p{{L}}+|\p{{N}}{{1,3}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*{_TAIL}",
    "tekken": rf"{_LEAD}{_UPPER}*{_LOWER}+|{_LEAD}{_UPPER}+{_LOWER}*"
    rf"|\p{{N}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*{_TAIL}",
}
MARK_SPACES = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
OLDER_STEPS = {
    "normalizer": {"type": "Sequence", "normalizers": [{"type": "Prepend", "prepend": "▁"}, MARK_SPACES]},
    "pre_tokenizer": None,
}
BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": False}


def metaspace(scheme, split=False):
    step = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": split}
    return {"normalizer": None, "pre_tokenizer": step}


def split_by(pattern, **changes):
    step = {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False} | changes
    return {"pre_tokenizer": {"type": "Sequence", "pretokenizers": [step, BYTE_LEVEL]}}


def write_files(folder, model_type="llama", file=None, **settings):
    (folder / "config.json").write_text(json.dumps({"model_type": model_type}))
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    if file:
        (folder / "tokenizer.json").write_text(json.dumps(file))
    return folder


def handmade(merges, *, with_bytes, **steps):
    """A tokenizer.json with `<s>` and `</s>`, and the tokens that the merges use and make."""
    pairs = [merge.split() for merge in merges]
    tokens = ["<s>", "</s>", *(BYTE_PIECES if with_bytes else ())]
    tokens += [token for left, right in pairs for token in (left, right, left + right)]
    return {
        "added_tokens": [{"id": id_, "content": tokens[id_], "special": True} for id_ in (0, 1)],
        "model": {"vocab": {token: id_ for id_, token in enumerate(dict.fromkeys(tokens))}, "merges": pairs},
        **steps,
    }


def train_llama_model(text, size, **changes):
    """The bytes of a tokenizer.model."""
    settings = {
        "model_type": "bpe",
        "byte_fallback": True,
        "normalization_rule_name": "identity",
        "remove_extra_whitespaces": False,
        "allow_whitespace_only_pieces": True,
        "split_digits": True,
    }
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(text),
        model_writer=(model := io.BytesIO()),
        vocab_size=size,
        hard_vocab_limit=False,
        minloglevel=2,
        num_threads=1,
        **settings | changes,
    )
    return model.getvalue()
