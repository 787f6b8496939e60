"""What the names of a run's file and folders say of it together. It is asked of every reader's runs."""

import re
from collections.abc import Iterable

from runlake.core import lockstep
from runlake.core.paths import relative
from runlake.transforms.kit.name_parts import (
    NameParts,
    marked_seed,
    read_name,
    without_number,
    without_seed,
    without_time,
)
from runlake.transforms.model.reader import Claim
from runlake.transforms.model.run import Run

_ENDING = re.compile(r"\.[A-Za-z][A-Za-z0-9]{0,6}$")
_TITLE = re.compile(r" \((.*)\)")
"""What follows the file's name where a table holds several runs: `(agent=a, seed=1)`."""
_SEED_COLUMN = re.compile(r"[^=]*seed[^=]*=\d+", re.IGNORECASE)
_COUNTING_COLUMN = re.compile(r"(run|trial|rep)[^=]*=\d+", re.IGNORECASE)
_NUMBERS_ITS_LAUNCHES = ("sb3", "rllib")


class RunNames:
    """A run's names, from its source's own name down to its own."""

    def __init__(self, run: Run, claim: Claim, source: str, framework: str) -> None:
        self._run, self._framework = run, framework
        below = [name for name in relative(claim.location, source).split("/") if name not in (".", "..")]
        everything = [name for name in claim.location.split("/") if name] or ["/"]
        if claim.lone:
            everything[-1] = "events" if "tfevents" in claim.name else _ENDING.sub("", claim.name)
        self._source_at = max(len(everything) - len(below) - 1, 0)
        self._columns: list[str] = []
        own = run.name.removeprefix(f"{everything[-1]}/")
        if run.name.startswith(everything[-1]) and (title := _TITLE.fullmatch(run.name, len(everything[-1]))):
            self._columns = title[1].split(", ")
        elif not f"/{'/'.join(everything)}".endswith(f"/{run.name}") and run.name != claim.name:
            everything.append(own)
        self._path = everything

    @lockstep.step
    def guess_facts(self) -> None:
        """Fill in the algorithm, environment and seed that the files leave open. The nearest name decides."""
        run = self._run
        if self._framework == "ml-agents":  # its environment is the behavior, and only a seed that was set counts
            return
        if run.algorithm and run.environment and run.seed is not None:
            return
        values = [column.partition("=")[2] for column in self._columns]
        names = [*filter(None, ["/".join(values)]), *reversed(self._path[self._source_at :])]
        parts = [read_name(name) for name in names]
        run.infer("algorithm", _algorithm(parts))
        run.infer("environment", _environment(parts))
        run.infer("seed", next((part.seed for part in parts if part.seed is not None), None))
        if self._framework not in _NUMBERS_ITS_LAUNCHES:
            run.infer("seed", next((part.last_number for part in parts[:2] if part.last_number is not None), None))

    def plain_experiment(self) -> str | None:
        """Return the reader's name for the experiment less seeds and times, or the name above if nothing is left."""
        name = self._run.experiment
        if not name:
            return name
        above = self._path[: self._path.index(name)] if name in self._path else []
        return next(filter(None, (self._plain(one) for one in (name, *reversed(above)))), "")

    def add_attributes(self, has_settings: bool, seed_is_guessed: bool, seed_is_ruled: bool) -> None:
        """Say which runs are repeats by name: those of one `experiment`."""
        run = self._run
        is_unity = self._framework == "ml-agents"
        names = [run.name] if is_unity else self._path[self._source_at :]
        seed_in_name = any(marked_seed(name) is not None for name in names)
        if seed_in_name:
            run.add_attribute("name", "seed_in_name", True)
        if is_unity:  # its scenes change unseen, so runs of different times are no repeats
            if seed_in_name or not has_settings:
                run.add_attribute("name", "experiment", without_seed(run.name) or self._experiment(False))
            return
        if seed_in_name or seed_is_guessed or not has_settings or any(map(_SEED_COLUMN.fullmatch, self._columns)):
            unmarked = (seed_is_guessed or seed_is_ruled) and not seed_in_name
            run.add_attribute("name", "experiment", self._experiment(unmarked))

    def _experiment(self, has_unmarked_seed: bool) -> str:
        seed = self._run.seed
        names = list(self._path)
        if has_unmarked_seed and seed is not None:
            for at in reversed(range(self._source_at, len(names))):
                timeless = without_time(names[at])
                if (shorter := without_number(timeless, seed)) != timeless:
                    names[at] = shorter
                    break
        plain = [self._plain(name) for name in names]
        if seed is None:  # then only a name that says what ran makes repeats of runs at different times
            plain = [
                one if _says_what_ran(name) else without_seed(name) for one, name in zip(plain, names, strict=True)
            ]
        start = self._source_at + 1
        while start > 0 and not any(plain[start:]):
            start -= 1
        path = "/".join(filter(None, plain[start:]))
        columns = [column for column in self._columns if not _SEED_COLUMN.fullmatch(column)]
        if seed is not None:
            columns = [self._plain(column) for column in columns if not _COUNTING_COLUMN.fullmatch(column)]
        return f"{path} ({', '.join(columns)})" if columns else path

    def _plain(self, name: str) -> str:
        return without_time(without_seed(name, counted=self._framework == "sb3"))


def _says_what_ran(name: str) -> bool:
    parts = read_name(name)
    return bool(parts.algorithms or parts.environments)


def _algorithm(nearest_first: Iterable[NameParts]) -> str | None:
    """A name that is not understood may be another method's, so the folders above it are not asked."""
    for parts in nearest_first:
        if parts.algorithms or parts.has_unknown_words:
            return parts.algorithms[0] if len(parts.algorithms) == 1 else None
    return None


def _environment(nearest_first: Iterable[NameParts]) -> str | None:
    named = [parts.environments for parts in nearest_first if parts.environments]
    if not named or len(named[0]) > 1:
        return None
    # A folder above may add the version.
    return next((name for name, *more in named if not more and name.startswith(f"{named[0][0]}-v")), named[0][0])
