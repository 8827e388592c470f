"""The names of the trackers in an output folder: those that commands print, and those that they take."""

import re
from collections import defaultdict
from collections.abc import Mapping
from itertools import chain, filterfalse
from operator import attrgetter
from typing import Any

from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.store.catalog import Catalog
from parttrack_cli.evaluation.store.records import Version
from parttrack_cli.evaluation.wording import unknown
from parttrack_cli.trackers import names, registry


class Names:
    """A tracker's bare name means its version last evaluated, and NAME@N any version. --name adds a third."""

    def __init__(self, catalog: Catalog) -> None:
        self._store, self.latest = catalog.store, catalog.last_evaluated()
        self._versions = sorted(catalog.versions.values(), key=attrgetter("finished", "number"))
        self.exact = {version.numbered: version for version in self._versions}
        self.exact |= {version.name: version for version in self._versions if version.name}
        # Where the file of each tracker has been, by its name without settings.
        self._places: dict[str, set[str]] = defaultdict(set)
        for version in self._versions:
            self._places[names.split(version.label)[0]].update(version.places)

    def of(self, version: Version) -> str:
        """Return the one name under which tables show this version."""
        is_latest = self.latest[version.label].id == version.id
        return version.name or (version.label if is_latest else version.numbered)

    def find(self, text: str) -> Version | None:
        """Find the version that any of its names means, the one typed for `eval` or `score` included."""
        known = self.latest | self.exact
        if text in known:
            return known[text]
        typed, number = re.findall(r"^(.*?)(@\d+)?$", text, re.DOTALL)[0]
        name, settings = names.split(typed)
        folder = self._store.place(name)
        meant = [own.label for own in self._versions if own.is_imported and folder in own.places]
        try:
            meant.append(self.label_for(name, settings))
        except InputError:  # It names no file that is there.
            meant += [names.join(name, settings), names.join(names.label(name), settings)]
        return next((known[tracker + number] for tracker in meant if tracker + number in known), None)

    def need(self, text: str) -> Version:
        """Find a version as `find` does, but refuse a name that means nothing here."""
        if version := self.find(text):
            return version
        raise unknown("tracker", text, list(map(self.of, self._versions)))

    def check_new(self, name: str) -> None:
        """Refuse a name for a version that could be taken for a tracker, or for settings or a number."""
        if not name.strip() or not name.isprintable() or re.search(r"[][@:=]", name):
            raise InputError(f"--name {name!r}: write it without any of [ ] @ : =")
        if name in registry.TRACKERS or self._places[name]:
            raise InputError(f"--name {name}: a tracker is called that; choose another name")

    def place_of(self, name: str) -> str:
        """Return what tells a tracker from another of its name: its file, or its TraX command."""
        if name in registry.TRACKERS or name.startswith(names.TRAX):
            return name
        return self._store.place(registry.file_of(name) or name)

    def label_for(self, name: str, settings: Mapping[str, Any], place: str = "") -> str:
        """Choose a tracker's name in this folder: a short one, or a longer one while another has that."""
        if name in registry.TRACKERS and not place:
            return names.join(name, settings)
        place = place or self.place_of(name)
        choices = [names.label(name), name, f"{place}:{names.label(name)}"]
        used_before = [choice for choice in choices if place in self._places[choice]]
        chosen = next(chain(used_before, filterfalse(self._is_taken, choices)), choices[-1])
        self._places[chosen].add(place)
        return names.join(chosen, settings)

    def command_of(self, name: str) -> str:
        """Return what loads the tracker that has this name here, or the name itself if none has."""
        for version in reversed(self._versions):
            if names.split(version.label)[0] == name and not version.is_imported:
                file, _, kind = version.setup.tracker.rpartition(":")
                if file.endswith(".py") and not file.startswith(names.TRAX):
                    return f"{(self._store.folder / version.places[-1]).resolve()}:{kind}"
                return version.setup.tracker
        return name

    def _is_taken(self, name: str) -> bool:
        """Tell whether a name belongs to a tracker whose file is still there, and so was not just moved."""
        folder, places = self._store.folder.resolve(), self._places[name]
        is_there = any(place.startswith(names.TRAX) or (folder / place).exists() for place in places)
        return is_there or name in registry.TRACKERS or name in self.exact
