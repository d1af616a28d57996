"""The flags of t2x-serve. Each has the name and default of the real server's, unless marked as t2x's own."""

import os
from dataclasses import dataclass, field
from typing import Any

CPU_COUNT = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _flag(default: bool | int | str, help: str, minimum: int = 0, maximum: int = 2**31 - 1) -> Any:
    return field(default=default, metadata={"help": help, "minimum": minimum, "maximum": maximum})


@dataclass(frozen=True)
class Settings:
    model_name: str = _flag("default", "the name under which the model is served")
    model_base_path: str = _flag("", "the folder that holds the model's numbered versions")
    model_config_file: str = _flag("", "a ModelServerConfig text proto, in place of the two flags above")
    model_config_file_poll_wait_seconds: int = _flag(0, "read that file again this often; 0 reads it once")
    allow_version_labels_for_unavailable_models: bool = _flag(False, "let a label name an unloaded version")
    file_system_poll_wait_seconds: int = _flag(1, "look for new versions this often; 0 looks once")
    max_num_load_retries: int = _flag(5, "further attempts to load a new version that failed")
    load_retry_interval_micros: int = _flag(60_000_000, "the wait before each", -(2**63), 2**63 - 1)
    saved_model_tags: str = _flag("serve", "the tags of the graph to load, separated by commas")
    enable_model_warmup: bool = _flag(True, "replay a version's warm-up requests before serving it")
    num_request_iterations_for_warmup: int = _flag(0, "replay each this many times; 0 means once")

    host: str = _flag("127.0.0.1", "t2x's own: the address to listen on; 0.0.0.0 is every IPv4 interface")
    port: int = _flag(8500, "the gRPC port; 0 turns it off", maximum=65535)
    grpc_socket_path: str = _flag("", "also serve gRPC on this UNIX socket")
    grpc_max_threads: int = _flag(4 * CPU_COUNT, "gRPC predictions at once; more wait", minimum=1)
    grpc_max_waiting: int = _flag(128, "t2x's own: gRPC predictions that may wait; more are refused")
    grpc_channel_arguments: str = _flag("", "NAME=VALUE arguments of the gRPC server, separated by commas")
    ssl_config_file: str = _flag("", "an SSLConfig text proto, for gRPC over TLS")
    rest_api_port: int = _flag(0, "the REST port; 0 turns it off", maximum=65535)
    rest_api_num_threads: int = _flag(4 * CPU_COUNT, "REST predictions at once; more wait", minimum=1)
    rest_api_max_waiting: int = _flag(128, "t2x's own: REST predictions that may wait; more get 503")
    rest_api_timeout_in_ms: int = _flag(30_000, "stop a REST prediction after this long; 0 never does")
    rest_api_enable_cors_support: bool = _flag(False, "let web pages of any origin call the REST API")
    max_body_bytes: int = _flag(100 * 2**20, "t2x's own: the largest request, once inflated", minimum=1)
    enable_serialization_as_tensor_content: bool = _flag(False, "pack gRPC outputs into tensor_content")
    monitoring_config_file: str = _flag("", "a MonitoringConfig text proto, for Prometheus metrics")

    enable_batching: bool = _flag(False, "join concurrent requests into one run")
    batching_parameters_file: str = _flag("", "a BatchingParameters text proto")
    enable_per_model_batching_parameters: bool = _flag(
        False, "batch only by a version's batching_params.pbtxt"
    )

    tensorflow_intra_op_parallelism: int = _flag(0, "threads inside one op; 0 means one")
    tensorflow_inter_op_parallelism: int = _flag(0, "ops that run at once; 0 means one per CPU")
    tensorflow_session_parallelism: int = _flag(0, "sets both of the above")
    tensorflow_session_config_file: str = _flag("", "a ConfigProto text proto for the sessions")
    xla_cpu_compilation_enabled: bool = _flag(False, "run functions saved with jit_compile=True")
    xla_gpu_compilation_enabled: bool = _flag(False, "the same, on a GPU too; exports for a GPU need it")


def address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


UNIMPLEMENTED_FLAGS = (
    "enable_grpc_healthcheck_service",
    "enable_profiler",
    "enable_signature_method_name_check",
    "flush_filesystem_caches",
    "mixed_precision",
    "num_load_threads",
    "num_tflite_interpreters_per_pool",
    "num_tflite_pools",
    "num_unload_threads",
    "per_process_gpu_memory_fraction",
    "platform_config_file",
    "prefer_tflite_model",
    "remove_unused_fields_from_bundle_metagraph",
    "skip_initialize_tpu",
    "thread_pool_factory_config_file",
    "use_alts_credentials",
)
