"""The REST API."""

import json
import math
import re
import time
from functools import partial
from typing import Any
from urllib.parse import unquote

from aiohttp import web
from google.protobuf import json_format
from grpc import StatusCode
from tensorflow_serving.apis import model_pb2

from t2x.server.api import reports
from t2x.server.api.json_request import JsonRequest
from t2x.server.api.json_response import write_response
from t2x.server.config_files import MonitoringConfig, read_text_proto
from t2x.server.errors import RequestError
from t2x.server.settings import Settings
from t2x.server.versions.repository import Repository
from t2x.server.web.admission import Admission, http_status
from t2x.server.web.metrics import DEFAULT_PATH, Metrics

# Matched against the whole request target, which aiohttp's router cannot do: to the real server a query
# string is part of the path.
_VERSION = r"(?:/versions/(?P<version>[0-9]{1,18})|/labels/(?P<label>[^/:]+))?"
_ROUTES = {
    "POST": re.compile(rf"(?i:/v1/models/(?P<name>[^/:]+){_VERSION}):(?P<api>predict|classify|regress)"),
    "GET": re.compile(rf"(?i:/v1/models(?:/(?P<name>[^/:]+))?{_VERSION})(?:/(?P<api>metadata))?"),
}
_CORS_HEADERS = {
    "Access-Control-Allow-Origin": "*",
    "Access-Control-Allow-Methods": "POST, GET",
    "Access-Control-Allow-Headers": "Content-Type",
}


class RestApi:
    def __init__(self, repository: Repository, metrics: Metrics, settings: Settings) -> None:
        self._repository = repository
        self._metrics = metrics
        self._settings = settings
        prometheus = read_text_proto(settings.monitoring_config_file, MonitoringConfig).prometheus_config
        self._metrics_path = (
            "/" + (prometheus.path or DEFAULT_PATH).lstrip("/") if prometheus.enable else None
        )
        self._admission = Admission(
            settings.rest_api_num_threads,
            settings.rest_api_max_waiting,
            settings.max_body_bytes,
            "--max_body_bytes",
        )

    def routes(self) -> list[web.RouteDef]:
        metrics = [web.get(self._metrics_path, self._metrics.page)] if self._metrics_path else []
        return [*metrics, web.route("*", r"/{path:[\s\S]*}", self._handle)]

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        if not request.raw_path.lower().startswith("/v1/"):
            return web.Response(status=404, text="<h1>Not Found</h1>\n", content_type="text/html")
        headers = _CORS_HEADERS if self._settings.rest_api_enable_cors_support else None
        if request.method == "OPTIONS":
            has_origin = re.search("https?://", request.headers.get("Origin", ""))
            return web.Response(status=200 if has_origin else 400, headers=headers, content_type="text/html")
        try:
            status, body = 200, await self._answer(request)
        except RequestError as error:
            status = http_status(error)
            body = _to_json({"error": str(error)})
        return web.Response(status=status, body=body, headers=headers, content_type="application/json")

    async def _answer(self, request: web.BaseRequest) -> bytes:
        route = _ROUTES[request.method].fullmatch(request.raw_path) if request.method in _ROUTES else None
        if route is None:
            raise RequestError(f"Malformed request: {request.method} {request.raw_path}")
        if not route["name"]:
            raise RequestError("Missing model name in request.")
        spec = model_pb2.ModelSpec(name=_unquoted(route["name"]))
        if route["version"]:
            spec.version.value = int(route["version"])
        elif route["label"]:
            spec.version_label = _unquoted(route["label"])
        if route["api"] is None:
            return _to_json(_to_dict(reports.model_status(self._repository, spec)))
        if route["api"] == "metadata":
            number, model = self._repository.find(spec)
            signatures = reports.signature_map(model)
            answered = {"name": spec.name, "version": str(number), "signature_name": ""}
            return _to_json({"model_spec": answered, "metadata": {"signature_def": _to_dict(signatures)}})
        if route["api"] != "predict":
            raise RequestError(f"t2x-serve has no {route['api']} API; use predict", StatusCode.UNIMPLEMENTED)
        with self._metrics.request(spec.name, "predict", "REST"):
            return await self._admission.run(request, partial(self._predict, spec))

    def _predict(self, spec: Any, body: bytes | bytearray) -> bytes:
        request = JsonRequest.parse(body)
        _, model = self._repository.find(spec)
        inputs = request.arrays(model.signatures)
        timeout_ms = self._settings.rest_api_timeout_in_ms
        deadline = time.monotonic() + timeout_ms / 1000 if timeout_ms else math.inf
        with self._metrics.runtime(spec.name):
            outputs = model.predict(request.signature_name, inputs, deadline=deadline)
        return write_response(outputs, request.by_rows)


def _unquoted(segment: str) -> str:
    return unquote(segment.encode(errors="replace"))


def _to_dict(message: Any) -> dict[str, Any]:
    return json_format.MessageToDict(
        message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
    )


def _to_json(value: object) -> bytes:
    return f"{json.dumps(value, indent=1, ensure_ascii=False)}\n".encode(errors="replace")
