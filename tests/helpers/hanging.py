"""Making an ingest's processes hang, and interrupting them."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

import psutil

from helpers.prefect import have_ended, until

_SITECUSTOMIZE = """
import ctypes, os, sys

how, here = os.environ["HANG"], os.path.dirname(__file__)

def hang():
    open(f"{here}/hangs", "w").close()
    if how == "deaf":  # like a wait for a network disk, it does not return to Python for a signal
        mutex = ctypes.create_string_buffer(64)
        while True:
            ctypes.CDLL(None).pthread_mutex_lock(mutex)
    open(f"{here}/pipe")

def is_reading(frame):
    return frame is not None and (frame.f_code.co_name in ("read_batch", "_read_job") or is_reading(frame.f_back))

def hook(event, arguments):
    if event == "open" and str(arguments[0]).endswith("monitor.csv") and is_reading(sys._getframe()):
        hang()

if how != "start":
    sys.addaudithook(hook)
elif "--process-name" in sys.orig_argv:
    hang()
else:
    ingest = os.getpid()  # its child is the template of the workers
    os.register_at_fork(after_in_child=lambda: os.getppid() == ingest or hang())
"""


def hanging(lab, hang, env=None):
    """Return an environment in which an ingest hangs.

    It hangs at a worker's "start", in the "open" of a file that it reads, or there and "deaf" to Python's handlers.
    """
    site = lab.folder / "site"
    site.mkdir()
    (site / "sitecustomize.py").write_text(_SITECUSTOMIZE)
    os.mkfifo(site / "pipe")
    env = dict(env or os.environ, HANG=hang)
    env["PYTHONPATH"] = os.pathsep.join(filter(None, (str(site), env.get("PYTHONPATH"))))
    return env


def interrupt(lab, hang, number, *arguments, env=None):
    """Signal an ingest once it hangs, and wait for all its processes. Return its status and what it printed."""
    env = hanging(lab, hang, env)
    words = [sys.executable, "-m", "runlake", "ingest", "results", "-w", lab.warehouse, *map(str, arguments)]
    as_in_a_terminal = {"start_new_session": True, "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with psutil.Popen(words, cwd=lab.folder, env=env, **pipes, **as_in_a_terminal) as process:
        try:
            until(lambda: (lab.folder / "site/hangs").exists() or process.poll() is not None)
            started = process.children(recursive=True)
            (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
            printed, _ = process.communicate(timeout=30)
            until(lambda: have_ended(started), 30)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    return process.returncode, printed.strip()
