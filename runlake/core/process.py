"""What runlake may do to a process that runs nothing but its command, and never does to a user's program."""

import atexit
import gc
import os

is_own = False


def take_over() -> None:
    """Call this before numpy is imported."""
    global is_own
    is_own = True
    gc.set_threshold(300_000)  # above what imports make. With so few cycles, the default costs a tenth more
    atexit.register(gc.freeze)  # or Python would search all modules for cycles, several times, on its way out
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads spin when they start, and would get no work
    # numpy and Arrow's own allocator ask for huge pages, which take longer to clear than short-lived arrays gain.
    os.environ.setdefault("NUMPY_MADVISE_HUGEPAGE", "0")
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
