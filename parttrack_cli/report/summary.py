"""The tables and plots that every section gets, by its benchmark's rules."""

import math
from dataclasses import dataclass
from functools import partial

from parttrack_cli.evaluation import metrics
from parttrack_cli.evaluation.measures import statistics
from parttrack_cli.evaluation.measures.rules import LOWER_IS_BETTER, measure_name
from parttrack_cli.evaluation.sections import Section
from parttrack_cli.report.document import (
    Column,
    Entry,
    Number,
    Plot,
    Table,
    columns_for,
    digits_of,
    folder_of,
    names_of,
    value,
    with_best,
)
from parttrack_cli.report.figures import charts
from parttrack_cli.report.figures.style import Pens, short
from parttrack_cli.report.wording import counted, sentences

_CURVES = {
    "success": ("overlap threshold", "success rate"),
    "precision": ("centre error threshold (px)", "precision"),
    "normalised_precision": ("normalised centre error threshold", "normalised precision"),
}


def stand_ins(section: Section) -> str:
    used = [f"{s.alias} is {s.origin}" for s in section.sources.values() if s.stand_in]
    return f"† A stand-in for the paper's source: {', '.join(used)}." if used else ""


@dataclass(frozen=True)
class Summary:
    """Makes one section's tables and plots."""

    section: Section
    pens: Pens

    @property
    def folder(self) -> str:
        return folder_of(self.section)

    @property
    def _where(self) -> str:
        return "the paper's suite" if self.section.is_paper else self.section.title

    @property
    def scope(self) -> str:
        section = self.section
        missing = f" ({len(section.request.missing)} missing)" if section.request.missing else ""
        return (
            f"{counted(len(section.sources), 'sequence')}{missing} of {self._where}, "
            f"by the rules of {section.rules.title}: {section.rules.summary}."
        )

    def overview(self) -> list[Table | Plot]:
        if not self.section.totals:
            return []
        pairs = [self._differences()] if len(self.section.totals) > 1 else []
        return [self._summary(), *self._plots(), *self._speed(), *pairs]

    def by_sequence(self, measure: str) -> Table:
        section, labels = self.section, self.section.trackers

        def row(name: Entry, values: list[float]) -> list[Entry]:
            return [name, *with_best([Number(value, digits_of(measure)) for value in values], measure)]

        overall = [
            self.section.totals[label][measure] if label in self.section.totals else math.nan
            for label in labels
        ]
        return Table(
            f"{self.folder}/sequences_{measure}",
            f"By sequence: {self._name(measure)}",
            sentences(self.scope, stand_ins(section)),
            [Column("sequence", "Sequence"), *columns_for(labels)],
            [
                row(name, [value(section, label, key, measure) for label in labels])
                for key, name in names_of(section).items()
            ],
            [row("Overall", overall)],
            folded=bool(self.section.totals) and measure != section.rules.headline[0],
        )

    def by_attribute(self) -> list[Table]:
        section = self.section
        members = section.attributes
        if not members or not self.section.totals:
            return []
        means = {
            name: [
                statistics.over_sequences([section.cells[one, key].score for key in keys])
                for one in self.section.totals
            ]
            for name, keys in sorted(members.items())
        }
        return [
            Table(
                f"{self.folder}/attributes_{measure}",
                f"By attribute: {self._name(measure)}",
                f"Over the sequences that have each attribute, among {self.scope}",
                [
                    Column("attribute", "Attribute"),
                    Column("sequences", "Sequences"),
                    *columns_for(self.section.totals),
                ],
                [
                    [
                        name,
                        Number(len(members[name]), 0),
                        *with_best([Number(score[measure], digits_of(measure)) for score in scores], measure),
                    ]
                    for name, scores in means.items()
                ],
                folded=measure != section.rules.headline[0],
            )
            for measure in section.rules.headline
        ]

    def _name(self, measure: str) -> str:
        return measure_name(measure, self.section.rules)

    def _interval(self, label: str, measure: str) -> tuple[float, float]:
        return statistics.interval(self.section.scores(label), measure)

    def _summary(self) -> Table:
        headline = self.section.rules.headline
        columns = [
            with_best(
                [
                    _ranged(measure, total[measure], *self._interval(label, measure))
                    for label, total in self.section.totals.items()
                ],
                measure,
            )
            for measure in headline
        ]
        speeds = [Number(total["fps"], 0) for total in self.section.totals.values()]
        timed = any(total.seconds for total in self.section.totals.values())
        several = len(self.section.sources) > 1
        return Table(
            f"{self.folder}/summary",
            "Summary",
            sentences(
                self.scope,
                "In brackets, 95% intervals from a bootstrap over sequences." * several,
                "Speed is that of the stored runs, without decoding." * timed,
            ),
            [
                Column("tracker", "Tracker"),
                *(Column(measure, self._name(measure)) for measure in headline),
                Column("fps", self._name("fps") * timed),
                Column("sequences", ""),
                Column("rules", ""),
            ],
            [
                [*row, Number(len(self.section.sources)), self.section.rules.title]
                for row in zip(self.section.totals, *columns, speeds, strict=True)
            ],
        )

    def _differences(self) -> Table:
        headline = self.section.rules.headline
        scores = {label: self.section.scores(label) for label in self.section.totals}
        gaps = {measure: statistics.differences(scores, measure) for measure in headline}
        return Table(
            f"{self.folder}/differences",
            "Paired differences",
            "The first tracker minus the second, with 95% intervals from the same resamples of the sequences "
            "for both. Bold where the interval excludes zero; no correction is made for the number of pairs. "
            + self.scope,
            [
                Column("tracker", "Tracker"),
                Column("versus", "Versus"),
                *(Column(m, self._name(m)) for m in headline),
            ],
            [
                [*pair, *(_ranged(m, *gaps[m][pair], signed=True) for m in headline)]
                for pair in gaps[headline[0]]
            ],
            folded=True,
        )

    def _plots(self) -> list[Plot]:
        headline = self.section.rules.headline
        if "failures" in headline:
            return [self._scatter("accuracy_failures", "Accuracy against failures", "failures", "accuracy")]
        scored_by = {"success": "auc" if "auc" in headline else "overlap", "precision": "precision"}
        if "normalised_precision" in headline:
            scored_by["normalised_precision"] = "normalised_precision"
        plots = []
        for curve, measure in scored_by.items():
            at, name = metrics.thresholds(self.section.rules)[curve], curve.replace("_", " ").capitalize()
            draw = partial(
                charts.curves,
                [
                    charts.Line(self.pens[label], at, total.curves[curve])
                    for label, total in self.section.totals.items()
                ],
                [total[measure] for total in self.section.totals.values()],
                f"{name} on {short(self._where)}",
                (*_CURVES[curve], self._name(measure)),
            )
            plots.append(Plot(f"{self.folder}/{curve}", f"{name} plot", "", draw))
        return plots

    def _speed(self) -> list[Plot]:
        if (
            sum(
                total.seconds > 0 and total[self.section.rules.headline[0]] >= 0
                for total in self.section.totals.values()
            )
            < 2
        ):
            return []
        return [self._scatter("speed", "Accuracy against speed", "fps", self.section.rules.headline[0])]

    def _scatter(self, name: str, title: str, across: str, lead: str) -> Plot:
        points = [
            charts.Point(self.pens[label], total[across], total[lead], *self._interval(label, lead))
            for label, total in self.section.totals.items()
            if not math.isnan(total[across] + total[lead])
        ]
        labels = (self._name(across) + " (fewer is better)" * (across in LOWER_IS_BETTER), self._name(lead))
        untimed = [label for label, total in self.section.totals.items() if math.isnan(total[across])]
        return Plot(
            f"{self.folder}/{name}",
            title,
            sentences(
                "Bars are 95% intervals." * (len(self.section.sources) > 1),
                f"Left out, as they have no times: {', '.join(untimed)}." * bool(untimed),
            ),
            partial(charts.scatter, points, f"{title} on {short(self._where)}", labels, across == "fps"),
        )


def _ranged(measure: str, value: float, low: float, high: float, signed: bool = False) -> Number:
    digits = digits_of(measure)
    aside = "" if math.isnan(low) else f"[{Number(low, digits)}, {Number(high, digits)}]"
    return Number(value, digits, aside, {"low": low, "high": high}, signed and low * high > 0, signed)
