"""Sparing the YAML parser the settings files of a sweep, which differ from each other in a few values.

The parser turns a text into a tree of nodes. If the plain word that ends a line gives way to another, only that
node's value changes. So the tree of the last text with as many lines is used again where it can be.
"""

import re
from functools import cached_property

import yaml

_PLAIN_WORD = re.compile(r"-?\w[\w./+-]*", re.ASCII)
"""None of these letters has a meaning to YAML in such a word."""
_MOST_TREES = 32


class NodeTree:
    """The nodes of an ASCII text that holds one document."""

    def __init__(self, lines: list[str], root: yaml.Node) -> None:
        self.lines, self.root = lines, root

    def become(self, lines: list[str]) -> bool:
        """Change into the tree of these lines, if only plain words at their ends differ. Tell whether it has."""
        words = []
        for number in [number for number, line in enumerate(lines) if line != self.lines[number]]:
            node, start = self._last_words.get(number, (None, 0))
            line = lines[number]
            if node is None or line[:start] != self.lines[number][:start] or not _PLAIN_WORD.fullmatch(line, start):
                return False
            words.append((node, line[start:]))
        for node, word in words:
            node.value = word
        self.lines = lines
        return True

    @cached_property
    def _last_words(self) -> dict[int, tuple[yaml.Node, int]]:
        """By the number of a line that ends in a plain word: the word's node, and where it starts."""
        found: dict[int, tuple[yaml.Node, int]] = {}
        nodes, seen = [self.root], {self.root}
        for node in nodes:
            if isinstance(node, yaml.ScalarNode):
                number, start = node.start_mark.line, node.start_mark.column
                if _PLAIN_WORD.fullmatch(node.value) and self.lines[number][start:] == node.value:
                    found[number] = node, start
                continue
            is_mapping = isinstance(node, yaml.MappingNode)
            below = {item for pair in node.value for item in pair} if is_mapping else set(node.value)
            nodes += below - seen  # an alias may lead back up
            seen |= below
        return found


class NodeTrees:
    """The last tree of each number of lines. One that is taken is out until it is kept again, so threads share none."""

    def __init__(self) -> None:
        self._trees: dict[int, NodeTree] = {}

    def take(self, lines: list[str]) -> NodeTree | None:
        """Return the tree of these lines, if a kept one can become it."""
        tree = self._trees.pop(len(lines), None)
        return tree if tree and tree.become(lines) else None

    def keep(self, tree: NodeTree) -> None:
        if len(self._trees) >= _MOST_TREES:
            self._trees.clear()
        self._trees[len(tree.lines)] = tree
