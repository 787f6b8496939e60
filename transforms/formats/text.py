"""Bytes to clean text: any encoding, "\\n" line ends, no colour codes, and nothing that a crash or Git left behind."""

import codecs
import re
from collections.abc import Callable

from runlake.transforms.files import File, Severity
from runlake.transforms.formats import limits

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_CODE_PAGES = ["cp1252", "gbk", "cp932", "cp949", "cp1251", "cp1250", "big5"]
_COLOUR = re.compile(rb"\x1b\[[0-9;?]*[A-Za-z]")
_LINE_END = re.compile(rb"\r+\n?")
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"


def decode_head(data: bytes) -> str:
    """Return the start of a file as clean text, or "" if it is binary. The last line may be cut."""
    if encoding := wide_encoding(data):
        data = data.decode(encoding, "ignore").encode()
    if _is_binary(data):
        return ""
    return _tidy(data.removeprefix(codecs.BOM_UTF8)).replace(b"\0", b"").decode(errors="replace")


def read_text(file: File, limit: int = limits.TEXT_BYTES) -> str | None:
    """Return a file as clean text, with its lines numbered as an editor shows them. An empty file gives "".

    The last line may be unfinished: see `finished_lines`.
    """
    data = read_utf8(file, limit)
    return None if data is None else data.decode()


def read_utf8(file: File, limit: int = limits.TEXT_BYTES) -> bytes | None:
    """Return what `read_text` does as valid UTF-8. A clean file is not copied."""
    data = file.read(limit)
    return None if data is None else clean(file, data)


def clean(file: File, data: bytes) -> bytes | None:
    """Return a file's content as clean UTF-8."""
    if encoding := wide_encoding(data):
        data = codecs.getincrementaldecoder(encoding)("replace").decode(data).encode()
    if report_lfs_pointer(file, data):
        return None
    if _is_binary(data):
        file.report("malformed", "holds binary data where text was expected")
        return None
    if not data.isascii():
        data = _as_utf8(file, data.replace(codecs.BOM_UTF8, b""))
    data = _tidy(data)
    if b"<" in data and (conflict := re.search(rb"^<{7} .*\n(?s:.*?)^={7}$", data, re.MULTILINE)):
        line = data.count(b"\n", 0, conflict.start()) + 1
        file.report("merge_conflict", "has an unresolved Git merge conflict; resolve it and ingest again", line)
        return None
    return _without_padding(file, data) if b"\0" in data else data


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


def report_line(file: File, code: str, message: str, line: int | None, severity: Severity = "error") -> None:
    """Report a bad line, unless the file has had its share of such problems."""
    alike = sum(problem.severity == severity for problem in file.problems)
    if alike < limits.PROBLEMS_PER_FILE:
        file.report(code, message, line, severity)
    elif not any(problem.code == "more_problems" and problem.severity == severity for problem in file.problems):
        file.report("more_problems", "has more problems from here on, which are not listed", line, severity)


def report_lfs_pointer(file: File, data: bytes) -> bool:
    """Report a Git LFS pointer that stands in for the file, and return whether it is one."""
    if found := data.startswith(_LFS_POINTER):
        file.report("lfs_pointer", "is a Git LFS pointer and not the file itself; run `git lfs pull`")
    return found


def wide_encoding(data: bytes) -> str | None:
    """Return the encoding of text that is in UTF-16 or UTF-32."""
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    if len(start := data[:16]) == 16 and start.count(0) == 8:
        return "utf-16-le" if not any(start[1::2]) else "utf-16-be" if not any(start[::2]) else None
    return None


def _is_binary(data: bytes) -> bool:
    start = data[:1024]
    controls = len(start) - len(start.translate(None, b"\1\2\3\4\5\6\16\17\20\21\22\23\24\25\26\27\30\31"))
    return controls * 50 > len(start)


def _as_utf8(file: File, data: bytes) -> bytes:
    try:
        _, used = codecs.utf_8_decode(data, "strict", False)
    except UnicodeDecodeError:
        from charset_normalizer import from_bytes

        guess = from_bytes(data, cp_isolation=_CODE_PAGES).best()
        encoding = guess.encoding if guess else "utf-8"
        file.report("encoding", f"is not valid UTF-8; read as {encoding}, so letters may be wrong", severity="info")
        return data.decode(encoding, "replace").encode()
    return data if used == len(data) else data[:used] + "\ufffd".encode()


def _tidy(data: bytes) -> bytes:
    if b"\r" in data:
        data = _LINE_END.sub(b"\n", data)
    return _COLOUR.sub(b"", data) if b"\x1b" in data else data


def _without_padding(file: File, data: bytes) -> bytes:
    """Drop the NUL bytes that a crash leaves in place of unwritten data."""
    return data.rstrip(b"\0").replace(b"\0", b"")
