"""An experiment lists the runs of one table. This module also decides which runs share a table."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path

import msgspec

from parttrack_cli.datasets.suites import PAPER
from parttrack_cli.evaluation.store.records import FORMAT, Protocol, SequenceRecord, Version


class Rows(msgspec.Struct):
    """The runs of one version of a tracker."""

    repeats: list[str]  # Only these repeats count in a mean. Others are kept from earlier commands.
    files: dict[str, dict[str, str]] = {}  # A run's file below runs/, by sequence key and then by repeat.
    side: bool = False  # Whether it ran only for one of the paper's side experiments.

    @property
    def listed(self) -> list[str]:
        return [file for by_repeat in self.files.values() for file in by_repeat.values()]

    def add(self, key: str, repeat: str, path: Path) -> None:
        self.files.setdefault(key, {})[repeat] = "/".join(path.parts[-4:])

    def covers(self, keys: Collection[str], repeats: list[str] | None = None) -> bool:
        """Tell whether each of these sequences has all the repeats."""
        return all(self.files.get(key, {}).keys() >= set(repeats or self.repeats) for key in keys)


class Experiment(msgspec.Struct):
    """Some sequences under one protocol and one set of rules, with the runs that were made on them."""

    name: str
    protocol: Protocol
    sequences: dict[str, SequenceRecord]  # By key, in the suite's order.
    missing: dict[str, str] = {}  # The suite's other sequences by name, each with why it is left out.
    trackers: dict[str, Rows] = {}  # By the id of the version.
    number: int = 0  # Counts the experiments of one name and protocol, from 1.
    used: float = 0  # When a command last finished it without a failure.
    by_run: bool = False  # Whether it collects the results of `parttrack run` on one set.
    format: int = FORMAT

    @property
    def rules(self) -> str:
        return next(iter(self.sequences.values())).annotation.rules

    @property
    def is_aliased(self) -> bool:
        """Whether its sequences were asked for by other names than their own, as the paper's are."""
        return any(record.alias for record in self.sequences.values())

    @property
    def grows(self) -> bool:
        """Whether commands on different sequences add up to one table."""
        return self.by_run or self.name == PAPER

    def finished(self) -> list[str]:
        """List the versions that have all their runs."""
        return [version for version, rows in self.trackers.items() if rows.covers(self.sequences)]

    def latest(self, versions: Mapping[str, Version]) -> set[str]:
        """Return the id of each tracker's latest version here. One with a mean goes before others."""
        finished = self.finished()
        own = [versions[version] for version in self.trackers if version in versions]
        ranked = sorted(own, key=lambda version: (version.id in finished, version.finished, version.number))
        return set({version.label: version.id for version in ranked}.values())

    def keys_in(self, other: "Experiment") -> dict[str, str]:
        """Find our sequences in another experiment, by name and content. Return their keys by ours."""
        by_name = defaultdict(list)
        for key, source in other.sequences.items() if other.protocol == self.protocol else ():
            by_name[source.name].append(key)
        found = {}
        for key, source in self.sequences.items():
            alike = [theirs for theirs in by_name[source.name] if other.sequences[theirs].is_like(source)]
            if alike:
                found[key] = key if key in alike else alike[0]
        return found

    def lies_within(self, other: "Experiment") -> bool:
        """Tell whether the other experiment has all of our sequences."""
        return len(self.keys_in(other)) == len(self.sequences)

    def take(self, other: "Experiment", versions: Collection[str], their_repeats: bool = False) -> None:
        """Add the other experiment's runs of these versions, on the sequences that both have.

        A finished mean keeps its repeats, unless `their_repeats` is true and those are finished too.
        """
        keys = self.keys_in(other)
        for version in versions:
            theirs = other.trackers[version]
            ours = self.trackers.setdefault(version, Rows(theirs.repeats, side=theirs.side))
            ours.side &= theirs.side
            for key, their_key in keys.items():
                ours.files[key] = ours.files.get(key, {}) | theirs.files.get(their_key, {})
            may_change = their_repeats and ours.covers(self.sequences, theirs.repeats)
            if may_change or not ours.covers(self.sequences):
                ours.repeats = theirs.repeats

    def borrow(self, other: "Experiment") -> None:
        """Add the trackers that have finished another experiment, if that has all of our sequences."""
        if self.lies_within(other):
            self.take(other, other.finished())


def experiments_of(
    sources: list[SequenceRecord], name: str, protocol: Protocol, missing: dict[str, str]
) -> list[Experiment]:
    """Make an empty experiment of these sequences, or several if they differ in rules or benchmark."""
    data_sets = defaultdict(set)  # By rules.
    for source in sources:
        if not source.alias:
            data_sets[source.annotation.rules].add(source.annotation.data_set)
    name = f"{name}-folder" if name == PAPER and not sources[0].alias else name

    def group_of(source: SequenceRecord) -> str:
        annotation = source.annotation
        if source.alias:
            return PAPER if annotation.rules == PAPER else f"{PAPER}-{annotation.rules}"
        if len(data_sets[annotation.rules]) > 1 and annotation.rules not in (PAPER, "plain"):
            return f"{name}-{annotation.data_set or annotation.rules}"
        return f"{name}-{annotation.rules}" if len(data_sets) > 1 else name

    groups: dict[str, dict[str, SequenceRecord]] = defaultdict(dict)
    for source in sources:
        from_box = source.annotation.masks and not source.first_mask
        groups[group_of(source) + ("-from-box" if from_box else "")][source.key] = source
    return [Experiment(group, protocol, sequences, missing) for group, sequences in groups.items()]


def joined(earlier: Experiment, new: Experiment) -> Experiment:
    """Merge a command's experiment with an earlier one of the same name. Neither of the two changes."""
    sequences = earlier.sequences | new.sequences if new.grows else new.sequences
    if not all(source.fingerprint for source in new.sequences.values()) and not new.grows:
        sequences = earlier.sequences  # Imported boxes know nothing of the frames.
    present = {source.name for source in sequences.values()}
    missing = earlier.missing | new.missing if new.grows else new.missing
    merged = msgspec.structs.replace(new, sequences=sequences, trackers={})
    merged.missing = {name: why for name, why in missing.items() if name not in present}
    merged.take(earlier, earlier.trackers)
    merged.take(new, new.trackers, their_repeats=len(sequences) == len(new.sequences))
    return merged
