"""Keeping users' text as text, wherever it is shown."""

import re
import shlex
import sys
from collections.abc import Iterable

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_MARKUP = re.compile(r"[\\|`*<>\[\]&~]|(?<![^\W_])_|_(?![^\W_])")


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def printable_json(line: str) -> str:
    """The same for one line of JSON, whose value stays as it is. JSON itself escapes only some of them."""
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", line)


def shell_word(text: str) -> str:
    """Quote a word of a suggested command. On Windows, only double quotes suit both cmd and PowerShell."""
    if sys.platform == "win32":
        if re.fullmatch(r"[\w\\/:.-]+", text):
            return text
        return '"' + re.sub(r"\\+$", "/", text) + '"'  # a backslash would escape the closing quote
    return shlex.quote(text)


def escape_markdown(text: str) -> str:
    """Make text fit one cell of a Markdown table, with no markup in it."""
    return _MARKUP.sub(r"\\\g<0>", printable(text))


def markdown_row(cells: Iterable[object]) -> str:
    return f"| {' | '.join('' if cell is None else escape_markdown(str(cell)) for cell in cells)} |"
