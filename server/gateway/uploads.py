"""Files that wait for their senders. They are only ever in memory, and each goes when its time is up."""

import asyncio
import secrets
from dataclasses import dataclass

from grpc import StatusCode

from t2x.server.errors import RequestError
from t2x.server.gateway.routing import RoutedFile
from t2x.server.web.admission import OverloadedError

_MOST_FILES = 1000  # for each key
_LARGEST_BODIES_KEPT = 16


@dataclass
class Kept:
    token: str  # only its sender is told, and nobody can guess it
    sender: bytes
    size: int
    outcome: RoutedFile | RequestError | None = None  # None while it is being translated
    work: asyncio.Task[None] | None = None
    expiry: asyncio.TimerHandle | None = None


class Uploads:
    def __init__(self, seconds: float, max_body_bytes: int) -> None:
        self._seconds, self._most_bytes = seconds, _LARGEST_BODIES_KEPT * max_body_bytes
        self._kept: dict[str, Kept] = {}

    def reserve(self, sender: bytes, size: int) -> Kept:
        """A place for a translation. Each key has its own room, so that none can crowd out another."""
        sizes = [kept.size for kept in self._kept.values() if kept.sender == sender]
        if len(sizes) >= _MOST_FILES or sum(sizes) + size > self._most_bytes:
            raise OverloadedError("Too many translated files are waiting; try again once some have expired.")
        kept = Kept(secrets.token_hex(32).upper(), sender, size)
        self._kept[kept.token] = kept
        return kept

    def finish(self, kept: Kept, outcome: RoutedFile | RequestError) -> None:
        """Its time starts now."""
        kept.outcome, kept.size = outcome, len(outcome.data) if isinstance(outcome, RoutedFile) else 0
        kept.expiry = asyncio.get_running_loop().call_later(self._seconds, self.drop, kept)

    def find(self, token: str, sender: bytes | None = None) -> Kept:
        """Somebody else's file is refused in the same words as one that never was."""
        kept = self._kept.get(token)
        if kept is None or sender not in (None, kept.sender):
            raise no_such_file()
        return kept

    def drop(self, kept: Kept) -> None:
        del self._kept[kept.token]
        if kept.expiry:
            kept.expiry.cancel()


def no_such_file() -> RequestError:
    return RequestError("There is no such file, or it has expired; send it again.", StatusCode.NOT_FOUND)
