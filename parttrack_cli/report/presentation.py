"""The user's choices of what a report shows, and how. None of them changes a score."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from matplotlib.colors import is_color_like, to_hex

from parttrack_cli.datasets.boxes.delimited import Delimited
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.metrics.rules import Rules
from parttrack_cli.evaluation.results import MEASURES, Results
from parttrack_cli.evaluation.section import Section
from parttrack_cli.evaluation.wording import unknown
from parttrack_cli.report import quoted
from parttrack_cli.report.document import Name, Number
from parttrack_cli.report.figures.styles import Style, styles_for
from parttrack_cli.report.terminal import DECIMALS

HIGHLIGHTED = "parttrack"  # It has a thick line unless the user highlights another tracker.


@dataclass(frozen=True)
class Presentation:
    """Trackers and sections go by their stored names here. `of` finds those from whatever was typed."""

    trackers: Sequence[str] = ()  # Only these are shown, in this order. Without them, all, the best first.
    sections: Sequence[str] = ()  # Likewise, by title.
    renames: Mapping[str, str] = field(default_factory=dict)
    colours: Mapping[str, str] = field(default_factory=dict)
    highlighted: Sequence[str] = ()
    measures: Sequence[str] = ()  # The columns of the main table.
    percent: bool = False
    intervals: bool = True
    usual_colours: Mapping[str, str] = field(default_factory=dict)  # Of all trackers in the output folder.
    quotes: Sequence[quoted.Mean] = ()

    @classmethod
    def of(
        cls, results: Results, favourites: Sequence[str], figures: Delimited | None = None, **typed: Any
    ) -> "Presentation":
        """Read the command's options, and the quoted `figures`. Refuse a name that stands for nothing."""
        quotes = quoted.read(figures, results.sections) if figures else []
        renames: dict[str, str] = {}
        labels, titles = (partial(find, results, quotes, renames) for find in (_labels, _titles))
        for text in typed.pop("renames", ()):
            renames |= _assignment(text, [labels, titles], "--rename takes NAME=NEW")
        colours, usage = {}, "--colour takes a tracker and a colour, such as plus=#d55e00"
        for text in typed.pop("colours", ()):
            for label, colour in _assignment(text, [labels], usage).items():
                if not is_color_like(colour):
                    raise InputError(f"{usage}, not {text}")
                colours[label] = to_hex(colour)
        for measure in set(typed.get("measures", ())) - {*MEASURES, "threshold", "fps"}:
            raise unknown("measure", measure, [*MEASURES, "fps"])
        for option, find in (("trackers", labels), ("highlighted", labels), ("sections", titles)):
            typed[option] = list(dict.fromkeys(name for text in typed.get(option, ()) for name in find(text)))
        return cls(
            renames=renames,
            colours=colours,
            usual_colours=_colours(results, favourites),
            quotes=quotes,
            **typed,
        )

    def name(self, stored: str) -> str:
        return self.renames.get(stored, stored)

    def names(self, labels: Collection[str]) -> dict[str, str]:
        """Return the chosen ones of these trackers, in order, each with the name that it is shown by."""
        shown: dict[str, str] = {}
        for label in (label for label in self.trackers or labels if label in labels):
            if (first := shown.setdefault(self.name(label), label)) != label:
                raise InputError(f"{first} and {label} would both be called {self.name(label)}; rename one")
        return {label: name for name, label in shown.items()}

    def chosen(self, sections: list[Section]) -> list[Section]:
        """Return the chosen sections that have any of the chosen trackers."""
        named = [section for title in self.sections for section in sections if section.title == title]
        found = [own for own in (named if self.sections else sections) if self.names(own.versions)]
        if self.trackers and not found and not self.shown_quotes():
            raise InputError("none of the chosen trackers has a run in the chosen sections")
        return found

    def shown_quotes(self) -> list[quoted.Mean]:
        """Return the quoted figures that the choices leave in, under the trackers' shown names."""
        shown = [figure._replace(tracker=self.name(figure.tracker)) for figure in self.quotes]
        for place, chosen in enumerate([list(map(self.name, self.trackers)), self.sections, self.measures]):
            shown = [figure for figure in shown if not chosen or figure[place] in chosen]
        return shown

    def styles(self, labels: Collection[str]) -> dict[str, Style]:
        """Choose styles for trackers that are drawn together, by stored label. Each has the shown name."""
        ordered = [label for label in {**self.usual_colours, **dict.fromkeys(labels)} if label in labels]
        styles = styles_for(ordered, self.colours, self.usual_colours)
        bold = self.highlighted or [HIGHLIGHTED]
        return {label: styles[label]._replace(label=self.name(label), bold=label in bold) for label in labels}

    def tracker(self, shown: str) -> Name:
        return Name(shown, highlighted=shown in map(self.name, self.highlighted))

    def unit(self, rules: Rules, measure: str) -> int:
        """Return 100 if the measure is shown as a percentage, and otherwise 1."""
        return 100 if self.percent and quoted.is_share(measure, rules) else 1

    def number(self, rules: Rules, measure: str, value: float, digits: int | None = None) -> Number:
        """Give a value its unit and its decimals. `digits` are those of a fraction."""
        number = Number(value, DECIMALS.get(measure, 3) if digits is None else digits)
        is_percent = self.unit(rules, measure) > 1
        return replace(number, value=value * 100, digits=number.digits - 2) if is_percent else number


def _colours(results: Results, favourites: Sequence[str]) -> dict[str, str]:
    """Deal colours in the order in which trackers came, so that neither a new one nor an edit moves them."""
    versions = sorted(results.catalog.versions.values(), key=lambda version: version.created)
    arrivals = [*favourites, *(version.label for version in versions)]
    versions.sort(key=lambda own: (results.names.of(own) == own.numbered, arrivals.index(own.label)))
    styles = styles_for([results.names.of(version) for version in versions], {}, {})
    return {label: style.colour for label, style in styles.items()}


def _labels(results: Results, quotes: list[quoted.Mean], renames: dict[str, str], text: str) -> list[str]:
    found = [old for old, new in renames.items() if new == text]
    found += [figure.tracker for figure in quotes if figure.tracker == text]
    return found or [results.names.of(results.names.need(text))]


def _titles(results: Results, quotes: list[quoted.Mean], renames: dict[str, str], text: str) -> list[str]:
    found = [old for old, new in renames.items() if new == text]
    found += [own.title for own in results.sections if own.benchmark and own.benchmark.title == text]
    others = sorted({figure.benchmark for figure in quotes} & {text, quoted.benchmark_title(text)})
    if not found and others and text not in (section.name for section in results.sections):
        return others
    return (found or list(map(results.catalog.title_of, results.experiments_called(text)))) + others


def _assignment(text: str, finders: list[Callable[[str], list[str]]], usage: str) -> dict[str, str]:
    """Read NAME=VALUE, where the name may hold a = itself, as plus[cells=9] does."""
    for cut in (place for place, sign in enumerate(text.rstrip()[:-1]) if sign == "="):
        for find in finders:
            with suppress(InputError):
                return dict.fromkeys(find(text[:cut]), text[cut + 1 :].strip())
    raise InputError(f"{usage}, and {text} names nothing that is stored")
