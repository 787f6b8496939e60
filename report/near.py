"""What a user may have meant by a word that names nothing."""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from runlake.report.words import listed

_SHORT = 3
_WORD_START = re.compile(r"(?<![A-Za-z])[a-z]|[^a-z]")


def near_matches(word: str, known: Iterable[str]) -> list[str]:
    """Return the names that fit best, whatever their case and punctuation: the same, else with the word, else alike."""
    wanted = _bare(word)
    if not wanted:
        return []
    bare = {name: _bare(name) for name in known}
    same = [name for name in bare if wanted in (bare[name], _bare(name.rpartition("/")[2]))]
    if found := same or [name for name in bare if _holds(name, wanted)]:
        return found
    endings = {name: _bare(name.rpartition("/")[2]) for name in bare}
    alike = get_close_matches(wanted, {*bare.values(), *endings.values()}, n=5, cutoff=0.7)
    return list(dict.fromkeys(name for text in alike for name in bare if text in (bare[name], endings[name])))


def offer(word: str, known: Sequence[str]) -> str:
    """Return a sentence with the near matches, else with the known names. It is empty if none is known."""
    if near := near_matches(word, known):
        return f"Did you mean: {listed(near, 10)}"
    return f"There are: {listed(known, 30)}" if known else ""


def _holds(name: str, wanted: str) -> bool:
    """A short text must start a word of the name, or ELO would fit Value Loss."""
    if len(wanted) > _SHORT:
        return wanted in _bare(name)
    return any(_bare(name[start.start() :]).startswith(wanted) for start in _WORD_START.finditer(name))


def _bare(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())
