"""An adapter that was trained with added tokens, so that its vocabulary is not the size of its base's.

PEFT then saves the whole embedding tables with the adapter, and nothing else records the new size.
"""

import re
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from t2x.exporter.importers.config import Config
from t2x.exporter.importers.huggingface.adapter import Readers

_TABLE = re.compile(r"(.*\.)?(embed_tokens|wte|shared|lm_head)(\.base_layer)?\.weight")
_OUTPUT_BIAS = "final_logits_bias"  # [1, vocabulary]


def new_rows(config: Config, updates: Readers) -> int | None:
    """The size of the adapter's vocabulary, if it is not the one in its base's `config`."""
    if config.values.get("share_encoder_decoder_embeddings") is False:  # Marian's two have their own sizes
        return None
    shapes = (np.shape(read()) for name, read in updates.items() if _TABLE.fullmatch(name))
    rows = next((shape[0] for shape in shapes if len(shape) == 2), None)
    return None if rows == config.values.get("vocab_size") else rows


def resized_config(config: Config, rows: int) -> Config:
    sizes = {"vocab_size": rows}
    if config.values.get("decoder_vocab_size"):
        sizes["decoder_vocab_size"] = rows
    return Config({**config.values, **sizes}, config.origin)


def resized_weights(readers: Readers, rows: int) -> Readers:
    """The base's weights as `resize_token_embeddings` leaves them, for the adapter's to take their place."""
    resized = {name: partial(_table, read, rows) for name, read in readers.items() if _TABLE.fullmatch(name)}
    if _OUTPUT_BIAS in readers:
        resized[_OUTPUT_BIAS] = partial(_bias, readers[_OUTPUT_BIAS], rows)
    return {**readers, **resized}


def _table(read: Callable[[], ArrayLike], rows: int) -> ArrayLike:
    table = np.asarray(read())
    if table.ndim != 2 or table.dtype.kind in "iu":  # refused by name when it is taken
        return table
    return np.pad(table[:rows].astype(np.float32), [(0, max(rows - len(table), 0)), (0, 0)], "mean")


def _bias(read: Callable[[], ArrayLike], rows: int) -> ArrayLike:
    bias = np.ravel(read())[:rows].astype(np.float32)
    return np.pad(bias, (0, rows - len(bias)))[None]
