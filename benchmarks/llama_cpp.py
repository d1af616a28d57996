"""llama.cpp as a rival: a Llama model's file in Q8_0, and its server."""

import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import gguf
import numpy as np
import requests

from t2x.exporter.networks.spec import Rotary, TransformerSpec
from t2x.exporter.spec import ModelSpec
from t2x.exporter.tokenizers.byte_bpe import ByteBpeSpec
from t2x.server.launch import free_ports

_Q8_0 = gguf.GGMLQuantizationType.Q8_0


def write_gguf(spec: ModelSpec, path: Path) -> None:
    """For SmolLM2's kind: tied tables, no biases, no scaled positions."""
    network, tokenizer = spec.network, spec.source_tokenizer
    assert isinstance(network, TransformerSpec) and isinstance(tokenizer, ByteBpeSpec)
    stack = network.decoder
    assert isinstance(stack.positions, Rotary) and stack.final_norm and spec.max_positions
    frequencies = stack.positions.frequencies
    file = gguf.GGUFWriter(path, "llama")
    file.add_context_length(spec.max_positions)
    file.add_embedding_length(stack.embedding.shape[1])
    file.add_block_count(len(stack.layers))
    file.add_feed_forward_length(len(stack.layers[0].feed_forward.outer.kernel))
    file.add_head_count(network.heads)
    file.add_head_count_kv(network.heads // network.query_heads_per_key)
    file.add_layer_norm_rms_eps(network.norm_epsilon)
    file.add_rope_freq_base(float(frequencies[1]) ** -len(frequencies))
    file.add_tokenizer_model("gpt2")
    file.add_tokenizer_pre("smollm")
    file.add_token_list(sorted(tokenizer.ids, key=tokenizer.ids.__getitem__))
    file.add_token_merges([" ".join(pair) for pair in tokenizer.merges])
    file.add_eos_token_id(spec.rules.end_ids[0])

    def in_pairs(rows: np.ndarray) -> np.ndarray:
        """llama.cpp turns neighbouring entries of a head, and not its two halves."""
        return rows.reshape(-1, 2, len(frequencies), rows.shape[1]).swapaxes(1, 2).reshape(rows.shape)

    weights = {"token_embd": stack.embedding, "output_norm": stack.final_norm.scale}
    for number, layer in enumerate(stack.layers):
        attention, feed_forward = layer.self_attention, layer.feed_forward
        assert feed_forward.multiplier
        own = {
            "attn_norm": attention.norm.scale,
            "attn_q": in_pairs(attention.query.kernel.T),
            "attn_k": in_pairs(attention.key.kernel.T),
            "attn_v": attention.value.kernel.T,
            "attn_output": attention.output.kernel.T,
            "ffn_norm": feed_forward.norm.scale,
            "ffn_gate": feed_forward.inner.kernel.T,
            "ffn_up": feed_forward.multiplier.kernel.T,
            "ffn_down": feed_forward.outer.kernel.T,
        }
        weights |= {f"blk.{number}.{name}": weight for name, weight in own.items()}
    for name, weight in weights.items():
        if weight.ndim == 1:
            file.add_tensor(f"{name}.weight", weight)
        else:
            file.add_tensor(f"{name}.weight", gguf.quantize(weight.copy(), _Q8_0), raw_dtype=_Q8_0)
    file.write_header_to_file()
    file.write_kv_data_to_file()
    file.write_tensors_to_file()
    file.close()


@contextmanager
def serve(
    program: str, model: Path, flags: Sequence[str], new_tokens: int
) -> Iterator[Callable[[list[str]], list[str]]]:
    """Gives a function that continues prompts greedily. No prompt is remembered for the next round."""
    (port,) = free_ports(1)
    url = f"http://127.0.0.1:{port}"
    command = [program, "--model", str(model), "--port", str(port), "--cache-ram", "0", *flags]
    asked = {
        "n_predict": new_tokens,
        "samplers": ["top_k"],
        "top_k": 1,
        "ignore_eos": True,
        "cache_prompt": False,
    }

    def complete(prompts: list[str]) -> list[str]:
        response = requests.post(f"{url}/completion", json=asked | {"prompt": prompts}, timeout=600)
        response.raise_for_status()
        answers = response.json()
        return [answer["content"] for answer in (answers if len(prompts) > 1 else [answers])]

    def is_ready() -> bool:
        with suppress(requests.ConnectionError):
            return requests.get(f"{url}/health", timeout=10).ok
        return False

    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while not is_ready():
                if process.poll() is not None:
                    raise SystemExit(f"{' '.join(command)} stopped; run it to see why.")
                time.sleep(0.1)
            yield complete
        finally:
            process.terminate()
