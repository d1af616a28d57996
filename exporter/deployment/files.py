"""Fills the Dockerfile, the Compose file and the Kubernetes objects in for one version of a model."""

import json
import re
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from string import Template

from t2x.exporter.deployment.folder import MODEL_FOLDER, TEXT_FILES, write_folder
from t2x.exporter.deployment.names import Names, names_for
from t2x.exporter.deployment.server_advice import (
    SERVER_ENVIRONMENT,
    THREAD_LIMITS,
    compile_cache,
    server_flags,
    spelled,
)
from t2x.exporter.errors import ExportError
from t2x.exporter.savedmodel import stock_ops
from t2x.exporter.savedmodel.meta_graph import read_meta_graph
from t2x.exporter.savedmodel.versions import is_version
from t2x.signatures.description import DESCRIPTION_FILE, Description

# The first that runs the graph is taken. Only a wrapped graph that needs ICU's tables gets the older one.
_IMAGE_TAGS = {"2.20": "2.20.0", "2.19": "2.19.0"}
_CACHE = "/var/cache/t2x"  # of compiled programs
_MEBIBYTES_BESIDE_WEIGHTS = 2048  # above the peaks in docs/performance.md


def write_deployment(version_folder: Path, folder: Path, image: str | None = None) -> Names:
    """`image` is what the built image is called; without a tag it gets the version's number."""
    version_folder = version_folder.resolve()
    is_numbered = is_version(version_folder)  # a version may have been moved and renamed
    version = int(version_folder.name) if is_numbered else 1
    names = names_for((version_folder.parent if is_numbered else version_folder).name, version, image)
    description = _description(version_folder / DESCRIPTION_FILE)
    is_wrapped, for_gpu = description.task == "wrapped", description.device == "gpu"
    flags = [
        "--port=8500",
        "--rest_api_port=8501",
        f"--model_name={names.model}",
        f"--model_base_path=/models/{names.model}",
        "--monitoring_config_file=/models/monitoring.config",
        "--max_num_load_retries=0",  # an image's files never change, so a retry would only delay the error
        *(THREAD_LIMITS if is_wrapped else server_flags(description.device)),
    ]
    weight_bytes = sum(path.stat().st_size for path in version_folder.glob("variables/*"))
    values = names._asdict() | {
        "tag": _image_tag(version_folder, for_gpu=for_gpu),
        "environment": spelled(SERVER_ENVIRONMENT | (compile_cache(_CACHE) if for_gpu else {})),
        "cache": _CACHE,
        "model_folder": MODEL_FOLDER,
        "flags": ", \\\n    ".join(map(json.dumps, flags)),
        "cores": description.parallel_batches or (1 if is_wrapped else 2),
        "mebibytes": _MEBIBYTES_BESIDE_WEIGHTS + 2 * weight_bytes // 2**20,  # read once, and packed once
    }
    templates = files(__package__) / "templates"
    texts = {name: _filled((templates / name).read_text(), values, for_gpu=for_gpu) for name in TEXT_FILES}
    write_folder(folder, texts, version_folder, version)
    return names


def _description(file: Path) -> Description:
    try:
        return Description.from_json(file.read_bytes())
    except (ValueError, KeyError, TypeError) as error:
        raise ExportError(f"{file} is damaged; copy the export again.") from error


def _filled(template: str, values: Mapping[str, object], *, for_gpu: bool) -> str:
    """A line that starts with "gpu|" is only for a GPU."""
    lines = re.sub(r"(?m)^gpu\|(.*\n?)", r"\1" if for_gpu else "", template)
    return Template(lines).substitute(values)


def _image_tag(version_folder: Path, *, for_gpu: bool) -> str:
    restricted = stock_ops.restricted_ops(read_meta_graph(version_folder), with_xla=for_gpu)
    working = stock_ops.working_servers(restricted)
    for server, tag in _IMAGE_TAGS.items():
        if server in working:
            return f"{tag}-gpu" if for_gpu else tag
    faults = "; ".join(str(use) for use in restricted if not set(use.works_on) >= _IMAGE_TAGS.keys())
    raise ExportError(
        f"No stock image runs {version_folder}, since {faults}; save the model without that, or leave out "
        "--deploy."
    )
