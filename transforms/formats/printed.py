"""Values that a trainer logged with `str()`, as plain data again. The text is parsed, and none of it is run."""

import ast
import re
from typing import Any

_WORDS = {"None": None, "True": True, "False": False}
_INT = re.compile(r"-?(0|[1-9]\d{0,99})", re.ASCII)
_FLOAT = re.compile(r"-?(\d+\.\d+(e[-+]?\d+)?|\d+e[-+]\d+)", re.ASCII)
_LONGEST = 100_000
_RULE = re.compile(r"^\| *:?-+:? *\| *:?-+:? *\| *$", re.MULTILINE)
_ROW = re.compile(r"^\|([^|\n]+)\|(.*)\| *$", re.MULTILINE)


def printed_table(text: str) -> dict[str, str]:
    """Return the rows of a Markdown table of two columns, by their first cell."""
    rule = _RULE.search(text)
    return {key.strip(): value.strip() for key, value in _ROW.findall(text, rule.end())} if rule else {}


def printed_value(text: str) -> Any:
    """Return None, a boolean, a number, a list, or a dict (also for argparse's Namespace). Other text is kept."""
    if text in _WORDS:
        return _WORDS[text]
    if _INT.fullmatch(text):
        return int(text)
    if _FLOAT.fullmatch(text):
        return float(text)
    if text.startswith(("{", "[", "(", "Namespace(")) and len(text) <= _LONGEST:
        try:
            return _plain(ast.parse(text, mode="eval").body)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            pass
    return text


def _plain(node: ast.expr) -> Any:
    match node:
        case ast.Constant(value=str(value)):
            return value.encode(errors="replace").decode()
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_plain(item) for item in items]
        case ast.Dict(keys=keys, values=values):
            return {str(_plain(key)): _plain(item) for key, item in zip(keys, values, strict=True) if key}
        case ast.Call(func=ast.Name(id="Namespace"), keywords=keywords):
            return {str(keyword.arg): _plain(keyword.value) for keyword in keywords}
    source = ast.unparse(node)
    return source if source.startswith(("{", "[", "(", "Namespace(")) else printed_value(source)
