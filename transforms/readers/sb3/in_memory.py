"""Bytes that the format modules can read as a file, such as a member of an archive."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import BinaryIO

from runlake.transforms.model.files import File


@dataclass(slots=True, eq=False)
class InMemoryFile(File):
    data: bytes = b""

    @classmethod
    def of(cls, origin: File, data: bytes, name: str | None = None) -> "InMemoryFile":
        """Problems are reported on `origin`."""
        return cls(
            origin.location,
            name or origin.name,
            len(data),
            origin.modified,
            origin.stamp,
            origin.fresh,
            problems=origin.problems,
            data=data,
        )

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        yield io.BytesIO(self.data)
