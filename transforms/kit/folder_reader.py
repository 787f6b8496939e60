"""A reader for the usual layout: a folder with a log of scalars, settings files and named checkpoints."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from runlake.transforms.kit.checkpoints import find_checkpoints, relative_path
from runlake.transforms.kit.logs import Log, LogFiles
from runlake.transforms.kit.references import resolve_references
from runlake.transforms.kit.results import add_results
from runlake.transforms.kit.settings import read_settings, setting_count, setting_text
from runlake.transforms.kit.status import status_from
from runlake.transforms.kit.tags import Tags
from runlake.transforms.model.files import File, Folder
from runlake.transforms.model.reader import Claim, Head, Reader
from runlake.transforms.model.run import Run

LogT = TypeVar("LogT", bound=Log)

_UNITS = ("env_step", "update", "episode", "iteration", "epoch", "second", "batch_step")


@dataclass(frozen=True)
class SettingsFile:
    """A JSON or YAML file of settings."""

    path: str
    """The path from the run's folder."""
    prefix: str = ""
    """The section that its keys go into, where a run has several files."""


@dataclass(frozen=True)
class FactKeys:
    """For each of these fields of Run, the keys of the settings that may hold it. The first that does counts."""

    algorithm: Sequence[str] = ()
    environment: Sequence[str] = ()
    experiment: Sequence[str] = ()
    seed: Sequence[str] = ()
    step_budget: Sequence[str] = ()
    episode_cap: Sequence[str] = ()

    def add_to(self, run: Run) -> None:
        run.algorithm = setting_text(run, *self.algorithm)
        run.environment = setting_text(run, *self.environment)
        run.experiment = setting_text(run, *self.experiment)
        run.seed = setting_count(run, *self.seed)
        run.step_budget = setting_count(run, *self.step_budget)
        run.episode_cap = setting_count(run, *self.episode_cap)


class FolderReader(Reader, Generic[LogT]):
    """A reader that declares what is particular to its trainer, and adds the rest in `complete`."""

    log: LogFiles[LogT]
    """EventFiles, JsonLines, TableFile, or a class of the reader's own with the same methods."""
    tags: Tags = Tags()
    settings_files: Sequence[SettingsFile] = ()
    incidental: str = ""
    """A regular expression for the whole dotted keys that do not tell true repeats apart."""
    auxiliary: Collection[str] = ()
    """As in `Run.add_settings`."""
    essential: Collection[str] = ()
    parameters: Collection[tuple[str, str | None]] = ()
    """Both as in `Run.overrule`."""
    references: bool = False
    """Whether its settings refer to each other as `${a.b}`, with keys that are in no `SettingsFile.prefix`."""
    facts: FactKeys = FactKeys()
    checkpoint_unit: str | None = None
    """What the number in a checkpoint's name counts."""
    checkpoints: str = ""
    """A regular expression for whole paths from the run's folder, in any letter case. Its group is the step."""
    other_files: str = ""
    """Likewise, further files of the run, such as a second log. `complete` finds them in `claim.folder`, and no other
    reader makes a run of them."""

    def __init__(self) -> None:
        """Refuse the slips in a declaration that would otherwise just find nothing."""
        for name in ("incidental", "checkpoints", "other_files"):
            if not isinstance(getattr(self, name), str):
                raise TypeError(f"{name} must be one regular expression")
        lists = {f"facts.{name}": keys for name, keys in vars(self.facts).items()}
        lists |= {"log.step": getattr(self.log, "step", ()), "tags.mean_reward": self.tags.mean_reward}
        if texts := [name for name, keys in lists.items() if isinstance(keys, str)]:
            raise TypeError(f"{texts[0]} must be a list of names")
        if unknown := {*self.tags.step_units.values(), self.checkpoint_unit} - {*_UNITS, None}:
            raise ValueError(f"{unknown.pop()!r} is no step unit: use one of {', '.join(_UNITS)}")

    def complete(self, run: Run, log: LogT, claim: Claim) -> None:
        """Add or correct what the declarations cannot say. The kit has done all its work by now."""

    def settings_of(self, claim: Claim, log: LogT) -> dict[Any, Any]:
        """Return the run's nested settings. Override it where the log holds them."""
        settings: dict[Any, Any] = {}
        for file in self.settings_files:
            if values := read_settings(claim.folder.file(file.path)):
                settings |= {file.prefix: values} if file.prefix else values
        return settings

    def tags_of(self, run: Run, log: LogT) -> Tags:
        """Return what the tags mean in a run that has its settings. Override it where that differs between runs."""
        return self.tags

    def log_files(self, folder: Folder) -> list[File]:
        """Return the log's files if the folder is a run. One that is recognised vouches for the others."""
        files = self.log.files_in(folder)
        return files if any(file.kind == self.log_kind for file in files) else []

    def read_log(self, claim: Claim, files: list[File]) -> LogT:
        """Read what `log_files` gave, or a lone file."""
        return self.log.read(claim, files, self.tags)

    @property
    def log_kind(self) -> str:
        """The `File.kind` of its log."""
        return f"{self.name}/{self.log.kind}"

    def recognise(self, head: Head) -> str | None:
        return self.log_kind if self.log.recognise(head) else None

    def claim(self, folder: Folder) -> Iterable[Claim]:
        if files := self.log_files(folder):
            files = [*files, *self._beside_log(folder)]
            yield Claim(folder.location, files)
        # A log that was renamed, or taken from its folder, is a run of its own.
        kind, taken = self.log_kind, set(files)
        for file in folder.files.values():
            if file not in taken and file.kind == kind:
                yield Claim(file.location, [file])

    def read(self, claim: Claim) -> Iterable[Run]:
        others = set(self._beside_log(claim.folder))
        log = self.read_log(claim, [file for file in claim.files if file not in others])
        run = Run(claim.name, marks=log.start_fingerprints)
        run.started_at, run.ended_at, run.duration_seconds = log.started_at, log.ended_at, log.duration_seconds
        run.add_settings(self.settings_of(claim, log), incidental=self._is_incidental, auxiliary=self.auxiliary)
        run.overrule(self.essential, self.parameters)
        if self.references:
            resolve_references(run)
        self.facts.add_to(run)
        saves = re.compile(self.checkpoints, re.IGNORECASE)
        run.checkpoints = find_checkpoints(others, claim.location, saves, self.checkpoint_unit)
        add_results(run, log, self.tags_of(run, log))
        run.status = status_from(run.total_steps, run.step_budget)
        self.complete(run, log, claim)
        return [run]

    def _is_incidental(self, key: str) -> bool:
        return key in self.facts.seed or bool(self.incidental and re.fullmatch(self.incidental, key))

    def _beside_log(self, folder: Folder) -> list[File]:
        """Return a run's settings files, checkpoints and other files."""
        files = list(filter(None, (folder.file(file.path) for file in self.settings_files)))
        for pattern in filter(None, (self.checkpoints, self.other_files)):
            matches = re.compile(pattern, re.IGNORECASE).fullmatch
            files += [file for file in folder.walk() if matches(relative_path(file, folder.location))]
        # An event file's name ends with a host's, and that can end in .pt.
        logs = set(self.log.files_in(folder))
        return [file for file in files if file not in logs]
