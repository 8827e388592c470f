"""A section: the scores of one experiment, within which every figure is comparable."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from typing import Any

import pandas as pd

from parttrack_cli.datasets.suites import PAPER, benchmark_of, tuned_on
from parttrack_cli.evaluation.metrics import Score, statistics
from parttrack_cli.evaluation.metrics.rules import under_protocol
from parttrack_cli.evaluation.store import Catalog, Experiment, Rows
from parttrack_cli.evaluation.store.records import Run, Version
from parttrack_cli.evaluation.wording import counted, some

RUN_COLUMNS = ["tracker", "id", "repeat", "seed", "shift_x", "shift_y", "record", "length", "score", "load"]


class Section:
    """A view of one experiment's table of scores, which has a row for each run (see results.py).

    A `tracker` is the name of one version, and a `sequence` is an id. The section holds no boxes.
    """

    def __init__(
        self, catalog: Catalog, experiment: Experiment, versions: dict[str, Version], table: pd.DataFrame
    ) -> None:
        self._catalog, self.experiment, self.table = catalog, experiment, table
        self.name, self.title = catalog.name_of(experiment), catalog.title_of(experiment)
        self.protocol = experiment.protocol
        self.versions = versions  # By tracker, in the order asked.
        self.ids = list(experiment.sequences)  # Every mean needs all of these sequences.
        # Each sequence's name in tables is short, unless another has the same.
        short = {sequence: sequence.rpartition("/")[2] for sequence in self.ids}
        uses = Counter(short.values())
        self.names = {sequence: name if uses[name] == 1 else sequence for sequence, name in short.items()}

        # The table's rows, with RUN_COLUMNS, by tracker and sequence, where all the repeats are there.
        self.runs = self._whole_repeats()
        with_runs = {sequence for _, sequence in self.runs}
        self.records = {own: experiment.sequences[own] for own in self.ids if own in with_runs}  # By id.
        # These sequences have runs, but no truth to score them against.
        scored = {sequence for (_, sequence), runs in self.runs.items() if runs[0].score.frames}
        self.unscored = [sequence for sequence in self.records if sequence not in scored]

        finished = Counter(tracker for tracker, _ in self.runs)
        self.trackers = [tracker for tracker in versions if finished[tracker]]
        self.complete = [tracker for tracker in versions if finished[tracker] == len(self.ids)]  # With means.
        self.repeats = {tracker: len(self.rows(tracker).repeats) for tracker in self.trackers}
        self.with_masks = list(dict.fromkeys(table.tracker[table.mask_overlap.astype(bool)]))
        rules = under_protocol(experiment.rules, self.protocol)
        self.rules = rules if self.with_masks else rules.for_boxes()

        annotations = [record.annotation for record in self.records.values()]
        self.benchmark = benchmark_of(experiment.name, annotations)
        # The number of sequences in the whole benchmark, or else in the suite or folder.
        self.size = max(self.benchmark.size if self.benchmark else 0, len(self.ids) + len(experiment.missing))

    def rows(self, tracker: str) -> Rows:
        """Return the experiment's list of a tracker's runs."""
        return self.experiment.trackers[self.versions[tracker].id]

    def _whole_repeats(self) -> dict[tuple[str, str], list[Any]]:
        """Group the rows that count. In each group, the exact start or the lowest seed comes first."""
        groups: dict[tuple[str, str], list[Any]] = defaultdict(list)
        row: Any
        for row in self.table.loc[self.table.counts.astype(bool), RUN_COLUMNS].itertuples():
            groups[row.tracker, row.id].append(row)
        for runs in groups.values():
            runs.sort(key=lambda row: (abs(row.shift_x) + abs(row.shift_y), row.seed, row.repeat))
        return {at: runs for at, runs in groups.items() if len(runs) == len(self.rows(at[0]).repeats)}

    def only(self, names: Mapping[str, str]) -> "Section":
        """Keep these trackers alone, in this order, each renamed to its value."""
        table = self.table.assign(tracker=self.table.tracker.map(names)).dropna(subset="tracker")
        versions = {shown: self.versions[tracker] for tracker, shown in names.items()}
        return Section(self._catalog, self.experiment, versions, table)

    def load(self, tracker: str, sequence: str) -> list[Run]:
        """Read a tracker's repeats on a sequence again, with their boxes."""
        return [row.load() for row in self.runs[tracker, sequence]]

    @property
    def latest(self) -> list[str]:
        """Each tracker's latest version among these. One with a mean goes before others."""
        ids = self.experiment.latest({version.id: version for version in self.versions.values()})
        return [tracker for tracker, version in self.versions.items() if version.id in ids]

    @cached_property
    def earlier(self) -> set[str]:
        """The trackers whose version a later one has superseded."""
        current = self._catalog.current()
        return {tracker for tracker, version in self.versions.items() if version.id not in current}

    @cached_property
    def cells(self) -> dict[tuple[str, str], Score]:
        """The means over the repeats, by tracker and sequence."""
        return {at: statistics.over_repeats([row.score for row in runs]) for at, runs in self.runs.items()}

    def cells_on(self, sequence: str) -> dict[str, Score]:
        """Return the scores on one sequence, by tracker."""
        return {name: self.cells[name, sequence] for name in self.trackers if (name, sequence) in self.cells}

    def scores(self, tracker: str) -> list[Score]:
        """List a complete tracker's score on each sequence."""
        return [self.cells[tracker, sequence] for sequence in self.ids]

    def total(self, tracker: str, ids: Collection[str]) -> Score | None:
        """Return a tracker's mean over some sequences, or None if it lacks a run."""
        scores = [self.cells[tracker, sequence] for sequence in ids if (tracker, sequence) in self.cells]
        if not 0 < len(scores) == len(ids):
            return None
        return statistics.over_sequences(scores) if len(scores) > 1 else scores[0]

    def mean(self, tracker: str, ids: Collection[str], measure: str) -> float:
        """Return one measure of `total`, or NaN."""
        total = self.total(tracker, ids)
        return total[measure] if total else math.nan

    @cached_property
    def totals(self) -> dict[str, Score]:
        """The means of the complete trackers, the best first."""
        totals = {tracker: statistics.over_sequences(self.scores(tracker)) for tracker in self.complete}
        signs = {measure: 1 if self.rules.lower_is_better(measure) else -1 for measure in self.rules.headline}

        def rank(tracker: str) -> list[float]:
            values = (sign * totals[tracker][measure] for measure, sign in signs.items())
            return [math.inf if math.isnan(value) else value for value in values]

        return {tracker: totals[tracker] for tracker in sorted(totals, key=rank)}

    @cached_property
    def attributes(self) -> dict[str, list[str]]:
        """The sequences that have each attribute."""
        members = defaultdict(list)
        for sequence, record in self.records.items():
            for attribute in record.annotation.attributes:
                members[attribute].append(sequence)
        return dict(sorted(members.items()))

    @cached_property
    def tuned(self) -> dict[str, list[str]]:
        """The sequences on which each tracker of ours was tuned, if there are any."""
        found = defaultdict(list)
        for tracker, sequence in self.runs:
            if tuned_on(self.versions[tracker].setup.tracker, self.records[sequence].annotation):
                found[tracker].append(sequence)
        return {tracker: found[tracker] for tracker in self.trackers if tracker in found}

    @property
    def coverage(self) -> str:
        """Words such as "2 of the 100 sequences of OTB-100"."""
        count, whole = len(self.ids), f" of {self.benchmark.title}" if self.benchmark else ""
        if self.experiment.name == PAPER:
            return f"{count} of the paper's {self.size} sequences"
        if count < self.size:
            return f"{count} of the {self.size} sequences{whole}"
        return f"all {count} sequences{whole}" if whole else counted(count, "sequence")

    @cached_property
    def notes(self) -> list[str]:
        """A sentence on each thing that the means leave out, or that a reader of them must know."""
        notes = []
        if self.experiment.missing:
            notes.append(f"Missing, and left out of every mean: {some(self.experiment.missing)}.")
        if self.unscored and len(self.unscored) == len(self.records):
            notes.append(
                f"Nothing to score for {some(self.trackers)}, as no frame after the start has a box "
                "to score against. For a test set, `parttrack export` writes a submission."
            )
        elif self.unscored:
            notes.append(f"Nothing to score on {self._some(self.unscored)}.")
        for tracker in self.versions:
            if tracker not in self.complete and not self.rows(tracker).side:
                notes.append(f"{tracker} has no mean, as it {self.lack(tracker)}.")
        notes += self._length_notes() if self.protocol == "ope" else []
        notes += [self.repeats_note] if len(set(self.repeats.values())) > 1 else []
        return notes + self.mask_notes() + ([self.tuning()] if self.tuned else [])

    def tuning(self, trackers: Iterable[str] | None = None, most: int = 8) -> str:
        """Say which trackers were tuned on which sequences. More than `most` of those are only counted."""
        by_ids, clauses = defaultdict(list), []
        for tracker in filter(self.tuned.get, self.trackers if trackers is None else trackers):
            by_ids[tuple(self.tuned[tracker])].append(tracker)
        for ids, tuned in by_ids.items():
            where = self._some(ids) if len(ids) <= most else f"{len(ids)} of these sequences"
            where = "all of these sequences" if 1 < len(ids) == len(self.ids) else where
            clauses.append(f"{some(tuned, 3)} {'was' if len(tuned) == 1 else 'were'} tuned on {where}")
        return f"{'; '.join(clauses)}." if clauses else ""

    @property
    def repeats_note(self) -> str:
        """A sentence on how many repeats each figure is a mean of, unless that is one for all."""
        by_count = defaultdict(list)
        for tracker in sorted(self.trackers, key=lambda tracker: -self.repeats[tracker]):
            by_count[self.repeats[tracker]].append(tracker)
        if len(by_count) > 1:
            clauses = (f"{count} for {some(trackers)}" for count, trackers in by_count.items())
            return f"The numbers of repeats differ: {'; '.join(clauses)}."
        count = max(by_count, default=1)
        return f"Figures are means over {count} repeats." if count > 1 else ""

    def lack(self, tracker: str) -> str:
        """Say why a tracker has no mean, such as "has no run on david"."""
        begun, causes = set(self.table.id[self.table.tracker == tracker]), defaultdict(list)
        for sequence in self.ids:
            if (tracker, sequence) not in self.runs:
                cause = "lacks some of its repeats on" if sequence in begun else "has no run on"
                causes[cause].append(sequence)
        return ", and ".join(f"{cause} {self._some(ids)}" for cause, ids in causes.items())

    def mask_notes(self) -> list[str]:
        """Say whose masks were scored, what the trackers started from, and how DAVIS 2017 was run."""
        records = [record for record in self.records.values() if record.annotation.masks]
        notes = [f"Overlap is that of the masks for {some(self.with_masks)}."] if self.with_masks else []
        ours = [tracker for tracker in self.trackers if not self.versions[tracker].is_imported]
        if records and ours:
            given = "mask" if records[0].first_mask else "box, and no mask,"
            notes.append(f"The first {given} was given to {some(ours)}.")
        annotations = (record.annotation for record in records)
        if any(annotation.mask_index or annotation.data_set == "davis2017" for annotation in annotations):
            notes.append("Objects are taken one at a time, which is not DAVIS 2017's joint protocol.")
        return notes

    def _length_notes(self) -> list[str]:
        """Name the imported boxes that were scored on other frames than the sequence's own."""
        notes = []
        for sequence, record in self.records.items():
            own, by_length = len(record.annotation.truth), defaultdict(list)
            for tracker in self.trackers:
                for length in sorted({row.length for row in self.runs.get((tracker, sequence), ())} - {own}):
                    by_length[length].append(tracker)
            for length, trackers in by_length.items():
                name = self.names[sequence]
                notes.append(f"{name} is scored on {length} frames, not {own}, for {some(trackers)}.")
        return notes

    def _some(self, ids: Iterable[str]) -> str:
        return some([self.names[sequence] for sequence in ids])
