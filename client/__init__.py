"""Calls models served by TensorFlow Serving or t2x-serve, over REST or gRPC. Imports no TensorFlow."""

from t2x.client.client import AsyncClient, Client
from t2x.client.curl import curl_line
from t2x.client.errors import (
    AuthError,
    BusyError,
    ClientError,
    DeadlineError,
    InputError,
    InvalidRequestError,
    NotFoundError,
    ReplyError,
    RowError,
    ServerError,
    TLSError,
    TooLargeError,
    UnavailableError,
)
from t2x.client.example import serialize_example
from t2x.client.generator import AsyncGenerator, Generator
from t2x.client.grpc_payload import build_grpc_request, read_grpc_outputs
from t2x.client.inputs import check_inputs
from t2x.client.metadata import Metadata, Signature, TensorSpec, VersionStatus
from t2x.client.rest_payload import build_rest_body, read_rest_outputs
from t2x.client.results import Generation, Hypothesis, Score, Translation
from t2x.client.translator import AsyncTranslator, Translator

__all__ = [
    "AsyncClient",
    "AsyncGenerator",
    "AsyncTranslator",
    "AuthError",
    "BusyError",
    "Client",
    "ClientError",
    "DeadlineError",
    "Generation",
    "Generator",
    "Hypothesis",
    "InputError",
    "InvalidRequestError",
    "Metadata",
    "NotFoundError",
    "ReplyError",
    "RowError",
    "Score",
    "ServerError",
    "Signature",
    "TLSError",
    "TensorSpec",
    "TooLargeError",
    "Translation",
    "Translator",
    "UnavailableError",
    "VersionStatus",
    "build_grpc_request",
    "build_rest_body",
    "check_inputs",
    "curl_line",
    "read_grpc_outputs",
    "read_rest_outputs",
    "serialize_example",
]
