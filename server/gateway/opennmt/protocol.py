"""OpenNMT's request and response. Messages name an item by its place, and never quote it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from t2x.server.errors import RequestError
from t2x.server.gateway.fields import read_json

_EXAMPLE = '[{"src": "Hello"}]'


@dataclass(frozen=True)
class Item:
    src: str
    feats: tuple[str, ...]
    with_attention: bool


def read_items(body: bytes | bytearray, most: int) -> list[Item]:
    request = read_json(body)
    if not isinstance(request, list):
        raise RequestError(f"The body is not a JSON array; expected one such as {_EXAMPLE}.")
    if len(request) > most:
        raise RequestError(f"The request has {len(request)} items; send at most {most} at once.")
    return [_item(number, entry) for number, entry in enumerate(request, 1)]


def _item(number: int, entry: Any) -> Item:
    if not isinstance(entry, dict) or not isinstance(entry.get("src"), str):
        raise RequestError(f"Item {number} has no string `src`; expected a request such as {_EXAMPLE}.")
    feats = entry.get("feats") or []
    if not isinstance(feats, list) or not all(type(feat) in (str, int) for feat in feats):
        raise RequestError(f"The `feats` of item {number} are not an array of strings.")
    return Item(entry["src"], tuple(map(str, feats)), bool(entry.get("withAttn")))


def ranked_entry(
    rank: int, sentence: Mapping[str, Any], hypothesis: Mapping[str, Any], with_attention: bool
) -> dict[str, Any]:
    """One object of the response, from a sentence and a hypothesis as `inspect` reports them."""
    entry = {
        "tgt": hypothesis["text"],
        "src": sentence["source"],
        "n_best": rank,
        "pred_score": hypothesis["score"],
    }
    if hypothesis.get("warnings"):
        entry["warnings"] = hypothesis["warnings"]
    if with_attention:
        entry |= {
            "src_tokens": sentence["source_tokens"],
            "tgt_tokens": hypothesis["tokens"],
            "attn": hypothesis["attention"],
        }
    return entry
