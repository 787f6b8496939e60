"""Plain DuckDB SQL, one definition to a file.

`views/` and `macros/` are public. They are built from the definitions of the schema `internal`: `staging/` chooses runs
and points, `summaries/` reduces each curve, `statistics/` compares the runs, and `caveats/` says what to beware of.
`audits/` checks rows before a publish.

Many table macros read `from (select ...) arguments` first. Meeting an argument stops DuckDB from binding the rest of
the body when the macro is created, which takes time for every catalog.

A window of `order by x range current row` holds the same rows as one of `partition by x`. It is used where x differs in
nearly every run, since DuckDB sets memory aside for each of many partitions. A median over such a range is slower.
"""

import re
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

_HERE = Path(__file__).parent


def _texts(*folders: str) -> dict[str, str]:
    return dict(entry for folder in folders for entry in _read(folder))


@cache
def _read(folder: str) -> list[tuple[str, str]]:
    return [(file.stem, file.read_text(encoding="utf-8")) for file in sorted((_HERE / folder).glob("*.sql"))]


def definitions() -> dict[str, str]:
    """Return the SQL of every view and macro by file name."""
    return _texts("staging", "summaries", "statistics", "caveats", "macros", "views")


def public_views() -> list[str]:
    return list(_texts("views"))


def audits() -> dict[str, str]:
    """Return the queries that select offending rows, by name. An empty result passes."""
    return _texts("audits")


def in_dependency_order(texts: dict[str, str]) -> list[str]:
    """Order definitions so that each follows those that it names outside comments and strings."""
    return list(TopologicalSorter(_needs(texts)).static_order())


def needed_for(name: str) -> list[str]:
    """Return the SQL of one definition, after that of all on which it stands."""
    texts = definitions()
    needs, wanted = _needs(texts), [name]
    for known in wanted:
        wanted += set(needs[known]).difference(wanted)
    return [texts[name] for name in in_dependency_order(texts) if name in wanted]


def _needs(texts: dict[str, str]) -> dict[str, list[str]]:
    return {name: sorted(_words(text) & texts.keys() - {name}) for name, text in texts.items()}


@cache
def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", re.sub(r"--.*|'[^']*'", "", text)))
