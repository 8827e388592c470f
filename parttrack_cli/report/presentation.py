"""The user's choices of what a report shows, and how. None of them changes a score."""

from collections.abc import Collection
from dataclasses import dataclass
from difflib import get_close_matches

from matplotlib.colors import is_color_like, to_hex

from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.sections.section import Section, some
from parttrack_cli.report.figures import style


@dataclass(frozen=True)
class Presentation:
    """A tracker or a section may be given by its stored name, or by the one that `renames` gives it."""

    trackers: tuple[str, ...] = ()  # only these, in this order; without them, all, the best first
    sections: tuple[str, ...] = ()  # likewise, by title
    measures: tuple[str, ...] = ()  # the columns of the table of benchmarks
    renames: tuple[str, ...] = ()  # each is NAME=NEW
    colours: tuple[str, ...] = ()  # each is NAME=COLOUR
    highlighted: tuple[str, ...] = ()
    percent: bool = False
    intervals: bool = True

    def name(self, stored: str) -> str:
        return _assigned(self.renames, stored) or stored

    def labels(self, stored: Collection[str]) -> dict[str, str]:
        """The chosen ones of these trackers, in order, each with the name that it is shown by."""
        shown = {label: self.name(label) for label in self._chosen(self.trackers, stored)}
        for label, name in shown.items():
            if (first := next(other for other in shown if shown[other] == name)) != label:
                raise InputError(f"{first} and {label} would both be called {name}; rename one of them")
        return shown

    def chosen(self, sections: list[Section]) -> list[Section]:
        named = [one for name in self.sections for one in sections if name in self._titles(one)]
        found = list({id(one): one for one in named or sections}.values())
        return [section for section in found if not self.trackers or self.labels(labels_in(section))]

    def pens(self, stored: Collection[str]) -> style.Pens:
        """By stored label, for trackers that are drawn together. Each pen has the name that is shown."""
        colours = {
            label: to_hex(colour)
            for label in stored
            if (colour := _assigned(self.colours, label) or _assigned(self.colours, self.name(label)))
        }
        bold = self._chosen(self.highlighted, stored) if self.highlighted else style.OURS
        pens = style.pens(stored, colours, bold)
        return {label: pen._replace(label=self.name(label)) for label, pen in pens.items()}

    def is_highlighted(self, shown: str) -> bool:
        return shown in map(self.name, self.highlighted)

    def check(self, sections: list[Section]) -> None:
        """Refuse a name that stands for nothing here, so that a slip does not pass for a choice."""
        labels = list(dict.fromkeys(label for section in sections for label in labels_in(section)))
        titles = [section.title for section in sections]
        trackers = [*labels, *map(self.name, labels)]
        measures = [name for one in sections for cell in one.cells.values() for name in cell.score.measures]
        for text in self.renames:
            if not any(_assigned([text], name) for name in labels + titles):
                raise _unknown(f"--rename takes NAME=NEW, and {text} has no such NAME", text, labels + titles)
        for text in self.colours:
            if not any(is_color_like(_assigned([text], name)) for name in trackers):
                raise InputError(f"--colour takes a tracker and a colour, such as plus=#d55e00, not {text}")
        for kind, names, known in (
            ("tracker", self.trackers + self.highlighted, trackers),
            ("section", self.sections, [title for one in sections for title in self._titles(one)]),
            ("measure", self.measures, [*measures, "fps"]),
        ):
            for name in names:
                if name not in known:
                    raise _unknown(f"the stored runs have no {kind} called {name}", name, known)
        if sections and not self.chosen(sections):
            raise InputError("none of the chosen trackers has a run in the chosen sections")

    def _titles(self, section: Section) -> list[str]:
        return [
            section.title,
            self.name(section.title),
            *([section.benchmark.title] if section.benchmark else []),
        ]

    def _chosen(self, wanted: tuple[str, ...], stored: Collection[str]) -> list[str]:
        found = [one for name in wanted for one in stored if name in (one, self.name(one))]
        return found if wanted else list(stored)


def labels_in(section: Section) -> list[str]:
    """The trackers that a section speaks of, whether or not they have a run that counts."""
    left_out = sorted({label for label, _ in (*section.outdated, *section.unfinished)})
    return list(dict.fromkeys([*section.request.trackers, *section.trackers, *left_out]))


def _assigned(texts: Collection[str], name: str) -> str:
    """The VALUE of the last NAME=VALUE for this name, which may hold a = itself, as plus[cells=9] does."""
    values = [text.removeprefix(f"{name}=") for text in texts if text.startswith(f"{name}=")]
    return values[-1].strip() if values else ""


def _unknown(message: str, name: str, known: list[str]) -> InputError:
    known = list(dict.fromkeys(known))
    return InputError(
        f"{message}; choose from {some([*dict.fromkeys(get_close_matches(name, known) + known)])}"
    )
