"""The processes that a schedule starts. Each ends when the schedule does, even by kill -9, and writes to its log."""

import json
import logging
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

log = logging.getLogger("runlake.schedule")

_ANSWER = "\x1erunlake:"


class Child:
    """A module run by this Python. Its standard input is a pipe that the system closes when this process ends."""

    def __init__(self, module: str, order: Any, env: Mapping[str, str], cwd: Path | None = None) -> None:
        self._answers: SimpleQueue[Any] = SimpleQueue()
        # Out of the terminal's reach, so that Ctrl-C comes to the schedule alone, which stops its children in order.
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-u", "-X", "utf8", "-m", module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=env,
            cwd=cwd,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        assert self.process.stdin
        self._lifeline = self.process.stdin
        threading.Thread(target=self._listen, args=(module.rpartition(".")[2],), daemon=True).start()
        with suppress(OSError):
            print(json.dumps(order), file=self._lifeline, flush=True)

    def _listen(self, name: str) -> None:
        assert self.process.stdout
        with self.process.stdout as lines:
            for line in lines:
                _, marked, answered = line.partition(_ANSWER)
                if marked:
                    self._answers.put(json.loads(answered))
                else:
                    log.info("%s: %s", name, line.rstrip()[:2000])
        self._answers.put(None)

    def answer(self) -> Any:
        """Wait for what the child passes to `answer`. Return None if it ends first."""
        while True:
            ended = self.has_ended()
            try:
                return self._answers.get(timeout=1)  # a wait without end would not hear Ctrl-C on Windows
            except Empty:
                if ended:
                    return None

    def has_ended(self, within: float = 0) -> bool:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(within)
        return self.process.returncode is not None

    def stop(self) -> None:
        try:
            with suppress(OSError):
                self._lifeline.close()
            self.has_ended(within=15)
        finally:
            self.process.kill()
            self.process.wait()


def take_order(wind_down: Callable[[], None] = lambda: None) -> Any:
    """In the child: return what the parent asks for. Once the parent lets go, call `wind_down` and exit."""
    # Moved off standard input, where a waiting read would block the loading of libraries on Windows.
    lifeline = os.fdopen(os.dup(0), "rb", buffering=0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    order = json.loads(lifeline.readline())

    def watch() -> None:
        try:
            lifeline.read()
            wind_down()
        finally:
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    return order


def answer(value: Any) -> None:
    """In the child: tell the parent."""
    sys.stdout.write(f"{_ANSWER}{json.dumps(value)}\n")
