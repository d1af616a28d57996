"""The server's errors."""

from grpc import StatusCode


class SetupError(Exception):
    """A flag, file or model that cannot be served, in one sentence for whoever runs the server."""


class RequestError(Exception):
    """A failed request. Messages keep the real server's wording, since clients recognise errors by it."""

    def __init__(self, message: str, code: StatusCode = StatusCode.INVALID_ARGUMENT) -> None:
        super().__init__(message)
        self.code = code
