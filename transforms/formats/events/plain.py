"""The plain decoder: one record at a time, by protobuf. It reads every kind of record, and defines what is right."""

import math
import struct
from dataclasses import dataclass, field
from typing import Any

from runlake.transforms.formats.events.messages import message

LAST_TIME = 1e11
"""Wall times from here on, like those of zero or less, are not epoch seconds."""

_HALF, _BFLOAT, _STRING = 19, 14, 7
# By TensorFlow's number for a type: the field that lists its values, and their format when packed as bytes.
_NUMBERS = {
    1: ("float_val", "<f"),
    2: ("double_val", "<d"),
    3: ("int_val", "<i"),
    4: ("int_val", "<B"),
    5: ("int_val", "<h"),
    6: ("int_val", "<b"),
    9: ("int64_val", "<q"),
    10: ("bool_val", "<?"),
    _BFLOAT: ("half_val", "<H"),
    17: ("int_val", "<H"),
    _HALF: ("half_val", "<H"),
    22: ("uint32_val", "<I"),
    23: ("uint64_val", "<Q"),
}


@dataclass(slots=True)
class Notes:
    """All that a stretch of records says besides its scalars."""

    plugins: dict[str, str] = field(default_factory=dict)
    """The plugin of each tensor's tag. A writer may name it only with the tag's first point."""
    texts: dict[str, str] = field(default_factory=dict)
    hparams: dict[str, Any] = field(default_factory=dict)
    histograms: dict[str, list[list[Any]]] = field(default_factory=dict)
    """For the tags that were asked for: step, wall time, num, min, max and sum."""
    opened_at: float | None = None
    """The time of the first record that has one."""
    summary_at: float | None = None
    """The time of the last record with a summary of any kind."""


def decode_record(record: bytes, notes: Notes) -> tuple[float, int, list[tuple[str, float]]]:
    """Return a record's wall time, step and scalars, and put the rest in `notes`. Raise ValueError if it is no event."""
    event = _parse("Event", record)
    time, step = event.wall_time, event.step
    values = event.summary.value
    if 0 < time < LAST_TIME:
        notes.opened_at = notes.opened_at or time
        if values:
            notes.summary_at = time
    scalars = []
    for value in values:
        tag = _text(value.tag or value.node_name)
        if value.HasField("simple_value"):
            scalars.append((tag, value.simple_value))
        elif value.HasField("histo"):
            if tag in notes.histograms:
                histogram = value.histo
                notes.histograms[tag].append([step, time, histogram.num, histogram.min, histogram.max, histogram.sum])
        else:
            plugin = value.metadata.plugin_data
            if plugin.plugin_name == b"hparams":
                notes.hparams.update(_hparams(plugin.content))
            elif value.HasField("tensor"):
                if plugin.plugin_name:
                    notes.plugins.setdefault(tag, _text(plugin.plugin_name))
                kind = notes.plugins.get(tag)
                if kind == "scalars":
                    scalars.append((tag, _number(value.tensor)))
                elif kind == "text" and value.tensor.dtype == _STRING:
                    notes.texts[tag] = _table(value.tensor)
    return time, step, scalars


def _parse(name: str, data: bytes) -> Any:
    kind = message(name)
    try:
        return kind.FromString(data)
    except Exception as error:
        raise ValueError("it is not an event") from error


def _text(data: bytes) -> str:
    return data.decode(errors="backslashreplace")


def _number(tensor: Any) -> float:
    if tensor.dtype not in _NUMBERS or any(dimension.size != 1 for dimension in tensor.tensor_shape.dim):
        raise ValueError("its scalar is not a single real number")
    name, layout = _NUMBERS[tensor.dtype]
    listed = getattr(tensor, name)
    if len(tensor.tensor_content) == struct.calcsize(layout):
        (number,) = struct.unpack(layout, tensor.tensor_content)
    elif len(listed) == 1 and not tensor.tensor_content:
        number = listed[0]
    else:
        raise ValueError("its scalar is not a single real number")
    if tensor.dtype == _HALF:
        (number,) = struct.unpack("<e", struct.pack("<H", number & 0xFFFF))
    elif tensor.dtype == _BFLOAT:
        (number,) = struct.unpack("<f", struct.pack("<HH", 0, number & 0xFFFF))
    return float(number)


def _table(tensor: Any) -> str:
    cells = [_text(cell) for cell in tensor.string_val]
    shape = tensor.tensor_shape.dim
    width = max(shape[-1].size, 1) if len(shape) > 1 else 1
    return "\n".join("\t".join(cells[start : start + width]) for start in range(0, len(cells), width))


def _hparams(content: bytes) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for entry in _parse("HParams", content).session_start_info.hparams:
        setting: Any = None
        if entry.value.HasField("number_value"):
            # The format has only doubles, so a batch size of 64 arrives as 64.0.
            number = entry.value.number_value
            setting = int(number) if math.isfinite(number) and number.is_integer() and abs(number) < 2**53 else number
        elif entry.value.HasField("string_value"):
            setting = _text(entry.value.string_value)
        elif entry.value.HasField("bool_value"):
            setting = entry.value.bool_value
        found[_text(entry.key)] = setting
    return dict(sorted(found.items()))
