"""One loaded version of a model: signatures, predictions and warm-up."""

import math
import threading
from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf.message import DecodeError
from grpc import StatusCode
from tensorflow.core.protobuf import config_pb2
from tensorflow_serving.apis import prediction_log_pb2

from t2x.exporter.savedmodel.writer import WARMUP_FILE
from t2x.server.config_files import read_text_proto
from t2x.server.errors import RequestError, SetupError
from t2x.server.model.batching import BatchingRules, BatchingSession
from t2x.server.model.proto_tensors import read_tensor
from t2x.server.model.session import Session
from t2x.server.settings import Settings
from t2x.signatures.contract import DEFAULT_SIGNATURE, DESCRIBE

_MAX_WARMUP_RECORDS = 1000


class Model:
    """Safe to call from many threads. Strings are `bytes` in arrays of dtype `object`, in and out."""

    def __init__(
        self,
        signatures: Mapping[str, Any],
        session: Session | BatchingSession,
        needing_xla: Container[str] = (),
    ) -> None:
        self.signatures = signatures  # SignatureDef messages by name
        self._session = session
        self._needing_xla = needing_xla

    def predict(
        self,
        signature_name: str,
        inputs: Mapping[str, np.ndarray],
        *,
        output_filter: Sequence[str] = (),
        deadline: float = math.inf,
    ) -> dict[str, np.ndarray]:
        """Raises RequestError. `deadline` is a `time.monotonic()` value, at which a running loop stops."""
        if signature_name not in self.signatures:
            message = f'Serving signature key "{signature_name}" not found.'
            raise RequestError(message, StatusCode.FAILED_PRECONDITION)
        if signature_name in self._needing_xla:
            raise RequestError("XLA compilation disabled", StatusCode.INTERNAL)
        signature = self.signatures[signature_name]
        feeds = _feeds(signature, inputs)
        names = _output_names(signature, output_filter)
        values = self._session.run(feeds, [signature.outputs[name].name for name in names], deadline)
        return dict(zip(names, values, strict=True))

    def answer(self, request: Any, deadline: float = math.inf) -> dict[str, np.ndarray]:
        """`predict`, for a PredictRequest message."""
        return self.predict(
            request.model_spec.signature_name or DEFAULT_SIGNATURE,
            {name: read_tensor(name, tensor) for name, tensor in request.inputs.items()},
            output_filter=request.output_filter,
            deadline=deadline,
        )


class Loader:
    """Loads versions as the flags say.

    TensorFlow sizes its thread pools once in a process, so the thread flags hold only if nothing has run yet.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._config = _session_config(settings)
        if settings.batching_parameters_file and not settings.enable_batching:
            raise SetupError("--batching_parameters_file has no effect without --enable_batching; add it")
        self._rules = BatchingRules.read(settings.batching_parameters_file)
        self._batch_slots = threading.Semaphore(self._rules.num_batch_threads)

    def load(self, folder: Path, *, always_checked: bool = False) -> Model:
        """Loads a folder that holds saved_model.pb, and warms it up. Raises SetupError.

        With `always_checked`, a GPU export is warmed up whatever the flags say, since that checks it.
        """
        settings = self._settings
        session = Session(folder, set(settings.saved_model_tags.split(",")), self._config)
        compiles = settings.xla_cpu_compilation_enabled or settings.xla_gpu_compilation_enabled
        needing_xla = () if compiles else session.compiled_signatures
        has_checks = DESCRIBE.name in session.compiled_signatures  # a GPU export's, of its compiled shapes
        if has_checks and not compiles:
            raise SetupError(
                "it was exported for a GPU, and needs XLA; add --xla_gpu_compilation_enabled=true"
            )
        model = Model(session.signatures, session, needing_xla)
        warms_up = settings.enable_model_warmup or (always_checked and has_checks)
        if warms_up and (folder / WARMUP_FILE).exists():
            _warm_up(model, folder / WARMUP_FILE, settings.num_request_iterations_for_warmup or 1)
        own_rules, per_model = folder / "batching_params.pbtxt", settings.enable_per_model_batching_parameters
        if not settings.enable_batching or (per_model and not own_rules.exists()):
            return model
        rules = BatchingRules.read(own_rules) if per_model else self._rules
        return Model(session.signatures, BatchingSession(session, rules, self._batch_slots), needing_xla)


def _session_config(settings: Settings) -> Any:
    config = read_text_proto(settings.tensorflow_session_config_file, config_pb2.ConfigProto)
    intra, inter = settings.tensorflow_intra_op_parallelism, settings.tensorflow_inter_op_parallelism
    both = settings.tensorflow_session_parallelism
    if intra and inter and both:
        raise SetupError("give --tensorflow_session_parallelism or the intra-op and inter-op flags, not all")
    if intra or inter or both:
        threads = (intra, inter) if intra or inter else (both, both)
        config.intra_op_parallelism_threads, config.inter_op_parallelism_threads = threads
    # With more, the last bits of an int8 export's sums would depend on the rows beside them.
    config.intra_op_parallelism_threads = config.intra_op_parallelism_threads or 1
    # Each saves a copy of the graph, and neither changes how it runs.
    config.experimental.optimize_for_static_graph = True
    config.experimental.disable_output_partition_graphs = True
    return config


def _warm_up(model: Model, path: Path, iterations: int) -> None:
    try:
        records = list(islice(tf.compat.v1.io.tf_record_iterator(str(path)), _MAX_WARMUP_RECORDS + 1))
        logs = [prediction_log_pb2.PredictionLog.FromString(record) for record in records]
    except (tf.errors.OpError, DecodeError) as error:
        raise SetupError(f"{WARMUP_FILE} is not an uncompressed TFRecord file of PredictionLogs") from error
    if len(logs) > _MAX_WARMUP_RECORDS:
        raise SetupError(f"{WARMUP_FILE} has more than {_MAX_WARMUP_RECORDS} records")
    for number, log in enumerate(logs, 1):
        if not log.HasField("predict_log"):
            raise SetupError(f"warm-up request {number} is not a Predict request, the only kind served here")
        try:
            for _ in range(iterations):
                model.answer(log.predict_log.request)
        except RequestError as error:
            raise SetupError(f"warm-up request {number} failed: {error}") from error


def _listed(names: Iterable[str]) -> str:
    return ",".join(sorted(names))


def _feeds(signature: Any, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    given, declared = set(inputs), set(signature.inputs)
    if len(given) > len(declared) or (len(given) < len(declared) and not signature.defaults):
        raise RequestError(
            f"input size does not match signature: {len(given)}!={len(declared)} "
            f"len({{{_listed(given)}}}) != len({{{_listed(declared)}}}). "
            f"Sent extra: {{{_listed(given - declared)}}}. "
            f"Missing but required: {{{_listed(declared - given)}}}."
        )
    feeds = {}
    for name, info in signature.inputs.items():
        if name in inputs:
            feeds[info.name] = inputs[name]
        elif name in signature.defaults:
            feeds[info.name] = read_tensor(name, signature.defaults[name])
        else:
            raise RequestError(
                f"Signature input alias: {name}(feed name: {info.name}) not found in request and no default "
                f"value provided. Inputs expected to be in the request {{{_listed(given)}}}, "
                f"or default input alias set: {_listed(signature.defaults)}"
            )
    if given - declared:
        raise RequestError(
            f"Inputs contains invalid name. Used request inputs: {_listed(given & declared)}, "
            f"request input: {_listed(given)}"
        )
    return feeds


def _output_names(signature: Any, output_filter: Sequence[str]) -> list[str]:
    names: list[str] = []
    for name in output_filter:
        if name not in signature.outputs:
            raise RequestError(
                f"output tensor alias not found in signature: {name} "
                f"Outputs expected to be in the set {{{_listed(signature.outputs)}}}."
            )
        if name in names:
            raise RequestError(f"duplicate output tensor alias: {name}")
        names.append(name)
    return sorted(names or signature.outputs)
