"""Run a command, and write what it and all its descendants used to a file: stopwatch.py FILE COMMAND...

This is a small process of its own because a child's peak memory is never less than its parent's size at the start.
"""

import contextlib
import ctypes
import json
import os
import sys
import time

_ADOPT_ORPHANS = 36
"""PR_SET_CHILD_SUBREAPER: helper processes that outlive the command count too."""


def main(report: str, *command: str) -> int:
    if ctypes.CDLL(None).prctl(_ADOPT_ORPHANS, 1, 0, 0, 0):
        raise OSError("cannot adopt the command's orphans")
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
    wall, usages = time.perf_counter() - start, [usage]
    with contextlib.suppress(ChildProcessError):
        while True:
            usages.append(os.wait4(-1, 0)[2])
    cpu = sum(usage.ru_utime + usage.ru_stime for usage in usages)
    with open(report, "w") as stream:
        json.dump([cpu, wall, max(usage.ru_maxrss for usage in usages) / 1024], stream)
    return os.waitstatus_to_exitcode(status)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
