"""The settings that Hydra saves in a job's folder. They describe any log in or below it, and alone they are no run."""

import re
from collections.abc import Mapping, Sequence

from runlake.core.paths import relative, upwards
from runlake.transforms.kit.own_settings import add_own_settings, experiment_words, names_a_seed, take_facts
from runlake.transforms.kit.references import resolve_references
from runlake.transforms.kit.settings import read_settings
from runlake.transforms.kit.tracker_tags import drop_personal
from runlake.transforms.model.files import File
from runlake.transforms.model.reader import Claim, Reader
from runlake.transforms.model.run import Run

HYDRA_SETTINGS = ".hydra/config.yaml"
"""The path from the job's folder. A reader whose trainer always uses Hydra names it as its own SettingsFile."""

_NOT_GIVEN = re.compile(r"\?\?\?|.*\$\{.*", re.DOTALL)
"""A value that was left to be filled in, or that only a resolver could give."""


def in_job(claim: Claim, jobs: Mapping[str, File]) -> str | None:
    """Return the nearest job at or above a claim, unless its reader has taken that job's settings itself."""
    job = next((place for place in upwards(claim.location) if place in jobs), None) if jobs else None
    return None if job is None or any(file.location == jobs[job].location for file in claim.files) else job


def add_hydra_file(claims: Sequence[Claim], job: str, settings: File) -> None:
    """Add a job's settings to all the claims that one reader has in it.

    Hydra overwrites the file at each launch into a folder. So where a reader finds runs of several experiments there,
    it is given to none of them.
    """
    if len({experiment_words(_path_in_job(claim, job)) for claim in claims}) == 1:
        for claim in claims:
            claim.hydra_file = settings.location
            claim.files = [*claim.files, settings]
            claim.shared |= {settings.location}


def read_with_hydra(reader: Reader, claim: Claim) -> list[Run]:
    """Have a claim read by its reader, which does not see Hydra's file, and then add the settings in that."""
    files, shared = claim.files, claim.shared
    file = next((file for file in files if file.location == claim.hydra_file), None) if claim.hydra_file else None
    if file is None:
        return list(reader.read(claim))
    claim.files, claim.shared = [other for other in files if other is not file], shared - {file.location}
    try:
        runs = list(reader.read(claim))
    finally:
        claim.files, claim.shared = files, shared
    if len(runs) == 1:  # one file of settings cannot describe the several runs of a table
        job = file.location[: -len(HYDRA_SETTINGS) - 1]
        _add_settings(runs[0], file, with_seed=not names_a_seed(_path_in_job(claim, job)))
    return runs


def _add_settings(run: Run, file: File, with_seed: bool) -> None:
    """What the run's own files state goes before Hydra's, and Hydra's before a guess."""
    job = Run(run.name)
    add_own_settings(job, read_settings(file))
    drop_personal(job)
    resolve_references(job)
    # The facts are taken again, now that references stand for their values.
    stated = Run(run.name, settings={k: s for k, s in job.settings.items() if not _NOT_GIVEN.fullmatch(s.value or "")})
    take_facts(stated, with_seed)
    run.settings = job.settings | run.settings
    for name in ("algorithm", "environment", "seed"):
        if getattr(stated, name) is not None and (getattr(run, name) is None or name in run.inferred):
            setattr(run, name, getattr(stated, name))
            run.inferred.discard(name)


def _path_in_job(claim: Claim, job: str) -> str:
    path = relative(claim.location, job)
    return path.rpartition(".")[0] if claim.lone else path
