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
    files: dict[str, dict[str, str]] = {}  # A run's file below runs/, by sequence and then by repeat.
    side: bool = False  # Whether it ran on the side, for one figure, and so is not expected to have a mean.

    @property
    def listed(self) -> list[str]:
        return [file for by_repeat in self.files.values() for file in by_repeat.values()]

    def add(self, sequence: str, repeat: str, path: Path) -> None:
        self.files.setdefault(sequence, {})[repeat] = listed_name(path)

    def covers(self, ids: Collection[str], repeats: list[str] | None = None) -> bool:
        """Tell whether each of these sequences has all the repeats."""
        return all(self.files.get(sequence, {}).keys() >= set(repeats or self.repeats) for sequence in ids)


def listed_name(run_file: Path) -> str:
    """Spell a run's file as experiments list it, which is as TRACKER/SET/PROTOCOL-REPEAT/NAME."""
    return "/".join(run_file.parts[-4:])


class Experiment(msgspec.Struct):
    """Some sequences under one protocol and one set of rules, with the runs that were made on them."""

    name: str
    protocol: Protocol
    sequences: dict[str, SequenceRecord]  # By id, in the suite's order.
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

    def ids_in(self, other: "Experiment") -> dict[str, str]:
        """Find our sequences in another experiment, by name and content. Return their ids there by ours."""
        by_name, found = defaultdict(list), {}
        for theirs, record in other.sequences.items() if other.protocol == self.protocol else ():
            by_name[record.name].append(theirs)
        for ours, record in self.sequences.items():
            alike = [theirs for theirs in by_name[record.name] if other.sequences[theirs].is_like(record)]
            if alike:
                found[ours] = ours if ours in alike else alike[0]
        return found

    def lies_within(self, other: "Experiment") -> bool:
        """Tell whether the other experiment has all of our sequences."""
        return len(self.ids_in(other)) == len(self.sequences)

    def take(self, other: "Experiment", versions: Collection[str], their_repeats: bool = False) -> None:
        """Add the other experiment's runs of these versions, on the sequences that both have.

        A finished mean keeps its repeats, unless `their_repeats` is true and those are finished too.
        """
        ids = self.ids_in(other)
        for version in versions:
            theirs = other.trackers[version]
            ours = self.trackers.setdefault(version, Rows(theirs.repeats, side=theirs.side))
            ours.side &= theirs.side
            for our_id, their_id in ids.items():
                ours.files[our_id] = ours.files.get(our_id, {}) | theirs.files.get(their_id, {})
            may_change = their_repeats and ours.covers(self.sequences, theirs.repeats)
            if may_change or not ours.covers(self.sequences):
                ours.repeats = theirs.repeats

    def joined(self, new: "Experiment") -> "Experiment":
        """Return this experiment with the runs of a later command added. Neither of the two changes."""
        merged = msgspec.structs.replace(new, trackers={})
        if new.grows:
            merged.sequences, merged.missing = self.sequences | new.sequences, self.missing | new.missing
        elif not all(record.fingerprint for record in new.sequences.values()):
            merged.sequences = self.sequences  # Imported boxes know nothing of the frames.
        present = {record.name for record in merged.sequences.values()}
        merged.missing = {name: why for name, why in merged.missing.items() if name not in present}
        merged.take(self, self.trackers)
        merged.take(new, new.trackers, their_repeats=len(merged.sequences) == len(new.sequences))
        return merged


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
