"""Model servers for tests, and the toy models whose exchanges with the real server are recorded."""

from pathlib import Path

from t2x.server.launch import serve

__all__ = ["RECORDINGS", "TOY_MODELS", "serve", "serve_model", "serve_models", "toy_flags"]

RECORDINGS = Path(__file__).parent / "fixtures" / "tf-serving"
TOY_MODELS = RECORDINGS / "models"


def serve_model(base_path, name="model", *flags, embedded=False):
    """`serve`, for one folder of numbered versions."""
    return serve(
        f"--model_name={name}", f"--model_base_path={Path(base_path).absolute()}", *flags, embedded=embedded
    )


def toy_flags(scratch_folder):
    """The flags that serve every toy model, as in the recordings: `serve(*toy_flags(tmp_path))`."""
    config = Path(scratch_folder) / "models.config"
    config.write_text((RECORDINGS / "models.config.in").read_text().replace("@MODELS@", str(TOY_MODELS)))
    return [f"--model_config_file={config}", "--allow_version_labels_for_unavailable_models"]


def serve_models(folder, *flags):
    """`serve`, for each folder of versions in `folder`, under its own name."""
    models = [
        f'config {{ name: "{path.name}" base_path: "{path}" model_platform: "tensorflow" }}'
        for path in folder.iterdir()
        if any(path.glob("*/saved_model.pb"))
    ]
    (folder / "models.config").write_text(f"model_config_list {{ {' '.join(models)} }}")
    return serve(f"--model_config_file={folder / 'models.config'}", *flags)
