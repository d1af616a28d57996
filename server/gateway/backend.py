"""One model, on a model server or in this process (`embedded`), and the rewording of the client's errors."""

import asyncio
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np
from grpc import StatusCode

from t2x.client import AsyncGenerator, AsyncTranslator, Client, ClientError, InputError, Translation
from t2x.client._calls.steps import Transport
from t2x.client._client import transport_classes
from t2x.client._languages import closest_code, language_of
from t2x.client._wire.dtypes import valid_text
from t2x.server.errors import RequestError, SetupError, only_request_errors
from t2x.server.gateway.config.flags import LANGUAGE_FLAGS
from t2x.server.gateway.config.options import Options
from t2x.server.gateway.config.search_flags import search_options
from t2x.server.gateway.transports import InThreads, RememberingMetadata
from t2x.signatures.description import Description
from t2x.signatures.limits import OUT_OF_TIME

CUT_SHORT = "The translation was cut short at the length limit."
_READY_SECONDS = 15
_REFRESH_SECONDS = 3
_CHOSEN_BY_CALLERS = ("n_best", *LANGUAGE_FLAGS)
_FAILED_CALL = re.compile(r"The call to \S+ failed \((?P<code>[A-Z_]+)\)")
Columns = Mapping[str, list[Any]]  # each input or output as a list over the batch; strings are str
_fit_for_json = np.frompyfunc(lambda item: valid_text(item) if isinstance(item, str) else item, 1, 1)


class Side:
    """The languages that a model reads, or those that it writes."""

    def __init__(self, default: str | None, choices: Sequence[str]) -> None:
        self.accepted = {*choices, *filter(None, [default])}  # as values of the request option
        own = (default or "").split("+")  # Marian names a group of languages as "fr+es+it"
        self.default = own[0] if len(own) == 1 and own[0] else None
        self._codes: dict[str, list[str]] = {}
        for code in filter(None, [*own, *choices]):
            self._codes.setdefault(language_of(code), []).append(code)
        self.tags = self._codes.keys()

    def code_for(self, wanted: str) -> str | None:
        return closest_code(wanted, self._codes.get(language_of(wanted), ()))


class Backend:
    def __init__(self, url: str, name: str, options: Options, transport: Transport | None = None) -> None:
        """Raises SetupError."""
        self.name, self._options, self._timeout = name, options, options.timeout
        # Callers hear at once that the server is busy or down, and can retry as they see fit.
        settings: dict[str, Any] = {"timeout": options.timeout, "retries": 1}
        try:
            self._client = Client(url, name, transport=transport, **settings)
            self._client.wait_until_ready(_READY_SECONDS)
            description, self.signatures = self._client.description(), self._client.metadata().signatures
        except ClientError as error:
            raise SetupError(str(error)) from error
        if description is None:
            raise SetupError(f"The served model {name!r} is not from t2x-export; serve one that is.")
        self._describe(description)

        operations = self._client.operations
        self._transport = RememberingMetadata(
            InThreads(transport, ThreadPoolExecutor(options.num_threads + 1, "model"))
            if transport
            else transport_classes(operations.endpoint)[1](operations.endpoint),
            operations.metadata_request,
        )
        self.translator = AsyncTranslator(url, name, transport=self._transport, **settings)
        self.generator = AsyncGenerator(url, name, transport=self._transport, **settings)

    def _describe(self, description: Description) -> None:
        self.description = description
        self.sources = Side(description.source_lang, description.source_langs)
        self.targets = Side(description.target_lang, description.target_langs)
        flagged = search_options(self._options, description) if description.task == "translation" else {}
        # The request options that the flags set for every API.
        self.search = {name: value for name, value in flagged.items() if name not in _CHOSEN_BY_CALLERS}

    async def refresh(self) -> bool:
        """Learns of the version that answers now. False if none does."""
        if not self._options.server:  # a model in this process neither changes nor goes away
            return True
        self._transport.forget()
        try:
            async with asyncio.timeout(_REFRESH_SECONDS):
                self.signatures = (await self.translator.client.metadata()).signatures
                description = await self.translator.client.description()
        except (ClientError, TimeoutError):
            return False
        if description and description != self.description:
            self._describe(description)
        return True

    async def close(self) -> None:
        await self._transport.close()

    async def translate(self, texts: Sequence[str], options: Mapping[str, Any]) -> list[Translation]:
        """Does not name the model's default languages, as a row without options is quicker."""
        unsaid = [name for name in LANGUAGE_FLAGS if options.get(name) == getattr(self.description, name)]
        said: Any = {name: value for name, value in options.items() if name not in unsaid}
        results = await self.translator.translate(texts, **said)
        answered = await self.translator.client.description()  # which the client remembers
        if all(options.get(name) == getattr(answered, name, None) for name in unsaid):
            return results
        return await self.translator.translate(texts, **options)  # a new version has other defaults

    def predict(self, signature: str, inputs: Columns) -> Columns:
        """Safe to call from many threads. Raises RequestError."""
        return self._predict_in_parts(signature, inputs, time.monotonic() + self._timeout)

    def _predict_in_parts(self, signature: str, inputs: Columns, deadline: float) -> Columns:
        """Rows that the export's time limit left unfinished go again in halves, until one fails alone."""
        outputs = self._predict(signature, inputs, max(deadline - time.monotonic(), 0.001))
        errors = outputs.get("error", [])
        late = [row for row, error in enumerate(errors) if str(error).startswith(OUT_OF_TIME)]
        for part in late[: len(late) // 2], late[len(late) // 2 :]:
            if 0 < len(part) < len(errors):
                rest = {name: [column[row] for row in part] for name, column in inputs.items()}
                for name, column in self._predict_in_parts(signature, rest, deadline).items():
                    for row, value in zip(part, column, strict=True):
                        outputs[name][row] = value
        return outputs

    def _predict(self, signature: str, inputs: Columns, timeout: float) -> Columns:
        with _reworded():
            outputs = self._client.predict(inputs, signature, timeout=timeout)
        return {name: _fit_for_json(column).tolist() for name, column in outputs.items()}


def row_error(which: str, reason: str) -> RequestError:
    """For a row that the client gives back with an `error`."""
    if failed_call := _FAILED_CALL.match(reason):
        return _failure(failed_call["code"], f"{which} was refused by the model server.")
    return RequestError(f"{which} cannot be answered: {reason}", row_code(reason))


def row_code(reason: str) -> StatusCode:
    return StatusCode.DEADLINE_EXCEEDED if reason.startswith(OUT_OF_TIME) else StatusCode.INVALID_ARGUMENT


@contextmanager
def request_errors() -> Iterator[None]:
    """Lets nothing but RequestError out."""
    with only_request_errors(), _reworded():
        yield


@contextmanager
def _reworded() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise RequestError(str(error)) from None
    except ClientError as error:
        raise _failure(error.code or "UNKNOWN", error.server_message) from None


def _failure(code_name: str, refusal: str) -> RequestError:
    """The client's own message names the server's address, which is no business of the caller's."""
    code = StatusCode[code_name]
    if code == StatusCode.INVALID_ARGUMENT:
        return RequestError(refusal)
    is_passed_on = code in (StatusCode.DEADLINE_EXCEEDED, StatusCode.RESOURCE_EXHAUSTED)
    message = f"The model server did not answer ({code.name}); try again later."
    return RequestError(message, code if is_passed_on else StatusCode.UNAVAILABLE)
