"""Llama, and the language models that differ from it only in settings: Mistral, Qwen2 and Qwen3."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from t2x.exporter.importers.config import Config
from t2x.exporter.importers.huggingface import parts
from t2x.exporter.importers.huggingface.language_model import language_model
from t2x.exporter.importers.huggingface.model_weights import ModelWeights
from t2x.exporter.importers.huggingface.repository import CONFIG, Repository
from t2x.exporter.importers.huggingface.rotary import Positions, read_positions
from t2x.exporter.importers.request import ImportRequest
from t2x.exporter.networks.spec import (
    Attention,
    Dense,
    FeedForward,
    Layer,
    Norm,
    Rotary,
    Stack,
    TransformerSpec,
)
from t2x.exporter.spec import ModelSpec

_FREQUENCIES = r".*rotary_emb\.inv_freq"  # older files keep them among the weights
_DEEPEST_HEAD = 2**12
_LAYER_TYPES = ("full_attention", "sliding_attention")


class _Family(NamedTuple):
    tokenizer: str
    positions: int
    usual: Mapping[str, Any]  # settings, where config.json lacks them; a null there is not lacking
    biases: Mapping[str, str | bool]  # for the layers that may have one: the setting that says so, or True
    norms_heads: bool = False


_QUERY_KEY_VALUE = ("q_proj", "k_proj", "v_proj")
_ATTENTION_BIASES = dict.fromkeys((*_QUERY_KEY_VALUE, "o_proj"), "attention_bias")
_MLP_BIASES = dict.fromkeys(("gate_proj", "up_proj", "down_proj"), "mlp_bias")
_LLAMA = {"vocab_size": 32000, "intermediate_size": 11008, "bos_token_id": 1, "eos_token_id": 2}
_MISTRAL = _LLAMA | {"intermediate_size": 14336, "num_key_value_heads": 8, "sliding_window": 4096}
_QWEN = {"vocab_size": 151936, "intermediate_size": 22016, "num_key_value_heads": 32, "sliding_window": 4096}
FAMILIES = {
    "llama": _Family("TokenizersBackend", 2048, _LLAMA, _ATTENTION_BIASES | _MLP_BIASES),
    "mistral": _Family("TokenizersBackend", 2**17, _MISTRAL, {}),
    "qwen2": _Family("Qwen2Tokenizer", 2**15, _QWEN, dict.fromkeys(_QUERY_KEY_VALUE, True)),
    "qwen3": _Family("Qwen2Tokenizer", 2**15, _QWEN | {"head_dim": 128}, _ATTENTION_BIASES, norms_heads=True),
}


def load(repository: Repository, request: ImportRequest) -> ModelSpec:
    given = repository.settings(CONFIG)
    family = FAMILIES[given.get("model_type", str)]
    config = Config({**family.usual, **given.values}, CONFIG)
    if config.values.get("quantization_config"):
        raise config.unsupported("quantization_config", "weights in float32, float16 or bfloat16")
    sizes = _Sizes.of(config)
    positions = read_positions(config, sizes.depth, family.positions)

    def read_network() -> TransformerSpec:
        weights = repository.weights(prefix="model.", unused=_FREQUENCIES)
        return _Network(family, config, sizes, weights).read(positions)

    return language_model(
        repository,
        request,
        read_network,
        tokenizer=family.tokenizer,
        token_ids={name: id_ for name, id_ in family.usual.items() if name.endswith("_token_id")},
        vocab_size=sizes.vocab,
        positions=positions.most,
    )


class _Sizes(NamedTuple):
    vocab: int
    width: int
    heads: int
    key_heads: int
    depth: int

    @classmethod
    def of(cls, config: Config) -> "_Sizes":
        width, heads = config.size("hidden_size", 4096), config.size("num_attention_heads", 32)
        key_heads = config.size("num_key_value_heads", heads)
        if heads % key_heads:
            raise config.unsupported("num_key_value_heads", f"a number that divides the {heads} heads")
        depth = config.size("head_dim", width // heads, most=_DEEPEST_HEAD)
        if depth % 2:
            raise config.unsupported("head_dim", f"heads of an even depth, not {depth}")
        return cls(config.size("vocab_size"), width, heads, key_heads, depth)


class _Network:
    def __init__(self, family: _Family, config: Config, sizes: _Sizes, weights: ModelWeights) -> None:
        self._family = family
        self._config = config
        self._sizes = sizes
        self._weights = weights
        self._layer_count = config.size("num_hidden_layers", 32)

    def read(self, positions: Positions) -> TransformerSpec:
        config, sizes = self._config, self._sizes
        tied = config.get("tie_word_embeddings", bool, False)
        names = ["embed_tokens.weight", parts.OUTPUT_TABLE]
        embedding, output = self._weights.tables(names, (sizes.vocab, sizes.width), tied=tied)
        network = TransformerSpec(
            encoder=None,
            decoder=Stack(
                embedding=embedding,
                layers=tuple(map(self._layer, range(self._layer_count))),
                positions=Rotary(positions.frequencies),
                final_norm=self._norm("norm", sizes.width),
            ),
            output_embedding=output,
            heads=sizes.heads,
            query_heads_per_key=sizes.heads // sizes.key_heads,
            query_scale=sizes.depth**-0.5 * positions.attention_factor**2,
            norm_kind="rms",
            norm_place="before",
            norm_epsilon=config.epsilon("rms_norm_eps", 1e-6),
            activation=parts.activation(config, "silu", "hidden_act"),
        )
        self._weights.refuse_leftovers()
        return network

    def _layer(self, number: int) -> Layer:
        scope, width, hidden = f"layers.{number}", self._sizes.width, self._config.size("intermediate_size")
        return Layer(
            self._attention(number),
            FeedForward(
                self._norm(f"{scope}.post_attention_layernorm", width),
                inner=self._dense(f"{scope}.mlp", "gate_proj", width, hidden),
                multiplier=self._dense(f"{scope}.mlp", "up_proj", width, hidden),
                outer=self._dense(f"{scope}.mlp", "down_proj", hidden, width),
            ),
        )

    def _attention(self, number: int) -> Attention:
        _, width, heads, key_heads, depth = self._sizes
        scope, norms_heads = f"layers.{number}.self_attn", self._family.norms_heads
        return Attention(
            self._norm(f"layers.{number}.input_layernorm", width),
            query=self._dense(scope, "q_proj", width, heads * depth),
            key=self._dense(scope, "k_proj", width, key_heads * depth),
            value=self._dense(scope, "v_proj", width, key_heads * depth),
            output=self._dense(scope, "o_proj", heads * depth, width),
            query_norm=self._norm(f"{scope}.q_norm", depth) if norms_heads else None,
            key_norm=self._norm(f"{scope}.k_norm", depth) if norms_heads else None,
            window=self._window(number),
        )

    def _window(self, layer: int) -> int | None:
        """Mistral's holds in every layer, unless they are listed. Qwen's is off unless it is switched on."""
        config, is_qwen = self._config, self._config.get("model_type", str).startswith("qwen")
        is_on = (
            config.get("use_sliding_window", bool, False)
            if is_qwen
            else "sliding_window" in self._family.usual
        )
        if not is_on or config.values["sliding_window"] is None:
            return None
        slides = not is_qwen or layer >= config.get("max_window_layers", int, 28)
        if listed := config.get("layer_types", list, []):
            if len(listed) != self._layer_count or listed[layer] not in _LAYER_TYPES:
                raise config.unsupported("layer_types", f"{' or '.join(_LAYER_TYPES)} for each layer")
            slides = listed[layer] == "sliding_attention"
        return config.size("sliding_window") if slides else None

    def _dense(self, scope: str, name: str, inputs: int, outputs: int) -> Dense:
        rule = self._family.biases.get(name, False)
        bias = rule if isinstance(rule, bool) else self._config.get(rule, bool, False)
        return parts.linear(self._weights, f"{scope}.{name}", inputs, outputs, bias=bias)

    def _norm(self, name: str, width: int) -> Norm:
        return Norm(self._weights.take(f"{name}.weight", width))
