"""How the asyncio clients reach a model."""

import asyncio
import time
from concurrent.futures import Executor

from t2x.client import ClientError
from t2x.client._calls.steps import AsyncTransport, Transport
from t2x.client._wire.protocols import Request

_FRESH_SECONDS = 1.0


class InThreads:
    """A blocking transport for asyncio."""

    def __init__(self, transport: Transport, threads: Executor) -> None:
        self._transport, self._threads = transport, threads

    async def send(self, request: Request, timeout: float) -> bytes:
        return await asyncio.wrap_future(self._threads.submit(self._transport.send, request, timeout))

    async def close(self) -> None:
        self._transport.close()


class RememberingMetadata:
    """Each of the client's jobs first asks which version answers, and a gateway's jobs are many and small.

    The reply is kept for a moment, or until a call fails, as one does whose version has been replaced.
    """

    def __init__(self, transport: AsyncTransport, metadata_request: Request) -> None:
        self._transport, self._metadata_request = transport, metadata_request
        self._reply, self._fresh_until = b"", 0.0

    def forget(self) -> None:
        self._fresh_until = 0.0

    async def send(self, request: Request, timeout: float) -> bytes:
        is_metadata = request == self._metadata_request
        if is_metadata and time.monotonic() < self._fresh_until:
            return self._reply
        try:
            reply = await self._transport.send(request, timeout)
        except ClientError:
            self.forget()
            raise
        if is_metadata:
            self._reply, self._fresh_until = reply, time.monotonic() + _FRESH_SECONDS
        return reply

    async def close(self) -> None:
        await self._transport.close()
