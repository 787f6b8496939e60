"""Ending an ingest soon after Ctrl-C or SIGTERM, whatever it is waiting for."""

import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from runlake.core import prefect_setup

UNWIND_SECONDS = 1.2
"""How long an ingest has to remove its draft and tell Prefect. Then it ends as by a kill, which harms no warehouse."""

_NO_LEAK_WARNING = "ignore:resource_tracker"
_SHOW_CURSOR = b"\x1b[?25h"


@contextmanager
def ending_promptly(may_start_a_server: bool) -> Iterator[None]:
    """After a signal, end this process when the block is left, or sooner. Workers end by themselves when it does.

    SIGTERM is caught only if a temporary Prefect server may have to be stopped. Left alone, it ends even a process
    that waits for a dead network disk.
    """
    if threading.current_thread() is not threading.main_thread():  # no other may handle signals
        yield
        return
    if _NO_LEAK_WARNING not in sys.warnoptions:
        sys.warnoptions.append(_NO_LEAK_WARNING)  # for the process that frees the workers' semaphores after a kill
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    left = threading.Event()
    listener = threading.Thread(target=_listen, name="signals", args=(reader, left), daemon=True)
    listener.start()
    with reader, ExitStack() as undo:
        undo.callback(listener.join)
        undo.callback(left.set)
        undo.enter_context(writer)
        undo.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(writer.fileno()))
        if may_start_a_server:
            undo.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, signal.default_int_handler))
        if sys.platform != "win32":
            # The system would hand Ctrl-C to this thread, which hears nothing while it waits for a network disk.
            # So the listener gets it, and wakes this thread with a signal that means nothing.
            undo.callback(signal.signal, signal.SIGURG, signal.signal(signal.SIGURG, lambda *_: None))
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            undo.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
        yield


def _listen(signals: socket.socket, left: threading.Event) -> None:
    while heard := signals.recv(1):
        if heard[0] in (signal.SIGINT, signal.SIGTERM):
            _end(heard[0], left)


def _end(number: int, left: threading.Event) -> None:
    """Skip Python's own exit, which waits for every thread that reads."""
    try:
        if sys.platform != "win32":
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGURG)
        if not left.wait(UNWIND_SECONDS) and os.isatty(2):
            os.write(2, _SHOW_CURSOR)  # the progress bar has hidden it
        prefect_setup.stop_temporary_server()
        if number == signal.SIGINT:
            os.write(2, b"\nAborted!\n")  # as click ends the other commands
    finally:
        os._exit(1 if number == signal.SIGINT else 128 + number)
