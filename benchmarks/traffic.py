"""Varied requests to a served export, some of them bad, over both transports."""

import random
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Any

import requests

from t2x.client import Client, DeadlineError
from t2x.server.launch import RunningServer
from t2x.signatures import contract
from t2x.signatures.options import encode_options

PRIVATE_WORD = "Zyxwvut"  # in every request, so that a log can be searched for it
_SHARED_OPTIONS: list[dict[str, object]] = [
    {},
    {"beam_size": 1},
    {"beam_size": 4},
    {"beam_size": 1, "temperature": 0.8, "top_k": 20},
    {"no_repeat_ngram_size": 3, "repetition_penalty": 1.2},
    {"raw": True},
]
_TRANSLATION_OPTIONS: list[dict[str, object]] = [
    {"beam_size": 3, "n_best": 3},
    {"max_length": 5},
    {"prefix": "Die"},
    {"format": "html"},
    {"glossary": {"the": "das"}},
]
_BAD_OPTIONS = ["beam_size=1e99", "length_norm=nan", "%zz", f"{PRIVATE_WORD}=1", f"top_k={PRIVATE_WORD}"]
_BAD_BODIES = [
    f'{{"instances": ["{PRIVATE_WORD}"'.encode(),
    f'{{"instances": [["{PRIVATE_WORD}"], 1]}}'.encode(),
    f'{{"signature_name": "{PRIVATE_WORD}", "instances": ["a"]}}'.encode(),
    f'{{"inputs": [["{PRIVATE_WORD}", "a"], ["b", "c"]]}}'.encode(),
    f'{{"instances": ["{PRIVATE_WORD}'.encode() + b'\xff"]}',
]


class Traffic(ExitStack):
    """Threads may share it. Each kind of request gives a few words for how it went, or raises."""

    def __init__(self, server: RunningServer, lines: Sequence[str]) -> None:
        super().__init__()
        self._rest_url, self._lines = server.rest_url, lines
        urls = server.rest_url, server.grpc_url
        self._clients = [self.enter_context(Client(url, "model", timeout=600, retries=0)) for url in urls]
        self._hasty = [self.enter_context(Client(url, "model", timeout=0.05, retries=0)) for url in urls]
        description = self._clients[0].description()
        if description is None or description.task == "wrapped":
            raise SystemExit("This needs a translation or language model from t2x-export; name one.")
        self._limits = description.limits
        if description.task == "translation":
            self._signatures = [contract.TRANSLATE, contract.TRANSLATE_TEXT, contract.INSPECT, contract.SCORE]
            self._options = _SHARED_OPTIONS + _TRANSLATION_OPTIONS
        else:
            self._signatures = [contract.SAMPLE, contract.CONTINUE_TEXT, contract.GENERATE]
            self._options = _SHARED_OPTIONS

    def send(self, number: int) -> str:
        """The same number always makes the same request."""
        draw = random.Random(str(number))  # as an int, -1 would seed as 1 does
        [kind] = draw.choices([self.good, self.bad_rows, self.bad_body, self.abandoned], [85, 5, 5, 5])
        return kind(draw)

    def good(self, draw: random.Random) -> str:
        signature = draw.choice([self._signatures[0], *self._signatures])
        outputs = draw.choice(self._clients).predict(self._inputs(signature, draw), signature.name)
        return "answered with a row's error" if any(outputs.get("error", [])) else "answered"

    def bad_rows(self, draw: random.Random) -> str:
        signature = self._signatures[0]
        inputs = self._inputs(signature, draw)
        if draw.random() < 0.7:
            inputs["options"][0] = draw.choice(_BAD_OPTIONS)
        else:
            inputs[next(iter(inputs))][0] = PRIVATE_WORD.ljust(self._limits.max_row_bytes + 1, "a")
        if not draw.choice(self._clients).predict(inputs, signature.name)["error"][0]:
            raise ValueError("a bad row got no error")
        return "bad row"

    def bad_body(self, draw: random.Random) -> str:
        model = draw.choice(["model", "model", f"{PRIVATE_WORD}{draw.getrandbits(32)}"])
        url = f"{self._rest_url}/v1/models/{model}:predict"
        status = requests.post(url, draw.choice(_BAD_BODIES), timeout=600).status_code
        if status >= 500:
            raise ValueError(f"a bad body got {status}")
        return "bad body"

    def abandoned(self, draw: random.Random) -> str:
        signature = self._signatures[0]
        with suppress(DeadlineError):
            draw.choice(self._hasty).predict(self._inputs(signature, draw), signature.name)
        return "abandoned"

    def _inputs(self, signature: contract.Signature, draw: random.Random) -> dict[str, list[Any]]:
        def value(name: str) -> Any:
            if name == "num_generate":
                return draw.randint(1, min(60, self._limits.max_num_generate))
            if name == "options":
                return "" if signature is contract.SCORE else encode_options(draw.choice(self._options))
            # The number makes every text new, so that a cache without a bound would show.
            sentences = draw.choices(self._lines, k=draw.choice([0, 1, 1, 1, 1, 3]))
            return " ".join([f"{PRIVATE_WORD} {draw.getrandbits(20)}", *sentences])

        rows = draw.choice([1, 1, 1, 2, 3, 5, 16])
        return {name: [value(name) for _ in range(rows)] for name in signature.inputs}
