"""numpy arrays and members of zip archives. Pickles are never loaded, and sizes are checked before unpacking."""

import io
import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from runlake.transforms.formats import limits
from runlake.transforms.formats.text import report_lfs_pointer
from runlake.transforms.model.files import File

_TOO_LARGE = f"unpacks to more than the limit of {limits.UNPACKED_BYTES // limits.MIB} MiB"


def read_npy(file: File) -> NDArray[Any] | None:
    """Return the read-only array of a .npy file, of any shape. Its type is boolean, integer or float."""
    data = file.read(limits.UNPACKED_BYTES)
    return None if data is None or report_lfs_pointer(file, data) else _array(file, data, "its array")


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
    import zipfile
    import zlib

    try:
        with file.open() as stream:
            start = stream.read(64)
            if report_lfs_pointer(file, start):
                return None
            if not zipfile.is_zipfile(stream):
                if b"PK\3\4".startswith(start[:4]):
                    file.report_cut("a zip archive", severity="error")
                else:
                    file.report("malformed", "is not a zip archive")
                return None
            with zipfile.ZipFile(stream) as archive:
                members = [member for member in archive.infolist() if wanted(member.filename)]
                if sum(member.file_size for member in members) > limits.UNPACKED_BYTES:
                    file.report("limit", _TOO_LARGE)
                    return None
                # Only these two methods unpack no more than is asked for.
                if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
                    file.report("malformed", "is packed by a method other than deflate")
                    return None
                return {member.filename: archive.open(member).read(member.file_size + 1) for member in members}
    except OSError as error:
        file.report_unreadable(error)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OverflowError) as error:
        file.report("malformed", f"is a damaged zip archive: {error}")
    return None


def _array(file: File, data: bytes, what: str) -> NDArray[Any] | None:
    stream = io.BytesIO(data)
    try:
        first_version = np.lib.format.read_magic(stream) == (1, 0)
        read_header = np.lib.format.read_array_header_1_0 if first_version else np.lib.format.read_array_header_2_0
        shape, fortran_order, dtype = read_header(stream)
    except Exception:  # numpy parses the header as a Python literal, which can fail in many ways
        if b"\x93NUMPY".startswith(data[:6]) and b"\n" not in data[10:]:
            file.report_cut(what, severity="error")
        else:
            file.report("malformed", f"{what} is not in numpy's format")
        return None
    size = math.prod(length or 1 for length in shape) * dtype.itemsize
    if dtype.hasobject:
        file.report("pickle", f"{what} holds pickled Python objects, which are never loaded")
    elif dtype.kind not in "biuf" or min(shape, default=0) < 0 or len(shape) > 32:
        file.report("malformed", f"{what} is no array of plain numbers")
    elif size > limits.UNPACKED_BYTES:
        file.report("limit", f"{what} {_TOO_LARGE}")
    elif all(shape) and stream.tell() + size > len(data):
        file.report_cut(what, severity="error")
    else:
        values = np.frombuffer(data, dtype, math.prod(shape), stream.tell())
        return values.astype(dtype.newbyteorder("="), copy=False).reshape(shape, order="F" if fortran_order else "C")
    return None
