"""How a prompt becomes the inputs of whichever signature a model has for it, and its outputs an answer."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import orjson

from t2x.client._errors import InputError
from t2x.client._jobs.option_check import checked_options
from t2x.client._jobs.tasks import Options, Task, limits_of, offers, options_taken
from t2x.client._results import FailedGeneration, Generation
from t2x.client._wire.dtypes import Array
from t2x.client._wire.metadata import Metadata
from t2x.signatures import contract
from t2x.signatures.description import Description
from t2x.signatures.options import CHAT_OPTIONS, NUM_GENERATE, encode_options

_USUAL_NUM_GENERATE = 300  # for a model that states no default


def generation_task(
    options: Options, metadata: Metadata, description: Description | None
) -> Task[Generation]:
    if description and description.is_instruction_model and offers(metadata, contract.INSPECT):
        return _instruction_task(options, description)
    if not offers(metadata, contract.SAMPLE):
        raise InputError(
            f"Model {metadata.name!r} is not a language model or an instruction model from t2x-export; "
            "use Translator or Client."
        )
    limits, table = limits_of(description), options_taken(CHAT_OPTIONS, description)
    usual = min(_USUAL_NUM_GENERATE, limits.max_num_generate)
    defaults: Options = description.defaults if description else {}

    def inputs(options: Options) -> dict[str, str | int]:
        given = checked_options(options, table, limits)
        count = given.pop(NUM_GENERATE.name, defaults.get(NUM_GENERATE.name, usual))
        return {"num_generate": count, "options": encode_options(given)}

    return Task(
        contract.SAMPLE.name, ("start_string",), inputs, options, read_generations, FailedGeneration, limits
    )


def read_generations(outputs: Mapping[str, Array]) -> list[Generation]:
    names = [name for name in contract.SAMPLE.outputs if name in outputs]
    rows = zip(*(outputs[name].tolist() for name in names), strict=True)
    return [_generation(**dict(zip(names, row, strict=True))) for row in rows]


def _generation(error: str, **values: Any) -> Generation:
    return FailedGeneration(error) if error else Generation(**values)


def _instruction_task(options: Options, description: Description) -> Task[Generation]:
    """Through `inspect`, which also shows how many tokens were read and written."""
    limits = description.limits
    # The option max_length counts the start token too.
    length = replace(NUM_GENERATE, minimum=1, maximum=limits.max_output_tokens - 1)
    table = options_taken(CHAT_OPTIONS, description) | {NUM_GENERATE.name: length}

    def inputs(options: Options) -> dict[str, str | int]:
        given = checked_options(options, table, limits)
        if NUM_GENERATE.name in given:
            given["max_length"] = given.pop(NUM_GENERATE.name) + 1
        return {"options": encode_options(given)}

    def read(outputs: Mapping[str, Array]) -> list[Generation]:
        rows = zip(outputs["details"].tolist(), outputs["error"].tolist(), strict=True)
        return [FailedGeneration(error) if error else _inspected(details) for details, error in rows]

    return Task(contract.INSPECT.name, ("sentence",), inputs, options, read, FailedGeneration, limits)


def _inspected(details: str) -> Generation:
    sentences = orjson.loads(details)["sentences"]
    answers = [best for sentence in sentences for best in sentence["hypotheses"][:1]]
    return Generation(
        " ".join(answer["text"] for answer in answers),
        finish_reason="length" if any(answer["truncated"] for answer in answers) else "stop",
        prompt_tokens=sum(len(sentence["source_tokens"]) for sentence in sentences),
        completion_tokens=sum(len(answer["tokens"]) + (not answer["truncated"]) for answer in answers),
    )
