"""The frequencies of rotary positions, with the scalings that stretch them over longer texts."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from t2x.exporter.importers.config import Config
from t2x.exporter.networks.spec import Array

_USUAL_BASE = 10_000.0


class Positions(NamedTuple):
    frequencies: Array  # [depth / 2]
    most: int  # how many the model holds
    attention_factor: float = 1.0  # multiplies both queries and keys


def read_positions(config: Config, depth: int, usual_count: int) -> Positions:
    name = "rope_scaling" if config.values.get("rope_scaling") else "rope_parameters"
    count = config.size("max_position_embeddings", usual_count)
    shared = {key: config.values.get(key) for key in ("rope_theta", "partial_rotary_factor")}
    own = config.get(name, dict, {})
    rope = Config({**shared, "rope_type": own.get("type"), **own}, config.origin)
    if any(isinstance(value, dict) for value in own.values()):
        raise config.unsupported(name, "the same settings for every layer")
    if rope.get("partial_rotary_factor", float, 1.0) != 1:
        raise rope.unsupported("partial_rotary_factor", "1")
    kind = rope.get("rope_type", str, "default")
    if kind not in _SCALINGS:
        raise rope.unsupported("rope_type", f"one of {', '.join(_SCALINGS)}")
    # Rounded as Transformers rounds them, since a position in the thousands multiplies any difference.
    exponents = np.arange(0, depth, 2, dtype=np.float32) / depth
    frequencies = 1 / (_base(rope) ** exponents.astype(np.float64)).astype(np.float32)
    return _SCALINGS[kind](rope, Positions(frequencies.astype(np.float32), count))


def _linear(rope: Config, plain: Positions) -> Positions:
    return plain._replace(frequencies=plain.frequencies / _above(rope, "factor", 0))


def _llama3(rope: Config, plain: Positions) -> Positions:
    """Slows the pairs that turn few times over the positions of the first training."""
    turns = plain.frequencies * (rope.size("original_max_position_embeddings", plain.most) / math.tau)
    few = _above(rope, "low_freq_factor", 0)
    many = _above(rope, "high_freq_factor", few)
    return plain._replace(
        frequencies=_slowed(plain, _above(rope, "factor", 0), (many - turns) / (many - few))
    )


def _yarn(rope: Config, plain: Positions) -> Positions:
    """As `_llama3`, but even in a pair's number and not in its turns. It also sharpens attention."""
    original, pairs = rope.size("original_max_position_embeddings", plain.most), len(plain.frequencies)
    factor = _above(rope, "factor", 0, plain.most / original)

    def pair_that_turns(name: str, usual: float) -> float:
        return pairs * math.log(original / (_above(rope, name, 0, usual) * math.tau), _base(rope))

    def sharpening(weight: float) -> float:
        return 1 + 0.1 * weight * math.log(max(factor, 1))

    first, last = pair_that_turns("beta_fast", 32.0), pair_that_turns("beta_slow", 1.0)
    if rope.get("truncate", bool, True):
        first, last = math.floor(first), math.ceil(last)
    first, last = max(first, 0), min(last, 2 * pairs - 1)
    shares = (np.arange(pairs, dtype=np.float32) - first) / (last - first or 1e-3)
    over, under = rope.get("mscale", float, 0.0), rope.get("mscale_all_dim", float, 0.0)
    usual = sharpening(over) / sharpening(under) if over > 0 and under > 0 else sharpening(1)
    # Qwen's users add this scaling by hand, and leave max_position_embeddings as it was.
    count = max(plain.most, int(min(original * factor, np.iinfo(np.int32).max)))
    return Positions(_slowed(plain, factor, shares), count, _above(rope, "attention_factor", 0, usual))


def _slowed(plain: Positions, factor: float, shares: np.ndarray) -> Array:
    """A pair with a share of 1 or more turns `factor` times slower, and one with 0 or less as before."""
    shares = np.clip(shares, 0, 1)
    return plain.frequencies / factor * shares + plain.frequencies * (1 - shares)


def _base(rope: Config) -> float:
    return _above(rope, "rope_theta", 1, _USUAL_BASE)


def _above(rope: Config, name: str, least: float, default: float | None = None) -> float:
    value = rope.get(name, float, default)
    if value <= least:
        raise rope.unsupported(name, f"a number above {least}")
    return value


_SCALINGS: dict[str, Callable[[Config, Positions], Positions]] = {
    "default": lambda rope, plain: plain,
    "dynamic": lambda rope, plain: plain,  # it acts only past max_position_embeddings
    "linear": _linear,
    "llama3": _llama3,
    "yarn": _yarn,
}
