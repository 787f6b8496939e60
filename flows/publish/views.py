"""What the user adds to the catalog: views of their own, and reference scores."""

import hashlib
from collections.abc import Callable

from runlake.core.config import Settings
from runlake.flows.history.records import ProblemRow, problem_row
from runlake.transforms.model.problems import Problem
from runlake.warehouse.catalog import user_views
from runlake.warehouse.snapshot.store import Extras, WideColumns


def extras_digest(settings: Settings) -> str:
    """Return text that changes with the user's views and reference scores."""
    files = user_views.sql_files(settings.views) if settings.views else []
    stamps = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.is_file()]
    return hashlib.sha256(ascii((settings.views, stamps, settings.reference_scores)).encode()).hexdigest()[:16]


def load_extras(settings: Settings, columns: Callable[[], WideColumns]) -> tuple[Extras, list[ProblemRow]]:
    """The views are tried out on the `columns` that `run_settings` and `run_labels` are about to have."""
    if settings.views is None:
        return Extras({}, settings.reference_scores), []
    views, faults = user_views.load(settings.views, columns())
    folder = settings.views.as_posix()
    problems = [Problem(f"{folder}/{name}", None, "warning", "user_view", fault) for name, fault in faults.items()]
    return Extras(views, settings.reference_scores), [problem_row(problem, folder) for problem in problems]
