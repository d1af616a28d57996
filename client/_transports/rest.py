"""Carries requests over HTTP: blocking with requests, and asyncio with aiohttp."""

import gzip
import io
import os
import socket
import ssl
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import requests
from requests.adapters import HTTPAdapter
from requests.structures import CaseInsensitiveDict

from t2x.client._endpoint import Endpoint
from t2x.client._errors import ClientError, TLSError, TooLargeError
from t2x.client._wire.protocols import Request
from t2x.client._wire.rest_payload import parse_json

if TYPE_CHECKING:
    import aiohttp

_KEPT_CONNECTIONS = 64
_LARGEST_GZIP_BODY = 100 * 2**20  # the server takes a larger one only uncompressed
_CODE_BY_STATUS = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    408: "DEADLINE_EXCEEDED",
    409: "ABORTED",
    413: "RESOURCE_EXHAUSTED",
    429: "RESOURCE_EXHAUSTED",
    499: "CANCELLED",
    500: "INTERNAL",
    501: "UNIMPLEMENTED",
    502: "UNAVAILABLE",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
}


def _acknowledge(sock: Any) -> None:
    """Linux puts that off for 40 ms, and tensorflow_model_server waits for it after a reply's first 16 KB."""
    with suppress(AttributeError, OSError):  # another system, a tunnel, or a closed connection
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)


class _Http:
    """What both transports share. Neither follows a redirect, which would take credentials elsewhere."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._url = endpoint.url
        # Read once: requests would search the environment on every call, which costs more than a small call.
        self._proxies = requests.utils.get_environ_proxies(self._url)
        self._trusted = os.fspath(
            endpoint.ca_file or os.environ.get("REQUESTS_CA_BUNDLE") or requests.utils.DEFAULT_CA_BUNDLE_PATH
        )

    def _prepare(self, request: Request) -> tuple[str, str, dict[str, str], bytes | None]:
        """The method, URL, headers and body."""
        url, body, headers = (
            self._url + request.path,
            request.body,
            {**self._endpoint.headers, **request.headers},
        )
        if body is None:
            return "GET", url, headers, None
        if self._endpoint.gzip and len(body) < _LARGEST_GZIP_BODY:
            body, headers["content-encoding"] = gzip.compress(body, compresslevel=1), "gzip"
        return (
            "POST",
            url,
            headers | {"content-type": "application/json", "content-length": str(len(body))},
            body,
        )

    def _checked(self, request: Request, status: int, reason: str | None, content: bytes) -> bytes:
        if status == 200:
            return content
        try:
            detail = str(parse_json(content)["error"])
        except (ValueError, LookupError, TypeError):  # an empty body, or a proxy's page
            detail = f"HTTP {status} {reason or ''}"
        code = _CODE_BY_STATUS.get(status, "UNKNOWN")
        raise self._endpoint.with_headers(request.headers).failure(
            code, detail, TooLargeError if status == 413 else None
        )

    def _no_answer(self, error: BaseException) -> ClientError:
        """Looks through the HTTP library's wrappers for the fault itself."""
        while not isinstance(error, ssl.SSLError | TimeoutError) and (
            cause := error.__cause__ or error.__context__
        ):
            error = cause
        if isinstance(error, TimeoutError):
            return self._endpoint.failure("DEADLINE_EXCEEDED", "no answer before the deadline")
        is_tls_fault = isinstance(error, ssl.SSLError) and not isinstance(error, ssl.SSLEOFError)
        detail = ascii(str(error) or type(error).__name__)[1:-1]
        return self._endpoint.failure("UNAVAILABLE", detail, TLSError if is_tls_fault else None)


class RestTransport(_Http):
    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        # An adapter keeps connections and, unlike a Session, is safe to share between threads.
        self._adapter = HTTPAdapter(pool_maxsize=_KEPT_CONNECTIONS)
        cert, key = endpoint.cert_file, endpoint.key_file
        self._identity = (os.fspath(cert), os.fspath(key or cert)) if cert else None

    def send(self, request: Request, timeout: float) -> bytes:
        prepared = requests.PreparedRequest()
        prepared.method, prepared.url, headers, prepared.body = self._prepare(request)
        prepared.headers = CaseInsensitiveDict(headers)
        try:
            response = self._adapter.send(
                prepared,
                timeout=timeout,
                verify=self._trusted,
                cert=self._identity,
                proxies=self._proxies,
            )
            _acknowledge(getattr(response.raw.connection, "sock", None))
            content = b"".join(response.iter_content(2**20))
        except requests.RequestException as error:
            raise self._no_answer(error) from error
        return self._checked(request, response.status_code, response.reason, content)

    def close(self) -> None:
        self._adapter.close()


class AsyncRestTransport(_Http):
    _session: "aiohttp.ClientSession | None" = None

    async def send(self, request: Request, timeout: float) -> bytes:
        import aiohttp  # slow to import, and only asyncio callers need it

        if self._session is None:  # a session belongs to the running loop
            tls = self._endpoint.tls_context(self._trusted) if self._endpoint.is_secure else True
            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(ssl=tls),
                proxy=requests.utils.select_proxy(self._url, self._proxies),
            )
        method, url, headers, body = self._prepare(request)
        try:
            async with self._session.request(
                method,
                url,
                headers=headers,
                data=body and io.BytesIO(body),  # sent in pieces, so that a large one does not block the loop
                timeout=aiohttp.ClientTimeout(total=timeout),
                allow_redirects=False,
            ) as response:
                if response.connection and response.connection.transport:
                    _acknowledge(response.connection.transport.get_extra_info("socket"))
                content = await response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            # Not kept as the cause, because aiohttp's errors hold the request's headers.
            raise self._no_answer(error) from None
        return self._checked(request, response.status, response.reason, content)

    async def close(self) -> None:
        if self._session is not None:
            await self._session.close()
