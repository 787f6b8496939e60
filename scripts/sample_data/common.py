"""Shared by the generators: a scratch folder to train in, and a copy out of it that leaves no trace of the machine."""

import contextlib
import getpass
import io
import json
import os
import re
import shutil
import socket
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

REPO = Path(__file__).resolve().parents[2]
DATA = REPO / "data"
FIXTURES = REPO / "tests" / "trainers"
LONGEST_PATH = 119  # so that a clone works on Windows

REAL_HOST = socket.gethostname()
TEXT_SUFFIXES = {".csv", ".json", ".txt", ".yaml", ".yml"}
WEIGHT_SUFFIXES = {".onnx", ".pkl", ".pt", ".pth"}
SB3_ZIP_MEMBERS = ("data", "_stable_baselines3_version", "system_info.txt")
EVENT_NAME = re.compile(r"^(events\.out\.tfevents\.\d+\.)" + re.escape(REAL_HOST))
IP_ADDRESS = re.compile(r"(?<![\d.])(?!127\.0\.0\.1\b)(?:\d{1,3}\.){3}\d{1,3}(?![\d.])")

os.environ.update(
    OMP_NUM_THREADS="1",
    RAY_USAGE_STATS_ENABLED="0",
    # Despite its name this applies on Linux too: Ray stays on 127.0.0.1 instead of looking for a routable address.
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
    WANDB_MODE="disabled",
    HF_HUB_OFFLINE="1",
    HF_HUB_DISABLE_TELEMETRY="1",
)


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    """Work in an empty temporary folder, so that trainers can be given relative paths."""
    with tempfile.TemporaryDirectory(prefix="runlake-sample-") as name, contextlib.chdir(name):
        yield Path(name)


def private_paths() -> dict[str, str]:
    """This machine's folders, longest first, each with the neutral name that replaces it."""
    paths = {
        str(Path.cwd()): "/home/user/project",
        str(REPO): "/home/user/runlake",
        f"{tempfile.gettempdir()}/": "/home/user/temp-files/",
        sys.prefix: "/home/user/venv",
        sys.base_prefix: "/home/user/python",
        f"{Path.home()}/": "/home/user/",
    }
    return dict(sorted(paths.items(), key=lambda item: -len(item[0])))


def scrub(text: str) -> str:
    """Replace this machine's folders, host name and addresses."""
    paths = private_paths()
    text = re.sub("|".join(map(re.escape, paths)), lambda match: paths[match[0]], text)
    text = re.sub(rf"(?<![\w-]){re.escape(REAL_HOST)}(?![\w-])", "host", text)
    return IP_ADDRESS.sub("127.0.0.1", text)


def is_weights(path: Path) -> bool:
    """Weights and other pickles. JoyRL's are `models/<n>` and `models/best`, without a suffix."""
    return path.suffix in WEIGHT_SUFFIXES or (path.parent.name == "models" and not path.suffix)


def reduce_sb3_zip(path: Path) -> bytes:
    """Keep an SB3 model's metadata. The pickled payloads hold source paths, so they are blanked."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(buffer, "w") as target:
        for name in SB3_ZIP_MEMBERS:
            text = source.read(name).decode()
            text = re.sub(r'(":serialized:": )"[^"]*"', r'\1""', text)
            text = re.sub(r"(?m)^- OS: .*$", "- OS: Linux", text)
            target.writestr(source.getinfo(name), scrub(text))
    return buffer.getvalue()


def check_clean(path: Path, content: bytes) -> None:
    """Refuse a file that still names this machine. Binary files are not rewritten, so this is their only guard."""
    needles = [name for name in private_paths() if not name.startswith("/home/user/")]
    if (user := getpass.getuser()) != "user":
        needles.append(f"/{user}/")
    # A short host name turns up in any binary file by chance.
    if len(REAL_HOST) > 5:
        needles.append(REAL_HOST)
    for needle in needles:
        if needle.encode() in content:
            raise ValueError(f"{path} still holds {needle!r}")


def publish(
    source: Path,
    target: Path,
    *,
    stand_ins: bool,
    keep: Callable[[Path], bool] = lambda _: True,
    rename: Callable[[str], str] = lambda name: name,
) -> None:
    """Replace `target` with a scrubbed copy of `source`. Call it inside `scratch()`.

    With `stand_ins`, weights become empty files and SB3 zips lose their weights; without, both are left out.
    """
    files: dict[Path, bytes] = {}
    for path in sorted(source.rglob("*")):
        if not path.is_file() or not keep(path):
            continue
        if is_weights(path) or path.suffix == ".zip":
            if not stand_ins:
                continue
            content = reduce_sb3_zip(path) if path.suffix == ".zip" else b""
        elif path.suffix in TEXT_SUFFIXES:
            content = scrub(path.read_bytes().decode()).encode()
        else:
            content = path.read_bytes()
        check_clean(path, content)
        relative = path.relative_to(source).with_name(rename(EVENT_NAME.sub(r"\1host", path.name)))
        if len(str(target.relative_to(REPO) / relative)) > LONGEST_PATH:
            raise ValueError(f"{target / relative} is too long a path")
        files[relative] = content
    if target.exists():
        shutil.rmtree(target)
    for relative, content in files.items():
        (target / relative).parent.mkdir(parents=True, exist_ok=True)
        (target / relative).write_bytes(content)


def record_expected(name: str, facts: dict[str, Any]) -> None:
    """Store one fixture's reference values beside those of the others."""
    path = FIXTURES / "expected.json"
    expected = json.loads(path.read_text()) if path.exists() else {}
    expected[name] = facts
    path.write_text(json.dumps(dict(sorted(expected.items())), indent=2, allow_nan=False) + "\n")


def start_local_ray(num_cpus: int) -> None:
    """Start Ray on the loopback address, without its API server.

    Ray starts that server even with the dashboard off, and recent releases then query cloud metadata addresses even
    with usage statistics off.
    """
    import ray
    from ray._private.node import Node

    Node.start_api_server = lambda *args, **kwargs: None
    ray.init(
        address="local",
        num_cpus=num_cpus,
        num_gpus=0,
        include_dashboard=False,
        object_store_memory=200_000_000,
        _node_ip_address="127.0.0.1",
    )
