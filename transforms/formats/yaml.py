"""YAML as plain data. No tag is ever looked up or run.

An OrderedDict becomes a dict, a tuple or set a list, an object its fields, and a class, function or enum member its
name. A numpy scalar becomes its number. Arrays, tensors and binary data become a label such as `<numpy.ndarray>`.
Dates stay text, and `1e-4` is a number.
"""

import base64
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import yaml

from runlake.transforms.formats import limits, text
from runlake.transforms.model.files import File

_YAML_START = re.compile(r"^(?:---|%YAML| *(?:[-?] |-$|!|\{|\[(?!.*\][^,\n]*$))|[^#\n][^\n]*?:(?: |$))", re.MULTILINE)
_YAML_SETTING = re.compile(r"""(: |^ *- ) *[^\s'"\[{!]""")
_WHOLE_YAML_LINE = re.compile(r"""(^|\s)(#.*|true|false|null|\.\.\.)$|[]}'"]$""", re.IGNORECASE)
_CORE = "tag:yaml.org,2002:"
_TEXT = _CORE + "str"
_SCALARS = {
    "null": r"|~|null|Null|NULL",
    "bool": r"true|True|TRUE|false|False|FALSE|yes|Yes|YES|no|No|NO|on|On|ON|off|Off|OFF",
    "int": r"[-+]?(0|[1-9](_?[0-9]){0,99}|0x[0-9a-fA-F]{1,99})",
    "float": r"[-+]?(([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+|\.(inf|Inf|INF|nan|NaN|NAN))",
}
"""What is not text. YAML 1.1 would also read 007 as octal, 12:30 as 750, and 1e-4 as text."""
_SCALAR = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _SCALARS.items()))


def read_yaml(file: File) -> Any:
    """Return a YAML mapping or list, or None. Nothing in it is run: see above for what Python's tags become.

    An empty or half-written document is reported as cut off. The caller checks that the value has the right shape.
    """
    content = text.read_text(file, limits.YAML_BYTES)
    if content is None:
        return None
    # Most of a YAML document is still YAML, so only the missing line end shows that a value may be cut short.
    if content and not content.endswith("\n") and file.fresh:
        file.report_cut("a YAML document", content.count("\n") + 1)
        return None
    content = _finished_yaml(file, content.replace(":\xa0", ": "))
    start = found.start() if (found := _YAML_START.search(content)) else 0
    title_lines = content.count("\n", 0, start)
    try:
        documents = [document for document in yaml.load_all(content[start:], _Loader) if document is not None]
    except limits.LimitError as error:
        file.report("limit", str(error))
    except yaml.MarkedYAMLError as error:
        line = title_lines + (error.problem_mark.line if error.problem_mark else 0) + 1
        if "nesting" in str(error.problem):
            file.report("limit", f"has more than the limit of {limits.NESTING} levels of nesting")
        elif line > content.rstrip().count("\n") + 1 or "end of stream" in str(error.problem):
            file.report_cut("a YAML document", severity="error")
        else:
            file.report("malformed", f"is not valid YAML: {error.problem}", line)
    except (yaml.YAMLError, ValueError, LookupError) as error:
        file.report("malformed", f"is not valid YAML: {str(error).splitlines()[0]}")
    else:
        if len(documents) > 1:
            file.report("extra_text", "holds several YAML documents; only the first was read", severity="warning")
        if not documents:
            file.report_cut("a YAML document", severity="error")
        elif isinstance(documents[0], dict | list):
            return documents[0]
        else:
            file.report("malformed", "holds text, and no YAML mapping or list")
    return None


def _finished_yaml(file: File, content: str) -> str:
    """Keep a last setting that only lacks its line end: without it, the run would differ from its repeats."""
    last = content.rpartition("\n")[2].rstrip()
    if _WHOLE_YAML_LINE.search(last):
        return content
    if _YAML_SETTING.search(last) and not last.endswith((text.LOST, ":")):
        text.report_no_line_end(file, content.count("\n") + 1)
        return content
    return text.finished_lines(file, content)


class _Label(str):
    """Stands for something that is no plain data, and keeps what a numpy scalar around it needs."""

    content: Any


class _Loader(yaml.CSafeLoader):
    """Writes every alias out, and stops at the limits."""

    def __init__(self, stream: str) -> None:
        super().__init__(stream)
        self.depth = self.parsed = self.values = 0
        self.enclosing: set[yaml.Node] = set()

    def descend_resolver(self, current_node: Any, current_index: Any) -> None:
        """The parser calls this above each value. It recurses in C, so it must be stopped here."""
        self.parsed += 1
        if self.depth > limits.NESTING or self.parsed > limits.YAML_VALUES:
            _check(self.parsed, self.depth)
        self.depth += 1

    def ascend_resolver(self) -> None:
        self.depth -= 1

    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        if kind is not yaml.ScalarNode:
            return "collection"
        found = _SCALAR.fullmatch(value) if implicit[0] else None
        return f"{_CORE}{found.lastgroup}" if found else _TEXT

    def construct_object(self, node: Any, deep: bool = False) -> Any:
        if node in self.enclosing:
            return "<cycle>"
        if isinstance(node, yaml.ScalarNode):
            self.values += 1 + len(node.value) // 64  # so that aliases cannot multiply a long text either
            return node.value if node.tag == _TEXT else super().construct_object(node)
        self.values += 1
        self.enclosing.add(node)
        _check(self.values, len(self.enclosing))
        value = super().construct_object(node)
        _check(self.values, 0)
        self.enclosing.remove(node)
        del self.constructed_objects[node]  # so that the next alias of it is counted too
        return value


def _check(values: int, depth: int) -> None:
    limits.check(values, limits.YAML_VALUES, "values, with its aliases written out")
    limits.check(depth, limits.NESTING, "levels of nesting")


def _plain(loader: _Loader, tag: str, node: yaml.Node) -> Any:
    """Build all but None, booleans and numbers, whatever the tag."""
    tag, build = tag.removeprefix(_CORE), loader.construct_object
    if isinstance(node, yaml.MappingNode):
        return _tagged(tag, _mapping((build(key), build(value)) for key, value in node.value))
    if isinstance(node, yaml.SequenceNode):
        return _tagged(tag, [build(item) for item in node.value])
    if tag.startswith(("python/name:", "python/module:")):
        return tag.partition(":")[2]
    return _label("binary", node.value) if tag in ("binary", "python/bytes") else node.value


_Loader.yaml_constructors = {_CORE + kind: yaml.CSafeLoader.yaml_constructors[_CORE + kind] for kind in _SCALARS}
for _python, _kind in {"none": "null", "bool": "bool", "int": "int", "long": "int", "float": "float"}.items():
    _Loader.add_constructor(f"{_CORE}python/{_python}", _Loader.yaml_constructors[_CORE + _kind])
_Loader.add_multi_constructor("", _plain)


def _mapping(pairs: Iterable[Any]) -> dict[Any, Any]:
    mapping = {str(key) if isinstance(key, list | dict) else key: value for key, value in pairs}
    bases = mapping.pop("<<", [])
    for base in bases if isinstance(bases, list) else [bases]:
        if isinstance(base, dict):
            mapping = base | mapping
    return mapping


def _label(name: str, content: Any) -> _Label:
    label = _Label(f"<{name}>")
    label.content = content
    return label


def _tagged(tag: str, value: list[Any] | dict[Any, Any]) -> Any:
    if tag == "set":
        return list(value)
    if tag == "omap":
        return _mapping(item for pair in value if isinstance(pair, dict) for item in pair.items())
    if not tag.startswith(("python/object/apply:", "python/object/new:")):
        return value
    name = tag.partition(":")[2]
    fields = value if isinstance(value, dict) else {"args": value}
    arguments = fields.get("args")
    if name.endswith("multiarray.scalar"):
        return _numpy_scalar(arguments)
    if name.startswith(("numpy.", "torch.", "jax.", "tensorflow.")) and name != "torch.device":
        return _label("numpy.ndarray" if name.endswith("._reconstruct") else name, fields)
    if name.startswith("pathlib.") and isinstance(arguments, list):
        return "/".join(map(str, arguments)).replace("//", "/")
    match arguments:
        case [list(pairs)] if name.endswith("OrderedDict"):
            return _mapping(pair for pair in pairs if isinstance(pair, list) and len(pair) == 2)
    for part in ("dictitems", "listitems", "state"):
        if part in fields:
            return fields[part]
    if not arguments:
        return {} if name.lower().endswith("dict") else name
    return arguments[0] if isinstance(arguments, list) and len(arguments) == 1 else arguments


def _numpy_scalar(arguments: Any) -> Any:
    match arguments:
        case [_Label(content={"args": [str(code), *_], "state": [_, str(order), *_]}), _Label(content=str(data))]:
            if re.fullmatch("f[248]|[iu][1248]|b1", code):
                with suppress(ValueError):
                    return np.frombuffer(base64.b64decode(data), (">" if order == ">" else "<") + code).item()
    return "<numpy scalar>"
