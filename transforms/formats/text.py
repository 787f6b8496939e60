"""Bytes to clean text: any encoding, "\\n" line ends, no colour codes, and nothing that a crash or Git left behind."""

import math
import re
from collections.abc import Callable
from itertools import islice

import polars as pl

from runlake.transforms.formats import limits
from runlake.transforms.formats.limits import RefusedError
from runlake.transforms.model.files import File
from runlake.transforms.model.problems import Severity

LOST = "\ufffd"
"""Stands for a line, or the end of a number, that is missing and has been reported."""
BYTE_ORDER_MARK = "\ufeff"

_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_UNICODE = ["ascii", "utf_8", *_WIDE]
_ENCODINGS = [*_UNICODE, "cp1252", "latin_1", "gbk", "cp932", "cp949", "cp1251", "big5"]
"""In none of these code pages is a digit, a comma, a quote or a line end part of another character."""
_MOST_CHAOS = 0.2
"""charset_normalizer's usual bound on odd characters in a text."""
DECORATION = r"(?m)\x1b\[[0-9;?]*[A-Za-z]|^```\w*$"
"""A terminal's colour codes and Markdown's code fences."""
_LONE_CR = re.compile(rb"\r[^\n]")
_CONFLICT = re.compile(rb"<<<<<<<(?<![^\n]<<<<<<<) ")
_LINE_WITH_NUL = re.compile(rb"^[^\n\0]*+\0.*", re.MULTILINE)
_TERMINATOR = re.compile(rb"(?<=[A-Za-z\x80-\xff])\x00{1,3}(?!\x00)|(?<=: )\x00(?=\n)")
"""What ends a string in C, which some programs print with it, or as a lone character after a label."""


def encoding_of(data: bytes) -> str | None:
    """Return the encoding of a text, or None for binary data."""
    if data.isascii() and b"\0" not in data:  # there is nothing to decode
        return "utf_8"
    from charset_normalizer import from_bytes  # most ingests never get here

    data = _without_cut_character(data)
    matches = from_bytes(data, threshold=math.inf, cp_isolation=_ENCODINGS, preemptive_behaviour=False)
    best = matches.best()
    plausible = best.encoding if best and (best.bom or best.chaos < _MOST_CHAOS) else None
    # The library ranks by how usual the letters look, but other text is hardly ever valid UTF-8 by chance.
    valid_utf8 = any(match.encoding in ("ascii", "utf_8") for match in matches)
    return "utf_8" if valid_utf8 and plausible not in _WIDE else plausible


def decode_head(data: bytes) -> str:
    """Return the start of a file as clean text, or "" if it is binary. The last line may be cut."""
    encoding = encoding_of(data)
    return _undecorated(unix_lines(_as_utf8(data, encoding))).replace(b"\0", b"").decode() if encoding else ""


def read_text(file: File, limit: int = limits.TEXT_BYTES) -> str | None:
    """Return a file as clean text, with its lines numbered as an editor shows them. An empty file gives "".

    The last line may be unfinished: see `finished_lines`.
    """
    data = read_utf8(file, limit)
    return None if data is None else data.decode()


def read_utf8(file: File, limit: int = limits.TEXT_BYTES, keep_crlf: bool = False) -> bytes | None:
    """Return what `read_text` does as valid UTF-8. `keep_crlf` saves a copy for a parser that takes either line end."""
    data = file.read(limit)
    if data is None:
        return None
    with limits.refusals(file):
        is_ascii, has_nul = data.isascii(), b"\0" in data
        if not is_ascii:
            limits.check(len(data), limits.NON_ASCII_BYTES, "bytes of text that is not plain ASCII")
        if is_ascii and not has_nul:
            refuse_lfs_pointer(data)
        else:
            data = _as_utf8(data, checked_encoding(file, data))
            has_nul = b"\0" in data
        if not keep_crlf or _LONE_CR.search(data, 0, 4096) or has_nul or b"`" in data:
            data = unix_lines(data)
        data = _undecorated(data)
        refuse_conflict(data)
        return _without_padding(file, data) if has_nul else data


def checked_encoding(file: File, data: bytes) -> str:
    """Return the encoding of a file's content. Report one that is a guess, and refuse content that is not the text."""
    refuse_lfs_pointer(data)
    encoding = encoding_of(data)
    if encoding is None:
        raise RefusedError("malformed", "holds binary data where text was expected, or text in an unknown encoding")
    if encoding not in _UNICODE:
        report_encoding(file, encoding)
    return encoding


def finished_lines(file: File, text: str, is_whole: Callable[[str], object] | None = None) -> str:
    """Return a log without its last line if that has no line end, and report the cut.

    `is_whole` is given such a line and may vouch for it, as when it ends in a word and not in a number.
    """
    start = text.rfind("\n") + 1
    last = text[start:]
    if not last.strip() or (is_whole is not None and is_whole(last)):
        return text
    file.report_cut("a line", text.count("\n") + 1)
    return text[:start]


def report_encoding(file: File, encoding: str) -> None:
    if not file.has_problem("encoding"):
        file.report("encoding", f"is not UTF-8; it was read as {encoding}, so letters may be wrong", None, "info")


def report_no_line_end(file: File, line: int) -> None:
    """Report a last line that was kept although it has no end, since editors leave that out."""
    message = "has no line end, so its last value may be cut short; it was read as it stands"
    file.report("no_line_end", message, line, "warning")


def report_line(file: File, code: str, message: str, line: int | None, severity: Severity = "error") -> None:
    """Report a bad line, unless the file has had its share of such problems."""
    alike = sum(problem.severity == severity for problem in file.problems)
    if alike < limits.PROBLEMS_PER_FILE:
        file.report(code, message, line, severity)
    elif not file.has_problem("more_problems", severity):
        file.report("more_problems", "has more problems from here on, which are not listed", line, severity)


def is_lfs_pointer(data: bytes) -> bool:
    return data.startswith(b"version https://git-lfs.github.com/spec/")


def refuse_lfs_pointer(data: bytes) -> None:
    if is_lfs_pointer(data):
        raise RefusedError("lfs_pointer", "is a Git LFS pointer and not the file itself; run `git lfs pull`")


def refuse_conflict(data: bytes, first_line: int = 1) -> None:
    if b"<" in data and (conflict := _CONFLICT.search(data)):
        line = first_line + data.count(b"\n", 0, conflict.start())
        raise RefusedError("merge_conflict", "has an unresolved Git merge conflict; resolve it and ingest again", line)


def _without_cut_character(data: bytes) -> bytes:
    """Hold back an unfinished end, since half a character would rule the right encoding out."""
    if data.endswith(b"\n") and not data.endswith(b"\0\n"):
        return data
    # UTF-16 and UTF-32 can be cut at every fourth byte, and the other encodings after a byte below 128.
    end = len(data) - len(data) % 4
    while end and data[end - 1] >= 128:
        end -= 4
    return data[:end]


def _as_utf8(data: bytes, encoding: str) -> bytes:
    """Convert without byte-order marks. A cut character becomes LOST."""
    if encoding == "utf_8" and data.isascii():
        return data
    return data.decode(encoding, "replace").replace(BYTE_ORDER_MARK, "").encode()


def unix_lines(data: bytes) -> bytes:
    if b"\r" not in data:
        return data
    if not data.endswith(b"\r") and not _LONE_CR.search(data):
        return data.replace(b"\r", b"")  # one byte is found several times faster than two
    return data.replace(b"\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _undecorated(data: bytes) -> bytes:
    if b"\x1b" not in data and b"`" not in data:
        return data
    # Not `re.sub`, which holds some 200 bytes for each match until it is done.
    return bytes(pl.Series([data]).cast(pl.String).str.replace_all(DECORATION, "").cast(pl.Binary).item())


def _without_padding(file: File, data: bytes) -> bytes:
    """Drop the NUL bytes that a crash leaves in place of unwritten data, with any line that they break."""
    if data.endswith(b"\0"):
        data = data.rstrip(b"\0")
        file.report_cut("data that was never written (NUL bytes)", data.count(b"\n") + 1)
        if data[-1:].isdigit() or data.endswith(b"."):
            data += LOST.encode()
    data = _TERMINATOR.sub(b"", data, count=limits.BAD_LINES)
    mended, broken = _LINE_WITH_NUL.subn(LOST.encode(), data, count=limits.BAD_LINES + 1)
    limits.check(broken, limits.BAD_LINES, "bad lines")
    for found in islice(_LINE_WITH_NUL.finditer(data), limits.PROBLEMS_PER_FILE + 1):
        line = data.count(b"\n", 0, found.start()) + 1
        report_line(file, "bad_line", "has NUL bytes in place of data, as a crash leaves; line left out", line)
    return mended
