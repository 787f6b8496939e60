"""Synthetic JoyRL logs and task folders, in the formats of JoyRL's logger and settings tables."""

from datetime import datetime, timedelta

import yaml

START = datetime(2023, 4, 19, 10, 0, 0)
TASK = "Train_CartPole-v1_DQN_20230419-100000"
HEADINGS = {"general_cfg": "General Configs:", "algo_cfg": "Algo Configs:", "env_cfg": "Env Configs:"}

EPISODE_LINES = {
    "classic": (1, "Episode: {i}/50, Reward: {r:.3f}, Step: {n}"),
    "bare": (1, "Episode: {i}/50, Reward: {r:.2f}, Steps:{n}"),
    "bare with epsilon": (1, "Episode: {i}/50, Reward: {r:.2f}, Steps:{n}, Epislon: 0.400"),
    "steps first": (1, "Episode: {i}/50, Steps:{n} Reward: {r:.2f}"),
    "single": (0, "episode: {i}, ep_reward: {r}, ep_step: {n}"),
    "worker": (0, "Worker 1 finished episode {i} with reward {r} in {n} steps"),
    "interactor": (0, "Interactor 1 finished episode {i} with reward {r:.3f} in {n} steps"),
    "split": (
        1,
        "Interactor 1 finished episode {i} with reward {r:.3f} in {n} steps, truncated: False, terminated: True",
    ),
}
"""Each dialect's first index and episode message."""


def episode_lines(dialect, episodes):
    """Return the messages for (reward, length) pairs."""
    first, template = EPISODE_LINES[dialect]
    return [template.format(i=i, r=r, n=n) for i, (r, n) in enumerate(episodes, first)]


def log_text(messages, logger="r", start=START):
    """Return a log with a second between records. A (second, message) pair sets its own time."""
    timed = (item if isinstance(item, tuple) else (at, item) for at, item in enumerate(messages))
    return "".join(f"{start + timedelta(seconds=at)} - {logger} - INFO: - {message}\n" for at, message in timed)


def table(heading, settings, all_text=False):
    """Return the messages of a settings table. Booleans print as 0 and 1, unless all is text as in 0.6.8."""
    row = "{:^20}\t{:^20}\t{:^20}".format
    printed = {k: str(v) if all_text or v is None or isinstance(v, list) else v for k, v in settings.items()}
    rows = [row(name, value, str(type(value))) for name, value in printed.items()]
    return [heading, "=" * 80, row("Name", "Value", "Type"), *rows, "=" * 80]


def tables(config, all_text=False):
    return [line for section, settings in config.items() for line in table(HEADINGS[section], settings, all_text)]


def config(**general):
    layers = [{"layer_type": "linear", "layer_size": [256], "activation": "relu"}]
    defaults = {"env_name": "gym", "algo_name": "DQN", "mode": "train", "seed": 7, "max_step": 200, "device": "cpu"}
    loading = {"load_checkpoint": False, "load_path": "Train_CartPole-v1_DQN_20230101-000000"}
    return {
        "general_cfg": defaults | loading | general,
        "algo_cfg": {"lr": 1e-05, "batch_size": 64, "value_layers": layers},
        "env_cfg": {"id": "CartPole-v1", "render_mode": None},
    }


def write(folder, files):
    """Write text, or a dict as YAML, under each relative path, and return the folder."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes((yaml.dump(content) if isinstance(content, dict) else content).encode())
    return folder


def columns(frame, *names):
    """Return some columns as tuples, or one as plain values."""
    return frame[names[0]].to_list() if len(names) == 1 else frame.select(names).rows()


def attributes(lake, kind):
    return {key: value for of, key, value in columns(lake["run_attributes"], "kind", "key", "value") if of == kind}
