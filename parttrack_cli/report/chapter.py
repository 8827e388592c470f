"""One section's part of a report: its numbers as they are shown, and what their captions must say."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cache

import pandas as pd

from parttrack_cli.evaluation.metrics import statistics
from parttrack_cli.evaluation.metrics.rules import measure_name
from parttrack_cli.evaluation.section import Section
from parttrack_cli.evaluation.wording import capital, counted, sentences, some
from parttrack_cli.files import safe_name
from parttrack_cli.report.figures.layers import Layer
from parttrack_cli.report.presentation import Presentation
from parttrack_cli.report.renderer import PICTURES, Plot
from parttrack_cli.report.table import STAND_IN, TUNED, Column, Name, Number, Table, ranked
from parttrack_cli.report.terminal import rules_text

MOST_PICTURED = 6  # The boxes of more trackers would hide the target.
_PROTOCOLS = {"tre": "TRE", "sre": "SRE", "reset": "resets", "longterm": "long-term"}


@dataclass(eq=False)
class Chapter:
    """A section as the report shows it. Below, a `tracker` is a shown name and a `sequence` an id."""

    stored: Section  # It has all the trackers, under their stored names.
    presentation: Presentation
    usual: Collection[str]  # These trackers are shown unless the user chooses others.
    with_earlier: bool = False  # Whether the usual ones include versions that a later one has superseded.

    heading = ""  # A subclass may give the page a heading in place of the title.
    article = "the"  # As in "2 of the 100 sequences".

    def __post_init__(self) -> None:
        stored, presentation = self.stored, self.presentation
        usual = [tracker for tracker in self.usual if self.with_earlier or tracker not in stored.earlier]
        names = presentation.names(stored.versions if presentation.trackers else usual)
        self.section = section = stored.only(names)
        self.styles = {style.name: style for style in presentation.styles(names).values()}
        self.folder = f"sections/{safe_name(section.name)}-{section.protocol}"
        self.items: list[Table | Plot] = []  # Whoever makes the chapter lists its tables and figures here.
        self.has_scores = len(section.unscored) < len(section.records)  # A test set has none.
        self.has_intervals = presentation.intervals and len(section.ids) > 1
        self.interval = cache(lambda tracker, measure: statistics.interval(section.scores(tracker), measure))

        # The means of the trackers that have all their runs, in the user's order or else the best first.
        order = section.complete if presentation.trackers else section.totals
        self.totals = {tracker: section.totals[tracker] for tracker in order}
        # Where not all fit, the highlighted trackers come first, then those with means, then the others.
        self.foremost = list(dict.fromkeys([*self.totals, *section.trackers]))
        self.foremost.sort(key=lambda tracker: not presentation.tracker(tracker).highlighted)

        # The title names the benchmark and any protocol, unless the user has renamed the section.
        self.benchmark = presentation.name(section.title)
        if section.benchmark and self.benchmark == section.title:
            protocol = _PROTOCOLS.get(section.protocol, section.protocol)
            self.benchmark = section.benchmark.title + ("" if protocol == "ope" else f", {protocol}")
        is_whole = len(section.ids) == section.size
        self.share = "" if is_whole else f" ({len(section.ids)} of {section.size} sequences)"
        self.title = self.benchmark + self.share
        stand_ins = sum(record.stand_in for record in section.records.values())
        self.coverage = section.coverage + (f", with {counted(stand_ins, 'stand-in')}" if stand_ins else "")
        self.scope = f"{capital(self.coverage)}, by {rules_text(section.rules)} ({section.rules.summary})."

        # The sequences that were used in tuning are marked, unless the trackers' marks tell all.
        tuned = section.tuned.values()
        marked = set().union(*tuned) if any(len(ids) < len(section.ids) for ids in tuned) else set()
        self.sequences: dict[str, Name] = {}
        for sequence, record in section.records.items():
            text = sequence if section.names[sequence] == sequence else record.name
            self.sequences[sequence] = Name(text, sequence, record.stand_in, sequence in marked)

    def caption(self, *parts: str, trackers: Iterable[str] | None = None) -> str:
        """Put sentences between the section's scope and what the marks of these trackers mean."""
        unit = "Scores are percentages." if self.presentation.percent else ""
        notes = (self.section.repeats_note, *self.section.mask_notes())
        return sentences(self.scope, unit, *notes, *parts, self.tuning_note(trackers))

    def tuning_note(self, trackers: Iterable[str] | None = None, most: int = 4) -> str:
        """Return the section's sentence on tuning, if there is one, after its mark."""
        sentence = self.section.tuning(trackers, most)
        return sentence and f"{TUNED} {sentence}"

    def stand_ins_note(self) -> str:
        records = self.section.records.values()
        used = [f"{record.alias} is {record.origin}" for record in records if record.stand_in]
        return f"{STAND_IN} A stand-in for the paper's source: {', '.join(used)}." if used else ""

    def small_print(self, trackers: Iterable[str], ids: list[str]) -> str:
        """Say what a figure of single sequences covers, and explain the marks in it."""
        tuned = self.tuned_on(ids, trackers)
        return sentences(
            f"{len(ids)} of {self.article} {counted(self.section.size, 'sequence')}.",
            f"{STAND_IN} A stand-in." if any(self.sequences[sequence].stand_in for sequence in ids) else "",
            f"{TUNED} Used to tune {some(tuned, 3)}." if tuned else "",
        )

    def tuned_on(self, ids: list[str], trackers: Iterable[str]) -> list[str]:
        """List those of the trackers that were tuned on any of these sequences."""
        return [tracker for tracker in trackers if set(ids) & set(self.section.tuned.get(tracker, ()))]

    def marked(self, trackers: Iterable[str], sequence: str) -> str:
        """Name a sequence in a figure, with a mark if any of these trackers was tuned on it."""
        return str(replace(self.sequences[sequence], tuned=bool(self.tuned_on([sequence], trackers))))

    def tracker(self, tracker: str) -> Name:
        """Make a tracker's cell, with its marks."""
        return replace(self.presentation.tracker(tracker), tuned=tracker in self.section.tuned)

    def columns(self, trackers: Iterable[str]) -> list[Column]:
        return [Column(tracker, self.tracker(tracker)) for tracker in trackers]

    def measure_name(self, measure: str) -> str:
        return measure_name(measure, self.section.rules)

    def unit(self, measure: str) -> int:
        return self.presentation.unit(self.section.rules, measure)

    def number(self, measure: str, value: float, digits: int | None = None) -> Number:
        return self.presentation.number(self.section.rules, measure, value, digits)

    def with_interval(self, measure: str, *mean_and_ends: float) -> Number:
        """Make a number that is followed by its interval."""
        mean, low, high = (self.number(measure, value) for value in mean_and_ends)
        remark = f"[{low}, {high}]" if self.presentation.intervals and not math.isnan(low.value) else ""
        return replace(mean, remark=remark, extras={"low": low.value, "high": high.value})

    def means(
        self, measure: str, trackers: Iterable[str], ids: list[str], digits: int | None = None
    ) -> list[Number]:
        """Return each tracker's mean over these sequences, with the best marked."""
        means = (self.section.mean(tracker, ids, measure) for tracker in trackers)
        numbers = [self.number(measure, mean, digits) for mean in means]
        return ranked(numbers, self.section.rules.lower_is_better(measure))

    def sequence_counts(self) -> pd.DataFrame:
        """Count the sequences behind each tracker's means, for CSV files."""
        tuned = [len(self.section.tuned.get(tracker, ())) for tracker in self.totals]
        counts = {"sequences": len(self.section.ids), "benchmark_sequences": self.section.size}
        return pd.DataFrame(counts | {"tuned_sequences": tuned}, index=list(self.totals))

    def length(self, sequence: str) -> int:
        """Count a sequence's frames."""
        return len(self.section.records[sequence].annotation.truth)

    def drawable(self, sequence: str) -> list[str]:
        """List the trackers with a box for each frame, the most wanted first. Imports may start earlier."""
        runs, length = self.section.runs, self.length(sequence)
        present = [tracker for tracker in self.foremost if (tracker, sequence) in runs]
        return [name for name in present if len(runs[name, sequence][0].record.annotation.truth) == length]

    def pictured(self, sequence: str) -> list[str]:
        """List the trackers to draw together on a sequence's frames."""
        return self.drawable(sequence)[:MOST_PICTURED]

    def layers(self, sequence: str) -> list[Layer]:
        """Return the truth if it is masks, and each pictured tracker's first run. The first has its parts."""
        annotation = self.section.records[sequence].annotation
        layers = [Layer.of_truth(annotation)] if annotation.masks else []
        for index, tracker in enumerate(self.pictured(sequence)):
            run = self.section.runs[tracker, sequence][0].load()
            layers.append(Layer.of(self.styles[tracker], run, with_parts=index == 0))
        return layers

    def picture_name(self, kind: str, sequence: str) -> str:
        """Say where a sequence's "videos" or "failures" go, without the suffix."""
        return "/".join([PICTURES, self.folder, kind, *map(safe_name, sequence.split("/", 1))])
