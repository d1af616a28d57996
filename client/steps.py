"""How the logic is written once for blocking and asyncio callers.

An operation is a generator. It yields what it needs done, a request or a pause, and is sent the reply or
thrown the error. `run` and `run_async` do that work.
"""

import asyncio
import time
from collections.abc import Callable, Generator
from typing import Any, NamedTuple, Protocol, TypeVar

from t2x.client.errors import ClientError
from t2x.client.protocols import Request

T = TypeVar("T")


class Send(NamedTuple):
    request: Request
    timeout: float


class Pause(NamedTuple):
    seconds: float


Steps = Generator[Send | Pause, Any, T]


class Transport(Protocol):
    def send(self, request: Request, timeout: float) -> bytes: ...
    def close(self) -> None: ...


class AsyncTransport(Protocol):
    async def send(self, request: Request, timeout: float) -> bytes: ...
    async def close(self) -> None: ...


def run(steps: Steps[T], transport: Transport) -> T:
    resume: Callable[[Any], Send | Pause] = steps.send
    outcome: object = None
    while True:
        try:
            step = resume(outcome)
        except StopIteration as finished:
            return finished.value
        resume, outcome = steps.send, None
        try:
            if isinstance(step, Send):
                outcome = transport.send(*step)
            else:
                time.sleep(step.seconds)
        except ClientError as error:
            resume, outcome = steps.throw, error


async def run_async(steps: Steps[T], transport: AsyncTransport) -> T:
    resume: Callable[[Any], Send | Pause] = steps.send
    outcome: object = None
    while True:
        try:
            step = resume(outcome)
        except StopIteration as finished:
            return finished.value
        resume, outcome = steps.send, None
        try:
            outcome = await (transport.send(*step) if isinstance(step, Send) else asyncio.sleep(step.seconds))
        except ClientError as error:
            resume, outcome = steps.throw, error
