"""A section: the scores of one request, within which every figure is comparable.

A section holds scores and no boxes, which `ScoredRun.load` reads again when they are needed.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import product

import msgspec

from parttrack_cli.datasets.coverage import Benchmark, benchmark_of, tuned_on
from parttrack_cli.datasets.suites import PAPER
from parttrack_cli.evaluation.measures import statistics
from parttrack_cli.evaluation.measures.rules import Rules, under_protocol
from parttrack_cli.evaluation.metrics import Score
from parttrack_cli.evaluation.sections.cells import Cell, CellKey, ScoredRun
from parttrack_cli.evaluation.sections.history import History
from parttrack_cli.evaluation.sections.matching import match, rules_name
from parttrack_cli.evaluation.storage.records import Request, SequenceRecord, SequenceVersion, TrackerChoice
from parttrack_cli.evaluation.store import Store


@dataclass(frozen=True)
class Section:
    """The runs that answer one request: one version of each tracker, on one version of each sequence."""

    request: Request
    cells: dict[CellKey, Cell]  # only those that have all their repeats; there may be none
    outdated: Collection[CellKey] = ()  # a stored run was left out here
    unfinished: Collection[CellKey] = ()  # some repeats are stored here, but not all
    # The runs that this section answers for. Over a folder's sections, each that is not outdated comes once.
    owned: list[ScoredRun] = field(default_factory=list)

    @property
    def title(self) -> str:
        name, protocol = self.request.name, self.request.protocol
        return name if protocol == "ope" else f"{name}-{protocol}"

    @property
    def is_paper(self) -> bool:
        return self.request.name == PAPER and self.request.protocol == "ope"

    @cached_property
    def rules(self) -> Rules:
        name = rules_name(self.request, [cell.scored[0] for cell in self.cells.values()])
        return under_protocol(name, self.request.protocol)

    @cached_property
    def sources(self) -> dict[str, SequenceRecord]:
        """The sequences that have a cell, by key, in the suite's order. One with frames is preferred."""
        found = sorted((cell.scored[0].source for cell in self.cells.values()), key=lambda s: bool(s.address))
        by_key = {source.key: source for source in found}
        return {key: by_key[key] for key in self.request.sequences if key in by_key}

    @cached_property
    def keys(self) -> list[str]:
        """The sequences that every mean needs, whether or not they have runs."""
        return [key for key, asked in self.request.sequences.items() if asked or key in self.sources]

    @cached_property
    def names(self) -> dict[str, str]:
        """By key. A sequence goes by its short name, unless another has the same."""
        short = {key: key.rpartition("/")[2] for key in self.request.sequences}
        uses = Counter(short.values())
        return {key: name if uses[name] == 1 else key for key, name in short.items()}

    @cached_property
    def trackers(self) -> list[str]:
        """All that have a cell: those asked for first, in the order asked."""
        present = {label for label, _ in self.cells}
        asked = [label for label in self.request.trackers if label in present]
        return asked + sorted(present.difference(asked))

    @cached_property
    def complete(self) -> list[str]:
        """The trackers that have the same repeats on all of `keys`. Only they have means."""
        return [label for label in self.trackers if self._has_all(label, self.keys)]

    def scores(self, label: str) -> list[Score]:
        """A complete tracker's score on each sequence."""
        return [self.cells[label, key].score for key in self.keys]

    def total(self, label: str, keys: Collection[str] | None = None) -> Score | None:
        """A tracker's mean over some sequences, by default all. None if it lacks a run."""
        keys = self.keys if keys is None else keys
        if not self._has_all(label, keys):
            return None
        return statistics.over_sequences([self.cells[label, key].score for key in keys])

    @cached_property
    def totals(self) -> dict[str, Score]:
        """The means of the complete trackers, the best first."""
        signs = {measure: 1 if self.rules.lower_is_better(measure) else -1 for measure in self.rules.headline}

        def rank(label: str) -> list[float]:
            values = (sign * totals[label][measure] for measure, sign in signs.items())
            return [math.inf if math.isnan(value) else value for value in values]

        totals = {label: statistics.over_sequences(self.scores(label)) for label in self.complete}
        return {label: totals[label] for label in sorted(totals, key=rank)}

    @cached_property
    def attributes(self) -> dict[str, list[str]]:
        """The keys of the sequences that have each attribute."""
        members = defaultdict(list)
        for key, source in self.sources.items():
            for attribute in source.annotation.attributes:
                members[attribute].append(key)
        return dict(sorted(members.items()))

    @cached_property
    def benchmark(self) -> Benchmark | None:
        """The known benchmark that the sequences are part of."""
        return benchmark_of(self.request.name, (source.annotation for source in self.sources.values()))

    @property
    def size(self) -> int:
        """How many sequences the whole benchmark has, or else the suite or folder."""
        return max(self.benchmark.size if self.benchmark else 0, len(self.keys) + len(self.request.missing))

    @property
    def coverage(self) -> str:
        """Such as "2 of the 100 sequences of OTB-100"."""
        count, whole = len(self.keys), f" of {self.benchmark.title}" if self.benchmark else ""
        if self.request.name == PAPER:
            return f"{count} of the paper's {self.size} sequences"
        if count < self.size:
            return f"{count} of the {self.size} sequences{whole}"
        return f"all {count} sequences{whole}" if whole else f"{count} sequence{'s' * (count != 1)}"

    @cached_property
    def tuned(self) -> dict[str, list[str]]:
        """For each tracker of ours that was tuned on some of these sequences, their keys."""
        found = defaultdict(list)
        for label, (key, source) in product(self.trackers, self.sources.items()):
            cell = self.cells.get((label, key))
            if cell and tuned_on(cell.scored[0].setup.tracker, source.annotation):
                found[label].append(key)
        return dict(found)

    def cells_on(self, key: str) -> dict[str, Cell]:
        """By label, for the trackers that have run on the sequence."""
        return {label: self.cells[label, key] for label in self.trackers if (label, key) in self.cells}

    def only(self, labels: Mapping[str, str]) -> "Section":
        """With these trackers alone, in this order, each renamed to its value. Means need the same runs."""
        unknown = TrackerChoice("", [])
        request = msgspec.structs.replace(
            self.request,
            sequences=self.request.sequences
            | {key: self.request.sequences[key] or SequenceVersion() for key in self.keys},
            trackers={shown: self.request.trackers.get(label, unknown) for label, shown in labels.items()},
        )
        cells = {(labels[label], key): cell for (label, key), cell in self.cells.items() if label in labels}
        outdated, unfinished = (
            {(labels[label], key) for label, key in cell_keys if label in labels}
            for cell_keys in (self.outdated, self.unfinished)
        )
        return replace(self, request=request, cells=cells, outdated=outdated, unfinished=unfinished)

    @cached_property
    def unscored(self) -> list[str]:
        """The sequences that have runs, but no truth to score them against."""
        return [key for key in self.sources if not any(c.score.frames for c in self.cells_on(key).values())]

    @cached_property
    def notes(self) -> list[str]:
        """A sentence on each thing that the means leave out, or that a reader of them must know."""
        notes = []
        if self.request.missing:
            notes.append(f"Missing, and left out of every mean: {some(self.request.missing)}.")
        if unasked := [key for key in self.request.sequences if key not in self.keys]:
            notes.append(f"No runs, and so left out of every mean: {self._some(unasked)}.")
        if self.unscored and len(self.unscored) == len(self.sources):
            notes.append(
                f"Nothing to score for {some(self.trackers)}, as no frame after the start has a box "
                "to score against. For a test set, `parttrack export` writes a submission."
            )
        elif self.unscored:
            notes.append(f"Nothing to score on {self._some(self.unscored)}.")
        left_out = sorted({label for label, _ in (*self.outdated, *self.unfinished)})
        # A tracker that never loaded, perhaps for a slip in its name, is mentioned until the next request.
        choices = self.request.trackers.items()
        asked = [label for label, one in choices if one.version or one.created == self.request.created]
        for label in dict.fromkeys([*asked, *self.trackers, *left_out]):
            if label not in self.complete:
                notes.append(f"{label} has no mean, as it {self.lack(label)}.")
        notes += self._other_lengths()
        tuned_alike = defaultdict(list)
        for label, keys in self.tuned.items():
            tuned_alike[self._some(keys)].append(label)
        for where, labels in tuned_alike.items():
            notes.append(f"{some(labels)} {'was' if len(labels) == 1 else 'were'} tuned on {where}.")
        return notes

    def _has_all(self, label: str, keys: Collection[str]) -> bool:
        if not all((label, key) in self.cells for key in keys):
            return False
        return len({tuple(one.variant for one in self.cells[label, key].scored) for key in keys}) == 1

    def lack(self, label: str) -> str:
        """Why a tracker has no mean, such as "has no run on david"."""
        keys = self.keys or list(self.request.sequences)
        causes = defaultdict(list)
        for key in keys:
            if (label, key) in self.outdated and (label, key) not in self.cells:
                causes["has only results from other code, settings, data or rules on"].append(key)
            elif (label, key) in self.unfinished:
                causes["lacks some of its repeats on"].append(key)
            elif (label, key) not in self.cells:
                causes["has no run on"].append(key)
        if len(causes.get("has no run on", ())) == len(keys) > 1:
            return "has no run on any sequence"
        lacks = (f"{cause} {self._some(where)}" for cause, where in causes.items())
        return ", and ".join(lacks) or "has different repeats on different sequences"

    def _other_lengths(self) -> list[str]:
        """Imported boxes that were scored on other frames than the sequence's own."""
        labels: dict[tuple[str, int], list[str]] = defaultdict(list)
        for key, source in self.sources.items() if self.request.protocol == "ope" else ():
            for label, cell in self.cells_on(key).items():
                for count in sorted({one.lengths[0] for one in cell.scored} - {len(source.annotation.truth)}):
                    labels[key, count].append(label)
        return [
            f"{self.names[key]} is scored on {count} frames, "
            f"not {len(self.sources[key].annotation.truth)}, for {some(theirs)}."
            for (key, count), theirs in labels.items()
        ]

    def _some(self, keys: list[str]) -> str:
        return some([self.names[key] for key in keys])


def some(names: Collection[str], most: int = 8) -> str:
    """A list for a sentence, cut after `most` names."""
    if len(names) <= most + 1:
        return ", ".join(names)
    return f"{', '.join(list(names)[:most])} and {len(names) - most} more"


def asked_section(store: Store, request: Request) -> Section:
    """The section with only the trackers, sequences and repeats of a request. It reads no other run."""
    runs = []
    for (label, choice), (key, version) in product(request.trackers.items(), request.sequences.items()):
        truth_id = version.truth_id if version else ""
        found = (store.locate(label, key, truth_id, request.protocol, one) for one in choice.variants)
        runs += [ScoredRun.of(run, partial(store.load, path)) for path, run in filter(None, found)]
    return section(request, runs)


def section(request: Request, runs: Iterable[ScoredRun], history: History | None = None) -> Section:
    """Sort runs into the cells of a request, leaving out those that do not go with it or with each other.

    `history` has the folder's requests, which tell about trackers that this one does not name.
    """
    return Section(request, *match(request, runs, history or History([])))
