"""Model handlers for Apache Beam's RunInference, which translate or continue text. See docs/deployment.md."""

from importlib.util import find_spec

if find_spec("apache_beam") is None:
    raise ModuleNotFoundError(
        "t2x.beam needs Apache Beam; run pip install apache-beam, or pip install '.[beam]' in t2x's clone.",
        name="apache_beam",
    )

from t2x.beam.handlers import ExportHandler, ServerHandler

__all__ = ["ExportHandler", "ServerHandler"]
