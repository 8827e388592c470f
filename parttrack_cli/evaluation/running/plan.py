"""Turns what a command was asked for into jobs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from parttrack_cli.datasets.sequence import Sequence
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.running.jobs import Job, Observer, TrackerSpec, light_setup, source_of
from parttrack_cli.evaluation.storage.records import Protocol, Setup
from parttrack_cli.evaluation.store import Store
from parttrack_cli.trackers import names, registry


def tracker_specs(
    trackers: Iterable[str], settings: Mapping[str, Any], sweep: Mapping[str, list[Any]], store: Store
) -> list[TrackerSpec]:
    """Each tracker at each point of the sweep's grid, under a label that no other tracker has in `store`.

    Settings in a tracker's name, and swept ones, override `settings`.
    """
    specs: dict[str, TrackerSpec] = {}

    def owner(label: str) -> str | None:
        return specs[label].identity if label in specs else store.tracker_of(label)

    for typed, point in product(trackers, product(*sweep.values())):
        name, own = names.split(typed)
        if both := own.keys() & sweep.keys():
            raise InputError(f"{min(both)} is both swept and set in {typed}")
        chosen = {**settings, **own, **dict(zip(sweep, point, strict=True))}
        if "seed" in chosen:
            raise InputError("the seed is not a tracker setting; pass --seed, or --repeats for several")
        registry.protect_inputs(name, chosen)
        identity = registry.identity(name)
        # If another tracker has the short label, use the name as it was typed, or else the full path.
        stems = [one for one in (registry.label(name), name) if one not in registry.TRACKERS] + [identity]
        ours = (identity, name)  # format 1 has the name alone
        kept = [one for one in stems if owner(names.join(one, chosen)) in ours]
        free = [one for one in stems if not owner(names.join(one, chosen)) and owner(one) in (None, *ours)]
        label = names.join([*kept, *free, identity][0], chosen)
        specs[label] = TrackerSpec(name, chosen, identity, label)
    return list(specs.values())


@dataclass
class Plan:
    """The jobs of one command."""

    sequences: list[Sequence]
    protocol: Protocol = "ope"
    repeats: int = 1
    seed: int = 0
    observer: Observer | None = None
    jobs: list[Job] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.sources = [source_of(sequence) for sequence in self.sequences]

    def add(self, tracker: TrackerSpec, setup: Setup | None = None, only: Sequence | None = None) -> None:
        """Add a tracker's repeats on every sequence, or on `only` one."""
        setup = setup or light_setup(tracker)
        self.jobs += [
            Job(tracker, setup, sequence, source, self.protocol, self.seed, number, self.observer)
            for sequence, source in zip(self.sequences, self.sources, strict=True)
            if only in (None, sequence)
            for number in range(self.repeats)
        ]
