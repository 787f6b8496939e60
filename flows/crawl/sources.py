"""From the paths that the user names to the folders that are listed."""

import os
from collections.abc import Iterator, Mapping

from runlake.core import storage
from runlake.core.config import Settings
from runlake.core.errors import RunlakeError
from runlake.core.paths import upwards, within, within_any
from runlake.flows.crawl.listing import Roots
from runlake.flows.history.records import ClaimRecord
from runlake.flows.history.state import State
from runlake.warehouse.snapshot import integrity
from runlake.warehouse.snapshot.store import FORMAT, Warehouse


def check_sources(settings: Settings, state: State) -> None:
    """A path that never gave a run must exist. One that did may be a deleted folder or an unmounted disk."""
    for source in settings.sources:
        if not storage.is_url(source) and not os.path.exists(source):
            require_known(source, state)
        if within(source, settings.warehouse.as_posix()):
            raise RunlakeError(f"{source} is in the warehouse. Results and warehouse need separate folders.")


def check_before_starting(settings: Settings) -> None:
    """Check the sources with no lock held, so that a mistyped path starts no server and leaves no warehouse behind."""
    snapshot = Warehouse(settings.warehouse).latest()
    if snapshot is None:
        check_sources(settings, State())
    elif snapshot.pointer.format == FORMAT:  # any other is checked once it is upgraded
        check_sources(settings, State(snapshot, integrity.damaged_parts(snapshot, thorough=False)))


def is_known(source: str, state: State) -> bool:
    return any(within(claim.location, source) for claim in state.summaries([source]).values())


def require_known(gone: str, state: State) -> None:
    if not is_known(gone, state):
        raise RunlakeError(f"{gone} does not exist.")


def find_roots(settings: Settings, state: State) -> Roots:
    state.load(place for source in settings.sources for place in upwards(source.rpartition("/")[0]))
    claims = {claim.location: claim for claim in state.claims.values()}
    sources = dict.fromkeys(wider for source in settings.sources for wider in _widened(source, claims))
    files = {source for source in sources if not storage.is_url(source) and os.path.isfile(source)}
    folders = sources.keys() - files
    roots: Roots = {}
    for source in sources:
        parent, _, name = source.rpartition("/")
        if source != "/" and within_any(parent, folders):
            continue
        if source in folders:
            roots[source] = None
        elif (names := roots.setdefault(parent or "/", set())) is not None:
            names.add(name)
    return roots


def _widened(source: str, claims: Mapping[str, ClaimRecord]) -> Iterator[str]:
    """A piece of a known run stands for the whole of it, and a file beside a known run's files joins them."""
    yield source
    parent = source.rpartition("/")[0]
    for claim in (claims[place] for place in upwards(parent) if place in claims):
        paths = claim.file_locations()
        if os.path.isfile(source) and all(path.rpartition("/")[0] == parent for path in paths):
            yield from filter(os.path.isfile, paths)
        elif list(paths) != [source] and any(within(path, source) for path in paths):
            yield claim.location
