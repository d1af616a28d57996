"""Calls models served by TensorFlow Serving or t2x-serve, over REST or gRPC. Imports no TensorFlow.

A sentence goes down these, and its translation comes back up:

    _translator  ->  _jobs  ->  _client  ->  _calls  ->  _wire  ->  _transports

`_documents` turns a file into sentences and back. Only the names below are public.
`query` and `doctor` hold the work of t2x-query and t2x-doctor.
"""

from t2x.client._client import AsyncClient, Client
from t2x.client._documents.report import FileReport, Remark
from t2x.client._errors import (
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
from t2x.client._generator import AsyncGenerator, AsyncTextStream, Generator, TextStream
from t2x.client._results import Generation, Hypothesis, Score, Translation
from t2x.client._translator import AsyncTranslator, Translator
from t2x.client._wire.curl import curl_line
from t2x.client._wire.example import serialize_example
from t2x.client._wire.grpc_payload import build_grpc_request, read_grpc_outputs
from t2x.client._wire.inputs import check_inputs
from t2x.client._wire.metadata import Metadata, Signature, TensorSpec, VersionStatus
from t2x.client._wire.rest_payload import build_rest_body, read_rest_outputs

__all__ = [
    "AsyncClient",
    "AsyncGenerator",
    "AsyncTextStream",
    "AsyncTranslator",
    "AuthError",
    "BusyError",
    "Client",
    "ClientError",
    "DeadlineError",
    "FileReport",
    "Generation",
    "Generator",
    "Hypothesis",
    "InputError",
    "InvalidRequestError",
    "Metadata",
    "NotFoundError",
    "Remark",
    "ReplyError",
    "RowError",
    "Score",
    "ServerError",
    "Signature",
    "TLSError",
    "TensorSpec",
    "TextStream",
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
