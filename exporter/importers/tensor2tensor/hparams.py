"""tensor2tensor's settings: each is read, refused by name, or known to leave inference alone."""

import re
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from t2x.exporter.errors import ExportError
from t2x.exporter.importers.config import Config
from t2x.exporter.importers.files import read_json_object
from t2x.exporter.importers.request import ImportRequest
from t2x.exporter.importers.tensor2tensor.hparams_sets import HPARAMS_SETS
from t2x.exporter.importers.tensor2tensor.train_dir import TrainDir

# The settings that the importer reads. None: a set or hparams.json must give it.
_READ: dict[str, Any] = {
    "hidden_size": None,
    "filter_size": None,
    "num_heads": None,
    "num_hidden_layers": None,
    "num_encoder_layers": 0,
    "num_decoder_layers": 0,
    "attention_key_channels": 0,
    "attention_value_channels": 0,
    "layer_preprocess_sequence": "n",
    "layer_postprocess_sequence": "da",
    "norm_epsilon": 1e-6,
    "max_relative_position": 0,
    "multiply_embedding_mode": "sqrt_depth",
    "symbol_modality_num_shards": 16,
    "use_target_space_embedding": True,
    "vocab_divisor": 1,
}
# tensor2tensor's own sets and its flag parser also write these as 0 and 1.
_SWITCHES = ("use_target_space_embedding", "shared_embedding_and_softmax_weights", "return_beams")
# The only values that are supported, the default first.
_CHOICES: dict[str, tuple[Any, ...]] = {
    "pos": ("timing", None, "none", "None", ""),
    "self_attention_type": ("dot_product", "dot_product_relative"),
    "ffn_layer": ("dense_relu_dense", "conv_hidden_relu"),
    "norm_type": ("layer",),
    "activation_dtype": ("float32",),
    "weight_dtype": ("float32",),
    "prepend_mode": ("none",),
    "sampling_method": ("argmax",),
    "causal_decoder_self_attention": (True,),
    "attention_variables_3d": (False,),
    "proximity_bias": (False,),
    "symbol_modality_skip_top": (False,),
    "unconditional": (False,),
    "unidirectional_encoder": (False,),
    "hard_attention_k": (0,),
    "max_input_seq_length": (0,),
    "num_area_layers": (0,),
    "split_to_length": (0,),
    "memory_type": (None,),
    "input_modalities": ("default",),
    "target_modality": ("default",),
    "modality": ({},),
    "bottom": ({},),
    "top": ({},),
}
# Settings of training, of layers that _CHOICES rules out, and of sharing, which the variables' names show.
_INERT = re.compile(
    r"""(learning_rate|optimizer|batch|eval|moe|multiproblem|scheduled_sampling|initializer|summarize|kernel
        |parameter_attention|split_targets|mixed_precision|warm_start|video|area|max_area|shared_embedding).*
    | .*dropout(_broadcast_dims)? | weight_(decay|noise) | m(in|ax)_length(_bucket)? | max_target_seq_length
    | label_smoothing | clip_grad_norm | grad_noise_scale | length_bucket_step | daisy_chain_variables
    | use_(pad_remover|fixed_batch_size|custom_ops) | no_data_parallelism | factored_logits | compress_steps
    | force_full_predict | conv_first_kernel | nbr_decoder_problems | sampling_(temp|keep_top_k) | pad_batch
    | pack_dataset | mlperf_mode | tpu_enable_host_call | gpu_automatic_mixed_precision | memory_height
    | overload_eval_metric_name | pretrained_model_dir | position_features | gumbel_noise_weight
    | heads_share_relative_embedding | add_relative_to_values""",
    re.VERBOSE,
)

_DECODE_READ: dict[str, Any] = {"beam_size": 4, "alpha": 0.6, "extra_length": 100, "return_beams": False}
_DECODE_CHOICES: dict[str, tuple[Any, ...]] = {
    "force_decode_length": (False,),
    "identity_output": (False,),
    "skip_eos_postprocess": (False,),
    "max_input_size": (-1, 0),
    "multiproblem_task_id": (-1,),
    "export_extra_infer_outputs": ("",),
}
# Settings of t2t-decoder's files and logs, and of other models' searches.
_DECODE_INERT = re.compile(
    r"""(log|decode|shard|mlperf|max_display|guess_and_check)_.* | shards(_start_offset)? | batch_size
    | num_(samples|decodes) | write_beam_scores | save_images | display_decoded_images | summaries_log_dir
    | block_size | insertion_parallel | eos_penalty | min_length_ratio | frames_per_second | border_percent
    | vgg_ckpt_path | delimiter""",
    re.VERBOSE,
)


def read_hparams(train: TrainDir, request: ImportRequest) -> Config:
    """In t2t-exporter's order: the named set, then hparams.json, then --hparams."""
    values = _defaults(_READ, _CHOICES)
    set_name = request.hparams_set or train.flags.get("hparams_set")
    values |= HPARAMS_SETS.get(set_name or "", {})
    if (file := train.folder / "hparams.json").is_file():
        origin = file.name
        values |= read_json_object(file)
        if request.num_heads not in (None, values["num_heads"]):
            raise ExportError(
                f"--num_heads is {request.num_heads} but {file} says {values['num_heads']}; leave it out."
            )
    elif set_name in HPARAMS_SETS:
        origin = str(set_name)
        if set_name == train.flags.get("hparams_set"):
            values |= _parse(train.flags.get("hparams", ""), "the recorded --hparams")
        if request.num_heads is not None:
            values["num_heads"] = request.num_heads
    else:
        found = f"the set {set_name!r} is not one that t2x knows" if set_name else "no set is named"
        raise ExportError(
            f"{train.folder} has no hparams.json and {found}; give a stock set such as "
            "--hparams_set=transformer_base, and what training changed in it with --hparams."
        )
    if request.hparams:
        origin += " and --hparams"
        values |= _overrides(request.hparams, "--hparams", values, _INERT)
    return _checked(Config(values, origin), _CHOICES)


def read_decode_hparams(text: str) -> Config:
    values = _defaults(_DECODE_READ, _DECODE_CHOICES)
    values |= _overrides(text, "--decode_hparams", values, _DECODE_INERT)
    config = _checked(Config(values, "--decode_hparams"), _DECODE_CHOICES)
    if config.get("extra_length", int) < 0:
        raise config.unsupported("extra_length", "0 or more")
    return config


def _defaults(read: dict[str, Any], choices: dict[str, tuple[Any, ...]]) -> dict[str, Any]:
    return read | {name: allowed[0] for name, allowed in choices.items()}


def _checked(config: Config, choices: dict[str, tuple[Any, ...]]) -> Config:
    for name, allowed in choices.items():
        if config.values[name] not in allowed:
            raise config.unsupported(name, " or ".join(map(repr, allowed[:2])))
    switches = {name: bool(config.values[name]) for name in _SWITCHES if config.values.get(name) in (0, 1)}
    return Config({**config.values, **switches}, config.origin)


def _overrides(text: str, flag: str, known: Collection[str], inert: re.Pattern[str]) -> dict[str, Any]:
    values = _parse(text, flag)
    for name in values:
        if name not in known and not inert.fullmatch(name):
            raise ExportError(
                f"{flag} sets {name}, which is no setting of the transformer; check its spelling."
            )
    return values


def _parse(text: str, flag: str) -> dict[str, Any]:
    """`name=value,name=[value,value]`, with numbers and truth values converted."""
    values = {}
    for item in re.findall(r"(?:\[[^\]]*\]|[^,])+", text):
        name, equals, value = (part.strip() for part in item.partition("="))
        if not equals:
            raise ExportError(
                f"{flag} holds {item!r} where name=value was expected; part settings with commas."
            )
        values[name] = _convert(value)
    return values


def _convert(value: str) -> Any:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(value)
    return {"true": True, "false": False}.get(value.lower(), value)
