"""What every family of language models reads alike: all but the network."""

from collections.abc import Callable, Mapping

from t2x.exporter.importers.huggingface.chat_template import read_chat_template
from t2x.exporter.importers.huggingface.generation import Generation
from t2x.exporter.importers.huggingface.prompted_translator import as_translator
from t2x.exporter.importers.huggingface.repository import Repository
from t2x.exporter.importers.huggingface.tokenizer import read_tokenizers
from t2x.exporter.importers.request import ImportRequest
from t2x.exporter.networks.spec import TransformerSpec
from t2x.exporter.spec import ModelSpec


def language_model(
    repository: Repository,
    request: ImportRequest,
    read_network: Callable[[], TransformerSpec],
    *,
    tokenizer: str,
    token_ids: Mapping[str, int],
    vocab_size: int,
    positions: int,
) -> ModelSpec:
    """`tokenizer` and `token_ids` are the family's usual ones. The weights, which are large, come last."""
    if request.target_lang is None:
        request.allow_only("a language model without --target_lang")
    tokenizers = read_tokenizers(repository, tokenizer, vocab_size, vocab_size)
    generation = Generation(repository, vocab_size, token_ids, is_language_model=True)
    spec = ModelSpec(
        source_tokenizer=tokenizers.source,
        target_tokenizer=tokenizers.target,
        rules=generation.rules(),
        task="generation",
        toolkit="transformers",
        source=repository.name,
        splits_sentences=False,
        source_start_ids=tokenizers.start_ids,
        defaults=generation.defaults(),
        max_positions=positions,
        num_generate=generation.new_tokens(),
        chat=read_chat_template(repository, tokenizers),
        network=read_network(),
    )
    return as_translator(spec, request.target_lang, request.source_prefix) if request.target_lang else spec
