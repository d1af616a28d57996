"""OpenNMT-tf 2.x Transformers, from a run folder, a checkpoint in it or its YAML configuration."""

from t2x.exporter.errors import ExportError
from t2x.exporter.importers.config import Config
from t2x.exporter.importers.opennmt_tf.description import read_description
from t2x.exporter.importers.opennmt_tf.network import read_network
from t2x.exporter.importers.opennmt_tf.run import Run, recognises
from t2x.exporter.importers.opennmt_tf.vocabulary import END_ID, START_ID, read_tokenizer
from t2x.exporter.importers.request import ImportRequest
from t2x.exporter.search.rules import OpenNmtTfFinish, SearchRules
from t2x.exporter.spec import ModelSpec
from t2x.signatures.options import TRANSLATE_OPTIONS, Value

__all__ = ["load", "recognises"]

_FLAGS = ("vocab", "target_vocab", "num_heads", "ffn_activation", "config", "checkpoint_path", "tokenizer")
_OPTIONS = {
    "beam_width": "beam_size",
    "num_hypotheses": "n_best",
    "length_penalty": "length_norm",
    "coverage_penalty": "coverage_norm",
    "minimum_decoding_length": "min_length",
    "replace_unknown_target": "replace_unk",
}
_AUTO_CONFIG_BEAM = 4
_DEFAULT_MAX_LENGTH = 250


def load(request: ImportRequest) -> ModelSpec:
    request.allow_only("an OpenNMT-tf checkpoint", *_FLAGS)
    run = Run(request)
    description = read_description(run.description_file(), request)
    network = read_network(run.weights(), description)
    assert network.encoder
    source = read_tokenizer(run, "source", request.vocab, request.tokenizer, len(network.encoder.embedding))
    target = read_tokenizer(
        run, "target", request.target_vocab, request.tokenizer, len(network.output_embedding)
    )
    params = run.section("params")
    controls = Config(run.section("data").get("source_sequence_controls", dict, {}), params.origin)
    return ModelSpec(
        network=network,
        source_tokenizer=source,
        target_tokenizer=source if target == source else target,
        rules=SearchRules(
            start_id=START_ID,
            end_id=END_ID,
            finish=OpenNmtTfFinish(),
            length_base=params.size("maximum_decoding_length", _DEFAULT_MAX_LENGTH),
            length_per_source_token=0,
        ),
        toolkit="opennmt-tf",
        source=run.folder.resolve().name,
        source_start_ids=(START_ID,) if controls.get("start", bool, False) else (),
        source_end_ids=(END_ID,) if controls.get("end", bool, description.marks_source_end) else (),
        defaults=_defaults(run, params),
    )


def _defaults(run: Run, params: Config) -> dict[str, Value]:
    """The configuration's decoding settings, as request options."""
    if params.values.get("decoding_noise"):
        raise ExportError(f"decoding_noise in {params.origin} is not supported; remove it.")
    # Nearly every run passes --auto_config on the command line, which leaves no trace in its folder.
    defaults: dict[str, Value] = {"beam_size": _AUTO_CONFIG_BEAM}
    for name, option in _OPTIONS.items():
        if params.values.get(name) is not None:
            defaults[option] = params.get(name, TRANSLATE_OPTIONS[option].type)
    if "n_best" in run.section("infer").values:
        defaults["n_best"] = run.section("infer").size("n_best")
    if defaults.get("n_best") == 0:  # every hypothesis
        defaults["n_best"] = defaults["beam_size"]
    if (top_k := params.get("sampling_topk", int, 1)) != 1:
        temperature = params.get("sampling_temperature", float, 1.0)
        defaults |= {"beam_size": 1, "top_k": top_k, "temperature": temperature}
    return defaults
