"""A section as a report shows it: its trackers' names and numbers, and what each caption must say."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from parttrack_cli.evaluation.measures import statistics
from parttrack_cli.evaluation.measures.rules import measure_name
from parttrack_cli.evaluation.metrics import Score
from parttrack_cli.evaluation.section import Section
from parttrack_cli.evaluation.wording import capital, counted, sentences
from parttrack_cli.report.document import STAND_IN, TUNED, Column, Name, Number
from parttrack_cli.report.figures.style import Pens
from parttrack_cli.report.presentation import Presentation
from parttrack_cli.report.terminal import DECIMALS


@dataclass(frozen=True)
class Summary:
    """`section` and `pens` have the chosen trackers only, under the names that are shown."""

    section: Section
    pens: Pens
    presentation: Presentation
    older: Collection[str] = ()  # Bare names that stand for another version than elsewhere.
    _intervals: dict[tuple[str, str], tuple[float, float]] = field(default_factory=dict)

    @classmethod
    def of(cls, stored: Section, labels: Collection[str], presentation: Presentation) -> "Summary":
        """Of the chosen ones of `labels`."""
        shown = presentation.labels(labels)
        pens = presentation.pens(shown).values()
        return cls(stored.only(shown), {pen.label: pen for pen in pens}, presentation)

    @cached_property
    def totals(self) -> dict[str, Score]:
        """The means of the complete trackers, in the user's order or else the best first."""
        ranked = self.section.totals
        return {
            label: ranked[label]
            for label in (self.section.complete if self.presentation.trackers else ranked)
        }

    def foremost(self, count: int | None = None) -> list[str]:
        """The highlighted trackers, then the best, then those without a mean; `count` at most."""
        labels = dict.fromkeys([*self.totals, *self.section.trackers])
        return sorted(labels, key=lambda label: not self.presentation.is_highlighted(label))[:count]

    @cached_property
    def title(self) -> str:
        """The benchmark's name, which says so if only a part of it was run."""
        section = self.section
        if (name := self.presentation.name(section.title)) == section.title and section.benchmark:
            protocol = _PROTOCOLS.get(section.protocol, section.protocol)
            name = section.benchmark.title + ("" if protocol == "ope" else f", {protocol}")
        return name + self.share

    @property
    def share(self) -> str:
        """Such as " (2 of 100 sequences)"; nothing for a whole benchmark."""
        count, size = len(self.section.keys), self.section.size
        return f" ({count} of {size} sequences)" if count < size else ""

    @property
    def coverage(self) -> str:
        count = sum(source.stand_in for source in self.section.sources.values())
        return capital(self.section.coverage) + (f", with {counted(count, 'stand-in')}" if count else "")

    @property
    def scope(self) -> str:
        rules = self.section.rules
        whose = "the plain rules" if rules.title == "plain" else f"the rules of {rules.title}"
        return f"{self.coverage}, by {whose} ({rules.summary})."

    def caption(self, *parts: str, labels: Iterable[str] | None = None) -> str:
        """The parts, between the section's scope and what its marks mean."""
        unit = "Scores are percentages." if self.presentation.percent else ""
        return sentences(self.scope, unit, self.section.repeats_note, *parts, self.tuning(labels))

    def tuning(self, labels: Iterable[str] | None = None, most: int = 4) -> str:
        """The section's sentence on tuning, after its mark."""
        return (sentence := self.section.tuning(labels, most)) and f"{TUNED} {sentence}"

    @property
    def stand_ins(self) -> str:
        """The caption's sentence on them, if there are any."""
        used = [f"{one.alias} is {one.origin}" for one in self.section.sources.values() if one.stand_in]
        return f"{STAND_IN} A stand-in for the paper's source: {', '.join(used)}." if used else ""

    def aliases(self, labels: Iterable[str]) -> str:
        """Say which version a bare name stands for, where that is not the version last evaluated."""
        versions = self.section.versions
        return sentences(
            *(f"Here {label} is {versions[label].numbered}." for label in labels if label in self.older)
        )

    def tracker(self, label: str) -> Name:
        return Name(label, tuned=label in self.section.tuned, strong=self.presentation.is_highlighted(label))

    def columns(self, labels: Iterable[str]) -> list[Column]:
        return [Column(label, self.tracker(label)) for label in labels]

    def measure_columns(self, *measures: str) -> list[Column]:
        return [Column(measure, self.measure(measure)) for measure in measures]

    @cached_property
    def sequences(self) -> dict[str, Name]:
        """By key. Those that any tracker was tuned on are marked, unless the trackers' marks tell it all."""
        section, tuned = self.section, self.section.tuned.values()
        marked = set().union(*tuned) if any(len(keys) < len(self.section.keys) for keys in tuned) else set()
        return {
            key: Name(key if section.names[key] == key else one.name, key, one.stand_in, key in marked)
            for key, one in section.sources.items()
        }

    def tuned_on(self, key: str) -> str:
        return "; ".join(label for label, keys in self.section.tuned.items() if key in keys)

    def measure(self, measure: str) -> str:
        return measure_name(measure, self.section.rules)

    def unit(self, measure: str) -> int:
        """100 if the measure is shown as a percentage, and otherwise 1."""
        counts = measure in ("fps", "threshold") or self.section.rules.lower_is_better(measure)
        return 100 if self.presentation.percent and not counts else 1

    def number(self, measure: str, value: float, digits: int | None = None, **extras: float) -> Number:
        """`low` and `high` among the extras are shown as its interval."""
        unit, digits = self.unit(measure), DECIMALS.get(measure, 3) if digits is None else digits
        ranged = self.presentation.intervals and not math.isnan(extras.get("low", math.nan))
        scaled = {name: extra * unit for name, extra in extras.items()}
        return Number(value * unit, digits - 2 * (unit > 1), "[{low}, {high}]" if ranged else "", scaled)

    def means(
        self, measure: str, labels: Iterable[str], keys: list[str], digits: int | None = None
    ) -> list[Number]:
        """Each tracker's mean over these sequences, with the best marked."""
        means = (self.section.mean(label, keys, measure) for label in labels)
        return self.ranked(measure, [self.number(measure, mean, digits) for mean in means])

    def ranked(self, measure: str, numbers: Sequence[Number]) -> list[Number]:
        """With the best marked, and all that print the same."""
        present = [number for number in numbers if not math.isnan(number.value)]
        if len(present) < 2:
            return list(numbers)
        choose = min if self.section.rules.lower_is_better(measure) else max
        best = str(choose(present, key=lambda number: number.value))
        return [replace(number, best=True) if str(number) == best else number for number in numbers]

    def interval(self, label: str, measure: str) -> tuple[float, float]:
        """The 95% interval of a tracker's mean."""
        if (label, measure) not in self._intervals:
            self._intervals[label, measure] = statistics.interval(self.section.scores(label), measure)
        return self._intervals[label, measure]

    @property
    def has_intervals(self) -> bool:
        return self.presentation.intervals and len(self.section.keys) > 1


_PROTOCOLS = {"tre": "TRE", "sre": "SRE", "reset": "resets", "longterm": "long-term"}
