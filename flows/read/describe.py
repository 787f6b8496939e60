"""A run's row in `runs`: what its reader found, with the user's rules, its status and its `config_id`."""

import posixpath
from collections.abc import Mapping, Sequence
from typing import Any

from runlake.core.rules import MODES
from runlake.transforms.frames import uniform_episodes
from runlake.transforms.kit.names import spell_algorithm
from runlake.transforms.model.problems import BEING_WRITTEN, Problem
from runlake.transforms.model.run import Rows, Run
from runlake.transforms.model.settings import config_id

_COPIED = (
    *("name", "framework_version", "behavior", "environment", "seed", "mode", "started_at", "ended_at"),
    *("duration_seconds", "total_steps", "total_steps_estimated", "step_budget", "episode_cap", "reward_tag"),
)


def describe(
    run: Run, facts: Mapping[str, Any], problems: list[Problem], location: str
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Apply the user's `facts` to a run. Return its columns, and what the files alone say of some of them."""
    if run.mode not in MODES or run.status not in ("finished", "stopped", "unknown"):
        raise ValueError(f"a run cannot have mode {run.mode!r} and status {run.status!r}")
    named = run.algorithm and run.environment and not run.inferred & {"algorithm", "environment"}
    identity = config_id(run.settings, None if named else run.experiment)
    ruled = facts.keys() & {"algorithm", "environment", "seed", "reward_tag"}
    as_read = {name: None if name in run.inferred else getattr(run, name) for name in sorted(ruled)}
    as_read["config_id"] = identity if named or run.experiment is None else config_id(run.settings)
    run.episodes = uniform_episodes(run)
    if _own_episodes(run):
        run.reward_tag = None
    _apply(run, facts, problems, location)
    if run.total_steps is None:
        _count_steps(run)
    if run.duration_seconds is None and run.started_at is not None and run.ended_at is not None:
        run.duration_seconds = run.ended_at - run.started_at
    row = {name: getattr(run, name) for name in _COPIED}
    row["algorithm"] = spell_algorithm(run.algorithm) if run.algorithm else None
    row["config_id"] = identity
    row["inferred"] = ",".join(sorted(run.inferred)) or None
    return {name: value.item() if hasattr(value, "item") else value for name, value in row.items()}, as_read


def _apply(run: Run, facts: Mapping[str, Any], problems: list[Problem], location: str) -> None:
    if "mode" in facts:
        mode = facts["mode"].lower()
        run.episodes = [
            Rows(frame, {**constants, "phase": mode} if constants["phase"] == run.mode else constants)
            for frame, constants in run.episodes
        ]
        run.mode = mode
    for name in ("algorithm", "environment"):
        setattr(run, name, facts.get(name, getattr(run, name)))
    if "seed" in facts:
        run.seed = int(facts["seed"])
    guessed_unit = "step_unit" in run.inferred
    run.inferred -= facts.keys()
    for name, value in facts.get("labels", {}).items():
        run.add_attribute("label", name, value)
    if "variant" in facts:
        run.add_attribute("label", "variant", facts["variant"])
    if unit := facts.get("step_unit"):
        run.metrics = [_with_unit(rows, unit, guessed_unit) for rows in run.metrics]
        run.evaluations = [_with_unit(rows, unit, guessed_unit) for rows in run.evaluations]
        if guessed_unit and unit != "env_step":
            run.total_steps = None
            run.episodes = [Rows(frame.drop("env_step", strict=False), fixed) for frame, fixed in run.episodes]
        run.slabs = [
            slab._replace(key=f"{slab.key} {unit}", load=lambda load=slab.load: _with_unit(load(), unit, guessed_unit))  # type: ignore[misc]
            for slab in run.slabs
        ]
    if tag := facts.get("reward_tag"):
        holders = [rows for rows in run.metrics if rows.constants.get("tag") == tag or tag in _tags(rows)]
        if holders or run.slabs:
            run.reward_tag = tag
            if holders and all(
                "step_unit" not in frame and not constants.get("step_unit") for frame, constants in holders
            ):
                message = f"nothing says what the steps of {tag!r} count: give the rule a step_unit to get a curve"
                problems.append(Problem(location, None, "warning", "rule", message))
        elif run.metrics:
            message = f"a rule names the reward tag {tag!r}, which this run did not log"
            problems.append(Problem(location, None, "warning", "rule", message))


def _tags(rows: Rows) -> Sequence[str]:
    return rows.frame["tag"].unique().to_list() if "tag" in rows.frame else ()


def _with_unit(rows: Rows, unit: str, guessed: bool) -> Rows:
    """A rule's unit fills in for an unknown or guessed one. It never replaces what the files say."""
    if guessed:
        return Rows(rows.frame.drop("step_unit", strict=False), {**rows.constants, "step_unit": unit})
    if "step_unit" in rows.frame:
        return Rows(rows.frame.with_columns(rows.frame["step_unit"].cast(str).fill_null(unit)), rows.constants)
    return Rows(rows.frame, {**rows.constants, "step_unit": rows.constants.get("step_unit") or unit})


def _own_episodes(run: Run) -> list[Rows]:
    """Return the episodes that make the run's curve: those of its own mode that no other launch replaces."""
    return [rows for rows in run.episodes if rows.constants["phase"] == run.mode and not rows.constants["superseded"]]


def _count_steps(run: Run) -> None:
    for frame, constants in _own_episodes(run):
        last = frame["env_step"].max() if "env_step" in frame else None
        if isinstance(last, int) and last >= (run.total_steps or 0):
            run.total_steps = last
            flags = frame.get_column("env_step_estimated", default=None)
            run.total_steps_estimated = bool(constants.get("env_step_estimated") if flags is None else flags.any())


def status(
    run: Run, has_results: bool, problems: Sequence[Problem], written_at: float | None, now: float, live_seconds: float
) -> tuple[str, float | None]:
    """Return a run's status, and when that must be decided again. `written_at` is None unless a file is fresh.

    A copy or a clone has fresh files too, so a run is live only if its own last timestamp is recent as well, or it
    has none, or a file ends mid-way.
    """
    codes = {problem.code for problem in problems}
    if written_at is not None:
        quiet_at = written_at + live_seconds
        if BEING_WRITTEN in codes:
            return "finished" if run.status == "finished" else "running", quiet_at
        clock = next(
            (time for time in (run.ended_at, run.latest_possible_end, run.started_at) if time is not None), None
        )
        if run.status != "finished":
            if clock is None and has_results:
                return "running", quiet_at
            if clock is not None and now < clock + live_seconds:
                return "running", min(quiet_at, clock + live_seconds)
    if not has_results:
        return "unknown" if any(problem.severity == "error" for problem in problems) else "empty", None
    return "stopped" if run.status == "unknown" and "cut_off" in codes else run.status, None


def checkpoint_path(path: str | None, run_path: str, lone: bool) -> str | None:
    """Return a checkpoint's path from the source. A lone log is not where the paths that it names start."""
    return path if path is None or lone else posixpath.normpath(posixpath.join(run_path, path))
