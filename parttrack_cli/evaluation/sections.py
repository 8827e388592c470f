"""Sorts stored runs into sections, within which every figure is comparable."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from parttrack_cli.evaluation import metrics
from parttrack_cli.evaluation.measures import statistics
from parttrack_cli.evaluation.measures.rules import Rules
from parttrack_cli.evaluation.metrics import Score
from parttrack_cli.evaluation.paper import published
from parttrack_cli.evaluation.records import Choice, Listing, Protocol, Run, Source

PAPER = "paper"


@dataclass(frozen=True)
class Cell:
    """One tracker on one sequence."""

    runs: list[Run]  # its repeats, the exact start or lowest seed first

    @cached_property
    def scores(self) -> list[Score]:
        return [metrics.score(run) for run in self.runs]

    @cached_property
    def score(self) -> Score:
        return statistics.over_repeats(self.scores)


@dataclass(frozen=True)
class Section:
    """The runs of one suite under one protocol."""

    listing: Listing
    cells: dict[tuple[str, str], Cell]  # by (tracker's label, sequence's key); never empty
    notes: list[str] = field(default_factory=list)  # what was left out, and why

    @property
    def title(self) -> str:
        name, protocol = self.listing.name, self.listing.protocol
        return name if protocol == "ope" else f"{name}-{protocol}"

    @property
    def is_paper(self) -> bool:
        return self.listing.name == PAPER and self.listing.protocol == "ope"

    @cached_property
    def sources(self) -> dict[str, Source]:
        """The sequences that have runs, by key, in the suite's order. One with frames is preferred."""
        found = sorted((cell.runs[0].source for cell in self.cells.values()), key=lambda s: bool(s.address))
        by_key = {source.key: source for source in found}
        return {key: by_key[key] for key in self.listing.sequences if key in by_key}

    @cached_property
    def trackers(self) -> list[str]:
        """All that have a run here: those asked for first, in the order asked."""
        present = {label for label, _ in self.cells}
        return [label for label in self.listing.trackers if label in present] + sorted(
            present - set(self.listing.trackers)
        )

    @cached_property
    def complete(self) -> list[str]:
        """The trackers that have a run on every sequence. Only they have means."""
        return [label for label in self.trackers if all((label, key) in self.cells for key in self.sources)]

    @property
    def rules(self) -> Rules:
        return metrics.rules_of(next(iter(self.cells.values())).runs[0])

    def scores(self, label: str) -> list[Score]:
        """A complete tracker's score on each sequence."""
        return [self.cells[label, key].score for key in self.sources]


def listings_of(
    sources: list[Source], name: str, protocol: Protocol, missing: dict[str, str], trackers: dict[str, Choice]
) -> list[Listing]:
    """The listing of a request; several if its sequences are scored by different rules."""
    groups: dict[str, dict[str, str | None]] = defaultdict(dict)
    mixed = len({source.annotation.rules for source in sources if not source.alias}) > 1
    name = f"{name}-folder" if name == PAPER and not sources[0].alias else name
    for source in sources:
        group = PAPER if source.alias else f"{name}-{source.annotation.rules}" if mixed else name
        groups[group][source.key] = source.fingerprint
    if PAPER in groups:  # its tables keep their rows when a later request is narrower
        aliases = [alias for alias in published.sequences() if alias not in missing]
        groups[PAPER] = {f"{PAPER}/{alias}": None for alias in aliases} | groups[PAPER]
    return [
        Listing(name=group, protocol=protocol, sequences=prints, missing=missing, trackers=trackers)
        for group, prints in groups.items()
    ]


def sections(runs: list[Run], listings: list[Listing]) -> list[Section]:
    """A section for each listing, and for the runs that no listing covers."""
    by_sequence = defaultdict(list)
    for run in runs:
        by_sequence[run.protocol, run.source.key].append(run)
    covered = {(listing.protocol, key) for listing in listings for key in listing.sequences}
    loose = _listings_for([group for place, group in by_sequence.items() if place not in covered], listings)
    built = (
        section(listing, [run for key in listing.sequences for run in by_sequence[listing.protocol, key]])
        for listing in listings + loose
    )
    return sorted((one for one in built if one.cells), key=lambda one: (not one.is_paper, one.title))


def section(listing: Listing, runs: list[Run]) -> Section:
    """Of `runs` on the listing's sequences, keep those of one version of each tracker and sequence."""
    by_age = sorted(runs, key=lambda run: run.created)
    choices = {run.setup.label: Choice(run.setup.version, []) for run in by_age} | listing.trackers
    asked = [run for run in by_age if run.setup.label in listing.trackers] or by_age
    cells: dict[tuple[str, str], Cell] = {}
    outdated = defaultdict(set)
    for run in sorted(runs, key=lambda run: (abs(run.shift[0]) + abs(run.shift[1]), run.seed, run.variant)):
        label, source, choice = run.setup.label, run.source, choices[run.setup.label]
        if choice.variants and run.variant not in choice.variants:
            continue
        prints = {listing.sequences[source.key], source.fingerprint} - {None}
        same_rules = metrics.rules_of(run) is metrics.rules_of(asked[-1])
        if run.setup.version == choice.version and len(prints) < 2 and same_rules:
            cells.setdefault((label, source.key), Cell([])).runs.append(run)
        else:
            outdated[label].add(source.key)
    notes = [
        f"{label} on {', '.join(sorted(keys))}: left out, as stored with other code, settings, data or rules"
        for label, keys in sorted(outdated.items())
    ]
    done = {key for _, key in cells}
    if undone := [
        key.rpartition("/")[2] for key, known in listing.sequences.items() if known and key not in done
    ]:
        notes.append(f"No run on {', '.join(undone)}, so left out of every mean")
    return Section(listing, cells, notes)


def _listings_for(groups: list[list[Run]], listings: list[Listing]) -> list[Listing]:
    """Sequences of one set go together if the same trackers ran on them; the paper's always do."""
    keys = defaultdict(list)
    for group in groups:
        key = group[0].source.key
        name = key.partition("/")[0]
        trackers = () if name == PAPER else tuple(sorted({run.setup.label for run in group}))
        keys[name, group[0].protocol, trackers].append(key)
    taken = {(listing.name, listing.protocol) for listing in listings}
    made = []
    for (name, protocol, _), members in sorted(keys.items()):
        while (name, protocol) in taken:
            name += "+"
        taken.add((name, protocol))
        made.append(Listing(name=name, protocol=protocol, sequences=dict.fromkeys(sorted(members))))
    return made
