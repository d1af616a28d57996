"""The server's errors."""

import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from grpc import StatusCode

_log = logging.getLogger(__name__)


class SetupError(Exception):
    """A flag, file or model that cannot be served, in one sentence for whoever runs the server."""


class RequestError(Exception):
    """A failed request. Messages keep the real server's wording, since clients recognise errors by it."""

    def __init__(self, message: str, code: StatusCode = StatusCode.INVALID_ARGUMENT) -> None:
        super().__init__(message)
        self.code = code


@contextmanager
def only_request_errors() -> Iterator[None]:
    """Turns any other failure into a RequestError.

    aiohttp and gRPC would log its message, which may quote the request.
    """
    try:
        yield
    except RequestError:
        raise
    except Exception as error:
        _log.error("A request failed with %s", place_of(error))
        raise RequestError("The server failed; its log says where.", StatusCode.INTERNAL) from None


def place_of(error: Exception) -> str:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    file, line = (error.filename, error.lineno) if isinstance(error, SyntaxError) else frame[:2]
    return f"{type(error).__name__} in line {line} of {Path(str(file)).name}"
