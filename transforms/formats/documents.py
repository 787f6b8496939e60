"""JSON, JSON Lines and YAML as plain data: dicts, lists, text, numbers, booleans and None."""

import json
import re
from collections.abc import Iterator
from typing import Any

from runlake.transforms.files import File
from runlake.transforms.formats import limits
from runlake.transforms.formats.plain_yaml import load_yaml
from runlake.transforms.formats.text import read_text, report_line


def read_json(file: File) -> Any:
    """Return a JSON document, or None. Bare NaN is a float, and a title above the document is passed over.

    An empty or half-written document is reported as cut off. The caller checks that the value has the right shape.
    """
    text = read_text(file, limits.JSON_BYTES)
    if text is None:
        return None
    start = re.search(r"^\s*[\[{]", text, re.MULTILINE)
    try:
        return json.loads(text[start.start() if start else 0 :])
    except ValueError:
        file.report_cut("a JSON document", severity="error")
        return None


def read_json_lines(file: File) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each line's number and object, holding one line at a time. Bad lines are reported and passed over."""
    for number, line in enumerate((read_text(file) or "").split("\n"), 1):
        if line.strip():
            try:
                yield number, json.loads(line)
            except ValueError:
                report_line(file, "bad_line", "is not a JSON object", number)


def read_yaml(file: File) -> Any:
    """Return a YAML document, or None. Nothing in it is run: see `plain_yaml` for what Python's tags become.

    An empty or half-written document is reported as cut off. The caller checks that the value has the right shape.
    """
    text = read_text(file, limits.YAML_BYTES)
    return None if text is None else load_yaml(text)[0]
