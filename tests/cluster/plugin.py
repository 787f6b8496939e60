"""A reader for the cluster's tests. On workers it also stands in for a machine that shares less than it should."""

import os
import sys
import time
from pathlib import Path

from runlake.readers import Claim, Reader, Run


class Unruly(Reader):
    name = "unruly"

    def claim(self, folder):
        return [Claim(file.location, [file]) for file in folder.files.values() if file.name.endswith(".unruly")]

    def read(self, claim):
        died = Path(os.environ["DEATHS"], Path(claim.location).name)
        if "pauses" in died.name:
            _pause_for_a_while(died)
        elif "WORKER" in os.environ and ("always" in died.name or not died.exists()):
            died.touch()
            time.sleep(60 if "waits" in died.name else 0)
            os.kill(os.getpid(), 9)
        return [Run(claim.name)]


def _pause_for_a_while(log):
    """As Dask does to a worker whose job fills its memory."""
    from distributed import Status, get_worker

    worker = get_worker()
    with open(log, "a") as stream:
        print(worker.address, file=stream)
    worker.loop.add_callback(setattr, worker, "status", Status.paused)
    time.sleep(3)
    worker.loop.add_callback(setattr, worker, "status", Status.running)


def _hide(event, arguments):
    if event == "open" and "unshared" in str(arguments[0]):
        raise FileNotFoundError(2, "No such file or directory")
    if event == "socket.connect" and str(arguments[1][1]) == os.environ.get("UNREACHABLE_PORT"):
        raise ConnectionRefusedError


if "WORKER" in os.environ:
    sys.addaudithook(_hide)

READER = Unruly()
