"""An output folder's versions and experiments. This decides which runs share a table."""

import json
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from parttrack_cli import files
from parttrack_cli.datasets.suites import PAPER
from parttrack_cli.evaluation.store import old_formats
from parttrack_cli.evaluation.store.folder import Store
from parttrack_cli.evaluation.store.records import Experiment, Protocol, SequenceRecord, Version


class Catalog:
    """Reads a folder's versions and experiments. Changes are stored only within `editing`."""

    def __init__(self, store: Store) -> None:
        self.store = store
        versions, self.damaged = store.versions()
        self.versions = {version.id: version for version in versions}
        self.experiments, damaged = store.experiments()
        self.damaged += damaged
        self._stored = set(map(store.path_of, self.experiments))
        self._converted = old_formats.convert(self)

    @classmethod
    @contextmanager
    def editing(cls, store: Store) -> Iterator["Catalog"]:
        """Yield the catalog as it is now, and store what the block changed if it ends well."""
        with store.locked(briefly=True):
            catalog = cls(store)
            yield catalog
            catalog._save()

    def now(self) -> float:
        """Return a time that is later than any in the folder, even if the clock has been set back."""
        return max([time.time(), *(version.last_used + 0.001 for version in self.versions.values())])

    def versions_of(self, tracker: str) -> list[Version]:
        """List a tracker's versions, the one last used first."""
        own = (version for version in self.versions.values() if version.label == tracker)
        return sorted(own, key=lambda version: -version.last_used)

    def last_evaluated(self) -> dict[str, Version]:
        """Return the version that each tracker's bare name means."""
        in_order = sorted(self.versions.values(), key=lambda version: (version.finished, version.number))
        return {version.label: version for version in in_order}

    def current(self) -> set[str]:
        """Return the ids of the versions that are named, last evaluated, or the latest in some table."""
        ids = {version.id for version in self.versions.values() if version.name}
        ids |= {version.id for version in self.last_evaluated().values()}
        return ids.union(*(experiment.latest(self.versions) for experiment in self.experiments))

    def enrol(self, version: Version) -> None:
        """Add a version, and give it the tracker's next number if it is new."""
        if not version.number:
            version.number = 1 + max((other.number for other in self.versions_of(version.label)), default=0)
            version.created = version.created or self.now()
        self.versions[version.id] = version

    def save_version(self, version: Version) -> None:
        """Enrol and store one version at once, as must happen before any of its runs is stored."""
        with self.store.locked(briefly=True):
            # Another command may have taken a number meanwhile, or have stored this very version.
            self.versions |= {other.id: other for other in self.store.versions(version.label)[0]}
            version.number = self.versions.get(version.id, version).number
            self.enrol(version)
            self.store.save(version)

    def give_name(self, version_id: str, name: str) -> None:
        """Name a version. Another that had this name goes by its number again."""
        for version in self.versions.values():
            if version.name == name:
                version.name = ""
        self.versions[version_id].name = name

    def add(self, new: Experiment) -> Experiment:
        """Enter a command's runs, and return the experiment that holds them.

        An earlier experiment gives way only to one that has all of its runs and all of its means.
        """
        namesakes = self._namesakes(new)
        earlier = next((other for other in namesakes if _may_join(other, new)), None)
        home = (earlier or new).joined(new)
        home.number = 1 + max((other.number for other in namesakes), default=0)
        if earlier and earlier.lies_within(home) and set(earlier.finished()) <= set(home.finished()):
            home.number, home.used = earlier.number, max(earlier.used, new.used)
            self.experiments.remove(earlier)
        # A version that has finished one experiment also joins those that have only sequences from it.
        for other in filter(home.lies_within, self.experiments):
            home.take(other, other.finished())
        for other in (other for other in self.experiments if other.lies_within(home)):
            other.take(home, home.finished())
        self.experiments.append(home)
        return home

    def files_by_version(self) -> dict[str, set[Path]]:
        """Find the files of each version's runs, those of a killed command included."""
        found = defaultdict(set)
        for path in (path for path in self.store.run_files() if "@" in path.name):
            found[path.name.rpartition("@")[2].partition(".")[0]].add(path)
        for experiment in self.experiments:
            for version, rows in experiment.trackers.items():
                found[version].update(self.store.runs_folder / file for file in rows.listed)
        return found

    def forget(self, version: str) -> None:
        """Take a version out of every experiment. It keeps its number, but loses its other names."""
        if version in self.versions:
            self.versions[version].finished, self.versions[version].name = 0, ""
        for experiment in self.experiments:
            experiment.trackers.pop(version, None)
        self.experiments = [experiment for experiment in self.experiments if experiment.trackers]

    def name_of(self, experiment: Experiment) -> str:
        """Return the experiment's name, with its number added if another of that name ranks higher."""
        if not experiment.number or self._namesakes(experiment)[0].number == experiment.number:
            return experiment.name
        name = f"{experiment.name}-{experiment.number}"
        while any(other.name == name for other in self.experiments):
            name += "+"
        return name

    def title_of(self, experiment: Experiment) -> str:
        """Return what commands call the experiment: its name, and any protocol other than one pass."""
        return self.name_of(experiment) + ("" if experiment.protocol == "ope" else f"-{experiment.protocol}")

    def _namesakes(self, experiment: Experiment) -> list[Experiment]:
        """List the experiments of the same name and protocol, the one that keeps the name first."""
        alike = (experiment.name, experiment.protocol)
        namesakes = (other for other in self.experiments if (other.name, other.protocol) == alike)
        return sorted(namesakes, key=_rank)

    def _save(self) -> None:
        """Write in such an order that a kill leaves no version last evaluated whose runs are not listed."""
        store, versions = self.store, self.versions.values()
        new = [replace(version, finished=0) for version in versions if not store.path_of(version).exists()]
        records: list[Version | Experiment] = [*new, *self.experiments, *versions]
        written = set(map(store.save, records))
        for path in self._stored - written:
            path.unlink()
        if self._converted:
            files.write(store.runs_folder / old_formats.CONVERTED, json.dumps(self._converted))


def _rank(experiment: Experiment) -> tuple[float, ...]:
    """Order namesakes: a suite that did not fail, the whole of it before a part, and then the latest."""
    missing = 0 if experiment.grows else len(experiment.missing)
    return not experiment.used, experiment.by_run, missing, -experiment.used


def _may_join(earlier: Experiment, new: Experiment) -> bool:
    """Tell whether two namesakes have the same rules, and the same sequences unless they grow."""
    if (earlier.by_run, earlier.rules) != (new.by_run, new.rules):
        return False
    return new.grows or (len(earlier.sequences) == len(new.sequences) and new.lies_within(earlier))


def experiments_of(
    records: list[SequenceRecord], name: str, protocol: Protocol, missing: dict[str, str]
) -> list[Experiment]:
    """Make an empty experiment of these sequences, or several if they differ in rules or benchmark."""
    data_sets = defaultdict(set)  # By rules.
    for annotation in (record.annotation for record in records if not record.alias):
        data_sets[annotation.rules].add(annotation.data_set)
    name = f"{name}-folder" if name == PAPER and not records[0].alias else name
    tables: dict[str, dict[str, SequenceRecord]] = defaultdict(dict)
    for record in records:
        rules = record.annotation.rules
        if record.alias:
            table = PAPER if rules == PAPER else f"{PAPER}-{rules}"
        elif rules not in (PAPER, "plain") and len(data_sets[rules]) > 1:  # Benchmarks share these rules.
            table = f"{name}-{record.annotation.data_set or rules}"
        else:
            table = f"{name}-{rules}" if len(data_sets) > 1 else name
        from_box = record.annotation.masks and not record.first_mask
        tables[f"{table}-from-box" if from_box else table][record.key] = record
    return [Experiment(table, protocol, sequences, missing) for table, sequences in tables.items()]
