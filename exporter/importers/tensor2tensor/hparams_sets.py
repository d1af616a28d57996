"""What tensor2tensor's named sets say about inference. Sets that differ only in training share a row."""

_BASE = {"hidden_size": 512, "filter_size": 2048, "num_heads": 8, "num_hidden_layers": 6}
_BIG = _BASE | {"hidden_size": 1024, "filter_size": 4096, "num_heads": 16}
_TALL = {"hidden_size": 768, "filter_size": 3072, "num_heads": 12, "num_hidden_layers": 12}
_SMALL = {"hidden_size": 256, "filter_size": 1024, "num_heads": 4, "num_hidden_layers": 2}
_TINY = _SMALL | {"hidden_size": 128, "filter_size": 512}
_RELATIVE = {"pos": None, "self_attention_type": "dot_product_relative", "max_relative_position": 20}
_ONE_SHARD = {"symbol_modality_num_shards": 1}

_ROWS: dict[str, dict[str, object]] = {
    "base base_v2 base_v3 base_single_gpu base_multistep8 clean dr0 dr2 ls0 ls2 parsing_ice": {**_BASE},
    "base_v1": {**_BASE, "layer_preprocess_sequence": "none", "layer_postprocess_sequence": "dan"},
    "big big_single_gpu big_dr1 big_dr2 cubbitt parsing_big": {**_BIG},
    "big_enfr": {**_BIG, "filter_size": 8192},
    "big_enfr_tpu": {**_BIG, **_ONE_SHARD, "filter_size": 8192, "num_heads": 8},
    "big_tpu mlperf_tpu": {**_BIG, **_ONE_SHARD},
    "clean_big": {**_BIG, "num_heads": 8},
    "clean_big_tpu": {**_BIG, **_ONE_SHARD, "num_heads": 8},
    "tall tall_finetune_tied tall_train_tied": {**_TALL},
    "tall_big": {**_TALL, "num_hidden_layers": 18},
    "small": {**_SMALL},
    "small_tpu": {**_SMALL, **_ONE_SHARD},
    "tiny": {**_TINY},
    "tiny_tpu": {**_TINY, **_ONE_SHARD},
    "test": {**_TINY, "hidden_size": 16, "filter_size": 8, "num_heads": 2},
    "tpu packed_tpu": {**_BASE, **_ONE_SHARD},
    "relative": {**_BASE, **_RELATIVE},
    "relative_big": {**_BIG, **_RELATIVE},
    "relative_tiny": {**_TINY, **_RELATIVE},
    "parsing_base": {**_BASE, "hidden_size": 1024},
    **{f"l{layers}": {**_BASE, "num_hidden_layers": layers} for layers in (2, 4, 8, 10)},
    **{f"h{heads}": {**_BASE, "num_heads": heads} for heads in (1, 4, 16, 32)},
    **{f"ff{size}": {**_BASE, "filter_size": size} for size in (1024, 4096)},
    **{f"hs{size}": {**_BASE, "hidden_size": size} for size in (256, 1024)},
}

HPARAMS_SETS = {f"transformer_{name}": values for names, values in _ROWS.items() for name in names.split()}
