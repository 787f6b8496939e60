"""The plain decoder: one record at a time, by protobuf. It reads every kind of record, and defines what is right."""

import struct
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError

from runlake.transforms.formats.tfevents.messages import message_classes

_SESSION_START = 1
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

    scalar_tags: set[str] = field(default_factory=set)
    text_tags: set[str] = field(default_factory=set)
    """The tags of these two plugins so far in the file. A writer may name the plugin with a tag's first point only."""
    texts: dict[str, str] = field(default_factory=dict)
    hparams: dict[str, Any] = field(default_factory=dict)
    histograms: dict[str, list[list[Any]]] = field(default_factory=dict)
    """For the tags that were asked for: step, wall time, num, min, max and sum."""
    purge_step: int | None = None
    """The step of the first purge marker, which tells TensorBoard to discard earlier points from that step on."""


class Event(NamedTuple):
    time: float
    step: int
    scalars: list[tuple[str, float]]
    has_summary: bool
    whole: bool
    """False if some part of it made no sense."""


class Template(NamedTuple):
    """What all records of one scalar tag have in common."""

    tag: str
    plugin: bytes | None
    """The plugin that a tensor names, which may be none. None for a simple value."""


def decode_record(record: bytes, notes: Notes) -> Event:
    """Return a record's wall time, step and scalars, and put the rest in `notes`."""
    event = _parse("Event", record)
    if event is None:
        return Event(0.0, 0, [], False, False)
    time, step, values = event.wall_time, event.step, event.summary.value
    if not values and event.log.status == _SESSION_START and notes.purge_step is None:
        notes.purge_step = step
    scalars, whole = [], True
    for value in values:
        tag = _text(value.tag or value.node_name)
        if value.HasField("simple_value"):
            scalars.append((tag, value.simple_value))
        elif value.HasField("histo"):
            if tag in notes.histograms:
                histogram = value.histo
                notes.histograms[tag].append([step, time, histogram.num, histogram.min, histogram.max, histogram.sum])
        elif (plugin := value.metadata.plugin_data.plugin_name) == b"hparams":
            data = _parse("HParams", value.metadata.plugin_data.content)
            whole &= data is not None
            notes.hparams.update(_hparams(data) if data is not None else {})
        elif value.tensor.dtype == _STRING:
            if plugin == b"text" or (not plugin and tag in notes.text_tags):
                notes.text_tags.add(tag)
                notes.texts[tag] = _table(value.tensor)
        elif plugin == b"scalars" or (not plugin and tag in notes.scalar_tags):
            notes.scalar_tags.add(tag)
            if (number := _number(value.tensor)) is not None:
                scalars.append((tag, number))
            whole &= number is not None
    return Event(time, step, scalars, bool(values), whole)


def lone_scalar(record: bytes) -> tuple[float, int, float, Template] | None:
    """Return the wall time, step, value and template of a record that can be nothing but one scalar."""
    event = _parse("Event", record)
    if event is None or len(event.summary.value) != 1:
        return None
    (value,) = event.summary.value
    tag = _text(value.tag or value.node_name)
    if value.HasField("simple_value"):
        return event.wall_time, event.step, value.simple_value, Template(tag, None)
    plugin, number = value.metadata.plugin_data.plugin_name, _number(value.tensor)
    if value.HasField("histo") or plugin not in (b"", b"scalars") or number is None:
        return None
    return event.wall_time, event.step, number, Template(tag, plugin)


def _parse(name: str, data: bytes) -> Any:
    try:
        return message_classes()[name].FromString(data)
    except DecodeError:
        return None


def _text(data: bytes) -> str:
    return data.decode(errors="backslashreplace")


def _number(tensor: Any) -> float | None:
    if tensor.dtype not in _NUMBERS or any(dimension.size != 1 for dimension in tensor.tensor_shape.dim):
        return None
    name, layout = _NUMBERS[tensor.dtype]
    listed = getattr(tensor, name)
    if len(tensor.tensor_content) == struct.calcsize(layout):
        (number,) = struct.unpack(layout, tensor.tensor_content)
    elif len(listed) == 1 and not tensor.tensor_content:
        number = listed[0]
    else:
        return None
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


def _hparams(data: Any) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for entry in data.session_start_info.hparams:
        setting = next((value for _, value in entry.value.ListFields()), None)
        # The format has only doubles, so a batch size of 64 arrives as 64.0.
        if isinstance(setting, float) and setting.is_integer() and abs(setting) < 2**53:
            setting = int(setting)
        found[_text(entry.key)] = _text(setting) if isinstance(setting, bytes) else setting
    return dict(sorted(found.items()))
