"""Turns a request into jobs, and into the listing that says which runs it is about."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from parttrack_cli.datasets.sequence import Sequence
from parttrack_cli.errors import RunError
from parttrack_cli.evaluation import protocols
from parttrack_cli.evaluation.paper import published
from parttrack_cli.evaluation.records import Choice, Listing, Protocol, Setup
from parttrack_cli.evaluation.running.isolation import isolated
from parttrack_cli.evaluation.running.jobs import Job, describe, source_of
from parttrack_cli.evaluation.sections import listings_of
from parttrack_cli.trackers.registry import TRACKERS, label


def setup_of(name: str, overrides: dict[str, Any], timeout: float, taken: Mapping[str, str]) -> Setup:
    """`taken` maps the labels in use to their trackers. A namesake goes by its full name instead."""
    if name in TRACKERS:
        return describe(name, overrides)
    place, _, kind = name.rpartition(":")
    full = f"{Path(place).resolve()}:{kind}" if place.endswith(".py") and Path(place).is_file() else name
    # In another process, since even importing other people's code can crash or hang.
    setup = isolated(describe, full, overrides, timeout=timeout)
    short = label(name)
    for choice in (short, name, full):
        candidate = choice + setup.label.removeprefix(short)
        if choice not in TRACKERS and taken.get(candidate, full) == full:
            break
    return msgspec.structs.replace(setup, label=candidate)


@dataclass
class Plan:
    sequences: list[Sequence]
    protocol: Protocol = "ope"
    repeats: int = 1
    seed: int = 0
    jobs: list[Job] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)  # trackers that could not even be loaded
    _listed: dict[str, Choice] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._sources = [source_of(sequence) for sequence in self.sequences]

    def add_trackers(
        self, names: Iterable[str], overrides: dict[str, Any], timeout: float, taken: dict[str, str]
    ) -> None:
        for name in names:
            try:
                setup = setup_of(name, overrides, timeout, taken)
            except RunError as error:
                self.failures.append(f"{name}: {error}")
                continue
            if setup.label not in self._listed:
                taken[setup.label] = setup.tracker
                self._listed[setup.label] = Choice(setup.version, self.add(setup))

    def add_paper_experiments(self) -> None:
        """They stay out of the listing, and so out of the main tables."""
        for name in published.experiments()["variants"]:
            self.add(describe(name, {}))
        for alias, parts in published.experiments()["labelled_parts"].items():
            # One label and one version for all sequences, as the part boxes are input, like the first box.
            setup = msgspec.structs.replace(
                describe("parttrack", {}),
                label=published.LABELLED_PARTS,
                overrides={"parts": parts},
            )
            self.add(setup, only=alias)

    def add(self, setup: Setup, only: str | None = None) -> list[str]:
        """Add a tracker's jobs, and return the names of its repeats."""
        if setup.deterministic:
            repeats = [(self.seed, shift) for shift in protocols.shifts(self.repeats)]
        else:
            repeats = [(self.seed + number, (0, 0)) for number in range(self.repeats)]
        jobs = [
            Job(setup, sequence, source, self.protocol, seed, shift)
            for sequence, source in zip(self.sequences, self._sources, strict=True)
            # Labelled parts fit the frames that they were labelled on.
            if only is None or (sequence.alias and only == sequence.source)
            for seed, shift in repeats
        ]
        self.jobs += jobs
        return list(dict.fromkeys(job.variant for job in jobs))

    def listings(self, name: str, missing: dict[str, str]) -> list[Listing]:
        return listings_of(self._sources, name, self.protocol, missing, self._listed)
