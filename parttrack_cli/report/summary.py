"""A section as a report shows it: its trackers' names and numbers, and what each caption must say."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cache, cached_property

from parttrack_cli.datasets.suites import PAPER
from parttrack_cli.evaluation.metrics import statistics
from parttrack_cli.evaluation.metrics.rules import measure_name
from parttrack_cli.evaluation.section import Section
from parttrack_cli.evaluation.wording import capital, counted, sentences, some
from parttrack_cli.files import safe_name
from parttrack_cli.report.document import STAND_IN, TUNED, Column, Name, Number, ranked
from parttrack_cli.report.presentation import Presentation
from parttrack_cli.report.terminal import rules_text

_PROTOCOLS = {"tre": "TRE", "sre": "SRE", "reset": "resets", "longterm": "long-term"}


class Summary:
    """Has the chosen ones of a stored section's `labels`, under the names that are shown."""

    def __init__(self, stored: Section, labels: Collection[str], presentation: Presentation) -> None:
        names = presentation.names(labels)
        self.section = section = stored.only(names)
        self.presentation = presentation
        self.styles = {style.label: style for style in presentation.styles(names).values()}
        self.folder = f"sections/{safe_name(section.name)}-{section.protocol}"
        # The means of the trackers that have all their runs, in the user's order or else the best first.
        order = section.complete if presentation.trackers else section.totals
        self.totals = {label: section.totals[label] for label in order}
        # The highlighted trackers, then those with means, then the others.
        self.foremost = list(dict.fromkeys([*self.totals, *section.trackers]))
        self.foremost.sort(key=lambda label: not presentation.tracker(label).highlighted)
        self.has_intervals = presentation.intervals and len(section.ids) > 1
        self.interval = cache(lambda label, measure: statistics.interval(section.scores(label), measure))

    @cached_property
    def benchmark(self) -> str:
        """Name the benchmark and any protocol, unless the user has renamed the section."""
        section, name = self.section, self.presentation.name(self.section.title)
        if name != section.title or not section.benchmark:
            return name
        protocol = _PROTOCOLS.get(section.protocol, section.protocol)
        return section.benchmark.title + ("" if protocol == "ope" else f", {protocol}")

    @property
    def share(self) -> str:
        """Return words such as " (2 of 100 sequences)", or none for a whole benchmark."""
        count, size = len(self.section.ids), self.section.size
        return f" ({count} of {size} sequences)" if count < size else ""

    @property
    def title(self) -> str:
        return self.benchmark + self.share

    @property
    def coverage(self) -> str:
        count = sum(source.stand_in for source in self.section.records.values())
        return self.section.coverage + (f", with {counted(count, 'stand-in')}" if count else "")

    @property
    def scope(self) -> str:
        rules = self.section.rules
        return f"{capital(self.coverage)}, by {rules_text(rules)} ({rules.summary})."

    def caption(self, *parts: str, labels: Iterable[str] | None = None) -> str:
        """Put sentences between the section's scope and what the marks of these trackers mean."""
        unit = "Scores are percentages." if self.presentation.percent else ""
        notes = (self.section.repeats_note, *self.section.mask_notes())
        return sentences(self.scope, unit, *notes, *parts, self.tuning(labels))

    def tuning(self, labels: Iterable[str] | None = None, most: int = 4) -> str:
        """Return the section's sentence on tuning, after its mark."""
        sentence = self.section.tuning(labels, most)
        return sentence and f"{TUNED} {sentence}"

    @property
    def stand_ins(self) -> str:
        """Return the caption's sentence on stand-ins, if there are any."""
        sources = self.section.records.values()
        used = [f"{source.alias} is {source.origin}" for source in sources if source.stand_in]
        return f"{STAND_IN} A stand-in for the paper's source: {', '.join(used)}." if used else ""

    def tracker(self, label: str) -> Name:
        return replace(self.presentation.tracker(label), tuned=label in self.section.tuned)

    def columns(self, labels: Iterable[str]) -> list[Column]:
        return [Column(label, self.tracker(label)) for label in labels]

    def column(self, measure: str) -> Column:
        return Column(measure, self.measure(measure))

    @cached_property
    def sequences(self) -> dict[str, Name]:
        """Name the sequences by key. Those used in tuning are marked, unless the trackers' marks tell all."""
        section, tuned = self.section, self.section.tuned.values()
        marked = set().union(*tuned) if any(len(keys) < len(section.ids) for keys in tuned) else set()
        return {
            key: Name(key if section.names[key] == key else source.name, key, source.stand_in, key in marked)
            for key, source in section.records.items()
        }

    def marked(self, labels: Iterable[str], key: str) -> str:
        """Name a sequence in a figure, with a mark if any of these trackers was tuned on it."""
        return str(replace(self.sequences[key], tuned=bool(self._tuned(labels, [key]))))

    def small_print(self, labels: Iterable[str], keys: list[str]) -> str:
        """Say what a figure of single sequences covers, and explain the marks in it."""
        whose, tuned = "the paper's" if self.section.title == PAPER else "the", self._tuned(labels, keys)
        return sentences(
            f"{len(keys)} of {whose} {counted(self.section.size, 'sequence')}.",
            f"{STAND_IN} A stand-in." if any(self.section.records[key].stand_in for key in keys) else "",
            f"{TUNED} Used to tune {some(tuned, 3)}." if tuned else "",
        )

    def _tuned(self, labels: Iterable[str], keys: list[str]) -> list[str]:
        return [label for label in labels if set(keys) & set(self.section.tuned.get(label, ()))]

    def tuned_on(self, key: str) -> str:
        return "; ".join(self._tuned(self.section.tuned, [key]))

    def measure(self, measure: str) -> str:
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
        self, measure: str, labels: Iterable[str], keys: list[str], digits: int | None = None
    ) -> list[Number]:
        """Return each tracker's mean over these sequences, with the best marked."""
        means = (self.section.mean(label, keys, measure) for label in labels)
        return self.ranked(measure, [self.number(measure, mean, digits) for mean in means])

    def ranked(self, measure: str, numbers: Sequence[Number]) -> list[Number]:
        return ranked(numbers, self.section.rules.lower_is_better(measure))
