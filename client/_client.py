"""Clients for any SavedModel. The asyncio one mirrors the blocking one, method for method."""

from typing import Any, Self, Unpack

from t2x.client._calls.operations import Operations
from t2x.client._calls.scope import CallScope, CallSettings
from t2x.client._calls.steps import AsyncTransport, Steps, T, Transport, run, run_async
from t2x.client._endpoint import Endpoint, Settings
from t2x.client._wire.dtypes import Array
from t2x.client._wire.metadata import Metadata, VersionStatus
from t2x.client._wire.rest_payload import Format
from t2x.signatures.contract import DEFAULT_SIGNATURE
from t2x.signatures.description import Description


def transport_classes(endpoint: Endpoint) -> tuple[Any, Any]:
    """The blocking and the asyncio transport class. Only the library in use is imported."""
    if endpoint.is_grpc:
        from t2x.client._transports.grpc import AsyncGrpcTransport, GrpcTransport

        return GrpcTransport, AsyncGrpcTransport
    from t2x.client._transports.rest import AsyncRestTransport, RestTransport

    return RestTransport, AsyncRestTransport


class Client:
    """Calls one model at an http://, https://, grpc:// or grpcs:// URL. Threads may share it."""

    def __init__(
        self, url: str, model: str, *, transport: Transport | None = None, **settings: Unpack[Settings]
    ) -> None:
        """A `transport` carries the requests in place of the network, in the protocol that the URL names."""
        endpoint = Endpoint.parse(url, model, **settings)
        self.operations = Operations(endpoint)
        self._transport = transport or transport_classes(endpoint)[0](endpoint)

    def predict(
        self,
        inputs: Any,
        signature: str = DEFAULT_SIGNATURE,
        *,
        format: Format = "auto",
        **call: Unpack[CallSettings],
    ) -> dict[str, Array]:
        """The outputs by name. Strings come as str, or as bytes if the output's name ends in `_bytes`.

        `inputs` is a dict by input name, a list of such dicts (one for each row), or the only input's value.
        `format` forces a REST body's layout, and changes nothing in the result.
        """
        return self.run(self.operations.predict(inputs, signature, format), **call)

    def curl(
        self,
        inputs: Any,
        signature: str = DEFAULT_SIGNATURE,
        *,
        format: Format = "auto",
        rest_url: str | None = None,
    ) -> str:
        """The same request as a curl line. A gRPC client aims it at port 8501 unless given `rest_url`."""
        return self.run(self.operations.curl(inputs, signature, format, rest_url))

    def metadata(self) -> Metadata:
        """The version that answers, and its signatures."""
        return self.run(self.operations.metadata())

    def description(self) -> Description | None:
        """What a t2x export says about itself; None for any other model."""
        return self.run(self.operations.description())

    def status(self) -> list[VersionStatus]:
        """Every version that the server has seen, the highest first."""
        return self.run(self.operations.status())

    def wait_until_ready(self, timeout: float = 60.0) -> None:
        """Waits for the server to start and the model to load, or raises DeadlineError with the reason."""
        self.run(self.operations.wait_until_ready(timeout))

    def run(self, steps: Steps[T], **call: Unpack[CallSettings]) -> T:
        """Carries out something built from `operations`."""
        return run(
            CallScope(self.operations.endpoint, **call).around(steps) if call else steps, self._transport
        )

    def close(self) -> None:
        self.operations.closed.set()
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class AsyncClient:
    """`Client` for asyncio. Use it in one event loop."""

    def __init__(
        self, url: str, model: str, *, transport: AsyncTransport | None = None, **settings: Unpack[Settings]
    ) -> None:
        endpoint = Endpoint.parse(url, model, **settings)
        self.operations = Operations(endpoint)
        self._transport = transport or transport_classes(endpoint)[1](endpoint)

    async def predict(
        self,
        inputs: Any,
        signature: str = DEFAULT_SIGNATURE,
        *,
        format: Format = "auto",
        **call: Unpack[CallSettings],
    ) -> dict[str, Array]:
        return await self.run(self.operations.predict(inputs, signature, format), **call)

    async def curl(
        self,
        inputs: Any,
        signature: str = DEFAULT_SIGNATURE,
        *,
        format: Format = "auto",
        rest_url: str | None = None,
    ) -> str:
        return await self.run(self.operations.curl(inputs, signature, format, rest_url))

    async def metadata(self) -> Metadata:
        return await self.run(self.operations.metadata())

    async def description(self) -> Description | None:
        return await self.run(self.operations.description())

    async def status(self) -> list[VersionStatus]:
        return await self.run(self.operations.status())

    async def wait_until_ready(self, timeout: float = 60.0) -> None:
        await self.run(self.operations.wait_until_ready(timeout))

    async def run(self, steps: Steps[T], **call: Unpack[CallSettings]) -> T:
        return await run_async(
            CallScope(self.operations.endpoint, **call).around(steps) if call else steps, self._transport
        )

    async def close(self) -> None:
        self.operations.closed.set()
        await self._transport.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()
