"""Puts a model's signatures together, each with its warm-up requests."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from t2x.exporter.endpoints.generate import Generation
from t2x.exporter.endpoints.inspect import Inspection
from t2x.exporter.endpoints.score import Scoring
from t2x.exporter.endpoints.t2t_examples import translate_examples
from t2x.exporter.endpoints.translate import Translation
from t2x.exporter.model.chat_prompts import OneMessage
from t2x.exporter.model.model import Model, options_for, unsupported_options
from t2x.exporter.request.memory_budget import Tensors
from t2x.exporter.request.options import OptionReader
from t2x.exporter.request.sharing import Compute, Sharing, Warmup
from t2x.exporter.search.shape_check import RECORD_START, ShapeCheck
from t2x.signatures import contract
from t2x.signatures.chat import ChatError
from t2x.signatures.description import Description
from t2x.signatures.options import CHAT_OPTIONS, encode_options

_WARMUP_TEXT = "The house is wonderful."
_MERGED_ROWS = {"cpu": 32, "gpu": 256}  # more in a batch would make callers wait longer, and save no work


class Endpoint(NamedTuple):
    signature: contract.Signature
    compute: Callable[[Tensors], Tensors]
    warmup: Warmup
    is_warmed: bool = True  # else the server prepares it at its first call
    checks: Sequence[str] = ()  # the `request` of further warm-up calls, which go before all others

    def trace(self) -> tf.types.experimental.ConcreteFunction:
        inputs = {name: tf.TensorSpec([None], dtype, name) for name, dtype in self.signature.inputs.items()}

        def serve(*tensors: tf.Tensor) -> Tensors:
            outputs = self.compute(dict(zip(inputs, tensors, strict=True)))
            return {name: outputs[name] for name in self.signature.outputs}

        return tf.function(serve, autograph=False).get_concrete_function(*inputs.values())

    def warmup_request(self) -> dict[str, np.ndarray]:
        """One row: lanes that raced to prepare the network would each keep a copy of it."""
        types = {"string": object, "int32": np.int32}
        return {
            name: np.array(self.warmup[name], types[kind]) for name, kind in self.signature.inputs.items()
        }


def endpoints(model: Model, description: Description) -> list[Endpoint]:
    for_task = _generation_endpoints if model.spec.task == "generation" else _translation_endpoints
    sharing = Sharing(model.limits, model.cores, _MERGED_ROWS[model.settings.device])
    return [*for_task(model, description, sharing), _checking_endpoint(model, description)]


def describe_endpoint(description: Description) -> Endpoint:
    def describe(inputs: Tensors) -> Tensors:
        return {"description": tf.fill([tf.size(inputs["request"])], description.to_json())}

    return Endpoint(contract.DESCRIBE, describe, {"request": [""]})


def _checking_endpoint(model: Model, description: Description) -> Endpoint:
    """`describe`. A GPU export's warm-up also sends it the records that its compiled shapes must meet."""
    plain = describe_endpoint(description)
    if not model.compiled_searches:
        return plain
    check = ShapeCheck(model.compiled_searches, model.spec.rules.end_ids)

    def check_and_describe(inputs: Tensors) -> Tensors:
        first = tf.concat([tf.reshape(inputs["request"], [-1]), [""]], 0)[0]
        is_record = tf.strings.regex_full_match(first, f"{RECORD_START}.{{1,500}}")
        with tf.control_dependencies([tf.cond(is_record, lambda: check(first), lambda: first)]):
            return plain.compute(inputs)

    return plain._replace(compute=check_and_describe, checks=check.records())


def _shared(sharing: Sharing, signature: contract.Signature, compute: Compute, warmup: Warmup) -> Endpoint:
    return Endpoint(signature, partial(sharing.serve, signature, compute, warmup), warmup)


def _option_reader(model: Model, description: Description) -> OptionReader:
    unsupported = unsupported_options(model.spec, model.settings)
    accepted = CHAT_OPTIONS if model.spec.task == "generation" else options_for(model.spec)
    return OptionReader(accepted, description.defaults, model.limits, unsupported)


def _translation_endpoints(model: Model, description: Description, sharing: Sharing) -> list[Endpoint]:
    options = _option_reader(model, description)
    translation = Translation(model, options)
    # Short enough for any limit that the export sets, since a warm-up request that fails stops the load.
    limits, endpoint = model.limits, partial(_shared, sharing)
    fits = min(limits.max_row_bytes, limits.max_request_bytes, limits.max_source_tokens) >= 100
    # So does a token that lacks the model's word features.
    sentence = [_WARMUP_TEXT if fits and not model.spec.source_features else ""]
    # And a row that names no language, unless it is empty.
    unnamed = [""] if model.spec.needs_target_lang else sentence
    default = endpoint(contract.TRANSLATE_TEXT, translation.translate_text, {"sentence": unnamed})
    if model.settings.t2t_signature:
        example = tf.train.Example()
        example.features.feature["inputs"].int64_list.value.extend(model.spec.source_end_ids)
        compute = partial(translate_examples, model, translation, int(description.defaults["n_best"] or 1))
        default = endpoint(contract.T2T_EXAMPLES, compute, {"input": [example.SerializeToString()]})
    # A row that is refused for naming no language would warm nothing up.
    language = next(iter(model.spec.target_langs)) if model.spec.needs_target_lang else None
    row = {"sentence": sentence, "options": [encode_options({"target_lang": language})]}
    return [
        default,
        endpoint(contract.TRANSLATE, translation.translate, row),
        # These two stop short of the network, so that a server that only translates does not prepare theirs.
        endpoint(
            contract.INSPECT,
            Inspection(translation).inspect,
            {"sentence": sentence, "options": ["search=false"]},
        ),
        endpoint(contract.SCORE, Scoring(translation).score, row | {"sentence": [""], "target": [""]}),
    ]


def _generation_endpoints(model: Model, description: Description, sharing: Sharing) -> list[Endpoint]:
    generation = Generation(model, _option_reader(model, description))
    endpoint = partial(_shared, sharing)
    warmup: dict[str, list[Any]] = {"start_string": [""], "num_generate": [1], "options": [""]}
    briefly = {"options": ["num_generate=1"]}
    first_step: Warmup = {"prompt": [""], "is_chat": [0], "tokens": [""], "steps": [1], **briefly}
    continuing = [
        endpoint(contract.CONTINUE_TEXT, generation.continue_text, warmup),
        endpoint(contract.GENERATE, generation.generate, warmup),
        endpoint(contract.SAMPLE, generation.sample, warmup),
    ]
    # Each signature prepares the network for itself, and in int8 keeps its own copy of the weights.
    served = [each._replace(is_warmed=not model.spec.chat) for each in continuing]
    served.append(endpoint(contract.RESUME, generation.resume, first_step))
    if model.spec.chat:
        try:
            chat = partial(generation.chat, OneMessage.of(model.spec.chat))
            served.append(endpoint(contract.CHAT, chat, {"message": [""], **briefly}))
        except ChatError as error:
            logging.getLogger("t2x").warning("%s So the export has no chat signature.", error)
    return served
