"""The one way from what a user types to the sequences that it stands for, each of which is a Member."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Literal

from natsort import natsorted, ns

from parttrack_cli.data_root import DataRoot, MissingSequence, plain_path
from parttrack_cli.datasets import layouts, suites
from parttrack_cli.datasets.boxes.delimited import text_if_any
from parttrack_cli.datasets.demo import demo_sequence
from parttrack_cli.datasets.downloads import Download, downloads_for
from parttrack_cli.datasets.layouts.base import Target, folder_called, subfolders
from parttrack_cli.datasets.sequence import Sequence
from parttrack_cli.datasets.suites import Copy, aliases, canonical_name, facts_of, printable, set_called
from parttrack_cli.errors import InputError
from parttrack_cli.files import digest

Resolved = tuple[str, list["Member"]]  # a name as reports spell it, and what it stands for
_exists = os.path.exists  # Path.exists raises an error for a name that is too long.


@dataclass(frozen=True)
class Member:
    """One sequence that a name stands for. It has a target if it is on disk, and advice if it is not."""

    name: str
    target: Target | None = None
    set: str = ""  # as in Annotation
    address: str = ""  # a name or a path that resolves to it again
    advice: str = ""  # how to get it
    downloads: tuple[Download, ...] = ()  # those that would be better than what is on disk, best first
    on_demand: bool = False  # whether it is downloaded on first use, and not only by `data fetch`
    copy: Copy | None = None  # if its name is an alias, which of the copies the target is
    generated: Sequence | None = None  # the demo, which needs no target

    def load(self) -> Sequence:
        """Read its truth and find its frames. Raises InputError: MissingSequence if it is absent."""
        if self.generated:
            return self.generated
        if not self.target:
            raise MissingSequence(f"{self.name} is missing; {self.advice}")
        annotation, frames = self.target.load(self.set)
        if not self.copy:
            return Sequence(annotation, frames, address=self.address)
        annotation = self.copy.adapt(annotation, self.name)
        return Sequence(annotation, frames, self.copy.scale, self.name, self.copy.stand_in, self.address)


@dataclass(frozen=True)
class Lookup:
    """Resolves names in a data root."""

    root: DataRoot
    kind: Literal["sequence", "suite", "either"]  # what a name is meant as; it settles a clash with a folder
    truth_rules: str | None = None  # if annotations will do without frames, the user's --rules or else ""

    def resolve(self, text: str, only: Collection[str] = ()) -> Resolved:
        """Try a built-in name, then a path that exists, then the data root, and then what can be downloaded.

        `only` keeps the members of these names. A "sequence" has exactly one member.
        """
        if not _exists(text):  # Undo `printable`, for a name that was copied from our output.
            text = re.sub(r"\\x([89a-f][0-9a-f])", lambda byte: chr(0xDC00 + int(byte[1], 16)), text)
        found = text and (self._built_in(text) or self._at_path(plain_path(text)) or self._in_root(text))
        if not found:
            raise self._unknown(text)
        title, members = found
        names, chosen = [member.name for member in members], set()
        for asked in (name.rpartition("/")[2] for name in only):
            matches = [name for name in names if canonical_name(name) == canonical_name(asked)]
            if not matches:
                raise InputError(f"{title} has no sequence {asked}{_suggestion(asked, names)}")
            chosen.update([asked] if asked in names else matches)
        return printable(title), [member for member in members if not only or member.name in chosen]

    def copies_of(self, alias: str) -> Iterator[Member]:
        """Yield an alias as each of its copies that is on disk, best first, and at last as absent."""
        downloads: tuple[Download, ...] = ()
        for copy in aliases()[alias].aliases[alias]:
            target = self._in_any_set(alias) if copy.path.startswith("*/") else self._in_set(copy.path)
            if target:
                (member,) = self._members([replace(target, keeps_lead_in=True)])
                yield replace(member, name=alias, address=alias, downloads=downloads, copy=copy)
            else:
                downloads += downloads_for(copy.path, self.root)
        advice = downloads[0].advice if downloads else f"put {copy.path} in {self.root.path}"
        yield Member(alias, address=alias, advice=advice, downloads=downloads, on_demand=True)

    def _built_in(self, text: str) -> Resolved | None:
        if self.kind != "suite" and text == "demo":
            return text, [Member(text, generated=demo_sequence())]
        if self.kind != "suite" and text in aliases():
            return text, [next(self.copies_of(text))]
        name = suites.suite_called(text) or text.lower()
        suite = suites.named_suites().get(name)
        if self.kind == "sequence" or not suite:
            return None
        if suite.aliases:
            return name, [next(self.copies_of(alias)) for alias in suite.aliases]
        return self._benchmark(name, suite, text)

    def _benchmark(self, title: str, suite: suites.NamedSuite, text: str) -> Resolved | None:
        """Resolve a suite of one data set, or return None if `text` is better taken for a folder."""
        folder = self._folder_of(suite.set)
        if folder and text.lower() == suite.set != title:
            return None  # The bare name of a set, such as got10k, means all that its folder holds.
        if folder and suite.split:  # Unpacking may have put the split's folder one level down.
            inner = (path for pattern in ("*/", "*/*/") for path in sorted(folder.glob(pattern)))
            folder = next((path for path in inner if path.name.lower() == suite.split.lower()), None)
        there = self._members(layouts.targets_below(folder, self.truth_rules)) if folder else []
        own = [found for found in there if found.target and suite.set in (found.set, found.target.data_set)]
        if names := suite.names:
            by_name = {canonical_name(member.name): member for member in own}
            members = [by_name.get(canonical_name(name)) or self._absent(suite.set, name) for name in names]
        else:  # A folder that it may share also holds the sequences of other sets.
            members = _with_listed(own if facts_of(suite.set).folder else there)
        is_folder = plain_path(text).is_dir() or (there and folder_called(text, self.root.path) == folder)
        if is_folder and not any(member.target for member in members):
            return None  # The benchmark is not there, but a folder of this name is.
        if not members:
            raise MissingSequence(f"{title} is missing; {self._absent(suite.set, '').advice}")
        return title, members

    def _at_path(self, path: Path) -> Resolved | None:
        """Resolve a folder, a box file, a video, or FILE#ID for one object, if it exists."""
        file = path if _exists(path) else Path(str(path).rpartition("#")[0] or path)
        if not _exists(file):
            return None
        is_single = self.kind == "sequence"  # A second target is then enough to refuse the path.
        below = layouts.targets_below(file, self.truth_rules) if path.is_dir() else []
        targets = list(islice(below, 2 if is_single else None))
        if not any(target.is_annotated for target in targets):
            targets = layouts.targets_around(path, file, self.truth_rules) or targets
        elif not is_single:
            targets = [target for target in targets if target.in_split] or targets
        if not targets:
            raise InputError(f"{path}: holds no sequence, which is images or a video, with a box file")
        if is_single and len(targets) > 1:
            advice = f"use it as a suite, or name one by its box file, such as {targets[0].address}"
            raise InputError(f"{path} holds several sequences; {advice}")
        members = self._members(targets)
        return path.name, members if is_single else _with_listed(members)

    def _in_root(self, text: str) -> Resolved | None:
        """Resolve the name of a folder in the data root, or `set/Name`."""
        set_name, slash, name = text.partition("/")
        if not slash:
            folder = folder_called(text, self.root.path)
            return self._at_path(folder) if folder else None
        if not set_name or ".." in text.split("/"):
            return None
        path = self.root.path / text
        if self.kind != "sequence" and (found := self._at_path(path)):
            return found
        if target := self._in_set(text):
            return target.name, self._members([target])
        # We do not know all the names in a public set that has no downloads, so any may be right.
        may_be_right = facts_of(set_name).page and not facts_of(set_name).addresses and not _exists(path)
        if downloads_for(text, self.root) or may_be_right:
            return text, [replace(self._absent(set_name, name), name=text, on_demand=True)]
        return self._at_path(path)

    def _folder_of(self, set_name: str) -> Path | None:
        """Find a set's own folder in the data root, or else one that it shares, as UAV20L does UAV123's."""
        shared = facts_of(set_called(set_name)).folder
        return folder_called(set_name, self.root.path) or folder_called(shared, self.root.path)

    def _in_set(self, address: str) -> Target | None:
        """Find the target that `set/Name` means. Its exact name comes before another spelling."""
        set_name, *inner, name = address.split("/")
        top = self._folder_of(set_name)
        if not top or not (folder := top.joinpath(*inner)).is_dir():
            return None
        is_shared, spelt_otherwise = not folder_called(set_name, self.root.path), None
        for target in layouts.find_targets(folder, name):
            if is_shared and target.data_set != set_called(set_name):
                continue
            if target.name == printable(name):
                return target
            if canonical_name(target.name) == canonical_name(name):
                spelt_otherwise = spelt_otherwise or target
        return spelt_otherwise

    def _in_any_set(self, alias: str) -> Target | None:
        """Find a folder with an alias's name, in the data root or in a set, that is no other copy of it."""
        others = [copy.path for copy in aliases()[alias].aliases[alias]]
        for parent in (self.root.path, *subfolders(self.root.path)):
            is_candidate = (parent / alias).is_dir() and f"{set_called(parent.name)}/{alias}" not in others
            if is_candidate and (target := next(layouts.find_targets(parent / alias), None)):
                return target
        return None

    def _members(self, targets: Iterable[Target]) -> list[Member]:
        """Give each target its set and its address, and sort them by set and name."""
        name_of_set = cache(self._name_of_set)  # A set's targets all share their home.
        members: dict[tuple[str, str], Member] = {}
        for target in targets:
            name, facts = target.name, facts_of(target.data_set)
            set_name, is_in_root = name_of_set(target.home)
            # A data set with a suffix may share a folder and names with another, as UAV20L does with UAV123.
            if facts.suffix and set_name in (target.data_set, facts.folder):
                set_name = target.data_set
            elif facts.suffix:
                set_name, is_in_root = f"{set_name}-{facts.suffix}", False
            address = f"{set_name}/{name}" if is_in_root else printable(str(target.address))
            first = members.setdefault((set_name, name), Member(name, target, set_name, address)).target
            # Some copies of OTB hold Jogging's targets twice, as Jogging and as Jogging-1.
            may_repeat = "otb" in target.candidates and suites.known_target("otb", name)
            if first and first is not target and not may_repeat:
                raise InputError(f"{first.address} and {target.address} are both called {name}; rename one")
        return [members[set_and_name] for set_and_name in natsorted(members, alg=ns.IGNORECASE)]

    def _name_of_set(self, home: Path) -> tuple[str, bool]:
        """Name the set in a folder as no other is named, and tell whether it lies in the data root."""
        real_home = home.resolve()
        for folder in subfolders(self.root.path):
            for inner, outer in ((home, folder), (real_home, folder.resolve())):  # The folder may be a link.
                if inner.is_relative_to(outer):
                    # A benchmark is one set however it was unpacked, but vot/2016 and vot/2018 are two.
                    data_set = set_called(folder.name)
                    is_one_set = data_set in suites.data_sets() and not facts_of(data_set).editions
                    if is_one_set and folder == folder_called(data_set, self.root.path):
                        return data_set, True
                    return printable((folder.name / inner.relative_to(outer)).as_posix()), True
        return printable(f"{real_home.name}-{digest(os.fsencode(real_home))[:8]}"), False

    def _absent(self, data_set: str, name: str) -> Member:
        """Make the member for a sequence of a public set that is not on disk."""
        address, page = f"{data_set}/{name}", facts_of(data_set).page or "its publisher"
        if downloads := downloads_for(address, self.root):
            return Member(name, address=address, advice=downloads[0].advice, downloads=downloads)
        return Member(name, advice=f"get it from {page} and unpack it in {self.root.path / data_set}")

    def _unknown(self, text: str) -> InputError:
        if self.kind == "suite":
            names = [*suites.named_suites(), *(folder.name for folder in subfolders(self.root.path))]
            hint = _suggestion(text, names) or f"; the suites are {', '.join(suites.named_suites())}"
            return InputError(f"{text} is neither a suite nor a folder{hint}")
        names = ["demo", *aliases(), *(f"otb/{name}" for name in suites.named_suites()["otb100"].names)]
        if folder := folder_called(text.partition("/")[0], self.root.path):
            names += [f"{folder.name}/{target.name}" for target in layouts.find_targets(folder)]
        hint = _suggestion(text, names) or "; give a name from `parttrack list`, set/Name or a folder"
        return InputError(f"no sequence or folder is called {text}{hint}")


def _with_listed(members: list[Member]) -> list[Member]:
    """Add the absent members that GOT-10k's or VOT's own list.txt names."""
    found = {canonical_name(member.name) for member in members}
    for path in sorted(filter(None, {member.target.listed_in for member in members if member.target})):
        for name in dict.fromkeys(text_if_any(path).split()):
            if canonical_name(name) not in found:
                members.append(Member(name, advice=f"{path} names it"))
    return members


def _suggestion(text: str, names: Iterable[str]) -> str:
    """Return the end of a message about a mistyped name, if anything comes close."""
    without_set = {name: name.rpartition("/")[2].lower() for name in names}
    closest = get_close_matches(text.rpartition("/")[2].lower(), without_set.values(), n=1, cutoff=0.7)
    matches = [name for name in without_set if without_set[name] in closest]
    return f"; did you mean {' or '.join(matches[:3])}?" if matches else ""
