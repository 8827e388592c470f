"""The one way from what a user types to the sequences that it stands for. It reads none of them."""

import os
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from parttrack_cli.data_root import DataRoot, MissingSequence, plain_path
from parttrack_cli.datasets import suites
from parttrack_cli.datasets.downloads import advice_for, download_for
from parttrack_cli.datasets.layouts import find_targets
from parttrack_cli.datasets.resolve import places
from parttrack_cli.datasets.resolve.members import Member, absent, members_of, paper_members, with_listed
from parttrack_cli.datasets.resolve.paths import targets_at, targets_below
from parttrack_cli.datasets.suites import canonical_name, known_targets, printable, suggestion, unescaped
from parttrack_cli.errors import InputError

Resolved = tuple[str, list[Member]]  # the name as reports spell it, and what it stands for


@dataclass(frozen=True)
class Lookup:
    """Resolves names in a data root."""

    root: DataRoot
    kind: Literal["sequence", "suite", "either"]  # what a name is meant as; it settles a clash with a folder
    truth_rules: str | None = None  # where no frames are needed: the user's --rules, or ""

    def resolve(self, text: str, only: Collection[str] = ()) -> Resolved:
        """Try a built-in name, then a path that exists, then the data root, and then what can be downloaded.

        `only` keeps the members of these names. A "sequence" has exactly one member.
        """
        text = text if os.path.exists(text) else unescaped(text)  # noqa: PTH110 (Path raises on a long name)
        found = text and (self._built_in(text) or self._at_path(plain_path(text)) or self._in_root(text))
        if not found:
            raise self._unknown(text)
        title, members = found
        names, chosen = [member.name for member in members], set()
        for asked in (name.rpartition("/")[2] for name in only):
            matches = [name for name in names if canonical_name(name) == canonical_name(asked)]
            if not matches:
                raise InputError(f"{title} has no sequence {asked}{suggestion(asked, names)}")
            chosen.update([asked] if asked in names else matches)
        return printable(title), [member for member in members if not only or member.name in chosen]

    def _built_in(self, text: str) -> Resolved | None:
        if self.kind != "suite" and text == "demo":
            from parttrack_cli.datasets.demo import DEMO  # only this name needs it

            return text, [Member(text, DEMO, address=text)]
        if self.kind != "suite" and text in suites.paper_sources():
            return text, [next(paper_members(text, self.root))]
        if self.kind != "sequence" and text.lower() == suites.PAPER:
            return suites.PAPER, [next(paper_members(alias, self.root)) for alias in suites.paper_sources()]
        key = suites.suite_called(text)
        return self._benchmark(key, text) if key and self.kind != "sequence" else None

    def _benchmark(self, key: str, text: str) -> Resolved | None:
        suite = suites.named_suites()[key]
        folder = places.folder_of_set(suite.set, self.root)
        if folder and text.lower() == suite.set != key:
            return None  # The bare name of a set, such as got10k, means all that its folder holds.
        folder = places.split_folder(folder, suite.split) if folder and suite.split else folder
        there = members_of(targets_below(folder, self.truth_rules), self.root) if folder else []
        own = [member for member in there if member.belongs_to(suite.set)]
        if suite.names:
            found = {canonical_name(member.name): member for member in own}
            searched = folder if self.truth_rules is None else None
            members = [
                found.get(canonical_name(name)) or absent(f"{suite.set}/{name}", self.root, searched)
                for name in suite.names
            ]
        else:
            members = with_listed(own if suites.data_sets()[suite.set].folder else there)
        is_namesake = there and places.folder_called(text, self.root) == folder
        if (is_namesake or plain_path(text).is_dir()) and not any(member.target for member in members):
            return None  # The benchmark is not there, but a folder of this name is.
        if not members:
            raise MissingSequence(f"{key} is missing; {advice_for(suite.set, self.root)}")
        return key, members

    def _at_path(self, path: Path) -> Resolved | None:
        targets = targets_at(path, self.truth_rules, self.kind == "sequence")
        if not targets:
            return None
        members = members_of(targets, self.root)
        return path.name, members if self.kind == "sequence" else with_listed(members)

    def _in_root(self, text: str) -> Resolved | None:
        set_name, slash, _ = text.partition("/")
        if not slash:
            return self._at_path(folder) if (folder := places.folder_called(text, self.root)) else None
        if not set_name or ".." in text.split("/"):
            return None
        path = self.root.path / text
        if self.kind != "sequence" and (found := self._at_path(path)):
            return found
        if target := places.find_in_set(text, self.root):
            return target.name, members_of([target], self.root)
        data_set = suites.data_sets().get(set_name, suites.DataSet())
        may_be_right = data_set.page and not data_set.addresses and not os.path.exists(path)  # noqa: PTH110
        if download_for(text) or may_be_right:
            return text, [replace(absent(text, self.root), name=text, on_demand=True)]
        return self._at_path(path)

    def _unknown(self, text: str) -> InputError:
        if self.kind == "suite":
            names = suites.suite_names() + [folder.name for folder in places.root_folders(self.root)]
            hint = suggestion(text, names) or f"; the suites are {', '.join(suites.suite_names())}"
            return InputError(f"{text} is neither a suite nor a folder{hint}")
        names = ["demo", *suites.paper_sources(), *(f"otb/{known.name}" for known in known_targets("otb"))]
        if folder := places.folder_called(text.partition("/")[0], self.root):
            names += [f"{folder.name}/{target.name}" for target in find_targets(folder)]
        hint = suggestion(text, names) or "; give a name from `parttrack list`, set/Name or a folder"
        return InputError(f"no sequence or folder is called {text}{hint}")
