"""Each method's colour. It depends on the whole warehouse only, so no filter, score or kind of figure changes it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from runlake.warehouse.catalog import Connection, literal

PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#882255", "#785ef0", "#ddcc77")
"""Seven of Okabe and Ito's colours, and three more that colour-blind readers can tell from them as easily."""


class _Method(NamedTuple):
    name: str
    algorithms: list[str | None]
    environments: list[str | None]


def method_colors(connection: Connection, group_by: str, palette: Sequence[str] = PALETTE) -> dict[str, str]:
    """Return the colour of every method. Those of one environment differ, as far as the palette reaches.

    A method that is all of an algorithm has one colour however the runs are grouped.
    """
    algorithms = _oldest_first(connection, "algorithm")
    colors = _fill(algorithms, {}, palette)
    if group_by == "algorithm":
        return colors
    methods = _oldest_first(connection, group_by)
    of_algorithm = {tuple(one.algorithms): colors[one.name] for one in algorithms}
    sizes = Counter(tuple(method.algorithms) for method in methods)
    for method in methods:
        algorithm = tuple(method.algorithms)
        if group_by != "run" and sizes[algorithm] == 1 and algorithm in of_algorithm:
            colors.setdefault(method.name, of_algorithm[algorithm])
    return _fill(methods, {one.name: colors[one.name] for one in methods if one.name in colors}, palette)


def oldest_methods_first(connection: Connection, group_by: str) -> list[str]:
    return [method.name for method in _oldest_first(connection, group_by)]


def _oldest_first(connection: Connection, group_by: str) -> list[_Method]:
    """In this order, a method that is trained later takes no colour from an earlier one."""
    query = f"""
        select m.method, list(distinct m.algorithm order by m.algorithm), list(distinct m.environment)
        from internal.run_groups({literal(group_by)}, null) g
        join runs r on r.run_id = g.member.run_id
        join internal.methods({literal(group_by)}) m
            on m.group_name = g.group_name
            and m.environment is not distinct from g.member.environment
            and m.algorithm is not distinct from g.member.algorithm
        group by m.method
        order by min(r.started_at) nulls last, m.method
    """
    return [_Method(*row) for row in connection.execute(query).fetchall()]


def _fill(methods: Sequence[_Method], settled: dict[str, str], palette: Sequence[str]) -> dict[str, str]:
    """Give each method that has none the colour least used in its environments, and of those, least used anywhere."""
    colors = {}
    anywhere: Counter[str] = Counter()
    within: defaultdict[str | None, Counter[str]] = defaultdict(Counter)
    for method in sorted(methods, key=lambda method: method.name not in settled):
        uses = {color: (sum(within[one][color] for one in method.environments), anywhere[color]) for color in palette}
        color = colors[method.name] = settled.get(method.name) or min(uses, key=uses.__getitem__)
        anywhere[color] += 1
        for environment in method.environments:
            within[environment][color] += 1
    return colors
