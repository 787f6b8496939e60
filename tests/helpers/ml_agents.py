"""ML-Agents result folders with chosen times and numbers, shaped like those in data/ml-agents-synthetic."""

import json

import yaml

from helpers.events import START, EventFile

REWARD = "Environment/Cumulative Reward"


def trainer(**changes):
    """Return one behavior's settings."""
    return {
        "trainer_type": "ppo",
        "hyperparameters": {"learning_rate": 0.0003, "beta": 0.005},
        "reward_signals": {"extrinsic": {"gamma": 0.99, "network_settings": {"hidden_units": 128}}},
        "init_path": None,
        "max_steps": 3500,
        "time_horizon": 64,
        "summary_freq": 1000,
        "self_play": None,
        **changes,
    }


def indented(settings, depth=0):
    lines = []
    for key, value in settings.items():
        nested = isinstance(value, dict)
        lines.append(f"\t{'  ' * depth}{key}:\t{'' if nested else value}")
        lines += [indented(value, depth + 1)] if nested else []
    return "\n".join(lines)


def launch(rewards, start=START, settings=None):
    """Return a launch's event file, as written under PyTorch."""
    events = EventFile(start).text("Hyperparameters/text_summary", indented(settings or trainer()))
    return events.scalars(REWARD, rewards)


def old_launch(run, behavior, rewards, start=START):
    """Return an event file of the `summaries/` layout, as written under TensorFlow."""
    table = {
        "trainer": "sac",
        "max_steps": "2.0e3",
        "time_horizon": "64",
        "summary_freq": "1000",
        "reward_signals": "{'extrinsic': {'gamma': 0.9}}",
        "summary_path": f"{run}_{behavior}",
        "model_path": f"./models/{run}/{behavior}",
    }
    return EventFile(start).text("Hyperparameters_1", list(table.items())).scalars(REWARD, rewards)


def saves(behavior, *listed, folder="results/original", slash="/"):
    """Return a behavior's status from (step, reward, time) triples. The last one is final."""

    def entry(step, reward, time, path):
        return {
            "steps": step,
            "file_path": f"{folder}/{path}".replace("/", slash),
            "reward": reward,
            "creation_time": time,
            "auxillary_file_paths": [f"{folder}/{behavior}/{behavior}-{step}.pt".replace("/", slash)],
        }

    checkpoints = [entry(*save, f"{behavior}/{behavior}-{save[0]}.onnx") for save in listed]
    return {"checkpoints": checkpoints, "final_checkpoint": entry(*listed[-1], f"{behavior}.onnx")}


def status_text(status):
    metadata = {"stats_format_version": "0.3.0", "mlagents_version": "1.1.0", "tensorflow_version": -1}
    return json.dumps({**status, "metadata": metadata}, indent=4)


def write_exit(folder, behaviors, status=None, times=(START - 5, START + 100), flags=None, env=None, **sections):
    """Write the three files that the trainer leaves when it exits."""
    config = {
        "behaviors": behaviors,
        "env_settings": {"env_path": None, "base_port": 5005, "num_envs": 1, "seed": -1, **(env or {})},
        "engine_settings": {"time_scale": 20},
        "checkpoint_settings": {"run_id": folder.name, "resume": False, "inference": False, **(flags or {})},
        **sections,
    }
    metadata = {
        "start_time_seconds": str(times[0]),
        "end_time_seconds": str(times[1]),
        "python_version": "3.10.12 (main) [GCC 11.4.0]",
        "command_line_arguments": "/home/someone/bin/mlagents-learn config.yaml",
    }
    (folder / "run_logs").mkdir(parents=True, exist_ok=True)
    (folder / "configuration.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    (folder / "run_logs/training_status.json").write_text(status_text(status or {}))
    (folder / "run_logs/timers.json").write_text(json.dumps({"metadata": metadata, "total": times[1] - times[0] + 0.5}))


def write_run(folder, behavior="Ball", start=START, **exit_files):
    """Write a run that finished in one launch."""
    launch({1000: 1.0, 2000: 2.0, 3000: 4.0}, start).write(folder / behavior)
    status = {behavior: saves(behavior, (1990, 5.0, start + 50), (3520, 3.0, start + 99))}
    write_exit(folder, {behavior: trainer()}, status, (start - 5, start + 100), **exit_files)
    return folder


def lessons(*values, seed=0):
    """Return an environment parameter. ML-Agents resolves a constant to one lesson."""
    samplers = [{"sampler_parameters": {"seed": seed + at, "value": value}} for at, value in enumerate(values)]
    return {"curriculum": [{"value": sampler, "name": "Lesson"} for sampler in samplers]}
