"""Protocol buffers as columns: one field of many messages at a time, with no Python step for each message."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Numbers = NDArray[np.int64]

_VARINT, _FIXED_64, _SIZED, _FIXED_32 = 0, 1, 2, 5
_LONGEST_VARINT = 10


class Fields(NamedTuple):
    """Fields in the order in which they were written."""

    message: Numbers
    """The index of the message that each is in."""
    number: Numbers
    head: Numbers
    """Where it begins."""
    start: Numbers
    """Where its value begins."""
    end: Numbers


class Messages:
    """Stretches of one buffer, in rising order. Each is a message, or else a text or a number."""

    def __init__(self, data: NDArray[np.uint8], start: Numbers, end: Numbers, parent: Numbers) -> None:
        self.data, self.start, self.end = data, start, end
        self.parent = parent
        """For each, the index of the message that it is a field of."""

    @classmethod
    def of(cls, messages: list[bytes]) -> "Messages":
        sizes = np.fromiter(map(len, messages), np.int64, len(messages))
        # The padding lets a damaged last field be read to its end.
        data = np.frombuffer(b"".join([*messages, bytes(2 * _LONGEST_VARINT)]), np.uint8)
        ends = np.cumsum(sizes)
        return cls(data, ends - sizes, ends, np.arange(len(messages)))

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, number: int) -> "Messages":
        """Return every value that these messages have in one field. Raises ValueError if one is no message."""
        fields = self.fields
        chosen = np.flatnonzero(fields.number == number)
        return Messages(self.data, fields.start[chosen], fields.end[chosen], fields.message[chosen])

    @cached_property
    def fields(self) -> Fields:
        """Read the first field of all messages, then the second of those that have one, and so on."""
        message = np.flatnonzero(self.start < self.end)
        head, limit = self.start[message], self.end[message]
        counts = np.zeros(len(self), np.int64)
        rounds: list[Fields] = []
        while len(message):
            number, start, end = _field_at(self.data, head)
            if ((end > limit) | (end < start)).any():
                raise ValueError("a field ends outside its message")
            rounds.append(Fields(message, number, head, start, end))
            counts[message] = len(rounds)
            head, more = end, end < limit
            if not more.all():
                message, head, limit = message[more], head[more], limit[more]
        firsts = np.cumsum(counts) - counts
        fields = Fields(*np.empty((5, counts.sum()), np.int64))
        for index, found in enumerate(rounds):
            places = firsts[found.message] + index
            for column, values in zip(fields, found, strict=True):
                column[places] = values
        return fields

    def integers(self) -> list[int]:
        return list(_varints(self.data, self.start)[0].tolist())

    def texts(self) -> list[str]:
        return [self.data[a:b].tobytes().decode(errors="replace") for a, b in zip(self.start, self.end, strict=True)]

    def column(self) -> pa.Array:
        """Return the stretches' bytes."""
        # Every second value of this array is the gap between two stretches.
        edges = np.append(np.column_stack([self.start, self.end]), len(self.data))
        buffers = [None, pa.py_buffer(edges), pa.py_buffer(self.data)]
        with_gaps = pa.Array.from_buffers(pa.large_binary(), len(edges) - 1, buffers)
        return with_gaps.take(np.arange(0, len(with_gaps), 2))


def _field_at(data: NDArray[np.uint8], head: Numbers) -> tuple[Numbers, Numbers, Numbers]:
    """Return the number of the field at each place, and where its value starts and ends."""
    key, after_key = _varints(data, head)
    size, after_size = _varints(data, after_key)
    kind = key & 7
    sized = kind == _SIZED
    if sized.all():
        return key >> 3, after_size, after_size + size
    kinds = [sized, kind == _VARINT, kind == _FIXED_64, kind == _FIXED_32]
    end = np.select(kinds, [after_size + size, after_size, after_key + 8, after_key + 4], -1)
    return key >> 3, np.where(sized, after_size, after_key), end


def _varints(data: NDArray[np.uint8], at: Numbers) -> tuple[Numbers, Numbers]:
    """Return the number at each place, and the place after it."""
    byte = data[at]
    value, after = (byte & 127).astype(np.int64), at + 1
    longer = np.flatnonzero(byte > 127)
    for index in range(1, _LONGEST_VARINT):
        if not len(longer):
            break
        byte = data[after[longer]]
        value[longer] |= (byte & 127).astype(np.int64) << (7 * index)
        after[longer] += 1
        longer = longer[byte > 127]
    return value, after
