"""The keys of -api_key_file. No message holds one."""

import hashlib
from pathlib import Path

from grpc import StatusCode

from t2x.exporter.importers.files import read_text
from t2x.server.errors import RequestError, SetupError

ANYBODY = b""  # the caller of a gateway without keys


class MissingKeyError(RequestError):
    def __init__(self, place: str) -> None:
        super().__init__(f"The request has no API key; send one as {place}.", StatusCode.UNAUTHENTICATED)


class WrongKeyError(RequestError):
    def __init__(self) -> None:
        message = "The API key is not valid; ask whoever runs this gateway for one."
        super().__init__(message, StatusCode.UNAUTHENTICATED)


class Keys:
    """Only digests are compared, so the time that a check takes tells nothing about a key."""

    def __init__(self, file: str) -> None:
        """Without a file, no key is needed. Raises SetupError or ExportError."""
        self._digests = set(map(_digest, _read(Path(file).expanduser()))) if file else set()
        self.are_needed = bool(file)

    def caller(self, key: str, place: str) -> bytes:
        """What tells this key's holder from the others. `place` says where a key belongs."""
        if not self.are_needed:
            return ANYBODY
        if not key:
            raise MissingKeyError(place)
        if (digest := _digest(key)) not in self._digests:
            raise WrongKeyError
        return digest


def _read(path: Path) -> list[str]:
    keys = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        key = line.strip()
        if not key or key.startswith("#"):
            continue
        if not all("!" <= character <= "~" and character not in "\"'" for character in key):
            raise SetupError(
                f"Line {number} of {path} has a space, a quote or a character outside ASCII; expected one "
                "key a line, with any comment on a line of its own that starts with #."
            )
        keys.append(key)
    if not keys:
        raise SetupError(f"{path} holds no key; write one on each line, or leave out -api_key_file.")
    return keys


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode(errors="replace")).digest()
