"""Whether a training reached its budget."""


def status_from(reached: float | None, budget: float | None, unlogged: float = 0) -> str:
    """Return finished or stopped, or unknown where a number is missing. All three count the same unit.

    `unlogged` is how far a training can get beyond the last thing that it logs, such as one logging interval.
    """
    if reached is None or not budget:
        return "unknown"
    return "finished" if reached + unlogged >= budget else "stopped"
