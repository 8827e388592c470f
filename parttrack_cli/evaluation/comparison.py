"""Sets two trackers, or two versions of one, against each other on the sequences of one table."""

import numpy as np
import pandas as pd

from parttrack_cli.errors import InputError
from parttrack_cli.evaluation import metrics
from parttrack_cli.evaluation.metrics import statistics
from parttrack_cli.evaluation.metrics.rules import measure_name
from parttrack_cli.evaluation.results import Results
from parttrack_cli.evaluation.running.dependencies import differences
from parttrack_cli.evaluation.wording import counted, some, unknown
from parttrack_cli.geometry import Floats

ENOUGH = 6  # On fewer sequences, even a win on every one happens by chance more often than once in twenty.
WORST = 5  # The stretches are sought in this many sequences.
STRETCHES = 3  # Each of them has at most this many.
SMOOTHING = 9  # The loss of overlap is a mean over this many frames, so that one good frame ends no stretch.


class Comparison:
    """Compares on the `suite`, or else on the table last evaluated in which both trackers have scores."""

    def __init__(self, results: Results, old: str, new: str, suite: str | None, measure: str | None) -> None:
        versions = [results.names.need(name) for name in (old, new)]
        if versions[0] is versions[1]:
            raise InputError(f"{old} and {new} are the same version, {versions[0].numbered}")
        experiments = results.experiments_called(suite) if suite else results.catalog.experiments
        for experiment in sorted(experiments, key=lambda experiment: (experiment.by_run, -experiment.used)):
            section = results.section(experiment, [version.id for version in versions])
            scored = (sequence for sequence in section.records if sequence not in section.unscored)
            self.ids = [sequence for sequence in scored if len(section.cells_on(sequence)) == 2]
            if self.ids:
                break
        else:
            raise InputError(f"no table has scores of both {old} and {new}; evaluate them on one suite")
        self.section, (self.old, self.new) = section, section.trackers
        rules = section.rules if len(section.with_masks) == 2 else section.rules.for_boxes()
        self.measure = measure or rules.headline[0]
        known = [*section.cells[self.old, self.ids[0]].measures, "fps"]
        if self.measure not in known:
            raise unknown("measure", self.measure, known)
        self.table, self.lines = self._table(), self._lines()

    def _table(self) -> pd.DataFrame:
        """Make a row for each sequence by id, the worst change first. `behind` has stretches of frames."""
        table = pd.DataFrame({"sequence": map(self.section.names.get, self.ids)}, self.ids)
        for column, tracker in (("old", self.old), ("new", self.new)):
            table[column] = [self.section.cells[tracker, sequence][self.measure] for sequence in self.ids]
        table["difference"] = table.new - table.old
        gain = -table.difference if self.section.rules.lower_is_better(self.measure) else table.difference
        gain = gain.sort_values(kind="stable")
        worst = gain.index[gain < 0][:WORST]
        behind = [self._stretches(sequence) if sequence in worst else [] for sequence in gain.index]
        return table.loc[gain.index].assign(behind=behind)

    def _lines(self) -> list[str]:
        """Say what differs between the two, how their means differ, and what a reader of that must know."""
        section, pair = self.section, (self.new, self.old)
        changes = differences(section.versions[self.old], section.versions[self.new])
        scores = {tracker: [section.cells[tracker, sequence] for sequence in self.ids] for tracker in pair}
        new, old = (section.mean(tracker, self.ids, self.measure) for tracker in pair)
        difference, low, high = statistics.differences(scores, self.measure)[pair]
        if_clear = "beyond chance" if len(self.ids) >= ENOUGH else "but on too few sequences to be sure"
        verdict = if_clear if low * high > 0 else "within chance"
        interval = f" (paired 95% interval {low:+.3f} to {high:+.3f}, {verdict})" if np.isfinite(low) else ""
        left_out = [name for sequence, name in section.names.items() if sequence not in self.ids]
        lines = [
            f"From {self.old} to {self.new}: {some(changes, 20) or 'no file or setting differs'}.",
            f"On {counted(len(self.ids), 'sequence')} of {section.title}, "
            f"{measure_name(self.measure, section.rules)} went from {old:.3f} to {new:.3f}, "
            f"by {difference:+.3f}{interval}.",
            section.repeats_note,
            f"Left out, as they lack a score of one of the two: {some(left_out)}." if left_out else "",
        ]
        return list(filter(None, lines))

    def overlaps(self, sequence: str) -> tuple[Floats, Floats, Floats]:
        """Return the frames, from 1, on which both were scored, and the old and the new overlap there."""
        length, traces = len(self.section.records[sequence].annotation.truth), []
        for tracker in (self.old, self.new):
            runs = self.section.load(tracker, sequence)
            rows = len(runs[0].source.annotation.truth)  # Imported boxes may start earlier, as on Tiger1.
            _, overlaps = metrics.trace(list(map(metrics.frame_scores, runs)), "overlap", rows, 1)
            traces.append(overlaps[-length:])
        both = np.flatnonzero(np.isfinite(traces[0] + traces[1]))
        return (both + 1).astype(float), traces[0][both], traces[1][both]

    def _stretches(self, sequence: str) -> list[tuple[int, int]]:
        """Find the first and last frames of the stretches where the loss is over a third of its greatest."""
        frames, old, new = self.overlaps(sequence)
        loss = metrics.running_mean(frames, old - new, SMOOTHING)
        edges = np.flatnonzero(np.diff(loss > loss.max(initial=0) / 3, prepend=False, append=False))
        # A stretch begins and ends on a frame where the new tracker is really behind.
        spans = [start + np.flatnonzero((old > new)[start:end]) for start, end in edges.reshape(-1, 2)]
        spans = sorted(filter(len, spans), key=lambda span: (new - old)[span].sum())[:STRETCHES]
        return [(int(frames[span[0]]), int(frames[span[-1]])) for span in spans]
