"""The user's choices of what a report shows, and how. None of them changes a score."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from matplotlib.colors import is_color_like, to_hex

from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.results import MEASURES, Results
from parttrack_cli.evaluation.section import Section
from parttrack_cli.evaluation.wording import unknown
from parttrack_cli.report.figures import style


@dataclass(frozen=True)
class Presentation:
    """Trackers and sections go by their stored names here. `of` finds those from whatever was typed."""

    trackers: Collection[str] = ()  # only these, in this order; without them, all, the best first
    sections: Collection[str] = ()  # likewise, by title
    renames: Mapping[str, str] = field(default_factory=dict)
    colours: Mapping[str, str] = field(default_factory=dict)
    highlighted: Collection[str] = ()
    measures: tuple[str, ...] = ()  # the columns of the table of benchmarks
    percent: bool = False
    intervals: bool = True

    @classmethod
    def of(cls, results: Results, **typed: Any) -> "Presentation":
        """Read the command's options. Refuse a name that stands for nothing, so that no slip passes."""
        renames, colours = dict[str, str](), dict[str, str]()

        def labels(text: str) -> list[str]:
            return [old for old in renames if renames[old] == text] or [
                results.names.of(results.names.need(text))
            ]

        def titles(text: str) -> list[str]:
            found = [title for title in renames if renames[title] == text]
            found += [one.title for one in results.sections if one.benchmark and one.benchmark.title == text]
            return found or list(map(results.catalog.title_of, results.experiments_called(text)))

        for text in typed["renames"]:
            renames |= _assignment(text, [labels, titles], "--rename takes NAME=NEW")
        for text in typed["colours"]:
            colours |= _assignment(text, [labels], _COLOUR)
            if not all(map(is_color_like, colours.values())):
                raise InputError(f"{_COLOUR}, not {text}")
        for measure in set(typed.get("measures", ())) - {*MEASURES, "threshold", "fps"}:
            raise unknown("measure", measure, [*MEASURES, "fps"])
        for option, find in (("trackers", labels), ("highlighted", labels), ("sections", titles)):
            typed[option] = list(dict.fromkeys(name for text in typed[option] for name in find(text)))
        typed.update(renames=renames, colours=colours)
        return cls(**typed)

    def name(self, stored: str) -> str:
        return self.renames.get(stored, stored)

    def labels(self, stored: Collection[str]) -> dict[str, str]:
        """The chosen ones of these trackers, in order, each with the name that it is shown by."""
        shown = {label: self.name(label) for label in self.trackers or stored if label in stored}
        for label, name in shown.items():
            if (first := next(other for other in shown if shown[other] == name)) != label:
                raise InputError(f"{first} and {label} would both be called {name}; rename one of them")
        return shown

    def chosen(self, sections: list[Section]) -> list[Section]:
        named = [section for title in self.sections for section in sections if section.title == title]
        found = [section for section in named or sections if self.labels(section.versions)]
        if self.trackers and not found:
            raise InputError("none of the chosen trackers has a run in the chosen sections")
        return found

    def pens(self, stored: Collection[str]) -> style.Pens:
        """By stored label, for trackers that are drawn together. Each pen has the name that is shown."""
        colours = {label: to_hex(colour) for label, colour in self.colours.items()}
        pens = style.pens(stored, colours, self.highlighted or style.OURS)
        return {label: pen._replace(label=self.name(label)) for label, pen in pens.items()}

    def is_highlighted(self, shown: str) -> bool:
        return shown in map(self.name, self.highlighted)


_COLOUR = "--colour takes a tracker and a colour, such as plus=#d55e00"


def _assignment(text: str, finders: list[Callable[[str], list[str]]], usage: str) -> dict[str, str]:
    """Read NAME=VALUE, where the name may hold a = itself, as plus[cells=9] does."""
    for cut in (place for place, sign in enumerate(text.rstrip()[:-1]) if sign == "="):
        for find in finders:
            with suppress(InputError):
                return dict.fromkeys(find(text[:cut]), text[cut + 1 :].strip())
    raise InputError(f"{usage}, and {text} names nothing that is stored")
