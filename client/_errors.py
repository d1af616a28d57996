"""The client's exceptions. Each message says what happened and what to do.

ClientError
    InputError              refused before anything was sent
    RowError                a failed row's result was read, or a stream's answer failed
    ReplyError              the reply is not what TensorFlow Serving sends
    TLSError                the secure connection could not be set up
    DeadlineError           no answer in time
    UnavailableError        no server answered; retried
        BusyError           the server has no room just now; retried
    ServerError             the server answered with an error
        InvalidRequestError
        NotFoundError
        AuthError
        TooLargeError
"""

from t2x.client import _advice as advice


class ClientError(Exception):
    """`code` is the name of the gRPC status, over REST too, and `server_message` the server's own words."""

    def __init__(self, message: str, code: str | None = None, server_message: str = "") -> None:
        super().__init__(message)
        self.code = code
        self.server_message = server_message


class InputError(ClientError, ValueError):
    """A value or setting was refused before anything was sent."""


class RowError(ClientError):
    """The result of a row that failed was read, or the answer that a stream was giving failed."""


class ReplyError(ClientError):
    """The reply is not what TensorFlow Serving sends."""


class TLSError(ClientError):
    """The secure connection could not be set up."""


class DeadlineError(ClientError, TimeoutError):
    """The client's deadline or the server's own passed."""


class UnavailableError(ClientError):
    """No server answered, or the connection broke."""


class BusyError(UnavailableError):
    """The server's threads or its batch queue are full."""


class ServerError(ClientError):
    """The server answered with an error."""


class InvalidRequestError(ServerError):
    """The server or the model's graph refused the request."""


class NotFoundError(ServerError):
    """The server has no such model, version or path."""


class AuthError(ServerError):
    """Credentials are missing or were refused."""


class TooLargeError(ServerError):
    """The request is larger than the server, or a proxy before it, takes."""


_NEXT_STEP: dict[type[ClientError], str] = {
    TLSError: "Check that the port speaks TLS, and check ca_file, cert_file and key_file.",
    DeadlineError: "Send less at once, or raise timeout and the server's --rest_api_timeout_in_ms.",
    UnavailableError: (
        "Check that the server is running, and that the URL has http:// with its REST port or grpc:// with "
        "its gRPC port."
    ),
    BusyError: "Send fewer requests at once, or give the server more threads or replicas.",
    InvalidRequestError: "Compare the request with what the model takes; t2x-doctor shows one that works.",
    NotFoundError: "Check the URL's port and base path, and the model's name.",
    AuthError: "Check the credentials in headers.",
    TooLargeError: "Send less at once.",
    ServerError: "The server's log may say more.",
}
_KIND_BY_CODE: dict[str, type[ClientError]] = {
    "INVALID_ARGUMENT": InvalidRequestError,
    "FAILED_PRECONDITION": InvalidRequestError,
    "OUT_OF_RANGE": InvalidRequestError,
    "NOT_FOUND": NotFoundError,
    "UNAUTHENTICATED": AuthError,
    "PERMISSION_DENIED": AuthError,
    "RESOURCE_EXHAUSTED": BusyError,
    "UNAVAILABLE": UnavailableError,
    "DEADLINE_EXCEEDED": DeadlineError,
}
# Faults that share a status code with others and differ only in their words.
_KIND_BY_WORDS: dict[tuple[str, str], type[ClientError]] = {
    ("INVALID_ARGUMENT", "larger than maximum"): TooLargeError,
    ("RESOURCE_EXHAUSTED", "larger than max"): TooLargeError,
    ("RESOURCE_EXHAUSTED", "OOM when allocating"): TooLargeError,
    ("UNAVAILABLE", "queue"): BusyError,
    ("UNAVAILABLE", "too many requests"): BusyError,
}


def call_failed(url: str, code: str, detail: str, kind: type[ClientError] | None = None) -> ClientError:
    """The exception for a failed call, the same for every transport."""
    by_words = (found for (at, words), found in _KIND_BY_WORDS.items() if at == code and words in detail)
    kind = kind or next(by_words, _KIND_BY_CODE.get(code, ServerError))
    said = " ".join(detail.split("\n\t [[")[0].split())[:500].rstrip(".")  # without the graph's node names
    next_step = advice.advice_for(detail) or _NEXT_STEP[kind]
    return kind(f"The call to {url} failed ({code}): {said}. {next_step}", code, detail)
