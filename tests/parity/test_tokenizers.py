"""Each family's tokenizer against Transformers', on news and on awkward text."""

import pytest
import tensorflow as tf

from t2x.exporter.importers.huggingface.repository import Repository
from t2x.exporter.importers.huggingface.tokenizer import read_tokenizers
from tests.awkward_text import AWKWARD_TEXT
from tests.parity.reference import news

pytestmark = pytest.mark.parity

PUBLISHED = {"distilbert/distilgpt2": "GPT2Tokenizer", "facebook/bart-large-cnn": "RobertaTokenizer"}
# These are trained on the spot, with SentencePiece's usual normalisation.
TRAINED = {
    "m2m100": "M2M100Tokenizer",
    "marian": "MarianTokenizer",
    "mbart": "MBartTokenizer",
    "mbart50": "MBart50Tokenizer",
    "mt5": "T5Tokenizer",
    "nllb": "NllbTokenizer",
}


@pytest.mark.parametrize(("name", "kind"), (PUBLISHED | TRAINED).items())
def test_ids_and_decoded_text(name, kind, tmp_path):
    import transformers

    from tests.parity.tiny_tokenizers import write_tokenizer

    source = name if name in PUBLISHED else str(tmp_path)
    if name in TRAINED:
        (tmp_path / "config.json").write_text("{}")
        write_tokenizer(name, tmp_path, news("en")[::2], news("de")[::2], 2000)
    ours = read_tokenizers(Repository(source), kind, 10**6, 10**6)
    theirs = getattr(transformers, kind).from_pretrained(source)

    texts = [*AWKWARD_TEXT, *news("en"), *news("de"), *news("ro")]
    expected = theirs(texts, add_special_tokens=False).input_ids
    found = ours.source.build().tokenize(tf.constant(texts)).to_list()
    differing = [(a, b) for a, b in zip(found, expected, strict=True) if a != b]
    # The same pieces in another order ("0" "00") score alike, and Marian's choice is left to rounding.
    assert [(a, b) for a, b in differing if name != "marian" or sorted(a) != sorted(b)] == []
    assert len(differing) <= len(texts) // 500

    decoded = ours.target.build().detokenize(tf.ragged.constant(expected, tf.int32)).numpy()
    assert [text.decode() for text in decoded] == theirs.batch_decode(expected, skip_special_tokens=True)
