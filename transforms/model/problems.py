"""What went wrong with a file, and the one list of the codes that runlake reports.

Problems flow one way: from `File.report` to the `problems` table. Nothing erases or rewrites one on the way.
"""

from typing import Literal, NamedTuple

Severity = Literal["error", "warning", "info"]


class Problem(NamedTuple):
    location: str
    line: int | None
    severity: Severity
    code: str
    """One of CODES, or a plug-in's own."""
    message: str


BEING_WRITTEN = "being_written"

CODES = {
    "A file that could not be read": {
        "broken_link": "A symbolic link leads nowhere.",
        "io_error": "A disk or network fault outlasted the retries. The next ingest tries again.",
        "lfs_pointer": "A Git LFS pointer stands in place of the file.",
        "limit": "The file is past one of the stated limits on size.",
        "malformed": "The file is not valid in its format, or lacks what a file of its kind must hold.",
        "merge_conflict": "The file has an unresolved Git merge conflict.",
        "pickle": "An array holds pickled Python objects, which are never loaded.",
        "reader_failed": "A reader raised an error, which is a fault in that reader.",
        "unreadable": "The file could not be opened, or the folder could not be listed.",
        "worker_died": "The process that read the run died twice. The next ingest tries again.",
    },
    "A file that was read in part": {
        "bad_header": "A table lacks the column that counts its steps.",
        "bad_line": "A line is damaged or holds no result, and was left out.",
        "bad_time": "A logged time is no real time, and was left out.",
        "bad_value": "A value is of the wrong type, or is a number that can be read in two ways. It was left out.",
        BEING_WRITTEN: "The file was just written and ends half-way. The unfinished part waits for a later ingest.",
        "checksum": "A record of an event file or a W&B log fails its checksum, and was skipped.",
        "cut_off": "The file ends half-way, and nothing is writing to it.",
        "encoding": "The text is not Unicode. Its encoding was guessed, so letters may be wrong.",
        "extra_text": "A JSON or YAML file goes on after its first document. Only that document was read.",
        "header_changed": "A second header in a table adds columns, which were not read.",
        "more_problems": "The file has more problems than are listed one by one.",
        "no_line_end": "The last line has no line end. It was read, but its last value may be cut short.",
    },
    "Results that need care": {
        "ambiguous": "RLlib's lists do not show which episodes are new, so only their means were read.",
        "copy": "An event file repeats another of the same run, and is counted once.",
        "disagreement": "Two files of one run give different values for the same episodes or evaluations.",
        "estimated_steps": "The episodes' steps are estimates, for the reason that the message gives.",
        "inference_launch": "A launch only watched a trained policy play, so its points are superseded.",
        "missing_episodes": "The trainer counted more episodes than its file lists.",
        "no_reward": "The log has no column that is known to be the reward. A rule can name one.",
        "not_a_run": "A table, an array or a summary holds no run's progress. It was not read.",
        "other_launch": "Some files of the run were written by another launch than the rest.",
        "out_of_order": "Episode numbers repeat or go back, as when two trainings write to one log.",
        "padding": "An array ends in zeros that were taken for room not yet filled, and left out.",
        "restarted": "A file's time or step goes back, so it was read as several launches of one run.",
        "running_total": "A cumulative reward only moves one way, so it was taken for a total over episodes.",
        "settings_changed": "A run was resumed with other settings. The last launch's are stored.",
        "several_runs": "A folder has monitor files of several trainings, and each is a run.",
        "stale_status": "ML-Agents' status file does not fit the launches that the event files show.",
        "steps_go_back": "The count of environment steps goes back while the iterations go on.",
    },
    "The ingest and the warehouse": {
        "excluded": "A stored run's files are excluded now. The run stays until it is forgotten.",
        "part_of_a_run": "A file was ingested alone, but has others beside it that may belong to its run.",
        "remembered": "A run keeps rows from a file that is gone, unreadable, damaged or shorter now. See `kept_from`.",
        "rows_lost": "A run's rows were in a damaged file of the warehouse. Ingesting its source restores them.",
        "rule": "A rule's reward tag gives no curve: the run did not log it, or its steps have no unit.",
        "source_gone": "A source was not there. The row leaves when it is back, or its runs are forgotten.",
        "user_view": "One of your own views could not be created.",
    },
}
"""The meaning of each code, under a heading. scripts/write_problems.py makes docs/problems.md of it."""
