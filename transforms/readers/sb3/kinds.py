"""What a file is, by its name or by its start."""

import re
from collections.abc import Collection

from runlake.transforms.formats.table import header_of
from runlake.transforms.formats.tfevents import is_event_file, looks_like_events
from runlake.transforms.model.files import File
from runlake.transforms.model.reader import Head

MONITOR = "sb3/monitor"
MONITOR_JSON = "sb3/monitor-json"
PROGRESS = "sb3/progress"
PROGRESS_JSON = "sb3/progress-json"
EVALUATIONS = "sb3/evaluations"
EVENTS = "sb3/events"
ZOO_ARGUMENTS = "sb3/zoo-arguments"
ISAAC_AGENT = "sb3/isaac-agent"
PACKED = "sb3/packed"
MODEL = "sb3/model"

MONITORS = (MONITOR, MONITOR_JSON)
PROGRESSES = (PROGRESS, PROGRESS_JSON)

# fmt: off
STEP_KEYS = (
    "time/total_timesteps", "time/total timesteps", "misc/total_timesteps", "total_timesteps", "total timesteps",
    "timestepssofar", "total/steps", "steps",
)
"""The columns that count environment steps: SB3's, then those of Baselines' algorithms."""
REWARD_TAGS = (
    "rollout/ep_rew_mean", "eprewmean", "ep_rewmean", "ep_reward_mean", "mean 100 episode reward",
    "rollout/return_history",
)
"""Means over the last training episodes, in the same order."""
# fmt: on
EVALUATION_TAG = "eval/mean_reward"

HEADERLESS_ROW = re.compile(r"-?\d+(\.\d+)?(e[-+]\d+)?,\d+,\d+\.\d+(e-\d+)?(,.*)?$", re.MULTILINE)
"""The start of a monitor file that was only ever opened for appending."""

NUMBERED_MONITOR = re.compile(r"(\d+\.)+monitor\.csv")
_UNREADABLE_MONITOR = re.compile(r"\s*\Z|# ?\{|version https://git-lfs")
_JSON_KEY = re.compile(r'"([^"]+)":')
_OWN_TAGS = (b"rollout/ep_rew_mean", b"rollout/ep_len_mean", b"eval/mean_ep_length")
_TAGS_BESIDE_FPS = (b"train/learning_rate", b"rollout/exploration")


def kind_of(head: Head) -> str | None:
    if looks_like_events(head.data):
        return EVENTS if _are_own_events(head.data) else None
    text = head.text
    if head.name == "args.yml":
        return ZOO_ARGUMENTS if "trained_agent" in text and "algo" in text else None
    if head.name == "agent.yaml":
        return ISAAC_AGENT if "n_timesteps:" in text and "policy:" in text else None
    if head.name == "progress.json":
        return PROGRESS_JSON if _is_progress(_JSON_KEY.findall(text[:8192].lower())) else None
    if text.lstrip().startswith("{"):
        first = text.lstrip().partition("\n")[0]
        if '"t_start"' in first and '"env_id"' in first and '"r"' in text:
            return MONITOR_JSON
        return PROGRESS_JSON if _is_progress(_JSON_KEY.findall(first.lower())) else None
    if head.name.endswith("monitor.csv") and HEADERLESS_ROW.match(text):
        return MONITOR
    if f".{head.name}".endswith(".monitor.csv") and _UNREADABLE_MONITOR.match(text):
        return MONITOR
    columns = header_of(text)
    if {"r", "l", "t"} <= set(columns) or re.match(r'# ?\{"t_start"', text):
        return MONITOR
    return PROGRESS if _is_progress(columns) else None


def _are_own_events(data: bytes) -> bool:
    if b"charts/" in data or b"ray/tune/" in data:  # CleanRL and Ray Tune.
        return False
    if any(tag in data for tag in _OWN_TAGS):
        return True
    return b"time/fps" in data and (len(data) < 512 or any(tag in data for tag in _TAGS_BESIDE_FPS))


def _is_progress(keys: Collection[str]) -> bool:
    """The first three names of the step are the trainers' own. The others need a known reward beside them."""
    has_reward = any(tag in keys for tag in REWARD_TAGS)
    return any(key in keys for key in (STEP_KEYS if has_reward else STEP_KEYS[:3]))


def lone_kind(file: File) -> str | None:
    """Return the kind of a file under any name. Arrays are not opened to find out, so theirs must say what it is."""
    name = file.name.lower()
    return EVALUATIONS if name.endswith(".npz") and "evaluations" in name else file.kind


def named_kind(file: File) -> str | None:
    """Return the kind of a file that has the name which the trainer gives it. Names that others use too are checked."""
    name = file.name.lower()
    if name.endswith(".zip"):
        return PACKED if name == "train_eval_metrics.zip" else MODEL
    if name == "evaluations.npz":
        return EVALUATIONS
    if name.endswith(("monitor.csv", "monitor.json")):
        if NUMBERED_MONITOR.fullmatch(name):
            return MONITOR
        return file.kind if file.kind in MONITORS else None
    if name in ("progress.csv", "progress.json"):
        if file.size == 0:
            return PROGRESS if name == "progress.csv" else PROGRESS_JSON
        return file.kind if file.kind in PROGRESSES else None
    return EVENTS if is_event_file(file) else None
