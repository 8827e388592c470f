"""Sets two trackers, or two versions of one, against each other on the sequences of one table."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from parttrack_cli.errors import InputError
from parttrack_cli.evaluation import metrics
from parttrack_cli.evaluation.metrics import statistics
from parttrack_cli.evaluation.metrics.rules import measure_name
from parttrack_cli.evaluation.results import Results
from parttrack_cli.evaluation.running.dependencies import differences
from parttrack_cli.evaluation.section import Section
from parttrack_cli.evaluation.wording import counted, some, unknown
from parttrack_cli.geometry import Floats

WORST = 5  # Sequences in which the stretches are sought.
STRETCHES = 3  # In each of them, at most.
SMOOTHING = 9  # Frames over which the loss of overlap is averaged, so that one good frame ends no stretch.


@dataclass(frozen=True)
class Comparison:
    """`section` has the two trackers alone, and `keys` are the sequences on which both were scored."""

    section: Section
    old: str
    new: str
    measure: str
    keys: list[str]

    @classmethod
    def of(cls, results: Results, old: str, new: str, suite: str | None, measure: str | None) -> "Comparison":
        """Compare on the `suite`, or else on the table last evaluated in which both trackers have runs."""
        versions = [results.names.need(name) for name in (old, new)]
        if versions[0] is versions[1]:
            raise InputError(f"{old} and {new} are the same version, {versions[0].numbered}")
        experiments = results.experiments_called(suite) if suite else results.catalog.experiments
        for experiment in sorted(experiments, key=lambda experiment: (experiment.by_run, -experiment.used)):
            section = results.section(experiment, [version.id for version in versions])
            both = [key for key in section.records if len(section.cells_on(key)) == 2]
            if keys := [key for key in both if key not in section.unscored]:
                old, new = section.trackers
                if measure not in (None, *(known := [*section.cells[old, keys[0]].score.measures, "fps"])):
                    raise unknown("measure", str(measure), known)
                rules = section.rules if len(section.with_masks) == 2 else section.rules.for_boxes()
                return cls(section, old, new, measure or rules.headline[0], keys)
        raise InputError(f"no table has scores of both {old} and {new}; evaluate them on one suite")

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each sequence by its key, the worst change first. `behind` has stretches of frames."""
        table = pd.DataFrame({"sequence": map(self.section.names.get, self.keys)}, self.keys)
        for column, label in (("old", self.old), ("new", self.new)):
            table[column] = [self.section.mean(label, [key], self.measure) for key in self.keys]
        table["difference"] = table.new - table.old
        gain = -table.difference if self.section.rules.lower_is_better(self.measure) else table.difference
        table = table.loc[gain.sort_values(kind="stable").index]
        worst = [key for key in table.index[:WORST] if gain[key] < 0]
        return table.assign(behind=[self._stretches(key) if key in worst else [] for key in table.index])

    @cached_property
    def lines(self) -> list[str]:
        """What differs between the two, how their means differ, and what a reader of that must know."""
        section, pair = self.section, (self.new, self.old)
        changes = differences(section.versions[self.old], section.versions[self.new])
        scores = {label: [section.cells[label, key] for key in self.keys] for label in pair}
        new, old = (section.mean(label, self.keys, self.measure) for label in pair)
        difference, low, high = statistics.differences(scores, self.measure)[pair]
        verdict = "beyond chance" if low * high > 0 else "within chance"
        interval = f" (paired 95% interval {low:+.3f} to {high:+.3f}, {verdict})" if np.isfinite(low) else ""
        left_out = [name for key, name in section.names.items() if key not in self.keys]
        lines = [
            f"From {self.old} to {self.new}: {some(changes, 20) or 'no file or setting differs'}.",
            f"On {counted(len(self.keys), 'sequence')} of {section.title}, "
            f"{measure_name(self.measure, section.rules)} went from {old:.3f} to {new:.3f}, "
            f"by {difference:+.3f}{interval}.",
            section.repeats_note,
            f"Left out, as they lack a score of one of the two: {some(left_out)}." if left_out else "",
        ]
        return list(filter(None, lines))

    def overlaps(self, key: str) -> tuple[Floats, Floats, Floats]:
        """Return the frames, from 1, on which both were scored, and the old and the new overlap there."""
        length, traces = len(self.section.records[key].annotation.truth), []
        for label in (self.old, self.new):
            runs = self.section.load(label, key)
            rows = len(runs[0].source.annotation.truth)  # Imported boxes may start earlier, as on Tiger1.
            _, overlaps = metrics.trace(list(map(metrics.frame_scores, runs)), "overlap", rows, 1)
            traces.append(overlaps[-length:])
        both = np.flatnonzero(np.isfinite(traces[0] + traces[1]))
        return (both + 1).astype(float), traces[0][both], traces[1][both]

    def _stretches(self, key: str) -> list[tuple[int, int]]:
        """Find the first and last frames of the stretches where the loss is over a third of its greatest."""
        frames, old, new = self.overlaps(key)
        loss = metrics.running_mean(frames, old - new, SMOOTHING)
        edges = np.flatnonzero(np.diff(loss > loss.max(initial=0) / 3, prepend=False, append=False))
        spans = [start + np.flatnonzero((old > new)[start:end]) for start, end in edges.reshape(-1, 2)]
        spans = sorted(filter(len, spans), key=lambda span: (new - old)[span].sum())[:STRETCHES]
        return [(int(frames[span[0]]), int(frames[span[-1]])) for span in spans]
