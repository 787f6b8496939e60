"""Every table, declared once. Schemas, key checks, DuckDB comments and the data dictionary all come from here."""

from typing import Literal, NamedTuple

Type = Literal["VARCHAR", "BIGINT", "DOUBLE", "BOOLEAN", "TIMESTAMPTZ", "BIGINT[]", "DOUBLE[]"]
TEXT: Type = "VARCHAR"
INT: Type = "BIGINT"
DOUBLE: Type = "DOUBLE"
BOOL: Type = "BOOLEAN"
TIME: Type = "TIMESTAMPTZ"


class Column(NamedTuple):
    name: str
    type: Type
    description: str
    default: bool | int | str | None = None
    """What a row gets when its reader gives no value."""
    since: int = 1
    """The first format that has it."""


class TableSpec(NamedTuple):
    name: str
    grain: str
    key: tuple[str, ...]
    """The columns that identify a row. Empty where equal rows are real data."""
    columns: tuple[Column, ...]
    caveat: str = ""

    @property
    def about(self) -> str:
        return f"One row is {self.grain}. {self.caveat}".strip()


RUN_ID = Column("run_id", TEXT, "The run. Joins to runs.run_id.")
STEP = Column("step", INT, "The trainer's own counter, as written. step_unit says what it counts.")
STEP_UNIT = Column(
    "step_unit",
    TEXT,
    "What step counts: env_step, update, episode, iteration, epoch, second or batch_step (one step of all parallel "
    "environments). NULL if the files do not say.",
)
ENV_STEP = Column("env_step", INT, "Environment steps taken by then.")
ESTIMATED = Column(
    "env_step_estimated", BOOL, "Whether env_step comes from log order or from sampled or incomplete episodes.", False
)
ELAPSED = Column("elapsed_seconds", DOUBLE, "Wall time since the run started, less the pauses between launches.")
LAUNCH = Column("launch", INT, "Which start of the trainer in this folder wrote the row, from 1.", 1)
SUPERSEDED = Column("superseded", BOOL, "Whether another launch replaces the row. No view uses such rows.", False)
KEPT_FROM = Column(
    "kept_from",
    TEXT,
    "NULL while the run's files give the row. Else the lost files that gave it, as a JSON list.",
    since=2,
)
SOURCE = Column("source", TEXT, "The ingested folder or URL.")

RUNS = TableSpec(
    "runs",
    "one policy's training or test; in ML-Agents, one behavior of a run folder",
    ("run_id",),
    (
        Column("run_id", TEXT, "Lower-case hash of the run's location, behavior and start. The same in any warehouse."),
        Column("name", TEXT, "The run's name, usually its folder's. Not unique."),
        SOURCE,
        Column("path", TEXT, "The run's folder, or its lone file, relative to source."),
        Column("framework", TEXT, "The trainer or file format, such as ml-agents, joyrl or sb3."),
        Column("framework_version", TEXT, "The trainer's version."),
        Column("behavior", TEXT, "The ML-Agents behavior."),
        Column("algorithm", TEXT, "The algorithm, in one spelling across trainers."),
        Column("environment", TEXT, "The environment. In ML-Agents, the behavior's name."),
        Column("seed", INT, "NULL when it was random or not recorded."),
        Column("mode", TEXT, "train, test or collect.", "train"),
        Column("status", TEXT, "finished, stopped, running, empty or unknown."),
        Column("config_id", TEXT, "Hash of the settings that are not incidental. Equal for true repeats."),
        Column("started_at", TIME, "When the run started. NULL if its logs have no time zone and no rule gives one."),
        Column("ended_at", TIME, "When the run last logged. NULL while it is running."),
        Column("duration_seconds", DOUBLE, "The trainer's own total time, else first to last record, less pauses."),
        Column("total_steps", INT, "Environment steps taken."),
        Column("total_steps_estimated", BOOL, "Whether total_steps comes from sampled or incomplete episodes.", False),
        Column("step_budget", INT, "Environment steps that the run was set to take."),
        Column("episode_cap", INT, "The configured limit on an episode's length."),
        Column("reward_tag", TEXT, "The tag in metrics that gives the reward curve, where episodes do not."),
        Column("parent_run_id", TEXT, "The run whose weights this one loaded, if it is in the warehouse."),
        Column("duplicate_of", TEXT, "For a copied or moved run, the run that counts in its place."),
        Column("source_state", TEXT, "present, missing (gone from disk) or overwritten (by a new training)."),
        Column("inferred", TEXT, "What was guessed from names, such as algorithm or step_unit, separated by commas."),
        Column("ingest_id", TEXT, "The ingest that last read the run. Joins to ingests.ingest_id."),
        Column(
            "part_of", TEXT, "For another log of one training, or an earlier stretch: the run that counts.", since=2
        ),
        Column("continued_at", INT, "For an earlier stretch of a training, the step where the next begins.", since=2),
        Column("action_repeat", INT, "Environment steps in one decision. Above 1, the run counts frames.", since=2),
        Column("step_size", INT, "Environment steps in one step of step_size_unit.", since=2),
        Column("step_size_unit", TEXT, "The step_unit that step_size converts, such as iteration.", since=2),
        Column("step_offset", INT, "0 or 1. In that unit, env_step is (step + step_offset) * step_size.", since=2),
    ),
    "Empty and broken runs are listed too.",
)

CHECKPOINTS = TableSpec(
    "checkpoints",
    "one saved model; a final copy of the same step is the same row",
    (),
    (
        RUN_ID,
        STEP,
        STEP_UNIT,
        ENV_STEP,
        ESTIMATED,
        Column("reward", DOUBLE, "The score that the trainer logged for the model."),
        Column("reward_kind", TEXT, "evaluation, or mean (of the training episodes just before the save)."),
        Column("is_final", BOOL, "Whether the trainer saved it on exit. That does not mean the run finished.", False),
        Column("created_at", TIME, "When it was saved."),
        Column("path", TEXT, "The model's file, relative to runs.source. For a lone log, the path that it names."),
        Column("logged_path", TEXT, "The model's file as the trainer wrote it down."),
        Column("other_paths", TEXT, "The other files of this save, as a JSON list."),
        Column("file_exists", BOOL, "Whether the file was there when the run was last read. NULL for a lone log."),
        Column("superseded", BOOL, "Whether it belongs to a launch that another replaces. No view uses it.", False),
        Column("remembered", BOOL, "Whether only the warehouse still knows it: the trainer has pruned it.", False),
        Column("bytes", INT, "The size of the file at path. NULL if it is not there.", since=2),
    ),
    "The best checkpoint is only the best of those that were listed or on disk at some ingest.",
)

CONFIGS = TableSpec(
    "configs",
    "one setting of a run",
    ("run_id", "key"),
    (
        RUN_ID,
        Column("key", TEXT, "The setting's dotted name, in the trainer's spelling."),
        Column("parameter", TEXT, "The name shared across trainers, such as learning_rate for lr."),
        Column("value", TEXT, "The value as text: true or false for a boolean, JSON for a list, NULL for null."),
        Column("value_number", DOUBLE, "The value, if it is a number."),
        Column("value_type", TEXT, "null, bool, int, float, text, list or map."),
        Column("incidental", BOOL, "Whether config_id leaves it out: a seed, path, name, time, device or flag.", False),
        KEPT_FROM,
    ),
    "A setting that is null has a row. One that is absent has none.",
)

EPISODES = TableSpec(
    "episodes",
    "one finished episode, never a mean",
    ("run_id", "phase", "episode"),
    (
        RUN_ID,
        Column("phase", TEXT, "train, test or collect."),
        Column("episode", INT, "Position in the run and phase, from 1. Superseded episodes are numbered last."),
        Column("logged_episode", INT, "The trainer's own index, which may repeat or skip."),
        Column("worker", INT, "The parallel worker or environment that played it."),
        Column("reward", DOUBLE, "Reward summed over the episode. NULL for a vector reward: see metrics."),
        Column("length", INT, "Steps in the episode."),
        ENV_STEP,
        ESTIMATED,
        Column("ended_at", TIME, "When it ended."),
        ELAPSED,
        LAUNCH,
        SUPERSEDED,
        KEPT_FROM,
    ),
    "Has no rows for runs that logged only means, such as all ML-Agents runs.",
)

EVALUATIONS = TableSpec(
    "evaluations",
    "one evaluation round",
    (),
    (
        RUN_ID,
        STEP,
        STEP_UNIT,
        ENV_STEP,
        ESTIMATED,
        Column("reward", DOUBLE, "Mean reward of the round's episodes."),
        Column("reward_std", DOUBLE, "Their population standard deviation."),
        Column("episode_count", INT, "Episodes in the round."),
        Column("best_only", BOOL, "Whether it was logged only because it set a record. These make no curve.", False),
        Column("logged_at", TIME, "When it was logged."),
        ELAPSED,
        LAUNCH,
        SUPERSEDED,
        KEPT_FROM,
    ),
)

METRICS = TableSpec(
    "metrics",
    "one logged scalar, as written",
    (),
    (
        RUN_ID,
        Column("tag", TEXT, "The scalar's name, in the trainer's spelling."),
        STEP,
        STEP_UNIT,
        Column("value", DOUBLE, "The value. NaN and infinity are kept."),
        Column("logged_at", TIME, "When it was logged."),
        LAUNCH,
        SUPERSEDED,
        KEPT_FROM,
    ),
    "A tag can have several points at one step. One NaN makes avg() and max() NaN: filter with isfinite(value).",
)

RUN_ATTRIBUTES = TableSpec(
    "run_attributes",
    "one fact about a run that is no setting",
    ("run_id", "kind", "key"),
    (
        RUN_ID,
        Column("kind", TEXT, "The sort of fact, such as version, space, self_play, curriculum, launch or label."),
        Column("key", TEXT, "The fact's name."),
        Column("value", TEXT, "Its value, as text."),
        KEPT_FROM,
    ),
)

PROBLEMS = TableSpec(
    "problems",
    "one thing that could not be read or looks wrong",
    (),
    (
        SOURCE,
        Column("path", TEXT, "The file or folder, relative to source."),
        Column("run_id", TEXT, "The run that it concerns, if any. Joins to runs.run_id."),
        Column("line", INT, "The line, from 1."),
        Column("severity", TEXT, "error (data could not be read), warning (looks wrong or cut off) or info."),
        Column("code", TEXT, "The kind of problem, for filtering."),
        Column("message", TEXT, "The cause, in words."),
    ),
    "Lists the problems that stand now. A problem leaves when its file reads cleanly.",
)

INGESTS = TableSpec(
    "ingests",
    "one published ingest",
    ("ingest_id",),
    (
        Column("ingest_id", TEXT, "The ingest, and the name of the snapshot that it published."),
        Column("started_at", TIME, "When it started."),
        Column("ended_at", TIME, "When it had read everything."),
        Column("sources", TEXT, "The ingested folders or URLs, as a JSON list."),
        Column("runs_read", INT, "Runs that were new or had changed."),
        Column("runs_unchanged", INT, "Runs that were found and not read again."),
        Column("runs_failed", INT, "Runs, among those read, with a file that could not be read."),
        Column("version", TEXT, "The version of runlake."),
    ),
)

TABLES = {
    table.name: table
    for table in (RUNS, CHECKPOINTS, CONFIGS, EPISODES, EVALUATIONS, METRICS, RUN_ATTRIBUTES, PROBLEMS, INGESTS)
}
