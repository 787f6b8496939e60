"""YAML as plain data, built straight from libyaml's events. No tag is ever looked up or run.

An OrderedDict becomes a dict, a tuple or set a list, an object its fields, and a class, function or enum member its
name. A numpy scalar becomes its number. Arrays, tensors and binary data become a label such as `<numpy.ndarray>`.
Dates stay text, and `1e-4` is a number.
"""

import base64
import math
import re
import struct
from functools import lru_cache
from typing import Any

import yaml

from runlake.transforms.formats import limits

_Parser: Any = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_CORE = "tag:yaml.org,2002:"
_WORDS: dict[str, Any] = {
    spelling: value
    for value, words in (
        (None, ("", "~", "null")),
        (True, ("true", "yes", "on")),
        (False, ("false", "no", "off")),
        (math.inf, (".inf", "+.inf")),
        (-math.inf, ("-.inf",)),
        (math.nan, (".nan",)),
    )
    for word in words
    for spelling in (word, word.upper(), word.title(), word.replace("nan", "NaN"))
}
_INTEGER = re.compile(r"[-+]?(0|[1-9](_?[0-9]){0,99}|0x[0-9a-fA-F]{1,99})")
_FLOAT = re.compile(r"[-+]?(([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)")
_NUMPY_CODES = {"f8": "d", "f4": "f", "f2": "e", "i8": "q", "i4": "i", "i2": "h", "i1": "b", "b1": "?"}
_NUMPY_CODES |= {"u8": "Q", "u4": "I", "u2": "H", "u1": "B"}


class _Label(str):
    """Stands for something that is no plain data, and keeps what a numpy scalar around it needs."""

    content: Any


def load_yaml(text: str) -> list[Any]:
    """Return the documents of a YAML text. Raises yaml.YAMLError or LimitError."""
    next_event = _Parser(text).get_event
    anchors: dict[str, tuple[Any, int, int]] = {}
    enclosing: list[tuple[list[Any], Any, int, int]] = []
    items: list[Any] = []
    count = deepest = 0
    while (event := next_event()) is not None:
        kind = type(event)
        if kind is yaml.ScalarEvent:
            value = event.value
            size = 1 + len(value) // 64  # so that aliases cannot multiply a long text either
            if event.tag is not None:
                value = _tagged_scalar(event.tag.removeprefix(_CORE), value)
            elif not event.style:
                value = _plain_scalar(value) if len(value) < 200 else value
            if event.anchor is not None:
                anchors[event.anchor] = value, size, 0
            items.append(value)
            count += size
        elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
            enclosing.append((items, event, count, deepest))
            items, deepest = [], len(enclosing)
            count += 1
            if event.anchor is not None:
                anchors[event.anchor] = "<cycle>", 1, 0
        elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            value = _mapping(items) if kind is yaml.MappingEndEvent else items
            items, start, count_before, deepest_before = enclosing.pop()
            if start.tag is not None:
                value = _tagged_collection(start.tag.removeprefix(_CORE), value)
            if start.anchor is not None:
                anchors[start.anchor] = value, count - count_before, deepest - len(enclosing)
            deepest = max(deepest, deepest_before)
            items.append(value)
        elif kind is yaml.AliasEvent:
            if event.anchor not in anchors:
                raise yaml.MarkedYAMLError(problem="found an undefined alias", problem_mark=event.start_mark)
            value, size, depth = anchors[event.anchor]
            items.append(value)
            count += size
            deepest = max(deepest, len(enclosing) + depth)
        if count > limits.YAML_VALUES or deepest > limits.NESTING:
            limits.check(count, limits.YAML_VALUES, "values, with its aliases written out")
            limits.check(deepest, limits.NESTING, "levels of nesting")
    return items


@lru_cache(maxsize=8192)
def _plain_scalar(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if _INTEGER.fullmatch(text):
        return int(text, 0)
    return float(text) if _FLOAT.fullmatch(text) else text


def _mapping(items: list[Any]) -> dict[Any, Any]:
    keys = [str(key) if isinstance(key, list | dict) else key for key in items[::2]]
    mapping = dict(zip(keys, items[1::2], strict=False))
    if "<<" not in mapping:
        return mapping
    merged: dict[Any, Any] = {}
    bases = mapping.pop("<<")
    for base in reversed(bases) if isinstance(bases, list) else [bases]:
        if isinstance(base, dict):
            merged |= base
    return merged | mapping


def _label(name: str, content: Any) -> _Label:
    label = _Label(f"<{name}>")
    label.content = content
    return label


def _tagged_scalar(tag: str, text: str) -> Any:
    if tag.startswith(("python/name:", "python/module:")):
        return tag.partition(":")[2]
    if tag in ("binary", "python/bytes"):
        return _label("binary", text)
    if tag.removeprefix("python/") in ("int", "long", "float", "bool", "null", "none") and len(text) < 200:
        value = _plain_scalar(text)
        return float(value) if tag.endswith("float") and isinstance(value, int) else value
    return text


def _tagged_collection(tag: str, value: list[Any] | dict[Any, Any]) -> Any:
    if tag == "set":
        return list(value)
    if tag == "omap":
        return _mapping([part for pair in value if isinstance(pair, dict) for item in pair.items() for part in item])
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
            return _mapping([part for pair in pairs if isinstance(pair, list) and len(pair) == 2 for part in pair])
    for part in ("dictitems", "listitems", "state"):
        if part in fields:
            return fields[part]
    if not arguments:
        return {} if name.lower().endswith("dict") else name
    return arguments[0] if isinstance(arguments, list) and len(arguments) == 1 else arguments


def _numpy_scalar(arguments: Any) -> Any:
    match arguments:
        case [_Label(content={"args": [str(code), *_], "state": [_, str(order), *_]}), _Label(content=str(data))]:
            try:
                return struct.unpack((">" if order == ">" else "<") + _NUMPY_CODES[code], base64.b64decode(data))[0]
            except (KeyError, ValueError, struct.error):
                pass
    return "<numpy scalar>"
