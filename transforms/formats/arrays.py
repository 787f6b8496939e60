"""numpy arrays and members of zip archives. Pickles are never loaded, and sizes are checked before unpacking."""

import io
import math
import zipfile
import zlib
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from runlake.transforms.formats import limits
from runlake.transforms.formats.limits import RefusedError
from runlake.transforms.formats.text import refuse_lfs_pointer
from runlake.transforms.model.files import File


def read_npy(file: File) -> NDArray[Any] | None:
    """Return the array of a .npy file, of any shape. Its type is boolean, integer or float."""
    data = file.read(limits.UNPACKED_BYTES)
    return None if data is None else _array(file, data, "its array")


def read_npz(file: File) -> dict[str, NDArray[Any]] | None:
    """Return the arrays of a .npz file by name, as `read_npy` would. A bad one is reported and left out."""
    members = _unpack(file, lambda name: name.endswith(".npy"))
    if members is None:
        return None
    arrays = {name[:-4]: _array(file, data, f"the array {name[:-4]!r}") for name, data in members.items()}
    return {name: array for name, array in arrays.items() if array is not None}


def read_zip_members(file: File, names: Iterable[str]) -> dict[str, bytes] | None:
    """Return those of the named members that the archive has. The others, such as weights, are not read."""
    return _unpack(file, frozenset(names).__contains__)


def _unpack(file: File, wanted: Callable[[str], bool]) -> dict[str, bytes] | None:
    with limits.refusals(file), file.open() as stream:
        start = stream.read(64)
        refuse_lfs_pointer(start)
        try:
            if b"PK\3\4".startswith(start[:4]) and not zipfile.is_zipfile(stream):
                file.report_cut("a zip archive", severity="error")
                return None
            archive = zipfile.ZipFile(stream)
            members = [member for member in archive.infolist() if wanted(member.filename)]
            limits.check(sum(member.file_size for member in members), limits.UNPACKED_BYTES, "bytes when unpacked")
            # Only these two methods unpack no more than is asked for.
            if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
                raise RefusedError("malformed", "is packed by a method other than deflate")
            return {member.filename: archive.open(member).read(member.file_size + 1) for member in members}
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OverflowError) as error:
            raise RefusedError("malformed", f"is not a valid zip archive: {error}") from error


def _array(file: File, data: bytes, what: str) -> NDArray[Any] | None:
    stream = io.BytesIO(data)
    with limits.refusals(file):
        refuse_lfs_pointer(data)
        try:
            first_version = np.lib.format.read_magic(stream) == (1, 0)
            read_header = np.lib.format.read_array_header_1_0 if first_version else np.lib.format.read_array_header_2_0
            shape, _, dtype = read_header(stream)
            size = math.prod(length or 1 for length in shape) * dtype.itemsize
            limits.check(size, limits.UNPACKED_BYTES, f"bytes in {what}")
            if dtype.hasobject:
                raise RefusedError("pickle", f"{what} holds pickled Python objects, which are never loaded")
            if dtype.kind not in "biuf" or min(shape, default=0) < 0:
                raise RefusedError("malformed", f"{what} is no array of plain numbers")
            return np.asarray(np.load(io.BytesIO(data), allow_pickle=False), dtype.newbyteorder("="))
        except RefusedError:
            raise
        except Exception as error:  # numpy parses the header as a Python literal, which can fail in many ways
            if not (b"\x93NUMPY".startswith(data[:6]) and str(error).startswith("EOF")):
                raise RefusedError("malformed", f"{what} is not in numpy's format") from error
            file.report_cut(what, severity="error")
            return None
