"""What a client can ask of a served model, with retries and deadlines, as steps (see steps.py)."""

import logging
import math
import random
import time
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from itertools import count
from threading import Event
from typing import Any
from urllib.parse import urlsplit

from google.protobuf import json_format, message

from t2x.client import _advice as advice
from t2x.client._calls.steps import Pause, Send, Steps, T
from t2x.client._endpoint import Endpoint
from t2x.client._errors import (
    BusyError,
    ClientError,
    DeadlineError,
    InputError,
    InvalidRequestError,
    NotFoundError,
    ReplyError,
    UnavailableError,
)
from t2x.client._wire.curl import curl_line
from t2x.client._wire.dtypes import Array
from t2x.client._wire.metadata import Metadata, VersionStatus
from t2x.client._wire.protocols import GrpcProtocol, Prediction, Request, RestProtocol
from t2x.client._wire.rest_payload import Format
from t2x.signatures.contract import DESCRIBE
from t2x.signatures.description import Description

logger = logging.getLogger("t2x.client")

_RETRIES_WHEN_DOWN = 4
_FIRST_BACKOFF, _LONGEST_BACKOFF = 0.1, 2.0  # seconds
_POLL_INTERVAL, _POLL_TIMEOUT = 0.2, 5.0
_UNREADABLE = (ValueError, LookupError, TypeError, AttributeError, message.Error, json_format.Error)


class Operations:
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.closed = Event()  # shared with the copies that `at_version` makes
        self._protocol = GrpcProtocol(endpoint) if endpoint.is_grpc else RestProtocol(endpoint)
        # Each job asks for the metadata, which seldom changes and is slow to parse.
        self._read_metadata = lru_cache(maxsize=1)(self._protocol.read_metadata)
        self._metadata: Metadata | None = None
        self._description: Description | None = None
        self._current: Operations | None = None

    @property
    def has_answered(self) -> bool:
        return self._metadata is not None

    @property
    def metadata_request(self) -> Request:
        return self._protocol.metadata_request

    def at_version(self, version: int | None) -> "Operations":
        """The operations of one version of the model, or for None of its highest."""
        other = Operations(replace(self.endpoint, version=version, label=None))
        other.closed = self.closed
        return other

    def at_current_version(self) -> Steps["Operations"]:
        """The operations of the version that answers now, which keep to it."""
        if self.endpoint.version is not None:
            return self
        metadata = yield from self.metadata()
        current = self._current
        if current is None or current._metadata != metadata:
            current = self.at_version(metadata.version)
            current._metadata, self._current = metadata, current
        return current

    def status(self) -> Steps[list[VersionStatus]]:
        return self._call(self._protocol.status_request, self._protocol.read_status)

    def metadata(self) -> Steps[Metadata]:
        found = yield from self._call(self._protocol.metadata_request, self._read_metadata)
        if found != self._metadata:
            self._description = None
        self._metadata = found
        return found

    def known_metadata(self) -> Steps[Metadata]:
        return self._metadata or (yield from self.metadata())

    def description(self) -> Steps[Description | None]:
        metadata = yield from self.known_metadata()
        signature = metadata.signatures.get(DESCRIBE.name)
        if self._description is None and signature and tuple(signature.outputs) == DESCRIBE.outputs:
            outputs = yield from self.predict([""], DESCRIBE.name)
            self._description = self._read(Description.from_json, outputs["description"][0])
        return self._description

    def predict(self, values: Any, signature: str, format: Format = "auto") -> Steps[dict[str, Array]]:
        return (yield from self.prediction(values, signature, format)).outputs

    def prediction(self, values: Any, signature: str, format: Format = "auto") -> Steps[Prediction]:
        remembered = self._metadata
        try:
            return (yield from self._predict(values, signature, format))
        except (InputError, InvalidRequestError, ReplyError):
            if remembered is None or not (yield from self._signatures_changed(remembered)):
                raise
        return (yield from self._predict(values, signature, format))

    def wait_until_ready(self, timeout: float) -> Steps[None]:
        deadline = time.monotonic() + timeout
        while reason := (yield from self._why_not_ready(deadline)):
            if time.monotonic() + _POLL_INTERVAL > deadline:
                raise DeadlineError(f"Model {self.endpoint.model!r} was not ready in {timeout:g} s. {reason}")
            yield Pause(_POLL_INTERVAL)

    def curl(self, values: Any, signature: str, format: Format, rest_url: str | None) -> Steps[str]:
        to = self.endpoint
        if rest_url:
            rest_url = Endpoint.parse(rest_url, to.model).url
        elif to.is_grpc:  # the server's usual REST port
            port = urlsplit(f"//{to.hosts[0]}").port
            rest_url = f"http://{to.hosts[0].removesuffix(f':{port}')}:8501"
        metadata = yield from self.known_metadata()
        path, body, _ = RestProtocol(to).predict_request(metadata.signature(signature), values, format)
        files = {"--cacert": to.ca_file, "--cert": to.cert_file, "--key": to.key_file}
        flags = [word for flag, file in files.items() if file for word in (flag, str(file))]
        return curl_line((rest_url or to.url) + path, body or b"", header_names=to.headers, flags=flags)

    def _predict(self, values: Any, signature_name: str, format: Format) -> Steps[Prediction]:
        signature = (yield from self.known_metadata()).signature(signature_name)
        request = self._protocol.predict_request(signature, values, format)
        return (yield from self._call(request, partial(self._protocol.read_prediction, signature)))

    def _signatures_changed(self, remembered: Metadata) -> Steps[bool]:
        """Whether a version with other signatures has taken over since they were read."""
        try:
            return (yield from self.metadata()).signatures != remembered.signatures
        except ClientError:
            return False

    def _why_not_ready(self, deadline: float) -> Steps[str | None]:
        protocol = self._protocol
        timeout = min(max(deadline - time.monotonic(), _POLL_INTERVAL), _POLL_TIMEOUT)
        try:
            versions = self._read(protocol.read_status, (yield self._send(protocol.status_request, timeout)))
            if any(version.state == "AVAILABLE" for version in versions):
                if self.endpoint.label:  # status ignores labels, even unknown ones
                    yield self._send(protocol.metadata_request, timeout)
                return None
        except (UnavailableError, DeadlineError, NotFoundError, InvalidRequestError) as error:
            return str(error)
        states = "; ".join(
            f"version {each.version} is {each.state} {each.error}".strip() for each in versions
        )
        return f"The server says: {states}. {advice.advice_for(states) or 'Its log may say more.'}"

    def _call(self, request: Request, read: Callable[[bytes], T]) -> Steps[T]:
        timeout = self.endpoint.timeout
        deadline = time.monotonic() + timeout
        backoff, tries = _FIRST_BACKOFF, count(1)
        while True:
            try:
                return self._read(read, (yield self._send(request, timeout)))
            except UnavailableError as error:
                pause = backoff * random.uniform(0.5, 1)  # so that refused callers do not return together
                timeout = deadline - time.monotonic() - pause
                if next(tries) > self._retries_for(error) or timeout < _FIRST_BACKOFF:
                    raise
                logger.info("%s answered %s; trying again in %.1f s", self.endpoint.url, error.code, pause)
            yield Pause(pause)
            backoff = min(2 * backoff, _LONGEST_BACKOFF)

    def _retries_for(self, error: UnavailableError) -> float:
        if self.endpoint.retries is not None:
            return self.endpoint.retries
        return math.inf if isinstance(error, BusyError) else _RETRIES_WHEN_DOWN

    def _send(self, request: Request, timeout: float) -> Send:
        if self.closed.is_set():
            raise ClientError("The client is closed; use it, and read its streams, inside the with block.")
        return Send(request, timeout)

    def _read(self, read: Callable[[Any], T], reply: bytes | str) -> T:
        try:
            return read(reply)
        except _UNREADABLE as error:
            raise ReplyError(
                f"The reply from {self.endpoint.url} is not what TensorFlow Serving sends for this call; "
                "check that the URL leads to a model server."
            ) from error
