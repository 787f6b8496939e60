"""A run's row in `runs`: what its reader found, with the user's rules and its `config_id`."""

from collections.abc import Callable
from functools import partial
from typing import Any

from runlake.core import lockstep
from runlake.core.rules import MODES, RuleFacts
from runlake.transforms.frames import uniform_episodes
from runlake.transforms.kit.names import spell_algorithm
from runlake.transforms.kit.run_names import RunNames
from runlake.transforms.model.problems import Problem
from runlake.transforms.model.run import Rows, Run
from runlake.transforms.model.settings import config_id

_COPIED = (
    *("name", "framework_version", "behavior", "environment", "seed", "mode", "started_at", "ended_at"),
    *("duration_seconds", "total_steps", "total_steps_estimated", "step_budget", "episode_cap", "reward_tag"),
    "action_repeat",
)


@lockstep.step
def describe(
    run: Run, names: RunNames, facts: RuleFacts, problems: list[Problem], location: str
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Apply the user's `facts` to a run. Return its columns, and what the files alone say of some of them."""
    if run.mode not in MODES or run.status not in ("finished", "stopped", "unknown"):
        raise ValueError(f"a run cannot have mode {run.mode!r} and status {run.status!r}")
    # The experiment's name counts as a setting unless the files themselves name the algorithm and the environment.
    named = run.algorithm and run.environment and not run.inferred & {"algorithm", "environment"}
    experiment = None if named else names.plain_experiment()
    identity = config_id(run.settings, experiment)
    ruled = [name for name in ("algorithm", "environment", "reward_tag", "seed") if getattr(facts, name) is not None]
    as_read = {name: None if name in run.inferred else getattr(run, name) for name in ruled}
    as_read["config_id"] = identity if experiment is None else config_id(run.settings)
    as_read |= {"experiment": experiment, "mode": run.mode}

    run.episodes = uniform_episodes(run)
    if _own_episodes(run):
        run.reward_tag = None
    guessed_seed, guessed_reward = "seed" in run.inferred, "reward_tag" in run.inferred
    _apply(run, facts)
    names.add_attributes(identity is not None, guessed_seed, facts.seed is not None)
    if facts.reward_tag and (doubt := _set_reward_tag(run, facts.reward_tag)):
        has_curve = run.reward_tag == facts.reward_tag
        problems.append(Problem(location, None, "info" if has_curve else "warning", "rule", doubt))
        if guessed_reward and not has_curve:  # the guess stays
            run.inferred.add("reward_tag")
    if run.total_steps is None:
        _count_steps(run)
    if run.duration_seconds is None and run.started_at is not None and run.ended_at is not None:
        run.duration_seconds = run.ended_at - run.started_at

    row = {name: getattr(run, name) for name in _COPIED}
    row["algorithm"] = spell_algorithm(run.algorithm) if run.algorithm else None
    row["config_id"] = identity
    row["step_size_unit"], row["step_size"], row["step_offset"] = run.step_scale or (None, None, None)
    row["inferred"] = ",".join(sorted(run.inferred)) or None
    return {name: value.item() if hasattr(value, "item") else value for name, value in row.items()}, as_read


def _apply(run: Run, facts: RuleFacts) -> None:
    if facts.mode:
        _set_mode(run, facts.mode.lower())
    for name in ("algorithm", "environment", "seed"):
        if getattr(facts, name) is not None:
            setattr(run, name, getattr(facts, name))
    for name, value in facts.labels.items():
        run.add_attribute("label", name, value)
    if facts.variant is not None:
        run.add_attribute("label", "variant", facts.variant)
    if facts.step_unit:
        _set_step_unit(run, facts.step_unit)
    run.inferred = {name for name in run.inferred if getattr(facts, name, None) is None}


def _set_mode(run: Run, mode: str) -> None:
    run.episodes = [
        Rows(frame, {**constants, "phase": mode} if constants["phase"] == run.mode else constants)
        for frame, constants in run.episodes
    ]
    run.mode = mode


def _set_step_unit(run: Run, unit: str) -> None:
    """A rule's unit fills in for an unknown or guessed one. It never replaces what the files say."""
    guessed = "step_unit" in run.inferred

    def with_unit(rows: Rows) -> Rows:
        frame, constants = rows
        if guessed:
            return Rows(frame.drop("step_unit", strict=False), {**constants, "step_unit": unit})
        if "step_unit" in frame:
            return Rows(frame.with_columns(frame["step_unit"].cast(str).fill_null(unit)), constants)
        return Rows(frame, {**constants, "step_unit": constants.get("step_unit") or unit})

    def load_with_unit(load: Callable[[], Rows]) -> Rows:
        return with_unit(load())

    run.metrics = [with_unit(rows) for rows in run.metrics]
    run.evaluations = [with_unit(rows) for rows in run.evaluations]
    run.slabs = [old._replace(key=f"{old.key} {unit}", load=partial(load_with_unit, old.load)) for old in run.slabs]
    if guessed and unit != "env_step":
        run.total_steps = None
        run.episodes = [Rows(frame.drop("env_step", strict=False), constants) for frame, constants in run.episodes]


def _set_reward_tag(run: Run, tag: str) -> str | None:
    """Return what the user should know if the tag gives no curve, or none by environment steps."""
    holders = [rows for rows in run.metrics if _holds(rows, tag)]
    if not holders and not run.slabs:
        return f"a rule names the reward tag {tag!r}, which this run did not log" if run.metrics else None
    run.reward_tag = tag
    if holders and not any("step_unit" in frame or constants.get("step_unit") for frame, constants in holders):
        return (
            f"nothing says what the steps of {tag!r} count, so its curve has no env_step: the rule can give a step_unit"
        )
    return None


def _holds(rows: Rows, tag: str) -> bool:
    return rows.constants.get("tag") == tag or ("tag" in rows.frame and tag in rows.frame["tag"].unique().to_list())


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
