"""Exports several models and serves them from one server."""

from contextlib import contextmanager

from t2x.exporter.export import export
from tests.serving import serve


@contextmanager
def serve_exports(folder, specs, *flags, settings=None):
    """`specs` and `settings` are by model name. Each signature is prepared only when a test calls it."""
    entries = []
    for name, spec in specs.items():
        export(spec, folder / name, (settings or {}).get(name))
        entries.append(
            f'config {{ name: "{name}" base_path: "{folder / name}" model_platform: "tensorflow" }}'
        )
    (folder / "models.config").write_text(f"model_config_list {{ {' '.join(entries)} }}")
    with serve(
        f"--model_config_file={folder / 'models.config'}", "--enable_model_warmup=false", *flags
    ) as server:
        yield server
