"""The user's choices of what a report shows, and how. None of them changes a score."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from matplotlib.colors import is_color_like, to_hex

from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.results import MEASURES, Results
from parttrack_cli.evaluation.section import Section
from parttrack_cli.evaluation.store.names import unknown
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
    def of(
        cls,
        results: Results,
        trackers: tuple[str, ...],
        sections: tuple[str, ...],
        renames: tuple[str, ...],
        colours: tuple[str, ...],
        highlighted: tuple[str, ...],
        **others: Any,
    ) -> "Presentation":
        """Read the command's options. Refuse a name that stands for nothing, so that no slip passes."""
        renamed: dict[str, str] = {}

        def labels(text: str) -> list[str]:
            return [old for old, new in renamed.items() if new == text] or [
                results.names.of(results.names.need(text))
            ]

        def titles(text: str) -> list[str]:
            known = {
                one.title: (renamed.get(one.title), one.benchmark and one.benchmark.title)
                for one in results.sections
            }
            found = [title for title, names in known.items() if text in names and text not in known]
            return found or list(map(results.catalog.title_of, results.experiments_called(text)))

        for text in renames:
            renamed |= _assignment(text, [labels, titles], "--rename takes NAME=NEW")
        painted = {
            name: colour for text in colours for name, colour in _assignment(text, [labels], _COLOUR).items()
        }
        if not all(map(is_color_like, painted.values())):
            raise InputError(f"{_COLOUR}, not {', '.join(colours)}")
        for measure in set(others.get("measures", ())) - {*MEASURES, "threshold", "fps"}:
            raise unknown(f"the stored runs have no measure called {measure}", measure, [*MEASURES, "fps"])
        chosen, bold = (
            [label for text in texts for label in labels(text)] for texts in (trackers, highlighted)
        )
        return cls(
            chosen, [title for text in sections for title in titles(text)], renamed, painted, bold, **others
        )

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
        named = [section for title in dict.fromkeys(self.sections) for section in sections if section.title == title]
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
