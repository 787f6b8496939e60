"""JSON and JSON Lines as plain data: dicts, lists, text, numbers, booleans and None."""

import io
import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, TextIO

import numpy as np

from runlake.transforms.formats import limits, text
from runlake.transforms.model.files import File

_START_BYTES = 65536
_DECODER = json.JSONDecoder(strict=False)
_JSON_START = re.compile(r"^[ \t]*([\[{])", re.MULTILINE)
_HALF_TOKEN = re.compile(r"[\w.+\\-]{0,24}\s*\ufffd?")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_DEPTH_CHANGE = np.zeros(256, np.int8)
_DEPTH_CHANGE[list(b"[{")], _DEPTH_CHANGE[list(b"]}")] = 1, -1


def read_json(file: File) -> Any:
    """Return a JSON object or array, or None. Bare NaN is a float, and a title above the document is passed over.

    An empty or half-written document is reported as cut off. The caller checks that the value has the right shape.
    """
    data = file.read(limits.JSON_BYTES)
    return None if data is None else parse_json(file, data)


def parse_json(file: File, data: bytes) -> Any:
    """Do as `read_json` with bytes that came from `file`, such as a member of its archive."""
    try:
        limits.check(len(data), limits.JSON_BYTES, "bytes of JSON")
        cleaned = text.clean(file, data)
        if cleaned is None:
            return None
        content = cleaned.decode()
        value, end = _first_document(content)
    except limits.LimitError as error:
        file.report("limit", str(error))
    except json.JSONDecodeError as error:
        if error.msg.startswith("Unterminated") or _HALF_TOKEN.fullmatch(error.doc, error.pos):
            file.report_cut("a JSON document", error.lineno, "error")
        else:
            file.report("malformed", f"is not valid JSON: {error.msg.lower()} at column {error.colno}", error.lineno)
    else:
        if rest := content[end:].lstrip():
            line = content.count("\n", 0, len(content) - len(rest)) + 1
            if rest[0] in ",]}":
                file.report("malformed", "is not valid JSON: it goes on after its last bracket", line)
                return None
            file.report("extra_text", "has more text after its JSON document, which was not read", line, "warning")
        return value
    return None


def read_json_lines(file: File) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each line's number and object, holding one line at a time. Bad lines are reported and passed over."""
    try:
        limits.check(file.size, limits.JSON_LINES_BYTES, "bytes")
        with file.open() as stream:
            if encoding := text.checked_encoding(file, stream.read(_START_BYTES)):
                stream.seek(0)
                yield from _objects(file, io.TextIOWrapper(stream, encoding, errors="replace", newline=""))
    except limits.LimitError as error:
        file.report("limit", str(error))
    except OSError as error:
        file.report_unreadable(error)


def _first_document(content: str) -> tuple[Any, int]:
    """Return the document below any title, and where it ends."""
    failure = json.JSONDecodeError("Expecting an object or array", content, 0 if content.strip() else len(content))
    for start in islice(_JSON_START.finditer(content), 5):
        line_end = content.find("\n", start.end())
        try:
            value, end = _decode(content, start.start(1))
            if start[1] == "{" or end > line_end or not content[end:].strip():
                return value, end
        except json.JSONDecodeError as error:
            failure = error
            # A title may start with a bracket too, but fails on its own line.
            if start[1] == "{" or not error.pos < line_end:
                break
    raise failure


def _decode(content: str, start: int) -> tuple[Any, int]:
    marks = content[start:].encode()
    if b"\\" in marks:
        marks = marks.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = marks.translate(None, _NOT_STRUCTURE)
    if marks.count(b"[") + marks.count(b"{") > limits.NESTING:
        codes = np.frombuffer(marks, np.uint8)
        quoted = np.logical_xor.accumulate(codes == ord('"'))
        depth = _DEPTH_CHANGE[codes[~quoted]].cumsum(dtype=np.int32).max(initial=0)
        limits.check(int(depth), limits.NESTING, "levels of nesting")
    try:
        value, end = _DECODER.raw_decode(content, start)
    except json.JSONDecodeError:
        raise
    except ValueError as error:
        raise limits.LimitError("has a number with thousands of digits") from error
    if "\\" in content and _SURROGATE.search(content):
        # Half a surrogate pair, as Python writes for a file name that it could not decode, cannot be stored.
        value = json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    return value, end


def _lines(stream: TextIO) -> Iterator[str]:
    """Yield lines with their ends. CR CR LF is one end."""
    previous = ""
    while line := stream.readline(limits.JSON_BYTES + 1):
        if not (line == "\r\n" and previous.endswith("\r")):
            yield line
        previous = line


def _objects(file: File, stream: TextIO) -> Iterator[tuple[int, dict[str, Any]]]:
    begun, skipped = False, 0
    for number, raw in enumerate(_lines(stream), 1):
        limits.check(len(raw), limits.JSON_BYTES, f"bytes in line {number}")
        if raw.startswith("<<<<<<< "):
            text.report_conflict(file, number)
            return
        # An object shows where it starts and ends, so those beside a crash's NUL bytes are known to be whole.
        line = text.undecorated(raw.encode()).decode().strip(f"\0 \t\r\n{text.BYTE_ORDER_MARK}")
        objects = _line_objects(line)
        for value in objects:
            yield number, value
        if objects and text.LOST in line:
            text.report_encoding(file, stream.encoding)
        begun |= bool(objects)
        skipped += not objects
        limits.check(skipped, limits.BAD_LINES, "bad or empty lines")
        title = not begun and not line.startswith(("{", "[{")) and not line.endswith("}")
        if not objects and raw.strip() and not raw.endswith(("\n", "\r")):
            file.fresh |= stream.buffer.tell() > file.size
            file.report_cut("a line", number)
        elif "\0" in raw or not (objects or title or not line):
            cause = "has NUL bytes, as a crash leaves" if "\0" in raw else "is not a whole JSON object"
            text.report_line(file, "bad_line", cause, number, "warning" if objects else "error")
    file.fresh |= stream.buffer.tell() > file.size


def _line_objects(line: str) -> list[dict[str, Any]]:
    """Return a line's object, or the few that parallel writers put on it. Return none unless all are whole."""
    objects: list[dict[str, Any]] = []
    while line.startswith("{") and len(objects) < 16:
        try:
            value, end = _decode(line, 0)
        except json.JSONDecodeError:
            break
        objects.append(value)
        line = line[end:].lstrip(" \t\r,")
    return [] if line else objects
