"""Starts a model server for a demo, a test or a benchmark. Imports no TensorFlow."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from t2x.server.errors import SetupError

_HOST = "127.0.0.1"
_PORT_FLAGS = ("--port", "--rest_api_port")
_STOP_SECONDS = 10


@dataclass(frozen=True)
class RunningServer:
    grpc_url: str
    rest_url: str
    process: subprocess.Popen[bytes]
    log_file: Path

    def log(self) -> str:
        """What the server has printed so far."""
        return self.log_file.read_text(errors="replace")


def real_server() -> str | None:
    """The tensorflow_model_server that T2X_MODEL_SERVER names, or the one on PATH."""
    named = os.environ.get("T2X_MODEL_SERVER")
    found = shutil.which(named or "tensorflow_model_server")
    if named and not found:
        raise SetupError(f"T2X_MODEL_SERVER is {named}, which is not a program; correct it or unset it")
    return found


@contextmanager
def serve(*flags: str, embedded: bool = False, timeout: float = 300) -> Iterator[RunningServer]:
    """Runs a server with these flags until the block ends, on free ports unless a flag gives `--port=N`.

    It is the real server if there is one and `embedded` is false, and otherwise t2x-serve.
    """
    real = None if embedded else real_server()
    program = [real] if real else [sys.executable, "-m", "t2x.cli.serve"]
    given = dict(flag.partition("=")[::2] for flag in flags)
    ports = {name: int(given.get(name, free)) for name, free in zip(_PORT_FLAGS, free_ports(2), strict=True)}
    command = [*program, *flags, *(f"{name}={port}" for name, port in ports.items() if name not in given)]
    grpc_port, rest_port = ports.values()
    with tempfile.NamedTemporaryFile(prefix="t2x-serve-", suffix=".log") as log:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            urls = f"grpc://{_HOST}:{grpc_port}", f"http://{_HOST}:{rest_port}"
            server = RunningServer(*urls, process, Path(log.name))
            _wait_until_ready(server, [port for port in ports.values() if port], timeout)
            yield server
        finally:
            _stop(process)


def free_ports(count: int) -> list[int]:
    with ExitStack() as held:  # all at once, so that they differ
        return [held.enter_context(socket.create_server((_HOST, 0))).getsockname()[1] for _ in range(count)]


def _wait_until_ready(server: RunningServer, ports: list[int], timeout: float) -> None:
    # Both servers keep their ports closed until the models are loaded and warm.
    deadline = time.monotonic() + timeout
    while not all(is_open(_HOST, port) for port in ports):
        if server.process.poll() is not None:
            raise SetupError(f"the model server stopped before it was ready:\n{server.log()[-4000:]}")
        if time.monotonic() > deadline:
            raise SetupError(f"the model server was not ready after {timeout} s:\n{server.log()[-4000:]}")
        time.sleep(0.05)


def is_open(host: str, port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(_STOP_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
