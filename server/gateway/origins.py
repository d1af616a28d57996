"""Which sites' pages may use the gateway from a visitor's browser.

CORS alone would only hide the answer: a browser posts a form anywhere without asking first. So a request
from another site's page is refused before it runs.
"""

import ipaddress
import re
from collections.abc import Iterable

from aiohttp import web
from grpc import StatusCode

from t2x.server.errors import RequestError, SetupError

_ORIGIN = re.compile(r"(?P<scheme>[a-z][a-z0-9+.-]*)://(?P<host>(?P<name>\[[0-9a-f:.]+\]|[\w.-]+)(:\d+)?)")
_USUAL_PORT = re.compile(r"^(https://.*):443$|^(http://.*):80$")


class Origins:
    def __init__(self, allowed: Iterable[str], host: str) -> None:
        """`host` is the address that the gateway listens on. Raises SetupError."""
        self._allowed = set(map(_as_browsers_send, allowed))
        address = _address(host)
        self._is_local = address.is_loopback if address else host == "localhost"

    def check(self, request: web.Request) -> None:
        origin = request.headers.get("Origin")
        if origin is not None and not self._is_named(origin) and not self._is_own(origin, request):
            raise RequestError(
                "A page of another site may not use this gateway; name that site with -allow_origin.",
                StatusCode.PERMISSION_DENIED,
            )

    def headers(self, request: web.Request) -> dict[str, str]:
        """What lets a named site's page read the answer."""
        origin = request.headers.get("Origin")
        headers = {"Vary": "Origin"} if self._allowed else {}
        if origin is None or not self._is_named(origin):
            return headers
        headers["Access-Control-Allow-Origin"] = origin
        if request.method != "OPTIONS":
            return headers | {"Access-Control-Expose-Headers": "Content-Disposition"}
        return headers | {
            "Access-Control-Allow-Methods": "GET, POST",
            "Access-Control-Allow-Headers": request.headers.get("Access-Control-Request-Headers", ""),
            "Access-Control-Max-Age": "600",
        }

    def _is_named(self, origin: str) -> bool:
        return origin in self._allowed or "*" in self._allowed

    def _is_own(self, origin: str, request: web.Request) -> bool:
        parts = _ORIGIN.fullmatch(origin)
        if not parts:
            return False
        # Any site can point its own name at 127.0.0.1, but it cannot then be reached there over TLS.
        is_this_machine = _address(parts["name"]) or f".{parts['name']}".endswith(".localhost")
        if self._is_local and parts["scheme"] != "https" and not is_this_machine:
            return False
        if "Sec-Fetch-Site" in request.headers:  # the browser's own verdict, whatever a proxy makes of Host
            return request.headers["Sec-Fetch-Site"] == "same-origin"
        return parts["host"] in (request.host.lower(), _forwarded(request, "Host"))


def public_origin(request: web.Request) -> str:
    """The gateway's address as the caller knows it, which may be a proxy's."""
    standard = request.forwarded[0] if request.forwarded else {}
    scheme = standard.get("proto") or _forwarded(request, "Proto") or request.scheme
    return f"{scheme}://{standard.get('host') or _forwarded(request, 'Host') or request.host}"


def _forwarded(request: web.Request, what: str) -> str:
    return request.headers.get(f"X-Forwarded-{what}", "").partition(",")[0].strip().lower()


def _as_browsers_send(origin: str) -> str:
    spelled = _USUAL_PORT.sub(r"\1\2", origin.lower().removesuffix("/"))
    if spelled != "*" and not _ORIGIN.fullmatch(spelled):
        raise SetupError(f"-allow_origin got {origin!r}; expected a site such as https://example.com, or *.")
    return spelled


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name.strip("[]"))
    except ValueError:
        return None
