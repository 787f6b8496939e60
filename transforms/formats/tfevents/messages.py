"""The few fields of TensorBoard's protocol buffers that runlake reads. Protobuf skips the others."""

from functools import cache
from typing import Any

# Text is declared as bytes, so that one badly encoded tag does not cost its record.
_FIELDS = {
    "Event": {"wall_time": (1, "double"), "step": (2, "int64"), "summary": (5, "Summary"), "log": (7, "SessionLog")},
    "SessionLog": {"status": (1, "int32")},
    "Summary": {"value": (1, "repeated Value")},
    "Value": {
        "tag": (1, "bytes"),
        "simple_value": (2, "float"),
        "histo": (5, "Histogram"),
        "node_name": (7, "bytes"),
        "tensor": (8, "Tensor"),
        "metadata": (9, "Metadata"),
    },
    "Histogram": {"min": (1, "double"), "max": (2, "double"), "num": (3, "double"), "sum": (4, "double")},
    "Metadata": {"plugin_data": (1, "Plugin")},
    "Plugin": {"plugin_name": (1, "bytes"), "content": (2, "bytes")},
    "Tensor": {
        "dtype": (1, "int32"),
        "tensor_shape": (2, "Shape"),
        "tensor_content": (4, "bytes"),
        "float_val": (5, "repeated float"),
        "double_val": (6, "repeated double"),
        "int_val": (7, "repeated int32"),
        "string_val": (8, "repeated bytes"),
        "int64_val": (10, "repeated int64"),
        "bool_val": (11, "repeated bool"),
        "half_val": (13, "repeated int32"),
        "uint32_val": (16, "repeated uint32"),
        "uint64_val": (17, "repeated uint64"),
    },
    "Shape": {"dim": (2, "repeated Dimension")},
    "Dimension": {"size": (1, "int64")},
    "HParams": {"session_start_info": (3, "Session")},
    "Session": {"hparams": (1, "repeated Entry")},
    "Entry": {"key": (1, "bytes"), "value": (2, "Setting")},
    "Setting": {"number_value": (2, "double"), "string_value": (3, "bytes"), "bool_value": (4, "bool")},
}


@cache
def message_classes() -> dict[str, Any]:
    """Return each message's class. They are built on first use, which many ingests never reach."""
    from google.protobuf import descriptor_pb2, message_factory

    file = descriptor_pb2.FileDescriptorProto(name="runlake_events.proto", syntax="proto2")
    for name, fields in _FIELDS.items():
        declared = file.message_type.add(name=name)
        for field_name, (number, description) in fields.items():
            repeated, _, kind = description.rpartition(" ")
            field = declared.field.add(name=field_name, number=number)
            field.label = field.LABEL_REPEATED if repeated else field.LABEL_OPTIONAL
            if kind in _FIELDS:
                field.type, field.type_name = field.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(field, f"TYPE_{kind.upper()}")
    return dict(message_factory.GetMessages([file]))
