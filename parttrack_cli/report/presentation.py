"""The user's choices of what a report shows, and how. None of them changes a score."""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress

from matplotlib.colors import is_color_like, to_hex

from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.metrics.rules import Rules
from parttrack_cli.evaluation.results import MEASURES, Results
from parttrack_cli.evaluation.section import Section
from parttrack_cli.evaluation.wording import unknown
from parttrack_cli.report import quoted
from parttrack_cli.report.figures.styles import Style, styles_for
from parttrack_cli.report.table import Name, Number
from parttrack_cli.report.terminal import DECIMALS

THICK = "parttrack"  # This tracker has a thick line, unless the user highlights another.


class Presentation:
    """The options of `report` and `draw`, with each typed name replaced by the stored one that it stands for.

    `favourites` are trackers that have the first choice of colours. An unknown name raises InputError.
    """

    def __init__(
        self,
        results: Results,
        favourites: Sequence[str] = (),
        quotes: Sequence[quoted.Mean] = (),
        trackers: Iterable[str] = (),
        sections: Iterable[str] = (),
        renames: Iterable[str] = (),
        colours: Iterable[str] = (),
        highlighted: Iterable[str] = (),
        measures: Sequence[str] = (),
        percent: bool = False,
        intervals: bool = True,
    ) -> None:
        self.results, self.quotes = results, quotes
        self.measures, self.percent, self.intervals = measures, percent, intervals
        for measure in set(measures) - {*MEASURES, "threshold", "fps"}:
            raise unknown("measure", measure, [*MEASURES, "fps"])
        self._renames: dict[str, str] = {}
        for text in renames:
            self._renames |= _assignment(text, [self._trackers, self._sections], "--rename takes NAME=NEW")
        self._colours, usage = {}, "--colour takes a tracker and a colour, such as plus=#d55e00"
        for text in colours:
            for tracker, colour in _assignment(text, [self._trackers], usage).items():
                if not is_color_like(colour):
                    raise InputError(f"{usage}, not {text}")
                self._colours[tracker] = to_hex(colour)
        self._usual_colours = _usual_colours(results, favourites)
        self.trackers = _find_all(trackers, self._trackers)  # Without any, all are shown, the best first.
        self.highlighted = _find_all(highlighted, self._trackers)
        self.sections = _find_all(sections, self._sections)

    def _trackers(self, text: str) -> list[str]:
        """Find the trackers that a typed name stands for: renamed, quoted or stored ones."""
        found = [old for old, new in self._renames.items() if new == text]
        found += [mean.tracker for mean in self.quotes if mean.tracker == text]
        return found or [self.results.names.of(self.results.names.need(text))]

    def _sections(self, text: str) -> list[str]:
        """Find the titles that a typed name stands for: of sections, and of benchmarks that are quoted."""
        results = self.results
        found = [old for old, new in self._renames.items() if new == text]
        found += [own.title for own in results.sections if own.benchmark and own.benchmark.title == text]
        quoted_titles = {mean.benchmark for mean in self.quotes} & {text, quoted.benchmark_title(text)}
        if not found and (not quoted_titles or text in (section.name for section in results.sections)):
            found = list(map(results.catalog.title_of, results.experiments_called(text)))
        return found + sorted(quoted_titles)

    def name(self, stored: str) -> str:
        """Return the name that a tracker or a section is shown by."""
        return self._renames.get(stored, stored)

    def names(self, trackers: Collection[str]) -> dict[str, str]:
        """Return the chosen ones of these trackers, in order, each with the name that it is shown by."""
        by_name: dict[str, str] = {}
        for tracker in filter(trackers.__contains__, self.trackers or trackers):
            first = by_name.setdefault(self.name(tracker), tracker)
            if first != tracker:
                raise InputError(f"{first} and {tracker} would both be called {self.name(first)}; rename one")
        return {tracker: name for name, tracker in by_name.items()}

    def chosen_sections(self) -> list[Section]:
        """Return the chosen sections that have any of the chosen trackers."""
        sections = self.results.sections
        if self.sections:
            sections = [section for title in self.sections for section in sections if section.title == title]
        found = [section for section in sections if self.names(section.versions)]
        if self.trackers and not found and not self.shown_quotes():
            raise InputError("none of the chosen trackers has a run in the chosen sections")
        return found

    def shown_quotes(self) -> list[quoted.Mean]:
        """Return the quoted figures that the choices leave in, under the trackers' shown names."""
        return [
            mean._replace(tracker=self.name(mean.tracker))
            for mean in self.quotes
            if (not self.trackers or self.name(mean.tracker) in map(self.name, self.trackers))
            and (not self.sections or mean.benchmark in self.sections)
            and (not self.measures or mean.measure in self.measures)
        ]

    def styles(self, trackers: Collection[str]) -> dict[str, Style]:
        """Choose styles for trackers that are drawn together, by stored name. Each has the shown name."""
        ordered = [name for name in self._usual_colours | dict.fromkeys(trackers) if name in trackers]
        styles = styles_for(ordered, self._colours, self._usual_colours)
        thick = self.highlighted or [THICK]
        return {name: styles[name]._replace(name=self.name(name), bold=name in thick) for name in trackers}

    def tracker(self, shown: str) -> Name:
        """Make the cell of a tracker with this shown name."""
        return Name(shown, highlighted=shown in map(self.name, self.highlighted))

    def unit(self, rules: Rules, measure: str) -> int:
        """Return 100 if the measure is shown as a percentage, and otherwise 1."""
        return 100 if self.percent and quoted.is_share(measure, rules) else 1

    def number(self, rules: Rules, measure: str, value: float, digits: int | None = None) -> Number:
        """Give a value its unit and its decimals. `digits` are those of a fraction."""
        digits = DECIMALS.get(measure, 3) if digits is None else digits
        return Number(value * 100, digits - 2) if self.unit(rules, measure) > 1 else Number(value, digits)


def _usual_colours(results: Results, favourites: Sequence[str]) -> dict[str, str]:
    """Deal colours in the order in which trackers came, so that neither a new one nor an edit moves them."""
    versions = sorted(results.catalog.versions.values(), key=lambda version: version.created)
    arrivals = [*favourites, *(version.label for version in versions)]
    # Earlier versions, which go by their numbers, come after all the others.
    versions.sort(key=lambda own: (results.names.of(own) == own.numbered, arrivals.index(own.label)))
    styles = styles_for([results.names.of(version) for version in versions], {}, {})
    return {tracker: style.colour for tracker, style in styles.items()}


def _find_all(texts: Iterable[str], find: Callable[[str], list[str]]) -> list[str]:
    return list(dict.fromkeys(name for text in texts for name in find(text)))


def _assignment(text: str, finders: list[Callable[[str], list[str]]], usage: str) -> dict[str, str]:
    """Read NAME=VALUE, where either may hold a = itself, as plus[cells=9] does."""
    for cut in (index for index, sign in enumerate(text.rstrip()[:-1]) if sign == "="):
        for find in finders:
            with suppress(InputError):
                return dict.fromkeys(find(text[:cut]), text[cut + 1 :].strip())
    raise InputError(f"{usage}, and {text} names nothing that is stored")
