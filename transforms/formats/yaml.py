"""YAML as plain data. No tag is ever looked up or run.

An OrderedDict becomes a dict, a tuple or set a list, an object its fields, and a class, function or enum member its
name. A numpy scalar becomes its number. Arrays, tensors and binary data become a label such as `<numpy.ndarray>`.
Dates stay text, and `1e-4` is a number.
"""

import base64
import operator
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np
import yaml
from yaml import ScalarNode

from runlake.core import lockstep
from runlake.transforms.formats import limits, text
from runlake.transforms.formats.limits import RefusedError
from runlake.transforms.formats.yaml_trees import NodeTree, NodeTrees
from runlake.transforms.model.files import File

_YAML_START = re.compile(r"^(?:---|%YAML| *(?:[-?] |-$|!|\{|\[(?!.*\][^,\n]*$))|[^#\n][^\n]*?:(?: |$))", re.MULTILINE)
_YAML_SETTING = re.compile(r"""(: |^ *- ) *[^\s'"\[{!]""")
_WHOLE_YAML_LINE = re.compile(r"""(^|\s)(#.*|true|false|null|\.\.\.)$|[]}'"]$""", re.IGNORECASE)
_FEW_VALUES = 1000
"""A document with fewer marks of structure can neither nest deeply enough to crash the parser nor keep it busy."""
_FEW_LETTERS = 1 << 15
"""The tree of a longer text is not worth its memory."""
_COLLECTIONS = (list, dict)
_CORE = "tag:yaml.org,2002:"
_LONG_TEXT = 64
"""So many letters count as one more value, so that aliases cannot multiply a long text either."""
_INTEGER = re.compile(r"[-+]?(0|[1-9](_?[0-9]){0,99}|0x[0-9a-fA-F]{1,99})")
_FLOAT = re.compile(r"[-+]?(([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)")
_NOT_FINITE = {".inf": np.inf, "+.inf": np.inf, "-.inf": -np.inf, ".nan": np.nan}
_WORDS: dict[str, Any] = {"": None, "~": None, "null": None} | _NOT_FINITE | yaml.CSafeLoader.bool_values
_trees = NodeTrees()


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
    with limits.refusals(file):
        try:
            documents = _documents(content[start:])
        except yaml.MarkedYAMLError as error:
            if "nesting" in str(error.problem):
                raise RefusedError("limit", f"has more than the limit of {limits.NESTING} levels of nesting") from error
            line = content.count("\n", 0, start) + (error.problem_mark.line if error.problem_mark else 0) + 1
            if line <= content.rstrip().count("\n") + 1 and "end of stream" not in str(error.problem):
                raise RefusedError("malformed", f"is not valid YAML: {error.problem}", line) from error
            documents = []
        except (yaml.YAMLError, UnicodeError) as error:
            raise RefusedError("malformed", f"is not valid YAML: {str(error).splitlines()[0]}") from error
        if not documents:
            file.report_cut("a YAML document", severity="error")
            return None
        if len(documents) > 1:
            file.report("extra_text", "holds several YAML documents; only the first was read", severity="warning")
        if not isinstance(documents[0], dict | list):
            raise RefusedError("malformed", "holds text, and no YAML mapping or list")
        return documents[0]


@lockstep.step
def _documents(content: str) -> list[Any]:
    is_small = len(content) < _FEW_LETTERS and content.isascii()
    lines = content.split("\n") if is_small else []
    if tree := _trees.take(lines):
        roots = [tree.root]
    else:
        parser = _Parser if sum(map(content.count, "[{-:?,")) < _FEW_VALUES else _WatchedParser
        roots = list(yaml.compose_all(content, parser))
    builder = _Builder()
    documents = [document for document in map(builder.build, roots) if document is not None]
    if is_small and len(roots) == 1:
        _trees.keep(tree or NodeTree(lines, roots[0]))
    return documents


def _finished_yaml(file: File, content: str) -> str:
    """Keep a last setting that only lacks its line end: without it, the run would differ from its repeats."""
    last = content.rpartition("\n")[2].rstrip()
    if _WHOLE_YAML_LINE.search(last):
        return content
    if _YAML_SETTING.search(last) and not last.endswith((text.LOST, ":")):
        text.report_no_line_end(file, content.count("\n") + 1)
        return content
    return text.finished_lines(file, content)


class _Builder:
    """Makes values of nodes. It writes every alias out, and stops at the limits."""

    def __init__(self) -> None:
        self.values = 1

    def build(self, node: Any, above: tuple[yaml.Node, ...] = ()) -> Any:
        if type(node) is ScalarNode:
            self.values += len(node.value) // _LONG_TEXT
            return _scalar(node.tag, node.value) if node.tag or node.style else _unquoted(node.value)
        if node in above:
            return "<cycle>"
        above, is_mapping = (*above, node), type(node) is yaml.MappingNode
        if len(above) > limits.NESTING:
            limits.check(len(above), limits.NESTING, "levels of nesting")
        items = [
            _unquoted(item.value)  # as above, without a call for each of the many plain values
            if type(item) is ScalarNode and not (item.tag or item.style) and len(item.value) < _LONG_TEXT
            else self.build(item, above)
            for item in (chain.from_iterable(node.value) if is_mapping else node.value)
        ]
        self.values += len(items)
        value = _mapping(zip(items[::2], items[1::2], strict=True)) if is_mapping else items
        if self.values > limits.YAML_VALUES:
            limits.check(self.values, limits.YAML_VALUES, "values, with its aliases written out")
        return _tagged(node, value) if node.tag else value


class _Parser(yaml.CSafeLoader):
    """It calls these three for every value. Built-in functions that do nothing cost far less than methods."""

    descend_resolver: Any = operator.is_
    ascend_resolver: Any = tuple
    resolve: Any = "".format  # so a value has a tag only if the file gives it one


class _WatchedParser(_Parser):
    """Stops at the limits while it parses."""

    depth = parsed = 0

    def descend_resolver(self, current_node: Any, current_index: Any) -> None:
        """The parser calls this above each value. It recurses in C, so it must be stopped here."""
        self.parsed += 1
        if self.depth > limits.NESTING or self.parsed > limits.YAML_VALUES:
            limits.check(self.depth, limits.NESTING, "levels of nesting")
            limits.check(self.parsed, limits.YAML_VALUES, "values")
        self.depth += 1

    def ascend_resolver(self) -> None:
        self.depth -= 1


@lru_cache(maxsize=8192)
def _unquoted(value: str) -> Any:
    """YAML 1.1 would read 007 as octal, 12:30 as 750, and 1e-4 as text."""
    word = value.lower()
    if word in _WORDS and value in (word, word.upper(), word.title(), ".NaN"):
        return _WORDS[word]
    if _INTEGER.fullmatch(value):
        return int(value, 0)
    return float(value) if _FLOAT.fullmatch(value) else value


def _scalar(tag: str, value: str) -> Any:
    kind = tag.removeprefix(_CORE).removeprefix("python/")
    if kind.startswith(("name:", "module:")):
        return kind.partition(":")[2]
    if kind in ("int", "long", "float", "bool", "null", "none"):
        plain = _unquoted(value)
        return float(plain) if kind == "float" and isinstance(plain, int) else plain
    return "<binary>" if kind in ("binary", "bytes") else value


def _mapping(pairs: Iterable[Any]) -> dict[Any, Any]:
    mapping = {str(key) if isinstance(key, _COLLECTIONS) else key: value for key, value in pairs}
    if "<<" not in mapping:
        return mapping
    bases = mapping.pop("<<")
    for base in bases if isinstance(bases, list) else [bases]:
        if isinstance(base, dict):
            mapping = base | mapping
    return mapping


def _tagged(node: yaml.Node, value: list[Any] | dict[Any, Any]) -> Any:
    tag = node.tag.removeprefix(_CORE)
    if tag == "set":
        return list(value)
    if tag == "omap":
        return _mapping([item for pair in value if isinstance(pair, dict) for item in pair.items()])
    if not tag.startswith(("python/object/apply:", "python/object/new:")):
        return value
    name = tag.partition(":")[2]
    fields = value if isinstance(value, dict) else {"args": value}
    arguments = fields.get("args")
    if name.endswith("multiarray.scalar"):
        return _numpy_scalar(node)
    if name.startswith(("numpy.", "torch.", "jax.", "tensorflow.")) and name != "torch.device":
        return "<numpy.ndarray>" if name.endswith("._reconstruct") else f"<{name}>"
    if name.startswith("pathlib.") and isinstance(arguments, list):
        return "/".join(map(str, arguments)).replace("//", "/")
    match arguments:
        case [list(pairs)] if name.endswith("OrderedDict"):
            return _mapping([pair for pair in pairs if isinstance(pair, list) and len(pair) == 2])
    for part in ("dictitems", "listitems", "state"):
        if part in fields:
            return fields[part]
    if not arguments:
        return {} if name.lower().endswith("dict") else name
    return arguments[0] if isinstance(arguments, list) and len(arguments) == 1 else arguments


def _numpy_scalar(node: yaml.Node) -> Any:
    """Its arguments are a dtype, with a code such as f8 and a byte order, and the number's bytes."""
    with suppress(ValueError, TypeError, LookupError, AttributeError):
        dtype, data = node.value
        fields = {key.value: item.value for key, item in dtype.value}
        code = fields["state"][1].value + fields["args"][0].value
        if re.fullmatch("[<>|=](f[248]|[iu][1248]|b1)", code):
            return np.frombuffer(base64.b64decode(data.value), code).item()
    return "<numpy scalar>"
