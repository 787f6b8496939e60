"""From a claim's files to one run for each behavior."""

import posixpath
from pathlib import PureWindowsPath
from typing import Any

import polars as pl

from runlake.transforms.formats.table import read_table
from runlake.transforms.kit.events import read_events
from runlake.transforms.kit.pauses import pauses_between
from runlake.transforms.kit.settings import whole_number
from runlake.transforms.kit.status import status_from
from runlake.transforms.model.files import File
from runlake.transforms.model.reader import Claim
from runlake.transforms.model.run import Checkpoint, Run
from runlake.transforms.readers.ml_agents import attributes, checkpoints
from runlake.transforms.readers.ml_agents.exits import ExitFiles, Fit
from runlake.transforms.readers.ml_agents.layout import TIMERS_ENDING, BehaviorFiles, Layout, sort_files
from runlake.transforms.readers.ml_agents.settings import add_settings, changed_keys, logged_settings
from runlake.transforms.readers.ml_agents.timers import Timers, section

_REWARD = "Environment/Cumulative Reward"
_GROUP_REWARD = "Environment/Group Cumulative Reward"


def read_behaviors(claim: Claim) -> list[Run]:
    layout = sort_files(claim)
    exits = ExitFiles(layout)
    found: dict[str | None, BehaviorFiles] = {name: BehaviorFiles() for name in exits.status.saves}
    found |= layout.behaviors.items()
    if layout.unnamed or not found:
        # Files in no behavior's folder, or a folder with no data, can only be those of a sole behavior.
        names = list(exits.status.saves or exits.configured)
        sole = names[0] if len(names) == 1 and names[0] not in layout.behaviors else None
        found[sole] = layout.unnamed or BehaviorFiles()
    return [_Behavior(claim, exits, name, files).read() for name, files in found.items()]


class _Behavior:
    """One behavior's event files, and how far the files that were written at exit speak of them."""

    def __init__(self, claim: Claim, exits: ExitFiles, name: str | None, files: BehaviorFiles) -> None:
        self.claim, self.exits, self.name, self.files = claim, exits, name, files
        self.log = read_events(claim, files.events, keep=[attributes.ELO, _REWARD, _GROUP_REWARD])
        self.watched = exits.set_inference_aside(self.log)
        exits.set_false_start_aside(self.log)
        self.launches = [launch for launch in self.log.launches if not launch.verdict.lost]
        fit = Fit.SAME_TRAINING if self.watched else exits.fit(name, self.log)
        self.current, self.related = fit is Fit.CURRENT, fit is not Fit.OTHER_TRAINING
        self.left_over = exits.left_over(name, self.launches)
        self.logged = [settings for launch in self.launches if (settings := logged_settings(launch))]
        self.own, self.shared = self._own_settings(), self._shared_settings()

    def read(self) -> Run:
        log, csv = self.log, self.files.csv
        run = Run(self.claim.name, behavior=self.name, may_continue_another=False, marks=log.start_fingerprints)
        run.own_files = [*self.files.events, csv] if csv else [*self.files.events]
        if self.name is None:
            _name_from_place(run, self.claim, self.exits.layout, self.own)
        self._describe(run)
        log.add_to(run, step_unit="env_step")
        run.reward_tag = self._reward_tag()
        last_summary = _add_csv(run, csv) if csv and not log.tags else log.max_step
        self._add_checkpoints(run)
        self._add_progress(run, last_summary)
        self._add_times(run)
        self._add_attributes(run)
        self._report_stale_status()
        self._report_launches(run)
        return run

    def _own_settings(self) -> dict[str, Any]:
        logged = self.logged[-1] if self.logged else {}
        if not self.related:
            return logged
        configured = self.exits.configured.get(self.name or "", {})
        defaults = section(self.exits.config, "default_settings") if self.name else {}
        return (configured or logged or defaults) if self.current else (logged or configured or defaults)

    def _shared_settings(self) -> dict[str, Any]:
        """Return the sections that the behavior shares with others."""
        left_out = {"behaviors"} if self.name else set()
        if self.watched:  # How the policy was watched says nothing of how it was trained.
            left_out |= {"env_settings", "engine_settings"}
        return {key: value for key, value in self.exits.config.items() if self.related and key not in left_out}

    def _describe(self, run: Run) -> None:
        add_settings(run, self.own, self.shared)
        algorithm = self.own.get("trainer_type") or self.own.get("trainer")
        run.algorithm = algorithm if isinstance(algorithm, str) else None
        run.environment = run.behavior
        run.seed = whole_number(self.exits.flags.get("seed")) if self.related and not self.watched else None
        run.mode = "test" if self.exits.inference and self.current else "train"

    def _reward_tag(self) -> str | None:
        """POCA logs a group reward of 0 for agents that are in no group, or are paid only one by one."""
        own = self.log.find(_REWARD, "Info/cumulative_reward")
        if _GROUP_REWARD in self.log.tags and not (own and self._is_paid(own) and not self._is_paid(_GROUP_REWARD)):
            return _GROUP_REWARD
        return own

    def _is_paid(self, tag: str) -> bool:
        points = self.log.series(tag)
        return bool((points["value"].fill_nan(0).ne(0) & ~points["superseded"]).any())

    def _add_checkpoints(self, run: Run) -> None:
        claim = self.claim
        if old_models := self.exits.layout.old_models:
            run.checkpoints = checkpoints.old_checkpoints(old_models, claim.location)
            self._judge_unlisted(run.checkpoints)
            return
        if run.behavior is None:
            return
        entries = self.exits.saves(run.behavior)
        folder = None if claim.lone else claim.folder
        run.checkpoints = checkpoints.listed_checkpoints(entries, run.behavior, folder, self.log)
        if folder is None:
            run.name = checkpoints.logged_run_name(entries, run.behavior) or run.name
            return
        unlisted = checkpoints.unlisted_checkpoints(folder, run.behavior, run.checkpoints)
        self._judge_unlisted(unlisted)
        run.checkpoints += unlisted

    def _judge_unlisted(self, unlisted: list[Checkpoint]) -> None:
        """Supersede the models that another attempt left, by their files' times or steps beyond this one's."""
        if not unlisted:
            return
        files = {posixpath.relpath(file.location, self.claim.location): file for file in self.claim.files}
        furthest = self._furthest_step()
        for save in unlisted:
            beyond = furthest is not None and (save.step or 0) > furthest
            save.superseded = beyond or checkpoints.is_replaced(files[save.path or ""], save.step, self.log)

    def _furthest_step(self) -> int | None:
        """Return the highest step that a model of this attempt can have, where the files set a limit."""
        last_summary = self.log.max_step or 0
        finals = [save.step for save in self.exits.saves(self.name) if save.is_final]
        if finals and self.current and self.launches:
            return max(*finals, last_summary)
        was_forced = self.left_over or any(launch.verdict.lost for launch in self.log.launches)
        interval = whole_number(self.own.get("summary_freq"))
        # A killed launch may not have flushed its last summary.
        return last_summary + 2 * interval if was_forced and interval else None

    def _add_progress(self, run: Run, last_summary: int | None) -> None:
        saves = [save for save in self.exits.saves(self.name) if self.related and save not in self.left_over]
        unlisted = [save for save in run.checkpoints if save.logged_path is None and not save.superseded]
        steps = [last_summary, *(save.step for save in saves), *(save.step for save in unlisted)]
        run.total_steps = max((step for step in steps if step is not None), default=None)
        run.step_budget = whole_number(self.own.get("max_steps")) if run.mode == "train" else None
        run.status = status_from(run.total_steps, run.step_budget)
        # A final checkpoint has the exact count. Without one, a finished run ends on its budget's last summary.
        if run.status == "stopped" and not (self.current and any(save.is_final for save in saves)):
            interval = whole_number(self.own.get("summary_freq")) or 1
            run.status = status_from(last_summary or 0, run.step_budget, unlogged=interval - 1)
        # The trainer writes its exit files on Ctrl-C, and when play is stopped in the editor. A killed one cannot.
        layout = self.exits.layout
        wrote_exit_files = self.current and (layout.status or layout.config or layout.timers)
        saved_on_exit = any(save.is_final and save.step == run.total_steps for save in saves)
        if run.status == "stopped" and (wrote_exit_files or saved_on_exit):
            run.add_attribute("launch", "ended_by", "user")

    def _add_times(self, run: Run) -> None:
        """The timers cover the last launch only, so they count only for a run that had no other."""
        whole = self.current and not self.exits.resumed and len(self.launches) < 2
        timers = self.exits.timers if whole else Timers(None)
        counted = [launch for launch in self.launches if launch.counts] or self.launches
        saves = [checkpoint.created_at for checkpoint in run.checkpoints if self.related and not checkpoint.superseded]
        ends = [*(launch.ended_at for launch in counted), *saves, timers.ended_at]
        run.started_at = counted[0].started_at if counted else timers.started_at
        run.ended_at = max(filter(None, ends), default=None)
        if timers.total_seconds and (timers.started_at or not counted):
            run.duration_seconds = timers.total_seconds
        # A launch goes on after its last summary, until it saves. One that is stopped at once logs no scalar.
        own_ends = {launch.number: launch.ended_at or 0 for launch in self.launches}
        for saved_at in filter(None, saves):
            if (launch := self.log.launch_at(saved_at)) and launch.number in own_ends:
                own_ends[launch.number] = max(own_ends[launch.number], saved_at)
        run.pauses = pauses_between((launch.started_at, own_ends[launch.number]) for launch in self.launches)

    def _add_attributes(self, run: Run) -> None:
        exits = self.exits
        if self.related:
            attributes.add_versions(run, exits)
        listed_elo = exits.status.elo.get(self.name or "") if self.current else None
        attributes.add_self_play(run, self.log, self.own, listed_elo)
        attributes.add_curriculum(run, self.log, self.shared, exits.status.lessons if self.current else {})
        initialize_from = exits.flags.get("initialize_from") if self.related else None
        attributes.add_warm_start(run, [*self.logged, self.own], initialize_from)
        if self.name and self.current and not run.metrics:
            for key, value in exits.timers.reward_gauge(self.name).items():
                run.add_attribute("gauge", f"reward.{key}", value)

    def _report_stale_status(self) -> None:
        exits, status = self.exits, self.exits.layout.status
        if not (status and self.launches and (self.left_over or exits.older_than(self.launches[-1]))):
            return
        if self.related and not self.left_over:
            message = "was written before the last launch began, so it lacks that launch's checkpoints"
        else:
            message = "has entries older than the first event file, which may be those of a training that was replaced"
        # A problem of a file that several behaviors share would go to them all.
        alone = len({*exits.layout.behaviors, *exits.status.saves}) < 2
        file = status if alone else self.launches[-1].files[0]
        file.report("stale_status", f"{status.name} {message}", severity="warning")

    def _report_launches(self, run: Run) -> None:
        if self.watched and self.watched.spans:
            message = "comes from a launch with --inference; its points are superseded, since they are no training"
            self.watched.files[0].report("inference_launch", message, severity="info")
        trained = [launch for launch in self.launches if launch.counts]
        if len(trained) > 1 and (keys := changed_keys(trained)):
            run.add_attribute("launch", "settings_changed", keys)
            message = f"resumes with other settings ({', '.join(keys[:10])}); configs has the last launch's"
            trained[-1].files[0].report("settings_changed", message, severity="warning")


def _add_csv(run: Run, file: File) -> int | None:
    """Add the CSV in which releases up to 0.18 repeat a part of the last launch's events. Return its last step."""
    table = read_table(file)
    if table is None:
        return None
    steps = table.integers("Steps")
    if steps is None:
        file.report("bad_header", "has no Steps column")
        return None
    for name in table.frame.columns:
        column = table.frame[name]
        is_note = column.dtype == pl.String and not column.str.contains(r"\d").any()
        if name != table.name("Steps") and not is_note:
            points = pl.DataFrame({"step": steps, "value": table.numbers(name)}).drop_nulls()
            tag = _REWARD if name == table.name(_REWARD) else name
            run.add_metrics(points, tag=tag, step_unit="env_step")
            if tag == _REWARD and points.height:
                run.reward_tag = _REWARD
    return max(steps.drop_nulls(), default=None)


def _name_from_place(run: Run, claim: Claim, layout: Layout, own: dict[str, Any]) -> None:
    """Name a run whose files lie in no behavior's folder. Both parts of `<run>_<behavior>` can hold underscores."""
    if layout.unnamed is None:
        return
    name = PureWindowsPath(claim.name).stem if claim.lone and layout.unnamed.csv else claim.name
    if own.get("model_path"):
        model = PureWindowsPath(str(own["model_path"]))
        run.behavior = model.name or None
        run.name = name.removesuffix(f"_{model.name}") if not claim.lone else model.parent.name or name
    elif layout.timers and layout.timers.name.lower().endswith(TIMERS_ENDING):
        length = len(layout.timers.name) - len(TIMERS_ENDING)
        run.name, run.behavior = name[:length], name[length + 1 :]
    elif not (claim.lone or layout.config or layout.status or layout.unnamed.csv or "summary_path" in own):
        parent = PureWindowsPath(claim.location).parent.name
        if parent.lower() != "summaries":  # A behavior's folder was ingested without its run's.
            run.name, run.behavior = parent or name, name
            run.inferred |= {"behavior", "environment"}
