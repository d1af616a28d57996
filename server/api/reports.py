"""A model's status, metadata and predictions, as the messages that the APIs answer with."""

from typing import Any

from grpc import StatusCode
from tensorflow_serving.apis import get_model_metadata_pb2, get_model_status_pb2, predict_pb2

from t2x.server.errors import RequestError
from t2x.server.model import Model
from t2x.server.model.proto_tensors import write_tensor
from t2x.server.versions.repository import Repository


def model_status(repository: Repository, spec: Any) -> Any:
    """Like the real server's, it ignores a label."""
    versions = repository.versions(spec.name)
    asked = spec.version.value if spec.HasField("version") else None
    numbers = [number for number in sorted(versions, reverse=True) if asked in (None, number)]
    if not numbers:
        which = "any versions" if asked is None else f"version {asked}"
        raise RequestError(f"Could not find {which} of model {spec.name}", StatusCode.NOT_FOUND)
    response = get_model_status_pb2.GetModelStatusResponse()
    for number in numbers:
        error = versions[number].error
        status = {"error_code": "UNKNOWN" if error else "OK", "error_message": error}
        response.model_version_status.add(version=number, state=versions[number].state, status=status)
    return response


def signature_map(model: Model) -> Any:
    return get_model_metadata_pb2.SignatureDefMap(signature_def=model.signatures)


def model_metadata(model: Model, spec: Any) -> Any:
    response = get_model_metadata_pb2.GetModelMetadataResponse(model_spec=spec)
    response.metadata["signature_def"].Pack(signature_map(model))
    return response


def prediction(outputs: dict[str, Any], spec: Any, as_content: bool = False) -> Any:
    response = predict_pb2.PredictResponse(model_spec=spec)
    for name, array in outputs.items():
        write_tensor(array, response.outputs[name], as_content)
    return response
