"""The crawl itself: from an ingest's sources to every claim in them that may have changed."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, compress
from operator import eq, not_

from runlake.core import storage
from runlake.core.config import Settings
from runlake.core.paths import upwards, within, within_any
from runlake.flows.crawl import notes
from runlake.flows.crawl.found import Found, pack
from runlake.flows.crawl.listing import Listing
from runlake.flows.crawl.memory import Memory, recall, setting_of
from runlake.flows.crawl.offering import Offering
from runlake.flows.crawl.passed_over import passed_over
from runlake.flows.crawl.sources import find_roots, require_known
from runlake.flows.crawl.stamps import NO_STAMP
from runlake.flows.crawl.stored import StoredClaims
from runlake.flows.history.records import ClaimRecord, ProblemRow, claim_key, problem_row
from runlake.flows.history.state import ClaimSummary, State
from runlake.transforms.model.files import File
from runlake.transforms.model.problems import Problem
from runlake.transforms.readers import bulk_folders, registry, revision_of_all, revision_of_registry
from runlake.warehouse.snapshot.store import Snapshot


@dataclass
class Crawl:
    """What was seen of the sources."""

    listing: Listing
    scope: set[str]
    """The folders and lone files that were looked at."""
    offerings: dict[str, Offering]
    """By root."""
    memory: Memory | None = None
    """For the next crawl, if that can build on this one."""
    stored: StoredClaims | None = None
    """All claims in the scope, if folders were skipped. Those that are not `known` are as they were."""
    known: dict[str, ClaimSummary] = field(default_factory=dict)
    """By key, the stored claims that would be found if they were still there, and some around the scope."""
    found: dict[str, tuple[Found, str]] = field(default_factory=dict)
    """Each with its source, by the claim's key."""
    problems: list[ProblemRow] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    passed_over: list[tuple[str, str]] = field(default_factory=list)
    """Unread files that are named like results, each with its source. Only of sources with a new run, or none."""
    always_passed_over: list[tuple[str, str]] = field(default_factory=list)
    """Those of the sources with no run."""

    @cached_property
    def reader_failed(self) -> bool:
        return any(row["code"] == "reader_failed" for row in self.problems)

    @cached_property
    def _by_top(self) -> dict[str, list[Offering]]:
        by_top: dict[str, list[Offering]] = {}
        for offering in self.offerings.values():
            by_top.setdefault(offering.tree.top, []).append(offering)
        return by_top

    def around(self, location: str) -> Iterator[Offering]:
        return (offering for place in upwards(location) for offering in self._by_top.get(place, ()))

    def file(self, location: str) -> File | None:
        """Return the file that was listed there, if any."""
        return next(filter(None, (offering.file(location) for offering in self.around(location))), None)

    def has_files_in(self, source: str) -> bool:
        below = (offering for offering in self.offerings.values() if within(offering.tree.top, source))
        folders = (
            (offering, folder) for offering in (*self.around(source), *below) for folder in offering.tree.folders
        )
        inside = (offering.files_in(folder) for offering, folder in folders if within(folder, source))
        return bool(self.file(source)) or any(chain.from_iterable(inside))

    def could_not_read(self, claim: ClaimRecord) -> bool:
        """Whether a claim may be unfound only because a file or folder is unreadable for now."""
        files = map(self.file, claim.file_locations())
        return self.could_not_list(claim) or any(file and file.has_problem("unreadable") for file in files)

    def could_not_list(self, claim: ClaimRecord) -> bool:
        unreadable = self.listing.unreadable
        return bool(unreadable) and any(within_any(path, unreadable) for path in claim.file_locations())

    def excluded(self, claim: ClaimRecord) -> bool:
        return any(within_any(path, self.listing.skip_rules.excluded) for path in claim.file_locations())


def crawl_sources(settings: Settings, state: State, snapshot: Snapshot | None, listing: Listing | None) -> Crawl:
    """What `snapshot` holds is relied on, if there is one. A `listing` that was just made is not made again."""
    setting = setting_of(settings)
    roots = find_roots(settings, state)
    earlier = recall(snapshot, setting) if snapshot else None
    if earlier and (earlier.revision, earlier.roots) != (revision_of_registry(), list(roots)):
        earlier = None
    if listing is None or list(listing.roots.items()) != list(roots.items()):
        same = earlier.same_folders(settings.warehouse) if earlier else ()
        listing = Listing(roots, bulk_folders(), settings.exclude, same)
    crawl = _begin(settings, state, listing)
    is_whole = listing.has_all(settings.sources)
    checksum, noted = notes.load(settings.warehouse, revision_of_all())
    changed, elsewhere = _take_over(crawl, noted)

    if earlier and is_whole and checksum is not None and earlier.notes == checksum:
        frameworks, found_in = earlier.frameworks, _offer_changes(crawl, state, changed, earlier.unsettled)
    else:
        frameworks, found_in = [], _offer_all(crawl, state)
    for root, keys in found_in.items():
        _add_passed_over(crawl, crawl.offerings[root], keys)
    _add_gone(crawl, settings)

    offerings = crawl.offerings.values()
    if any(offering.open for offering in offerings):
        checksum = notes.save(settings.warehouse, revision_of_all(), chain(elsewhere, _noted(crawl)))
    if is_whole and all(offering.is_repeatable for offering in offerings):
        bulk = [(name, beside, within) for name, beside, within in bulk_folders()]
        crawl.memory = Memory(
            setting, revision_of_registry(), list(roots), bulk, listing.digest, checksum, revision_of_all()
        )
        crawl.memory.frameworks = list(
            dict.fromkeys([*frameworks, *(found.reader for found, _ in crawl.found.values())])
        )
        crawl.memory.unsettled = [location for offering in offerings for location in offering.failures]
    return crawl


def _offer_all(crawl: Crawl, state: State) -> dict[str, list[str]]:
    """Return the keys of each root's claims."""
    for offering in crawl.offerings.values():
        offering.open_all()
    found_in = {root: _find_claims(crawl, root) for root in crawl.offerings}
    crawl.known = state.summaries(crawl.listing.roots)
    return found_in


def _offer_changes(crawl: Crawl, state: State, changed: list[str], unsettled: list[str]) -> dict[str, list[str]]:
    """Likewise, of the folders that differ, that must be tried again, or that have a claim which is due."""
    crawl.stored = StoredClaims(state, crawl.listing.roots)
    unsettled = [*unsettled, *crawl.stored.due(crawl.listing.now)]
    for location in (*changed, *unsettled):
        for offering in crawl.around(location):
            offering.reopen(location)
    found_in = {root: _find_claims(crawl, root) for root in crawl.offerings}
    before = (offering.places_before for offering in crawl.offerings.values())
    crawl.known = crawl.stored.at(chain(unsettled, (found.location for found, _ in crawl.found.values()), *before))
    return found_in


def _begin(settings: Settings, state: State, listing: Listing) -> Crawl:
    def is_fresh(modified: float) -> bool:
        return abs(listing.now - modified) < settings.live_seconds

    def earlier_kind(location: str) -> str | None:
        claimed = state.known_file(location)
        return claimed.kind if claimed else None

    readers = list(registry().readers.values())
    scope = {root for root, only in listing.roots.items() if only is None}
    scope.update(f"{root}/{name}" for root, only in listing.roots.items() for name in only or ())
    offerings = {root: Offering(tree, readers, is_fresh, earlier_kind) for root, tree in listing.trees.items()}
    crawl = Crawl(listing, scope, offerings)
    for root in listing.roots:
        if root not in listing.trees:
            require_known(root, state)
            crawl.notes.append(f"{root} is gone. Its runs stay in the warehouse, with source_state 'missing'.")
    return crawl


def _take_over(crawl: Crawl, noted: Iterable[notes.NotedFolders]) -> tuple[list[str], list[notes.Noted]]:
    """Give each offering the notes on its folders. Return the folders that differ, and those of other sources."""
    changed, elsewhere = [], []
    for some in noted:
        rest: Iterable[notes.Noted] = zip(*some, strict=True)
        if likely := next(crawl.around(some.locations[0]), None):  # nearly all are its own, and are as they were
            is_same = list(map(eq, map(likely.tree.folders.get, some.locations), some.entries))
            likely.notes.update(compress(zip(some.locations, some.texts, strict=True), is_same))
            rest = compress(rest, map(not_, is_same))
        for folder, then, text, _ in rest:
            around = list(crawl.around(folder))
            offering = next((other for other in around if folder in other.tree.folders), None)
            if offering and offering.tree.folders[folder] == then:
                offering.notes[folder] = text
            elif offering:
                offering.recall(folder, then, text)
                changed.append(folder)
            elif around and within_any(folder, crawl.scope):
                around[0].recall(folder, then, text)
            else:
                elsewhere.append((folder, then, text, NO_STAMP))
    for offering in crawl.offerings.values():
        if len(offering.notes) < len(offering.tree.folders):
            changed += [folder for folder in offering.tree.folders if folder not in offering.notes]
    return changed, elsewhere


def _noted(crawl: Crawl) -> Iterator[notes.Noted]:
    for offering in crawl.offerings.values():
        folders = offering.tree.folders
        texts, stamps = map(offering.notes.__getitem__, folders), offering.tree.stamps or [NO_STAMP] * len(folders)
        yield from zip(folders, folders.values(), texts, stamps, strict=True)


def _find_claims(crawl: Crawl, root: str) -> list[str]:
    """Return the keys of those that no other root gave."""
    offering, only = crawl.offerings[root], crawl.listing.roots[root]
    top, keys, siblings = offering.tree.top, [], []
    for found in offering.find_claims():
        key = claim_key(found.reader, found.location)
        if first := crawl.found.get(key):
            crawl.found[key] = pack(found.reader, found.claim(), found.rank, first[0]), first[1]
        else:
            crawl.found[key] = found, top
            keys.append(key)
        if only and found.location == top:
            siblings += _siblings_left_out(top, found.claim().files, only)
    crawl.problems += [
        problem_row(problem, top) for problem in (*offering.tree.problems, *siblings, *offering.problems)
    ]
    return keys


def _add_passed_over(crawl: Crawl, offering: Offering, keys: list[str]) -> None:
    """Only a source with a new run, or with none, is searched. Or each ingest would list the same files."""
    has_no_run = not keys and not (crawl.stored and any(offering.places()))
    if has_no_run or any(key not in crawl.known for key in keys):
        files = [(location, offering.tree.top) for location in passed_over(offering)]
        crawl.passed_over += files
        crawl.always_passed_over += files if has_no_run else []


def _add_gone(crawl: Crawl, settings: Settings) -> None:
    gone = {source for source in settings.sources if not storage.is_url(source) and not os.path.exists(source)}
    gone.update(root for root, only in crawl.listing.roots.items() if only is None and root not in crawl.offerings)
    for source in sorted(gone):
        problem = Problem(source, None, "warning", "source_gone", "was not there at its last check")
        crawl.problems.append(problem_row(problem, source))


def _siblings_left_out(folder: str, files: list[File], named: set[str]) -> list[Problem]:
    """Warn where a named file is one of several that differ only by a number, as the logs of parallel workers do."""

    def family(name: str) -> str:
        return "tfevents" if "tfevents" in name else re.sub(r"\d+", "", name)

    others = {family(name) for name in os.listdir(folder) if name not in named}
    message = "has others like it beside it, which may belong to the same run: ingest the folder to read them all"
    incomplete = [file for file in files if family(file.name) in others]
    return [Problem(file.location, None, "warning", "part_of_a_run", message) for file in incomplete]
