"""Offering a listed tree to the readers: first to the trainers' readers, and then what is left to the general ones.

A reader sees only the folder that it is offered and what lies below. So a folder in and below which nothing has
changed gives the claims that it gave before, unless a claim from above takes or took something there. All other
folders are *open*, and only those are offered. Objects are made for a folder's content when a reader looks at it, and
dropped once the folder is done.
"""

import re
import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from runlake.core import storage
from runlake.core.paths import upwards, within
from runlake.flows.crawl import entries
from runlake.flows.crawl.claims import claims_in, recognise
from runlake.flows.crawl.found import FoundClaims
from runlake.flows.crawl.listing import Tree
from runlake.flows.crawl.notes import FolderNotes, parse
from runlake.transforms.kit.hydra import HYDRA_SETTINGS, add_hydra_file, in_job
from runlake.transforms.model.files import File, Folder
from runlake.transforms.model.problems import Problem
from runlake.transforms.model.reader import Claim, Reader
from runlake.transforms.readers import is_never_opened, is_plug_in

_ENDINGS = ("png", "jpg", "jpeg", "gif", "svg", "bmp", "tga", "psd", "mp4", "avi", "mov", "webm", "wav", "mp3", "ogg")
_NO_MEDIA = re.compile(r"\0[^/]*+" + "".join(rf"(?<!\.{ending})" for ending in _ENDINGS) + r"/[^\0]")
"""Finds the entry of a file that is no picture and no recording."""
_TRAINERS, _GENERAL, _DONE = 1, 2, 3
"""The passes."""


class ListedFolder(Folder):
    """A folder whose `files` and `folders` are made when they are first used."""

    __slots__ = ("below", "entries", "fill", "is_filled")

    def __init__(self, location: str, name: str, listed: str, fill: Callable[["ListedFolder"], None]) -> None:
        self.location, self.name, self.entries = location, name, listed
        self.fill, self.is_filled = fill, False

    def __getattr__(self, name: str) -> Any:
        if name == "below":  # the entries of its subfolders, in lower case
            children: Iterable[Any] = self.folders.values()
            self.below = entries.BETWEEN.join([child.entries for child in children]).lower()
        elif name in ("files", "folders"):
            self.fill(self)
        else:
            raise AttributeError(name)
        return getattr(self, name)

    def may_have(self, part: re.Pattern[str]) -> bool:
        return self.is_filled or part.search(self.entries.lower()) is not None

    def folders_that_may_have(self, part: re.Pattern[str]) -> list[Folder]:
        """One search spares a look at each of thousands of runs."""
        return super().folders_that_may_have(part) if self.folders and part.search(self.below) else []

    def empty(self) -> None:
        if self.is_filled:
            del self.files, self.folders
            self.is_filled = False


class Offering:
    """The offering of one tree."""

    def __init__(
        self,
        tree: Tree,
        readers: Collection[Reader],
        is_fresh: Callable[[float], bool] = lambda modified: False,
        earlier_kind: Callable[[str], str | None] = lambda location: None,
    ) -> None:
        """`is_fresh` judges a file's time. `earlier_kind` says what a file was before it became unreadable."""
        self.tree = tree
        self.notes: dict[str, str] = {}
        """The text of each folder's notes, by its location."""
        self.open: set[str] = set()
        self.places_before: set[str] = set()
        """The locations of the claims that the open folders gave before."""
        self.troubled: dict[str, File] = {}
        """The files that could not be recognised."""
        self.problems: list[Problem] = []
        self.is_repeatable = True
        """Whether every claim kept to the folder that was offered."""
        self._asking = threading.Lock()
        self._readers, self._is_fresh, self._earlier_kind = readers, is_fresh, earlier_kind
        self._make_file = entries.file_in_storage if storage.is_url(tree.top) else entries.file_on_disk
        self._pass = _TRAINERS
        self._kinds: dict[str, dict[str, str | None]] = {}
        self._taken: dict[str, dict[str, int]] = {}
        """These two hold what is not in a folder's notes yet."""
        self._last_files: tuple[str, dict[str, File]] = "", {}
        self._jobs: dict[str, File] = {}
        self._in_jobs: dict[tuple[str, Reader], list[tuple[int, Claim]]] = {}

    def reopen(self, location: str) -> None:
        """Open the folder at or around a location, those above it, and those that their claims reached."""
        waiting = [self._folder_of(location)]
        while waiting:
            for place in upwards(waiting.pop()):
                if place in self.open:
                    break
                if place in self.tree.folders:
                    self.open.add(place)
                    waiting += self._open_with(place)

    def recall(self, folder: str, then: str, notes: str) -> None:
        """Take over the notes that were made when a folder had other entries, or none now. The kinds of the files that
        are the same still hold."""
        before = parse(notes)
        self.places_before.update(folder + place for place in before.places)
        if folder in self.tree.folders:
            same = set(entries.split(then)).intersection(entries.split(self.tree.folders[folder]))
            names = {entry.partition("/")[0] for entry in same}
            kinds = {name: kind for name, kind in before.kinds.items() if name in names}
            self.notes[folder] = before._replace(kinds=kinds).text()

    def open_all(self) -> None:
        self.open = set(self.tree.folders)
        self._jobs = {folder: file for folder in self.tree.folders if (file := self._hydra_settings(folder))}

    def _open_with(self, folder: str) -> list[str]:
        before = self.notes_of(folder)
        self.places_before.update(folder + place for place in before.places)
        settings = self._hydra_settings(folder)
        if settings:
            self._jobs[folder] = settings
        if settings or before.is_job:  # whether a claim gets the settings depends on the others in the job
            return list(self._at_and_below(folder))
        return [folder + place for place in before.reach]

    def _hydra_settings(self, folder: str) -> File | None:
        if ".hydra/" not in self.tree.folders[folder].lower():
            return None
        current, self._pass = self._pass, _TRAINERS
        settings = self.folder(folder).file(HYDRA_SETTINGS)
        self._pass = current
        return settings

    def notes_of(self, folder: str) -> FolderNotes:
        return parse(self.notes.get(folder, ""))

    def folder(self, location: str) -> ListedFolder:
        """Return a folder without the files that earlier passes took."""
        return ListedFolder(location, location.rstrip("/").rpartition("/")[2], self.tree.folders[location], self._fill)

    def files_in(self, folder: str) -> Iterator[File]:
        """Yield all that were listed."""
        prefix = folder.rstrip("/") + "/"
        for entry in entries.split(self.tree.folders[folder]):
            name, _, details = entry.partition("/")
            if details:
                yield self._make_file(prefix + name, name, details)

    def file(self, location: str) -> File | None:
        """Return a listed file, whether a claim took it or not."""
        folder = self._folder_of(location.rpartition("/")[0])
        if self._last_files[0] != folder:
            self._last_files = folder, {file.location: file for file in self.files_in(folder)}
        return self.troubled.get(location) or self._last_files[1].get(location)

    def is_claimed(self, location: str) -> bool:
        """Whether it is the location of a claim."""
        above = filter(self.tree.folders.__contains__, upwards(location))
        return any(location[len(folder) :] in self.notes_of(folder).places for folder in above)

    @property
    def failures(self) -> list[str]:
        """The files and folders that only another try can tell about."""
        return list(dict.fromkeys([*self.troubled, *(problem.location for problem in self.problems)]))

    def places(self) -> Iterator[str]:
        """Yield the location of each claim, those of the folders that were not offered too."""
        return (folder + place for folder in self.tree.folders for place in self.notes_of(folder).places)

    def find_claims(self) -> FoundClaims:
        """Offer the open folders."""
        if storage.is_s3(self.tree.top):
            self._recognise_side_by_side()
        while True:
            found, self.problems, self._in_jobs = FoundClaims(), [], {}
            before = len(self.open)
            self._offer(_TRAINERS, found)
            opened = len(self.open) if self.is_repeatable else before
            self._offer(_GENERAL, found)
            for location in self.troubled:
                self.reopen(location)
            if not self.is_repeatable:
                self.places_before.update(self.places())
                self.open_all()
            if len(self.open) == opened:  # or else the first pass left out a folder that is open now
                break
        for (job, reader), claims in self._in_jobs.items():
            add_hydra_file([claim for _, claim in claims], job, self._jobs[job])
            for rank, claim in claims:
                found.add(reader.name, claim, (_DONE, rank))
        self._pass, self._in_jobs = _DONE, {}
        for location, file in self.troubled.items():
            if file.name not in self.notes_of(self._folder_of(location)).taken:
                self.problems += file.problems
        return found

    def _offer(self, number: int, found: FoundClaims) -> None:
        """Make one pass, from the top down. A folder is done when all below it are."""
        self._pass = number
        readers = [reader for reader in self._readers if reader.fallback == (number == _GENERAL)]
        plug_ins = list(filter(is_plug_in, readers))
        top = self.folder(self.tree.top)
        path: list[tuple[ListedFolder, list[Claim], Iterator[Folder]]] = []
        below: Iterator[Folder] = iter([top])
        while True:
            folder = next(below, None)
            if folder is None:
                if not path:
                    break
                done, claims, below = path.pop()
                self._note(done.location, claims)
                done.empty()
            elif isinstance(folder, ListedFolder) and self._is_due(folder.location):
                asked = plug_ins if self._has_only_media(folder.location) else readers
                claims = list(self._take_claims(folder, asked, found, len(path))) if asked else []
                path.append((folder, claims, below))
                below = self._children(folder)
        for location in list(self._kinds):  # they were looked into from above
            self._note_kinds(location)

    def may_have_results_left(self, folder: str) -> bool:
        return self.notes_of(folder).has_leftovers and not self._has_only_media(folder)

    def _is_due(self, folder: str) -> bool:
        return folder in self.open and (self._pass == _TRAINERS or self.notes_of(folder).has_leftovers)

    def _children(self, folder: ListedFolder) -> Iterator[Folder]:
        if folder.is_filled:
            return (child for child in folder.folders.values() if child.location in self.open)
        return map(self.folder, self._below(folder.location))

    def _is_bare(self, top: Folder) -> bool:
        """Whether no unclaimed file is left in or below a folder. This pass has taken none from one not yet filled."""
        folders = [top]
        for folder in folders:
            if not isinstance(folder, ListedFolder) or folder.is_filled:
                if folder.files:
                    return False
                folders += folder.folders.values()
            elif self._pass == _GENERAL:
                if self.notes_of(folder.location).has_leftovers:
                    return False
            elif any(entries.count_files(self.tree.folders[below]) for below in self._at_and_below(folder.location)):
                return False
        return True

    def _has_only_media(self, top: str) -> bool:
        """None of runlake's readers makes a run of pictures and recordings, which come in great numbers."""
        texts = (entries.BETWEEN + self.tree.folders[folder].lower() for folder in self._at_and_below(top))
        return not any(_NO_MEDIA.search(text) or "tfevents" in text for text in texts)

    def _take_claims(self, folder: Folder, readers: list[Reader], found: FoundClaims, depth: int) -> Iterator[Claim]:
        for reader, claim in claims_in(folder, readers, self._is_bare, self.problems):
            for location in _whereabouts(claim):
                self.is_repeatable &= within(location, folder.location)
                if location not in self.open:
                    self.reopen(location)
            for file in claim.files:
                if file.location not in claim.shared:
                    self._take(file, folder)
            if job := in_job(claim, self._jobs):
                self._in_jobs.setdefault((job, reader), []).append((depth, claim))
            else:
                found.add(reader.name, claim, (self._pass, depth))
            yield claim

    def _take(self, file: File, top: Folder) -> None:
        """Take a file out of the tree."""
        holder: Folder | None = top
        for name in filter(None, file.location[len(top.location) :].split("/")[:-1]):
            holder = holder and (holder.folders.get(f"{name}/{name.lower()}") or holder.folders.get(name.lower()))
        if holder:
            key = file.name.lower()
            for known_as in (key, f"{file.name}/{key}"):
                if holder.files.get(known_as) is file:
                    del holder.files[known_as]
                    self._taken.setdefault(holder.location, {})[file.name] = self._pass

    def _note(self, folder: str, claims: list[Claim]) -> None:
        """The first pass notes a folder anew, and the second adds to that."""
        before = self.notes_of(folder)
        taken = self._taken.pop(folder, {})
        locations = {location for claim in claims for location in _whereabouts(claim)}
        places = [claim.location[len(folder) :] for claim in claims]
        reach = sorted({self._folder_of(location)[len(folder) :] for location in locations} - {""})
        kinds = {**before.kinds, **self._kinds.pop(folder, {})}
        if self._pass == _TRAINERS:
            has_leftovers = entries.count_files(self.tree.folders[folder]) > len(taken)
            below = set(map(self.notes.get, self._below(folder)))
            has_leftovers = has_leftovers or any(parse(text).has_leftovers for text in below if text)
            notes = FolderNotes(kinds, taken, places, reach, has_leftovers, folder in self._jobs)
        else:
            places, reach = [*before.places, *places], [*before.reach, *reach]
            notes = before._replace(kinds=kinds, taken={**before.taken, **taken}, places=places, reach=reach)
        self.notes[folder] = notes.text()

    def _note_kinds(self, folder: str) -> None:
        before = self.notes_of(folder)
        self.notes[folder] = before._replace(kinds={**before.kinds, **self._kinds.pop(folder)}).text()

    def _fill(self, folder: ListedFolder) -> None:
        files: dict[str, File] = {}
        folders: dict[str, Folder] = {}
        prefix = folder.location.rstrip("/") + "/"
        taken = self.notes_of(folder.location).taken if self._pass > _TRAINERS else None
        for entry in entries.split(folder.entries):
            name, _, details = entry.partition("/")
            key = name.lower()
            if details:
                file = self._make_file(prefix + name, name, details)
                file.fresh, file.recogniser = self._is_fresh(file.modified), self._recognise
                files[f"{name}/{key}" if key in files else key] = self.troubled.get(file.location, file)
            else:
                child = ListedFolder(location := prefix + name, name, self.tree.folders[location], folder.fill)
                folders[f"{name}/{key}" if key in folders else key] = child
        if taken:
            files = {key: file for key, file in files.items() if taken.get(file.name, _DONE) >= self._pass}
        folder.files, folder.folders, folder.is_filled = files, folders, True

    def _recognise(self, file: File) -> str | None:
        folder = self._folder_of(file.location.rpartition("/")[0])
        for kinds in (self.notes_of(folder).kinds, self._kinds.get(folder, {})):
            if file.name in kinds:
                return kinds[file.name]
        if is_never_opened(file):
            return None
        kind = recognise(file, self._readers)
        if not file.problems:
            self._kinds.setdefault(folder, {})[file.name] = kind
            return kind
        self.troubled[file.location] = file
        with self._asking:  # an unreadable file stays with its run, which keeps its rows
            return self._earlier_kind(file.location) if file.has_problem("unreadable") else kind

    def _recognise_side_by_side(self) -> None:
        """Readers ask for one kind after another, and in object storage each would wait for a request."""
        files = (file for folder in self.open for file in self.folder(folder).files.values())
        with ThreadPoolExecutor(storage.SIDE_BY_SIDE) as threads:
            list(threads.map(lambda file: file.kind, (file for file in files if not is_never_opened(file))))

    def _folder_of(self, location: str) -> str:
        """Return the listed folder at or nearest above a location."""
        if location in self.tree.folders:
            return location
        if (parent := location.rpartition("/")[0]) in self.tree.folders:
            return parent
        return next(filter(self.tree.folders.__contains__, upwards(_single_slashes(location))), self.tree.top)

    def _below(self, folder: str) -> Iterable[str]:
        return map((folder.rstrip("/") + "/").__add__, entries.folder_names(self.tree.folders[folder]))

    def _at_and_below(self, top: str) -> Iterator[str]:
        waiting = [top]
        while waiting:
            yield (folder := waiting.pop())
            waiting += self._below(folder)


def _whereabouts(claim: Claim) -> set[str]:
    """Return its location and the folders of its files."""
    return {claim.location, *(file.location.rpartition("/")[0] or "/" for file in claim.files)}


def _single_slashes(location: str) -> str:
    """An object's key may have doubled slashes, which its folder's location has not."""
    return re.sub(r"(?<=[^:/])//+", "/", location) if location.count("//") > 1 else location
