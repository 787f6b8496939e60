"""Signs that two runs may belong together. Only runs whose signs meet are ever compared."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

from runlake.flows.history.records import RunRecord

Key = tuple[object, ...]


class Sign(NamedTuple):
    """One that a run asks for meets those with the same key that others offer."""

    key: Key
    kind: Key | None = None
    """Signs of one kind do not meet. So the runs of a sweep, which share a minute or a folder, are not all paired."""


class Signs(NamedTuple):
    offered: list[Sign]
    asked: list[Sign]


class Offers:
    """Runs by the signs that they offer. Two with different seeds do not meet, and None stands for any seed."""

    def __init__(self) -> None:
        self._runs: dict[Key, dict[Key | None, dict[Hashable, list[RunRecord]]]] = {}

    def add(self, record: RunRecord, signs: Iterable[Sign], seed: Hashable) -> None:
        for key, kind in signs:
            self._runs.setdefault(key, {}).setdefault(kind, {}).setdefault(seed, []).append(record)

    def meeting(self, signs: Iterable[Sign], seed: Hashable) -> list[RunRecord]:
        found = {}
        for key, own_kind in signs:
            for kind, by_seed in self._runs.get(key, {}).items():
                if kind is None or kind != own_kind:
                    seeds = by_seed if seed is None else (seed, None)
                    found.update({record.run_id: record for one in seeds for record in by_seed.get(one, ())})
        return list(found.values())
