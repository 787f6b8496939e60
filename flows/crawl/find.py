"""The crawl itself: from an ingest's sources to every claim in them."""

import os
import re
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from runlake.core import storage
from runlake.core.config import Settings
from runlake.core.paths import within_any
from runlake.flows.crawl.claims import find_claims, recognise, recognise_side_by_side
from runlake.flows.crawl.kinds import Kinds
from runlake.flows.crawl.listing import Listing
from runlake.flows.crawl.passed_over import passed_over
from runlake.flows.crawl.sources import find_roots, require_known
from runlake.flows.history.records import ClaimRecord, ProblemRow, claim_key, problem_row
from runlake.flows.history.state import ClaimSummary, State
from runlake.transforms.model.files import File, Folder
from runlake.transforms.model.problems import Problem
from runlake.transforms.model.reader import Claim
from runlake.transforms.readers import registry


class Found(NamedTuple):
    reader: str
    claim: Claim
    source: str


@dataclass
class Crawl:
    """What was seen of the sources."""

    listing: Listing
    scope: set[str]
    """The folders and lone files that were looked at."""
    known: dict[str, ClaimSummary]
    """The stored claims in and around the scope, by key."""
    files: dict[str, File] = field(default_factory=dict)
    """All that were listed, by location."""
    found: dict[str, Found] = field(default_factory=dict)
    """By the claim's key."""
    problems: list[ProblemRow] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    passed_over: list[tuple[str, str]] = field(default_factory=list)
    """Unread files that are named like results, each with its source. Only of sources with a new run, or none."""

    @cached_property
    def reader_failed(self) -> bool:
        return any(row["code"] == "reader_failed" for row in self.problems)

    def could_not_read(self, claim: ClaimRecord) -> bool:
        """Whether a claim may be unfound only because a file or folder is unreadable for now."""
        files = (self.files.get(location) for location in claim.file_locations())
        return self.could_not_list(claim) or any(file and file.has_problem("unreadable") for file in files)

    def could_not_list(self, claim: ClaimRecord) -> bool:
        unreadable = self.listing.unreadable
        return bool(unreadable) and any(within_any(path, unreadable) for path in claim.file_locations())

    def excluded(self, claim: ClaimRecord) -> bool:
        return any(within_any(path, self.listing.skip_rules.excluded) for path in claim.file_locations())


def crawl_sources(settings: Settings, state: State) -> Crawl:
    roots = find_roots(settings, state)
    folders = {root for root, only in roots.items() if only is None}
    lone_files = {f"{root}/{name}" for root, only in roots.items() for name in only or ()}
    listing = Listing(folders, settings.exclude, settings.live_seconds)
    crawl = Crawl(listing, folders | lone_files, state.summaries(roots))
    kinds = Kinds(settings.warehouse, state)
    gone = {source for source in settings.sources if not storage.is_url(source) and not os.path.exists(source)}
    for root, only in roots.items():
        try:
            top, problems = crawl.listing.tree(root, only)
        except FileNotFoundError:
            require_known(root, state)
            crawl.notes.append(f"{root} is gone. Its runs stay in the warehouse, with source_state 'missing'.")
            if only is None:
                gone.add(root)
            continue
        files = top.walk()
        crawl.files.update((file.location, file) for file in files)
        for file in files:
            file.recogniser = kinds
        if storage.is_s3(root):
            recognise_side_by_side(files)
        found_before = len(crawl.found)
        _add_claims(crawl.found, top, only, problems)
        here = list(islice(reversed(crawl.found), len(crawl.found) - found_before))
        if not here or any(key not in crawl.known for key in here):  # or each ingest would list the same files
            runs = {crawl.found[key].claim.location for key in here}
            crawl.passed_over += [(location, top.location) for location in passed_over(top, runs)]
        for file in files:
            file.recogniser = file.recogniser and recognise  # the cache stays here when files go to a worker
        crawl.problems += [problem_row(problem, top.location) for problem in problems]
    for source in sorted(gone):
        problem = Problem(source, None, "warning", "source_gone", "was not there at its last check")
        crawl.problems.append(problem_row(problem, source))
    kinds.save(crawl.files, folders)
    return crawl


def _add_claims(found: dict[str, Found], top: Folder, only: set[str] | None, problems: list[Problem]) -> None:
    """A reader's claims at one location are one claim."""
    for reader, claim in find_claims(top, registry().readers.values(), problems):
        first = Found(reader.name, Claim(claim.location, []), top.location)
        found.setdefault(claim_key(reader.name, claim.location), first).claim.take_in(claim)
        if only and claim.location == top.location:
            problems += _siblings_left_out(top.location, claim.files, only)


def _siblings_left_out(folder: str, files: list[File], named: set[str]) -> list[Problem]:
    """Warn where a named file is one of several that differ only by a number, as the logs of parallel workers do."""

    def family(name: str) -> str:
        return "tfevents" if "tfevents" in name else re.sub(r"\d+", "", name)

    others = {family(name) for name in os.listdir(folder) if name not in named}
    message = "has others like it beside it, which may belong to the same run: ingest the folder to read them all"
    incomplete = [file for file in files if family(file.name) in others]
    return [Problem(file.location, None, "warning", "part_of_a_run", message) for file in incomplete]
