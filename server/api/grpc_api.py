"""The gRPC API: Predict, GetModelMetadata and GetModelStatus."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import grpc
from tensorflow_serving.apis import model_service_pb2_grpc, prediction_service_pb2_grpc

from t2x.server.api import reports
from t2x.server.api.grpc_queue import CallQueue
from t2x.server.config_files import SSLConfig, read_text_proto
from t2x.server.errors import RequestError, SetupError, only_request_errors
from t2x.server.settings import Settings, address
from t2x.server.versions.repository import Repository
from t2x.server.web.metrics import Metrics
from t2x.signatures.contract import DEFAULT_SIGNATURE

# Threads beyond those that run or wait, which answer status calls and turn predictions away under overload.
_SPARE_THREADS = 32
_MAX_MESSAGE_BYTES = 1024  # a status message travels in a header


class GrpcApi(
    prediction_service_pb2_grpc.PredictionServiceServicer, model_service_pb2_grpc.ModelServiceServicer
):
    def __init__(self, repository: Repository, metrics: Metrics, settings: Settings) -> None:
        self._repository = repository
        self._metrics = metrics
        self._settings = settings
        self._credentials = _credentials(settings.ssl_config_file)
        self._options = _options(settings)
        self._queue = CallQueue(settings.grpc_max_threads, settings.grpc_max_waiting, settings.max_body_bytes)

    def listen(self) -> grpc.Server:
        settings = self._settings
        threads = settings.grpc_max_threads + settings.grpc_max_waiting + _SPARE_THREADS
        server = grpc.server(
            ThreadPoolExecutor(threads, "grpc"), options=self._options, maximum_concurrent_rpcs=threads
        )
        prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(self, server)
        model_service_pb2_grpc.add_ModelServiceServicer_to_server(self, server)
        addresses = [address(settings.host, settings.port)] if settings.port else []
        addresses += [f"unix:{settings.grpc_socket_path}"] if settings.grpc_socket_path else []
        for place in addresses:
            try:
                if self._credentials:
                    server.add_secure_port(place, self._credentials)
                else:
                    server.add_insecure_port(place)
            except RuntimeError as error:
                also = ", and that the key and certificate are valid" if self._credentials else ""
                raise SetupError(f"cannot serve gRPC on {place}; check that it is free{also}") from error
        server.start()
        return server

    def Predict(self, request: Any, context: grpc.ServicerContext) -> Any:
        name = request.model_spec.name
        with (
            _errors_as_status(context),
            self._metrics.request(name, "Predict", "GRPC"),
            self._queue.turn(request, context),
        ):
            number, model = self._repository.find(_model_spec(request))
            with self._metrics.runtime(name):
                outputs = model.answer(request, time.monotonic() + context.time_remaining())
            signature_name = request.model_spec.signature_name or DEFAULT_SIGNATURE
            spec = {"name": name, "version": {"value": number}, "signature_name": signature_name}
            return reports.prediction(outputs, spec, self._settings.enable_serialization_as_tensor_content)

    def GetModelMetadata(self, request: Any, context: grpc.ServicerContext) -> Any:
        with _errors_as_status(context):
            spec = _model_spec(request)
            if not request.metadata_field:
                raise RequestError("GetModelMetadataRequest must specify at least one metadata_field")
            for field in request.metadata_field:
                if field != "signature_def":
                    raise RequestError(f"Metadata field {field} is not supported")
            number, model = self._repository.find(spec)
            return reports.model_metadata(model, {"name": spec.name, "version": {"value": number}})

    def GetModelStatus(self, request: Any, context: grpc.ServicerContext) -> Any:
        with _errors_as_status(context):
            return reports.model_status(self._repository, _model_spec(request))


@contextmanager
def _errors_as_status(context: grpc.ServicerContext) -> Iterator[None]:
    try:
        with only_request_errors():
            yield
    except RequestError as error:
        context.abort(error.code, str(error).encode()[:_MAX_MESSAGE_BYTES].decode(errors="ignore"))


def _model_spec(request: Any) -> Any:
    if not request.HasField("model_spec"):
        raise RequestError("Missing ModelSpec")
    return request.model_spec


def _options(settings: Settings) -> list[tuple[str, int | str]]:
    # By default a second server would share a port that is in use, and take half of its calls.
    options: dict[str, int | str] = {
        "grpc.so_reuseport": 0,
        "grpc.max_receive_message_length": settings.max_body_bytes,
    }
    for argument in filter(None, settings.grpc_channel_arguments.split(",")):
        name, equals, value = argument.partition("=")
        if not equals:
            raise SetupError(f"--grpc_channel_arguments has {argument!r}, where NAME=VALUE is expected")
        options[name] = int(value) if value.removeprefix("-").isdecimal() else value
    return list(options.items())


def _credentials(path: str) -> grpc.ServerCredentials | None:
    if not path:
        return None
    config = read_text_proto(path, SSLConfig)
    if not config.server_key or not config.server_cert or (config.client_verify and not config.custom_ca):
        raise SetupError(f"{path} needs server_key and server_cert, and custom_ca if client_verify is set")
    return grpc.ssl_server_credentials(
        [(config.server_key, config.server_cert)], config.custom_ca or None, config.client_verify
    )
