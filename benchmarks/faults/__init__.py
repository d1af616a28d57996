"""Breaks things on purpose, and fails unless the promises of docs/faults.md hold."""


def require(condition: object, promise: str) -> None:
    if not condition:
        raise SystemExit(f"BROKEN: {promise}")
