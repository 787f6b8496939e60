"""Workers that pay for no imports: copies of a template, which is a copy of this process from before it did any work.

A fork copies only the calling thread. Once polars, Arrow or DuckDB have started theirs, a copy would wait for them for
ever. So the template is made early, and only waits to be asked for workers.
"""

import gc
import os
import pickle
import signal
import socket
import sys
import threading
import traceback
import warnings
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

from runlake.core import process
from runlake.transforms.readers import registry, revision_of_all

_IDLE_THREADS = {"jemalloc_bg_thd", "polars-ooc-clea"}
"""Imports start these. They only free memory and delete spilled files, and a copy does without them."""
_IMPORTED_ON_FIRST_USE = ("pyarrow.compute", "google.protobuf.descriptor_pb2")


class WorkerTemplate:
    def __init__(self, prepare: Callable[[int], None]) -> None:
        """Each worker first calls `prepare` with its parent's id."""
        self._requests, theirs = socket.socketpair()
        gc.freeze()  # a collection would write to every object, and so copy every page
        with theirs, warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # about threads
            self._pid = _fork(lambda: _make_workers(theirs, prepare))

    def start_worker(self) -> "ForkedWorker":
        """Raises OSError if the template has been killed."""
        ours, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(self._requests, [b"w"], [theirs.fileno()])
        return ForkedWorker(ours)

    def dismiss(self) -> None:
        """Have the template end, with all its workers."""
        self._requests.close()

    def close(self) -> None:
        """Wait for that too."""
        self.dismiss()
        with suppress(ChildProcessError):
            os.waitpid(self._pid, 0)


class ForkedWorker:
    def __init__(self, channel: socket.socket) -> None:
        with channel:
            self._stream = channel.makefile("rwb")

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Callable[[], Any]:
        """Return what makes the call and waits for its result."""
        return lambda: self._call(function, arguments)

    def _call(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        try:
            pickle.dump((function, arguments), self._stream)
            self._stream.flush()
            result, error = pickle.load(self._stream)
        except (OSError, EOFError, pickle.UnpicklingError) as end:
            with suppress(OSError):
                self._stream.close()
            raise BrokenExecutor("a worker process ended unexpectedly") from end
        if error:
            raise error
        return result


def make_template(prepare: Callable[[int], None]) -> WorkerTemplate | None:
    """Return a template, if this process can be copied safely."""
    if sys.platform != "linux" or not runs_only_own_code():
        return None
    revision_of_all()  # once, for all workers
    try:
        return WorkerTemplate(prepare) if _is_at_rest() else None
    except OSError:  # no /proc, or no more processes
        return None


def runs_only_own_code() -> bool:
    """There is no telling what a user's program or a plug-in has opened or started, or what it will need."""
    if not process.is_own:
        return False
    readers, faults = registry()
    return not faults and all(type(reader).__module__.startswith("runlake.") for reader in readers.values())


def _is_at_rest() -> bool:
    """Whether the only other threads are idle ones, the progress bar's and the one that listens for Ctrl-C."""
    known = {
        str(thread.native_id)
        for thread in threading.enumerate()
        if thread is threading.current_thread() or thread.name == "signals" or type(thread).__module__ == "rich.live"
    }
    others = (task for task in Path("/proc/self/task").iterdir() if task.name not in known)
    return all((task / "comm").read_text().strip() in _IDLE_THREADS for task in others)


def _fork(work: Callable[[], None]) -> int:
    return os.fork() or _do_and_exit(work)


def _do_and_exit(work: Callable[[], None]) -> NoReturn:
    """A copy must never return into the code of the process that it was copied from."""
    try:
        work()
    except (EOFError, ConnectionError):
        pass  # the ingest has ended
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)


def _make_workers(requests: socket.socket, prepare: Callable[[int], None]) -> None:
    """Start a worker for each socket that arrives. When the ingest ends, even by kill -9, end them all."""
    _let_go(requests.fileno())
    own_id, workers = os.getpid(), []
    try:
        while channels := socket.recv_fds(requests, 1, 1)[1]:
            for module in _IMPORTED_ON_FIRST_USE:
                import_module(module)
            with socket.socket(fileno=channels[0]) as channel:
                workers.append(_fork(lambda: _serve(channel, requests, prepare, own_id)))
    finally:
        for worker in workers:
            os.kill(worker, signal.SIGKILL)
        for worker in workers:
            os.waitpid(worker, 0)


def _let_go(kept: int) -> None:
    """Give up the ingest's signals, its progress bar and its open files, which may include the writer's lock."""
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in set(map(int, os.listdir("/proc/self/fd"))) - {1, 2, kept, nothing}:
        os.dup2(nothing, descriptor)  # closed, its number would be used again while an old object still has it
    sys.stdout = sys.stderr = open(2, "w", buffering=1, errors="backslashreplace", closefd=False)  # noqa: SIM115


def _serve(channel: socket.socket, requests: socket.socket, prepare: Callable[[int], None], parent: int) -> None:
    requests.close()
    prepare(parent)
    stream = channel.makefile("rwb")
    while True:
        stream.write(_answer(*pickle.load(stream)))
        stream.flush()


def _answer(function: Callable[..., Any], arguments: tuple[Any, ...]) -> bytes:
    try:
        return pickle.dumps((function(*arguments), None))
    except BaseException as error:
        error.add_note(f"In a worker:\n{traceback.format_exc()}")
        return pickle.dumps((None, error))
