"""JSON and JSON Lines as plain data: dicts, lists, text, numbers, booleans and None."""

import io
import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from runlake.core import lockstep
from runlake.transforms.formats import limits, text
from runlake.transforms.formats.limits import RefusedError
from runlake.transforms.model.files import File

_START_BYTES = 65536
_DECODER = json.JSONDecoder(strict=False)
_JSON_START = re.compile(r'^[ \t]*+(?=\{|\[(?![^][{"\n]*+\](?s:.*?)^[ \t]*+[\[{]))', re.MULTILINE)
"""The first line that starts with a bracket, unless it is a title such as `[run 3] settings` above another."""
_HALF_TOKEN = re.compile(r"[\w.+\\-]{0,24}\s*\ufffd?")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def read_json(file: File) -> Any:
    """Return a JSON object or array, or None. Bare NaN is a float, and a title above the document is passed over.

    An empty or half-written document is reported as cut off. The caller checks that the value has the right shape.
    """
    content = text.read_text(file, limits.JSON_BYTES)
    if content is None:
        return None
    with limits.refusals(file):
        try:
            value, end = _decode(content, start.end() if (start := _JSON_START.search(content)) else 0)
        except json.JSONDecodeError as error:
            if error.msg.startswith("Unterminated") or _HALF_TOKEN.fullmatch(content, error.pos):
                file.report_cut("a JSON document", error.lineno, "error")
                return None
            message = f"is not valid JSON: {error.msg.lower()} at column {error.colno}"
            raise RefusedError("malformed", message, error.lineno) from error
        rest = content[end:].lstrip()
        line = content.count("\n", 0, len(content) - len(rest)) + 1
        if not start or rest.startswith((",", "]", "}")):
            raise RefusedError("malformed", "is not one JSON object or array", line)
        if rest:
            file.report("extra_text", "has more text after its JSON document, which was not read", line, "warning")
        return value


def read_json_lines(file: File) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each line's number and object, holding one line at a time. Bad lines are reported and passed over."""
    with limits.refusals(file):
        limits.check(file.size, limits.JSON_LINES_BYTES, "bytes")
        with file.open() as stream:
            encoding = text.checked_encoding(file, stream.read(_START_BYTES))
            stream.seek(0)
            yield from _objects(file, io.TextIOWrapper(stream, encoding, errors="replace", newline=""))


@lockstep.step
def _decode(content: str, start: int = 0) -> tuple[Any, int]:
    """Return the value that begins at `start`, and where it ends."""
    try:
        value, end = _DECODER.raw_decode(content, start)
    except json.JSONDecodeError:
        raise
    except (ValueError, RecursionError) as error:
        raise RefusedError("limit", "has thousands of digits in a number, or too many levels of nesting") from error
    if content.count("[") + content.count("{") > limits.NESTING:
        _check_nesting([value], 0)
    if "\\" in content and _SURROGATE.search(content):
        # Half a surrogate pair, as Python writes for a file name that it could not decode, cannot be stored.
        value = json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    return value, end


def _check_nesting(value: Any, depth: int) -> None:
    limits.check(depth, limits.NESTING, "levels of nesting")
    for item in value.values() if type(value) is dict else value:
        if type(item) is dict or type(item) is list:
            _check_nesting(item, depth + 1)


def _objects(file: File, stream: TextIO) -> Iterator[tuple[int, dict[str, Any]]]:
    number, objects, previous = 0, 0, ""
    while raw := stream.readline(limits.JSON_BYTES + 1):
        second_half_of_line_end = raw == "\r\n" and previous.endswith("\r")
        previous = raw
        if second_half_of_line_end:
            continue
        number += 1
        limits.check(len(raw), limits.JSON_BYTES, f"bytes in line {number}")
        # An object shows where it starts and ends, so one beside a crash's NUL bytes is known to be whole.
        line = re.sub(text.DECORATION, "", raw) if "\x1b" in raw else raw
        line = line.strip(f"\0 \t\r\n{text.BYTE_ORDER_MARK}")
        if (value := _whole_object(line)) is not None:
            objects += 1
            yield number, value
            if text.LOST in line:
                text.report_encoding(file, stream.encoding)
            if "\0" in raw:
                text.report_line(file, "bad_line", "has NUL bytes, as a crash leaves", number, "warning")
            continue
        text.refuse_conflict(raw.encode(), number)
        limits.check(number - objects, limits.BAD_LINES, "bad or empty lines")
        title = not objects and not line.startswith(("{", "[{")) and not line.endswith("}")
        if raw.strip() and not raw.endswith(("\n", "\r")):
            file.fresh |= stream.buffer.tell() > file.size
            file.report_cut("a line", number)
        elif "\0" in raw or not (title or not line or line.startswith("```")):
            cause = "has NUL bytes, as a crash leaves" if "\0" in raw else "is not one whole JSON object"
            text.report_line(file, "bad_line", cause, number)
    file.fresh |= stream.buffer.tell() > file.size


def _whole_object(line: str) -> dict[str, Any] | None:
    try:
        value, end = _decode(line) if line.startswith("{") else (None, 0)
    except json.JSONDecodeError:
        return None
    return value if line[end:] in ("", ",") else None
