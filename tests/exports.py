"""Exports several models and serves them from one server."""

from t2x.exporter.export import export
from tests.serving import serve_models


def serve_exports(folder, specs, *flags, settings=None):
    """`specs` and `settings` are by model name. Each signature is prepared only when a test calls it."""
    for name, spec in specs.items():
        export(spec, folder / name, (settings or {}).get(name))
    return serve_models(folder, "--enable_model_warmup=false", *flags)
