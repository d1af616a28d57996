"""Trains a tokenizer of each family on some text, and has Transformers save it."""

import json
import tempfile
from contextlib import chdir
from pathlib import Path

import sentencepiece
import transformers
from tokenizers import ByteLevelBPETokenizer

NLLB_CODES = ["deu_Latn", "eng_Latn", "fra_Latn", "zul_Latn"]


def train_pieces(path, text, size, rules, **settings):
    """`rules` maps characters to their normal form. None takes SentencePiece's own, which fill 240 kB."""

    def points(characters):
        return " ".join(f"{ord(character):X}" for character in characters)

    with tempfile.TemporaryDirectory() as scratch, path.open("wb") as file, chdir(scratch):
        if rules:
            settings["normalization_rule_tsv"] = "rules.tsv"  # the model file records this path
            lines = [f"{points(old)}\t{points(new)}\n" for old, new in rules.items()]
            Path("rules.tsv").write_text("".join(lines))
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(text),
            model_writer=file,
            vocab_size=size,
            hard_vocab_limit=False,
            minloglevel=2,
            num_threads=1,
            **settings,
        )
    model = sentencepiece.SentencePieceProcessor(model_file=str(path))
    return [model.id_to_piece(id_) for id_ in range(3, len(model))]


def write_ids(path, first, pieces, last=()):
    """In another order than the SentencePiece model's, as in real checkpoints."""
    tokens = [*first, *sorted(set(pieces))[1:], *last]
    path.write_text(json.dumps({token: id_ for id_, token in enumerate(tokens)}))
    return str(path)


def write_tokenizer(name, folder, sources, targets, size, rules=None):
    text, fairseq_model = [*sources, *targets], folder / "sentencepiece.bpe.model"
    if name in ("bart", "gpt2"):
        special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"] if name == "bart" else ["<|endoftext|>"]
        trained = ByteLevelBPETokenizer()
        trained.train_from_iterator(text, 256 + size, show_progress=False, special_tokens=special)
        trained.save_model(str(folder))
    elif name.startswith("marian"):
        source = train_pieces(folder / "source.spm", sources, size, rules)
        target = train_pieces(folder / "target.spm", targets, size, rules)
        first, files = ["</s>", "<unk>"], [str(folder / "source.spm"), str(folder / "target.spm")]
        if separate := name == "marian-separate":
            files.append(write_ids(folder / "vocab.json", [*first, "<pad>"], source))
            files.append(write_ids(folder / "target_vocab.json", [*first, "<pad>"], target))
        else:
            files.append(
                write_ids(folder / "vocab.json", first, source + target, [">>deu<<", ">>fra<<", "<pad>"])
            )
        transformers.MarianTokenizer(*files, separate_vocabs=separate).save_pretrained(folder)
    elif name == "m2m100":
        pieces = train_pieces(fairseq_model, text, size, rules, model_type="bpe")
        vocab = write_ids(folder / "vocab.json", ["<s>", "<pad>", "</s>", "<unk>"], pieces)
        codes = list(transformers.M2M100Tokenizer(vocab, str(fairseq_model)).lang_token_to_id)
        (folder / "special_tokens_map.json").write_text(json.dumps({"additional_special_tokens": codes}))
    elif name == "mt5":
        train_pieces(folder / "spiece.model", text, size, rules, pad_id=0, eos_id=1, unk_id=2, bos_id=-1)
        (folder / "tokenizer_config.json").write_text(json.dumps({"extra_ids": 0}))
    else:
        train_pieces(fairseq_model, text, size, rules, model_type="bpe" if name == "nllb" else "unigram")
        if name == "mbart50":
            (folder / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": "MBart50Tokenizer"}))
            return
        if name == "nllb":
            tokenizer = transformers.NllbTokenizer.from_pretrained(folder, extra_special_tokens=NLLB_CODES)
        else:
            tokenizer = transformers.MBartTokenizer.from_pretrained(folder)
        fairseq_model.unlink()
        tokenizer.save_pretrained(folder)
