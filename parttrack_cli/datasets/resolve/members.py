"""A member of a suite: one sequence that a name stands for, which may be absent, and is read on demand."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from parttrack_cli.data_root import DataRoot, MissingSequence
from parttrack_cli.datasets.boxes.delimited import Delimited
from parttrack_cli.datasets.downloads import advice_for, download_for
from parttrack_cli.datasets.layouts.contents import has_frames
from parttrack_cli.datasets.layouts.otb import Otb
from parttrack_cli.datasets.layouts.target import Target
from parttrack_cli.datasets.resolve import places
from parttrack_cli.datasets.sequence import Annotation, Sequence
from parttrack_cli.datasets.suites import (
    DataSet,
    PaperSource,
    canonical_name,
    data_sets,
    known_target,
    paper_sources,
    printable,
)
from parttrack_cli.errors import InputError


@dataclass(frozen=True)
class Member:
    """What a name resolves to."""

    name: str
    target: Target | None = None  # None if it is not on disk
    set: str = ""  # as in Annotation
    address: str = ""  # a name or a path that resolves to it again
    advice: str = ""  # how to get it, if it is not on disk
    downloads: tuple[str, ...] = ()  # each `set/Name` that would be better than what is on disk, best first
    on_demand: bool = False  # whether it is downloaded on first use, and not only by `data fetch`
    source: PaperSource | None = None  # for one of the paper's thirteen, where its target comes from

    def belongs_to(self, data_set: str) -> bool:
        """Tell whether it lies in this public set's folder, or was recognised as that set's."""
        return self.target is not None and data_set in (self.set, self.target.data_set)

    def annotation(self) -> Annotation | None:
        """Read its truth alone. A benchmark's annotation without frames stands for the data root's."""
        if not self.target:
            return None
        annotation = self.target.annotation(self.set)
        key = annotation.data_set
        if key and not data_sets()[key].editions and not has_frames(self.target.media):
            annotation = replace(annotation, set=key)
        return self.source.adapt(annotation) if self.source else annotation

    def load(self) -> Sequence:
        """Read its truth and find its frames. Raises InputError: MissingSequence if it is absent."""
        if not self.target:
            raise MissingSequence(f"{self.name} is missing; {self.advice}")
        annotation = self.target.annotation(self.set)
        frames = self.target.frames(annotation)
        if withheld := len(frames) - len(annotation.truth):
            truth = np.vstack([annotation.truth, np.full((withheld, 4), np.nan)])
            masks = annotation.masks and annotation.masks + ("",) * withheld
            annotation = replace(annotation, truth=truth, masks=masks)
        if not (source := self.source):
            return Sequence(annotation, frames, address=self.address)
        return Sequence(source.adapt(annotation), frames, source.scale, self.name, source.stand_in, self.name)


def members_of(targets: Iterable[Target], root: DataRoot) -> list[Member]:
    """Give each target its set and its address, and sort them by name."""
    set_at = cache(lambda home: places.set_at(home, root))  # A set's targets all share their home.
    found: dict[tuple[str, str], Member] = {}
    for target in targets:
        name, (set_name, is_in_root) = target.name, set_at(target.home)
        data_set = data_sets().get(target.data_set, DataSet())
        if data_set.suffix and set_name in (target.data_set, data_set.folder):
            set_name = target.data_set
        elif data_set.suffix:
            set_name, is_in_root = f"{set_name}-{data_set.suffix}", False
        address = f"{set_name}/{name}" if is_in_root else printable(str(target.address))
        first = found.setdefault((set_name, name), Member(name, target, set_name, address)).target
        # Some copies of OTB hold Jogging's targets twice, as Jogging and as Jogging-1.
        if first and first is not target and not (isinstance(target, Otb) and known_target("otb", name)):
            raise InputError(f"{first.address} and {target.address} are both called {name}; rename one")
    if len(found) < 2:
        return list(found.values())
    from natsort import natsorted, ns  # It is slow to import, and one sequence needs no order.

    return [found[key] for key in natsorted(found, alg=ns.IGNORECASE)]


def with_listed(members: list[Member]) -> list[Member]:
    """Add the absent members that GOT-10k's or VOT's own list.txt names."""
    found = {canonical_name(member.name) for member in members}
    lists = {member.target.listed_in for member in members if member.target}
    for path in sorted(path for path in lists if path and path.is_file()):
        for name in dict.fromkeys(Delimited(path).text.split()):
            members += [] if canonical_name(name) in found else [Member(name, advice=f"{path} names it")]
    return members


def absent(address: str, root: DataRoot, searched: Path | None = None) -> Member:
    """Make the member for a public `set/Name` that was not found. Its remains in `searched` are a fault."""
    name, downloads = address.partition("/")[2], (address,) if download_for(address) else ()
    if remains := searched and places.remains(searched, name):
        return Member(name, remains)
    return Member(name, address=address, advice=advice_for(address, root), downloads=downloads)


def paper_members(alias: str, root: DataRoot) -> Iterator[Member]:
    """Yield one of the paper's thirteen from each source that is on disk, best first, and then as absent."""
    paths = [source.path for source in paper_sources()[alias]]
    downloads: tuple[str, ...] = ()
    for source in paper_sources()[alias]:
        if source.path.startswith("*/"):
            target = places.find_in_any_set(alias, root, other_than=paths)
        else:
            target = places.find_in_set(source.path, root)
        if target:
            (member,) = members_of([replace(target, whole=True)], root)
            yield replace(member, name=alias, address=alias, downloads=downloads, source=source)
        elif download_for(source.path):
            downloads += (source.path,)
    if downloads:
        member = absent(downloads[0], root)
        yield replace(member, name=alias, address=alias, downloads=downloads, on_demand=True)
