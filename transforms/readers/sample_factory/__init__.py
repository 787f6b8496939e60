"""Sample Factory: an experiment's folder, with a run for each policy. Steps are frames, and every reward is a mean.

The curve comes from the event files in `.summary/<policy>/`. Where those are missing, `text_log` gives it.
"""

import re
from collections.abc import Iterable

from runlake.transforms.formats.tfevents import event_files
from runlake.transforms.kit.checkpoints import find_checkpoints
from runlake.transforms.kit.events import EventLog, read_events
from runlake.transforms.kit.folder_reader import FactKeys
from runlake.transforms.kit.logs import EventFiles
from runlake.transforms.kit.results import add_results
from runlake.transforms.kit.settings import read_settings, setting_count, setting_text
from runlake.transforms.kit.status import status_from
from runlake.transforms.kit.table_log import TableLog
from runlake.transforms.kit.tags import Tags
from runlake.transforms.kit.tracker_tags import Tracked
from runlake.transforms.model.files import File, Folder
from runlake.transforms.model.reader import Claim, Head, Reader
from runlake.transforms.model.run import Run
from runlake.transforms.readers.sample_factory import text_log
from runlake.transforms.readers.sample_factory.text_log import TextLog, read_text_log

_EVENTS, _TEXT = "sample-factory/events", "sample-factory/log"
_SIGNATURES = (
    ("train/version_diff_avg", "train/same_policy_fraction"),
    ("perf/_fps", "stats/master_process_memory_mb"),
    ("0_aux/_fps", "0_aux/master_process_memory_mb"),
)
_TAGS = Tags({".*": "env_step"}, mean_reward=[text_log.REWARD, "0_aux/avg_reward"])
_FACTS = FactKeys(["algo"], ["env"], ["experiment"], ["seed"], ["train_for_env_steps"])
_INCIDENTAL = (
    r"experiments?(_root)?|restart_behavior|git_hash|with_wandb|wandb_\w+|save_\w+|keep_checkpoints|log_to_file"
    r"|\w*(summaries|heartbeat)\w*_interval|load_checkpoint_kind|actor_worker_gpus"
)
_PERSONAL = ("command_line", "cli_args", "git_repo_name", "train_dir", "wandb_dir", "wandb_user")
_SAVE = r"checkpoint_p{}/(?:milestones/)?(?:checkpoint|best)_\d+_(\d+)(?:_reward_(?P<reward>-?[\d.]+)|_.+)?\.pth"
_SAVES_FOLDER = re.compile(r"checkpoint_p\d{1,3}", re.ASCII)
_MOST_POLICIES = 1000
_NO_BUDGET = 10**10
"""The default of `train_for_env_steps`."""


class SampleFactoryReader(Reader):
    name = "sample-factory"
    looks_for = "event files in .summary/<policy>/, or sf_log.txt"
    in_trackers = (Tracked(_SIGNATURES, _TAGS, _FACTS, _INCIDENTAL),)

    def recognise(self, head: Head) -> str | None:
        if head.name == text_log.NAME and text_log.LINE_START.search(head.text):
            return _TEXT
        return _EVENTS if EventFiles(_SIGNATURES).recognise(head) else None

    def claim(self, folder: Folder) -> Iterable[Claim]:
        text = folder.files.get(text_log.NAME)
        events = [file for files in _summaries(folder).values() for file in files]
        if (text and text.kind == _TEXT) or any(file.kind == _EVENTS for file in events):
            saves = [child for name, child in folder.folders.items() if _SAVES_FOLDER.fullmatch(name)]
            weights = [file for child in saves for file in child.walk() if file.name.lower().endswith(".pth")]
            yield Claim(folder.location, [*events, *filter(None, (text, _settings_file(folder))), *weights])

    def read(self, claim: Claim) -> Iterable[Run]:
        settings = read_settings(_settings_file(claim.folder))
        shared = Run(claim.name)
        shared.add_settings(
            {key: value for key, value in settings.items() if key not in _PERSONAL},
            incidental=lambda key: bool(re.fullmatch(_INCIDENTAL, key)),
        )
        file = claim.folder.file(text_log.NAME)
        text = read_text_log(file, setting_text(shared, "experiment")) if file else None
        events = _summaries(claim.folder)
        stated = min(setting_count(shared, "num_policies") or 1, _MOST_POLICIES)
        policies = sorted({*events, *range(stated)})
        for policy in policies:
            run = Run(claim.name, settings=dict(shared.settings), may_continue_another=False)
            if len(policies) > 1:
                run.name, run.behavior = f"{claim.name} (policy {policy})", f"policy {policy}"
                run.own_files = events.get(policy, [])
            log: EventLog | TableLog = read_events(claim, events.get(policy, []), resumes_latest=True)
            run.marks = [*(text.start_fingerprints if text else ()), *log.start_fingerprints]  # the log is begun first
            if text and not log.tags and (printed := text.curve(policy, len(policies), claim.time_zone)).tags:
                log = printed
                if len(policies) > 1 and not text.file.has_problem("estimated_steps"):
                    message = "counts the frames of all policies together, so each was given an equal share"
                    text.file.report("estimated_steps", message, severity="warning")
            saves = re.compile(_SAVE.format(policy), re.IGNORECASE)
            run.checkpoints = find_checkpoints(claim.files, claim.location, saves, "env_step")
            _add_training(run, log, text, policy)
            yield run


def _settings_file(folder: Folder) -> File | None:
    return folder.file("config.json") or folder.file("cfg.json")


def _summaries(folder: Folder) -> dict[int, list[File]]:
    """Return the event files by policy."""
    children = folder.folders[".summary"].folders if ".summary" in folder.folders else {}
    return {int(name): event_files(child) for name, child in children.items() if name.isdecimal()}


def _add_training(run: Run, log: EventLog | TableLog, text: TextLog | None, policy: int) -> None:
    _FACTS.add_to(run)
    run.started_at, run.ended_at, run.duration_seconds = log.started_at, log.ended_at, log.duration_seconds
    add_results(run, log, _TAGS)
    counts_decisions = setting_text(run, "summaries_use_frameskip") == "false"
    run.action_repeat = 1 if counts_decisions else setting_count(run, "env_frameskip")

    # The closing total and the saves are the last attempt's, and lie beyond the last summary.
    closing = text.closing_total(policy) if text else None
    points = log.series(run.reward_tag) if run.reward_tag else None
    if points is None or not points["superseded"][-1]:
        beyond = [closing] if closing is not None else [save.step for save in run.checkpoints]
        run.total_steps = max(filter(None, [run.total_steps, *beyond]), default=None)
    else:
        closing = None
    is_open_ended = closing is None and points is not None
    gap = points["step"].diff().median() if points is not None and is_open_ended else None
    run.status = status_from(run.total_steps, run.step_budget, unlogged=gap if isinstance(gap, float) else 0)
    seconds = setting_count(run, "train_for_seconds")
    if run.status == "stopped" and closing is not None and seconds and (run.duration_seconds or 0) >= 0.95 * seconds:
        run.status = "finished"
    if run.step_budget == _NO_BUDGET and (run.total_steps or 0) < _NO_BUDGET:
        run.step_budget = None


READER = SampleFactoryReader()
