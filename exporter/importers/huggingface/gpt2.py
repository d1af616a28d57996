"""GPT-2, as a language model."""

import numpy as np

from t2x.exporter.importers.config import Config
from t2x.exporter.importers.huggingface import parts
from t2x.exporter.importers.huggingface.language_model import language_model
from t2x.exporter.importers.huggingface.model_weights import ModelWeights
from t2x.exporter.importers.huggingface.repository import CONFIG, Repository
from t2x.exporter.importers.request import ImportRequest
from t2x.exporter.networks.spec import (
    Attention,
    Dense,
    FeedForward,
    Layer,
    PositionTable,
    Stack,
    TransformerSpec,
)
from t2x.exporter.spec import ModelSpec

_MASKS = r"h\.\d+\.attn\.(masked_)?bias"  # older files keep the causal mask among the weights


def load(repository: Repository, request: ImportRequest) -> ModelSpec:
    config = repository.settings(CONFIG)
    vocab_size, positions = config.size("vocab_size", 50257), config.size("n_positions", 1024)

    def read_network() -> TransformerSpec:
        weights = repository.weights(prefix="transformer.", unused=_MASKS, inputs_first=r"h\..*")
        return _Network(config, weights).read(vocab_size, positions)

    return language_model(
        repository,
        request,
        read_network,
        tokenizer="GPT2Tokenizer",
        token_ids={"eos_token_id": 50256},
        vocab_size=vocab_size,
        positions=positions,
    )


class _Network:
    def __init__(self, config: Config, weights: ModelWeights) -> None:
        self._config = config
        self._weights = weights
        self._width = config.size("n_embd", 768)

    def read(self, vocab_size: int, positions: int) -> TransformerSpec:
        config, width = self._config, self._width
        if config.get("add_cross_attention", bool, False):
            raise config.unsupported("add_cross_attention", "a plain language model")
        heads = parts.head_count(config, "n_head", 12, width)
        tied = config.get("tie_word_embeddings", bool, True)
        names = ["wte.weight", parts.OUTPUT_TABLE]
        embedding, output = self._weights.tables(names, (vocab_size, width), tied=tied)
        network = TransformerSpec(
            encoder=None,
            decoder=Stack(
                embedding=embedding,
                layers=tuple(map(self._layer, range(config.size("n_layer", 12)))),
                positions=PositionTable(self._weights.take("wpe.weight", positions, width)),
                final_norm=parts.layer_norm(self._weights, "ln_f", width),
            ),
            output_embedding=output,
            heads=heads,
            query_scale=(width // heads) ** -0.5 if config.get("scale_attn_weights", bool, True) else 1.0,
            norm_kind="layer",
            norm_place="before",
            norm_epsilon=config.epsilon("layer_norm_epsilon", 1e-5),
            activation=parts.activation(config, "gelu_new"),
        )
        self._weights.refuse_leftovers()
        return network

    def _layer(self, number: int) -> Layer:
        scope, width = f"h.{number}", self._width
        hidden = self._config.size("n_inner", 4 * width)
        kernels = np.split(self._weights.take(f"{scope}.attn.c_attn.weight", width, 3 * width), 3, axis=1)
        biases = np.split(self._weights.take(f"{scope}.attn.c_attn.bias", 3 * width), 3)
        if self._config.get("scale_attn_by_inverse_layer_idx", bool, False):
            factor = np.float32(1 / (number + 1))
            kernels[0], biases[0] = kernels[0] * factor, biases[0] * factor
        query, key, value = map(Dense, kernels, biases)
        first_norm, second_norm = (parts.layer_norm(self._weights, f"{scope}.ln_{n}", width) for n in (1, 2))
        return Layer(
            Attention(first_norm, query, key, value, self._dense(f"{scope}.attn.c_proj", width, width)),
            FeedForward(
                second_norm,
                self._dense(f"{scope}.mlp.c_fc", width, hidden),
                self._dense(f"{scope}.mlp.c_proj", hidden, width),
            ),
        )

    def _dense(self, name: str, inputs: int, outputs: int) -> Dense:
        """Unlike PyTorch's linear layers, GPT-2's keep their kernels as [inputs, outputs]."""
        take = self._weights.take
        return Dense(take(f"{name}.weight", inputs, outputs), take(f"{name}.bias", outputs))
