"""Runs the models in this process, after exporting those that are checkpoints."""

import logging
import tempfile
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.core.protobuf import config_pb2

from t2x.exporter.export import export
from t2x.exporter.importers import import_model
from t2x.exporter.savedmodel.versions import find_saved_model
from t2x.server.api.in_process import URL, InProcessTransport
from t2x.server.errors import SetupError
from t2x.server.gateway.backend import Backend
from t2x.server.gateway.config.export_flags import export_settings, import_request, refuse_export_flags
from t2x.server.gateway.config.model_flag import local_sources
from t2x.server.gateway.config.options import Options
from t2x.server.model import Loader
from t2x.server.settings import CPU_COUNT, Settings
from t2x.signatures.description import DESCRIPTION_FILE

_log = logging.getLogger(__name__)


def embedded_backends(options: Options) -> list[Backend]:
    """Raises SetupError or ExportError."""
    config = session_config(options, len(tf.config.list_physical_devices("GPU")))
    with tempfile.TemporaryDirectory(prefix="t2x-gateway-") as scratch:
        # All exports come before any load, since they set TensorFlow's threads and devices.
        folders = {
            name: _exported(source, options, config, Path(scratch, f"export-{number}"))
            for number, (name, source) in enumerate(local_sources(options.model).items())
        }
        config_file = Path(scratch, "session.config")
        config_file.write_text(str(config))
        settings = Settings(tensorflow_session_config_file=str(config_file), xla_gpu_compilation_enabled=True)
        models = {name: Loader(settings).load(folder) for name, folder in folders.items()}
    return [Backend(URL, name, options, InProcessTransport(model)) for name, model in models.items()]


def session_config(options: Options, gpu_count: int) -> Any:
    """The ConfigProto for the device flags. Each search has a core to itself, which is fastest."""
    config = config_pb2.ConfigProto(
        intra_op_parallelism_threads=1, inter_op_parallelism_threads=CPU_COUNT, allow_soft_placement=True
    )
    wanted = [number for number in options.gpuid if number]
    if wanted and max(wanted) > gpu_count:
        fault = f"-gpuid asks for GPU {max(wanted)}, but TensorFlow finds {gpu_count or 'no'} GPU(s)"
        if not options.fallback_to_cpu:
            raise SetupError(f"{fault}; use -gpuid 0 for the CPU, or add -fallback_to_cpu.")
        _log.warning("%s; falling back to the CPU", fault)
        wanted = []
    if not wanted:
        config.device_count["GPU"] = 0
        if options.fp16:
            _log.warning("-fp16 has no effect on the CPU")
        return config
    _log.info("Using GPU %d", wanted[0])
    config.gpu_options.visible_device_list = str(wanted[0] - 1)
    config.gpu_options.allow_growth = True
    return config


def _has_gpu(config: Any) -> bool:
    return bool(config.gpu_options.visible_device_list)


def _exported(source: str, options: Options, config: Any, export_dir: Path) -> Path:
    """The folder of a finished export, or of a new one in `export_dir`."""
    folder = find_saved_model(Path(source).expanduser())
    if (folder / DESCRIPTION_FILE).is_file():
        refuse_export_flags(options)
        if options.fp16 and _has_gpu(config):
            _log.warning("-fp16 cannot change a finished export; give t2x-export --quantize float16")
        return folder
    # The export runs TensorFlow first, which fixes the process's threads, and it must leave the GPU free.
    tf.config.set_visible_devices([], "GPU")
    tf.config.threading.set_intra_op_parallelism_threads(config.intra_op_parallelism_threads)
    tf.config.threading.set_inter_op_parallelism_threads(config.inter_op_parallelism_threads)
    spec = import_model(import_request(source, options))
    return export(spec, export_dir, export_settings(options, on_gpu=_has_gpu(config)))
