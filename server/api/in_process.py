"""Lets a client call a model that is loaded in its own process, with no port.

The client's gRPC messages go straight to the model, so rows are checked and sent exactly as for a server.
"""

import time
from pathlib import Path
from typing import Any

from tensorflow_serving.apis import get_model_metadata_pb2, get_model_status_pb2, predict_pb2

from t2x.client._errors import call_failed
from t2x.client._jobs.windows import JobSettings
from t2x.client._wire.protocols import Request
from t2x.server.api.reports import model_metadata, prediction
from t2x.server.errors import RequestError
from t2x.server.model import Loader, Model
from t2x.server.settings import CPU_COUNT, Settings

URL = "grpc://this-process"  # for the client that is given this transport
# A warm-up would prepare every signature, and a job calls one. Unlike a server, TensorFlow always has XLA.
_SETTINGS = Settings(
    enable_model_warmup=False,
    tensorflow_intra_op_parallelism=1,
    tensorflow_inter_op_parallelism=CPU_COUNT,
    xla_gpu_compilation_enabled=True,
)


def load_in_process(folder: Path, version: int | None = None) -> JobSettings:
    """The settings of a client that calls the SavedModel in `folder`. Raises SetupError."""
    transport = InProcessTransport(Loader(_SETTINGS).load(folder, always_checked=True), version)
    # Nobody waits for one row of a batch job, so only the export's own `max_seconds` ends its work.
    return {"transport": transport, "timeout": 24 * 3600}


class InProcessTransport:
    def __init__(self, model: Model, version: int | None = None) -> None:
        self._model, self._version = model, version

    def send(self, request: Request, timeout: float) -> bytes:
        method = request.path.rpartition("/")[2]
        if method == "Predict":
            reply = self._predict(predict_pb2.PredictRequest.FromString(request.body), timeout)
        elif method == "GetModelStatus":
            reply = get_model_status_pb2.GetModelStatusResponse(model_version_status=[{"state": "AVAILABLE"}])
        else:
            asked = get_model_metadata_pb2.GetModelMetadataRequest.FromString(request.body)
            reply = model_metadata(self._model, asked.model_spec)
        return reply.SerializeToString()

    def _predict(self, request: Any, timeout: float) -> Any:
        try:
            outputs = self._model.answer(request, time.monotonic() + timeout)
        except RequestError as error:
            raise call_failed(URL, error.code.name, str(error)) from None
        return prediction(outputs, None if self._version is None else {"version": {"value": self._version}})

    def close(self) -> None:
        pass
