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
    """A tracker's label means its version last evaluated, and LABEL@N any version. Some have a given name."""

    def __init__(self, catalog: Catalog) -> None:
        self._folder, self.place = catalog.store.folder.resolve(), catalog.store.place
        self._versions = sorted(catalog.versions.values(), key=attrgetter("finished", "number"))
        self.latest = catalog.last_evaluated()
        self.exact = {version.numbered: version for version in self._versions}
        self.exact |= {version.name: version for version in self._versions if version.name}
        self._places: dict[str, set[str]] = defaultdict(set)  # By label, without its settings.
        for version in self._versions:
            self._places[names.split(version.label)[0]].update(version.places)

    def of(self, version: Version) -> str:
        """Return the one name under which tables show this version."""
        is_latest = self.latest[version.label].id == version.id
        return version.name or (version.label if is_latest else version.numbered)

    def find(self, text: str) -> Version | None:
        """Find the version that any of its names means, the one typed for `eval` or `score` included."""
        known = self.latest | self.exact
        typed, number = re.findall(r"^(.*?)(@\d+)?$", text, re.DOTALL)[0]
        name, settings = names.split(typed)
        imported = (version for version in self._versions if version.is_imported)
        labels = [typed, *(version.label for version in imported if self.place(name) in version.places)]
        try:
            labels += [] if text in known else [self.label_for(name, settings)]
        except InputError:  # It names no file that is there.
            labels += [names.join(name, settings), names.join(names.label(name), settings)]
        return next((known[label + number] for label in labels if label + number in known), None)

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
        """Return what tells a tracker from another of its label: its file, or its TraX command."""
        if name in registry.TRACKERS or name.startswith(names.TRAX):
            return name
        return self.place(registry.file_of(name) or name)

    def label_for(self, name: str, settings: Mapping[str, Any], place: str = "") -> str:
        """Choose a tracker's label: its short name, or a longer one while another tracker has that."""
        if name in registry.TRACKERS and not place:
            return names.join(name, settings)
        place = place or self.place_of(name)
        stems = [names.label(name), name, f"{place}:{names.label(name)}"]
        own = [stem for stem in stems if place in self._places[stem]]
        stem = next(chain(own, filterfalse(self._is_taken, stems)), stems[-1])
        self._places[stem].add(place)
        return names.join(stem, settings)

    def command_of(self, stem: str) -> str:
        """Return the name that loads the tracker with this label, or the label itself if there is none."""
        for version in reversed(self._versions):
            if names.split(version.label)[0] == stem and not version.is_imported:
                file, _, kind = version.setup.tracker.rpartition(":")
                if file.endswith(".py") and not file.startswith(names.TRAX):
                    return f"{(self._folder / version.places[-1]).resolve()}:{kind}"
                return version.setup.tracker
        return stem

    def _is_taken(self, stem: str) -> bool:
        """Tell whether a label belongs to a tracker that is still in its place, and so was not just moved."""
        places = self._places[stem]
        is_there = any(place.startswith(names.TRAX) or (self._folder / place).exists() for place in places)
        return is_there or stem in registry.TRACKERS or stem in self.exact
