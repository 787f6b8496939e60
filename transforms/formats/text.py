"""Bytes to clean text: any encoding, "\\n" line ends, no colour codes, and nothing that a crash or Git left behind."""

import codecs
import re
from collections.abc import Callable

from runlake.transforms.formats import limits
from runlake.transforms.model.files import File
from runlake.transforms.model.problems import Severity

LOST = "\ufffd"
"""Stands for a line, or the end of a number, that is missing and has been reported."""

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_CODE_PAGES = ["cp1252", "gbk", "cp932", "cp949", "cp1251", "cp1250", "big5"]
_COLOUR = re.compile(rb"\x1b\[[0-9;?]*[A-Za-z]")
_FENCE = re.compile(rb"^```\w*(?=\r?$)", re.MULTILINE)
_LONE_CR = re.compile(rb"\r[^\n]")
_CONFLICT = re.compile(rb"<<<<<<<(?<![^\n]<<<<<<<) ")
_FOREIGN_WORD = re.compile(rb"[A-Za-z]{0,20}[\x80-\xff][@-\xff]*")
_TERMINATOR = re.compile(rb"(?<=[A-Za-z\x80-\xff])\x00{1,3}(?!\x00)")
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"


def decode_head(data: bytes) -> str:
    """Return the start of a file as clean text, or "" if it is binary. The last line may be cut."""
    if encoding := wide_encoding(data):
        data = data.decode(encoding, "ignore").encode()
    if _is_binary(data):
        return ""
    return undecorated(unix_lines(data.removeprefix(codecs.BOM_UTF8))).replace(b"\0", b"").decode(errors="replace")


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


def clean(file: File, data: bytes, keep_crlf: bool = False) -> bytes | None:
    """Return a file's content as clean UTF-8. `keep_crlf` saves a copy for a parser that takes either line end."""
    if len(data) > limits.NON_ASCII_BYTES and (wide_encoding(data) or not data.isascii()):
        file.report("limit", f"larger than the limit of {limits.NON_ASCII_BYTES // limits.MIB} MiB for non-ASCII text")
        return None
    if encoding := wide_encoding(data):
        data = codecs.getincrementaldecoder(encoding)("replace").decode(data).encode()
    if report_lfs_pointer(file, data):
        return None
    if _is_binary(data):
        file.report("malformed", "holds binary data where text was expected")
        return None
    if not data.isascii():
        data = as_utf8(file, data)
    if not keep_crlf or _LONE_CR.search(data, 0, 4096) or b"\0" in data:
        data = unix_lines(data)
    data = undecorated(data)
    if b"<" in data and (conflict := _CONFLICT.search(data)):
        report_conflict(file, data.count(b"\n", 0, conflict.start()) + 1)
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


def report_no_line_end(file: File, line: int) -> None:
    """Report a last line that was kept although it has no end, since editors leave that out."""
    message = "has no line end, so its last value may be cut short; it was read as it stands"
    file.report("no_line_end", message, line, "warning")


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


def report_conflict(file: File, line: int) -> None:
    file.report("merge_conflict", "has an unresolved Git merge conflict; resolve it and ingest again", line)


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


def as_utf8(file: File, data: bytes) -> bytes:
    """Return text from UTF-8 or a legacy code page as UTF-8, without byte-order marks."""
    data = data.replace(codecs.BOM_UTF8, b"")
    try:
        _, used = codecs.utf_8_decode(data, "strict", False)
    except UnicodeDecodeError as error:
        from charset_normalizer import from_bytes

        # A few letters among many numbers would be lost on the detector, so it sees only the words that have them.
        words = _FOREIGN_WORD.findall(data, max(error.start - 20, 0), error.start + 65536)
        guess = from_bytes(b" ".join(words), cp_isolation=_CODE_PAGES).best()
        encoding = guess.encoding if guess else _CODE_PAGES[0]
        if not any(problem.code == "encoding" for problem in file.problems):
            file.report("encoding", f"is not UTF-8; it was read as {encoding}, so letters may be wrong", None, "info")
        return data.decode(encoding, "replace").encode()
    return data if used == len(data) else data[:used] + LOST.encode()


def unix_lines(data: bytes) -> bytes:
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n")
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def undecorated(data: bytes) -> bytes:
    """Drop a terminal's colour codes and Markdown's code fences."""
    if b"\x1b" in data:
        data = _drop(_COLOUR, data, b"\x1b")
    return _drop(_FENCE, data, b"\n") if b"`" in data else data


def _drop(pattern: re.Pattern[bytes], data: bytes, boundary: bytes) -> bytes:
    """Remove matches piece by piece, since `sub` holds some 200 bytes for each until it is done."""
    pieces, start = [], 0
    while start < len(data):
        end = found if (found := data.find(boundary, start + limits.MIB)) >= 0 else len(data)
        pieces.append(pattern.sub(b"", data[start:end]))
        start = end
    return b"".join(pieces)


def _without_padding(file: File, data: bytes) -> bytes:
    """Drop the NUL bytes that a crash leaves in place of unwritten data, with any line that they break."""
    if data.endswith(b"\0"):
        data = data.rstrip(b"\0")
        file.report_cut("data that was never written (NUL bytes)", data.count(b"\n") + 1)
        if data.endswith(tuple(bytes([byte]) for byte in b"0123456789.")):
            data += LOST.encode()
    parts: list[bytes] = []
    done, line = 0, 1
    while (at := data.find(b"\0", done)) >= 0 and len(parts) < 2 * limits.BAD_LINES:
        start = data.rfind(b"\n", 0, at) + 1
        end = found if (found := data.find(b"\n", at)) >= 0 else len(data)
        line += data.count(b"\n", done, start)
        mended = _TERMINATOR.sub(b"", data[start:end], count=limits.TABLE_COLUMNS)
        if b"\0" in mended:
            report_line(file, "bad_line", "has NUL bytes in place of data, as a crash leaves; line left out", line)
            mended = LOST.encode()
        parts += [data[done:start], mended]
        done = end
    if at >= 0:
        file.report("limit", f"has more than the limit of {limits.BAD_LINES:,} bad lines; the rest is left out", line)
        return b"".join(parts) + b"\n"
    return b"".join(parts) + data[done:]
