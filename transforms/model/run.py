"""What a reader returns: one run's facts and rows."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import polars as pl

from runlake.core import lockstep
from runlake.transforms.model.files import File
from runlake.transforms.model.settings import Setting, as_text, flatten

Constant = str | int | float | bool | None


class Rows(NamedTuple):
    """Some of a table's columns as a frame, and others that have one value in all its rows.

    Times are seconds since the epoch. A column left out gets its declared default. Constants are filled in once
    for a whole batch of runs, which costs far less than a `with_columns` for each run.
    """

    frame: pl.DataFrame
    constants: Mapping[str, Constant]


class Segment(NamedTuple):
    """Some `metrics` rows from a file too large to hold at once. They are stored as a file of their own."""

    key: str
    """Equal keys mean equal rows: the stored file is then kept, and `load` is not called. A copy has the same key."""
    size: int
    load: Callable[[], Rows]


class Pause(NamedTuple):
    """The time from the end of one launch to the start of the next, in seconds."""

    began: float
    ended: float


class StepScale(NamedTuple):
    """A step of this unit lies at (step + offset) * size environment steps."""

    unit: str
    size: int
    offset: int = 0


@dataclass(slots=True)
class Checkpoint:
    """A row of `checkpoints`. `path` is relative to the run's folder, and `created_at` is in epoch seconds."""

    step: int | None = None
    step_unit: str | None = None
    env_step: int | None = None
    env_step_estimated: bool = False
    reward: float | None = None
    reward_kind: str | None = None
    is_final: bool = False
    created_at: float | None = None
    path: str | None = None
    logged_path: str | None = None
    other_paths: list[str] = field(default_factory=list)
    file_exists: bool | None = None
    superseded: bool = False


@dataclass(slots=True)
class Run:
    """One policy's training or test. Fields are columns of `runs` unless described; times are epoch seconds."""

    name: str
    framework_version: str | None = None
    behavior: str | None = None
    algorithm: str | None = None
    environment: str | None = None
    seed: int | None = None
    mode: str = "train"
    status: str = "unknown"
    """finished, stopped or unknown, by the files alone. The ingest works out running and empty."""
    started_at: float | None = None
    ended_at: float | None = None
    duration_seconds: float | None = None
    total_steps: int | None = None
    """Left out, it is the highest `env_step` of the run's episodes."""
    total_steps_estimated: bool = False
    step_budget: int | None = None
    episode_cap: int | None = None
    reward_tag: str | None = None
    """The tag of the mean training reward in `metrics`. Episodes, if there are any, take its place."""
    inferred: set[str] = field(default_factory=set)

    marks: list[str] = field(default_factory=list)
    """The start fingerprints, which tell this training from another in the same folder: for each kind of result
    file, something that is fixed once the file is begun, such as its first timestamp or first row. The first goes
    into `run_id`, so it must outlast appending, resuming, moving and saving the file another way. When the one that
    came first before is no longer among them, a new training has overwritten the folder."""
    latest_possible_end: float | None = None
    """For logs with no time zone: the latest that their last time can mean. It tells a copy from a live run."""
    experiment: str | None = None
    """The experiment's name. It counts as a setting when the files name no algorithm or no environment."""
    parent: str | None = None
    """The name of the sibling folder whose weights this run loaded."""
    may_continue_another: bool = True
    """False for a trainer that always resumes in its own folder, so that a late first step points to no other run."""
    unused: bool = False
    """Whether its log was opened and nothing was ever written to it. It is then a run only while it is running."""
    own_files: list[File] = field(default_factory=list)
    """Where a claim has several runs: the files whose problems concern this one alone."""
    own_lines: list[int] = field(default_factory=list)
    """Where one file has several runs: the lines whose problems concern this one. Any other problem is the file's."""

    settings: dict[str, Setting] = field(default_factory=dict)
    attributes: dict[tuple[str, str], str | None] = field(default_factory=dict)
    checkpoints: list[Checkpoint] = field(default_factory=list)
    episodes: list[Rows] = field(default_factory=list)
    evaluations: list[Rows] = field(default_factory=list)
    metrics: list[Rows] = field(default_factory=list)
    slabs: list[Segment] = field(default_factory=list)
    """The `metrics` of very large files, in segments."""
    pauses: list[Pause] = field(default_factory=list)
    """Earliest first. The ingest takes them out of `duration_seconds` and `elapsed_seconds`."""
    trained: tuple[int, int] | None = None
    """The steps from and to which it trained, in the unit of `reward_tag`, where the log shows them better than the
    curve does. It is then a resume exactly if the first is above 0."""
    action_repeat: int | None = None
    step_scale: StepScale | None = None
    """It gives the views an `env_step` for the metrics of its unit. An estimate is "step_size" in `inferred`."""
    is_tracker_copy: bool = False
    """Whether an experiment tracker wrote it. If the trainer's own log of that launch is there too, that one counts."""
    copied_from: list[str] = field(default_factory=list)
    """The names of the event files that the tracker copied."""
    end_is_recorded: bool = False
    """Whether its files say how it ended. It then keeps its status, even if it logged no result."""

    @lockstep.step
    def add_settings(
        self,
        values: Mapping[Any, Any],
        prefix: str = "",
        incidental: Callable[[str], bool] | None = None,
        auxiliary: Collection[str] = (),
    ) -> None:
        """Add nested settings under dotted keys. A later value of a key replaces an earlier one.

        `incidental` is given each dotted key, and names those that do not tell true repeats apart, beyond the
        ones that all trainers share. `auxiliary` names, in lower case, the sections that do not describe the policy's
        training: a learning rate in one of them gets no shared name.
        """
        self.settings.update(flatten(values, prefix, incidental, auxiliary))

    def overrule(self, essential: Iterable[str] = (), parameters: Iterable[tuple[str, str | None]] = ()) -> None:
        """Correct settings that the word lists of all trainers misread in this one. Keys are whole and dotted.

        The `essential` keys do tell runs apart. `parameters` pairs a key with its shared name, or with None.
        """
        for key in essential:
            if key in self.settings:
                self.settings[key] = self.settings[key]._replace(incidental=False)
        for key, parameter in parameters:
            if key in self.settings:
                self.settings[key] = self.settings[key]._replace(parameter=parameter)

    def add_attribute(self, kind: str, key: str, value: Any) -> None:
        self.attributes[kind, key] = as_text(value)

    def add_episodes(self, frame: pl.DataFrame, **constants: Constant) -> None:
        """Add episodes in the order in which they ended. `phase` defaults to the run's mode."""
        if frame.height:
            self.episodes.append(Rows(frame, constants))

    def add_evaluations(self, frame: pl.DataFrame, **constants: Constant) -> None:
        """Add evaluation rounds. Where `step_unit` is env_step, `env_step` defaults to `step`; so for checkpoints."""
        if frame.height:
            self.evaluations.append(Rows(frame, constants))

    def add_metrics(self, frame: pl.DataFrame, **constants: Constant) -> None:
        """Add scalars in the order in which they were written."""
        if frame.height:
            self.metrics.append(Rows(frame, constants))

    def infer(self, column: str, value: str | int | None) -> None:
        """Fill a column that the files left open with a value taken from a folder's name."""
        if value is not None and getattr(self, column) is None:
            setattr(self, column, value)
            self.inferred.add(column)
