"""The text protos that flags name."""

from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

from t2x.server.errors import SetupError

# tensorflow-serving-api leaves these messages out. Text protos go by field name, so numbers do not matter.
# A type is a scalar's name or another message's; "*" marks a repeated field.
_MESSAGES = {
    "Number": {"value": "int64"},
    "Switch": {"value": "bool"},
    "Text": {"value": "string"},
    "BatchingParameters": {
        "max_batch_size": "Number",
        "batch_timeout_micros": "Number",
        "max_enqueued_batches": "Number",
        "num_batch_threads": "Number",
        "thread_pool_name": "Text",
        "enable_large_batch_splitting": "Switch",
        "max_execution_batch_size": "Number",
        "allowed_batch_sizes": "*int64",
        "pad_variable_length_inputs": "bool",
    },
    "PrometheusConfig": {"enable": "bool", "path": "string"},
    "MonitoringConfig": {"prometheus_config": "PrometheusConfig"},
    "SSLConfig": {
        "server_key": "bytes",
        "server_cert": "bytes",
        "custom_ca": "bytes",
        "client_verify": "bool",
    },
}


def _declare_messages() -> dict[str, Any]:
    file = descriptor_pb2.FileDescriptorProto(name="config_files.proto", syntax="proto3")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for number, (field_name, kind) in enumerate(fields.items(), 1):
            field = message.field.add(name=field_name, number=number)
            field.label = field.LABEL_REPEATED if kind.startswith("*") else field.LABEL_OPTIONAL
            if kind in _MESSAGES:
                field.type, field.type_name = field.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = field.Type.Value(f"TYPE_{kind.lstrip('*').upper()}")
    return message_factory.GetMessages([file], descriptor_pool.DescriptorPool())


_CLASSES = _declare_messages()
BatchingParameters = _CLASSES["BatchingParameters"]
MonitoringConfig = _CLASSES["MonitoringConfig"]
SSLConfig = _CLASSES["SSLConfig"]


def read_text_proto(path: str | Path, kind: Any) -> Any:
    """The message of class `kind` in a file, or an empty one if `path` is empty."""
    if not path:
        return kind()
    expected = f"a {kind.DESCRIPTOR.name} text proto"
    try:
        return text_format.Parse(Path(path).read_text("utf-8-sig"), kind())
    except OSError as error:
        raise SetupError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise SetupError(f"{path} is not UTF-8; save it as {expected} in UTF-8") from error
    except text_format.ParseError as error:
        # The parser quotes the line, which in an SSLConfig may be a private key.
        reason = f"line {error.GetLine()}" if kind is SSLConfig else error
        raise SetupError(f"{path} is not {expected}: {reason}") from error
