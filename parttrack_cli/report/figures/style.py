"""Each tracker's colour and dash, which are the same in every figure of a report."""

from collections import Counter
from collections.abc import Iterable
from itertools import product
from typing import NamedTuple

from parttrack_cli.evaluation.paper import published
from parttrack_cli.report.wording import one_line

# Okabe and Ito's colours, and four of Paul Tol's muted ones; both sets were made for colour-blind readers.
VERMILION, BLUE, GREEN, ORANGE, PINK, SKY, BLACK = (
    "#d55e00", "#0072b2", "#009e73", "#e69f00", "#cc79a7", "#56b4e9", "#000000",
)  # fmt: skip
INDIGO, WINE, OLIVE, GREY = "#332288", "#882255", "#999933", "#8c8c8c"
COLOURS = (BLUE, VERMILION, GREEN, ORANGE, PINK, SKY, INDIGO, WINE, OLIVE, GREY, BLACK)

Dash = tuple[float, ...]  # lengths of ink and gap, in line widths
SOLID: Dash = ()
DASHED, DOTTED, DASH_DOT = (4.5, 1.5), (1.2, 1.2), (5, 1.2, 1.2, 1.2)
DASHES = (SOLID, DASHED, DASH_DOT, DOTTED)
LONGEST = 40  # characters of a name in a figure


class Pen(NamedTuple):
    """How one tracker is drawn."""

    label: str
    colour: str
    dash: Dash
    bold: bool = False

    @property
    def bgr(self) -> tuple[int, int, int]:
        red, green, blue = bytes.fromhex(self.colour[1:])
        return blue, green, red


# Colours that look alike to some readers differ in their dash.
_FIXED = {
    "parttrack": (VERMILION, SOLID),
    "struck": (BLUE, SOLID),
    "struck-linear": (INDIGO, DASHED),
    "ct": (GREEN, DASHED),
    "mil": (ORANGE, DASH_DOT),
    "oab": (BLACK, DOTTED),
    "bhmc": (GREY, SOLID),
    "frag": (PINK, DASH_DOT),
    "l1": (WINE, DOTTED),
    "vtd": (SKY, DASHED),
    "ivt": (OLIVE, DOTTED),
    "plus": (BLACK, SOLID),
    "parttrack-noparts": (GREEN, DASH_DOT),
    "parttrack-pegasos": (BLUE, DASHED),
    published.LABELLED_PARTS: (BLUE, DASH_DOT),
}

Pens = dict[str, Pen]


def pens(casts: Iterable[list[str]]) -> Pens:
    """`casts` are the trackers of each section. One without a fixed look gets the least used there."""
    looks: dict[str, tuple[str, Dash]] = {}
    for cast in casts:
        looks |= {label: _FIXED[label] for label in cast if label in _FIXED}
        for label in cast:
            if label not in looks:
                looks[label] = _least_used([looks[other] for other in cast if other in looks], looks.values())
    return {label: Pen(label, *look, bold=label == "parttrack") for label, look in looks.items()}


def _least_used(nearby: list[tuple[str, Dash]], everywhere: Iterable[tuple[str, Dash]]) -> tuple[str, Dash]:
    colours, dashes = Counter(colour for colour, _ in nearby), Counter(dash for _, dash in nearby)
    taken = Counter([*everywhere, *_FIXED.values()])
    return min(product(COLOURS, DASHES), key=lambda look: (taken[look], colours[look[0]], dashes[look[1]]))


def short(name: str) -> str:
    name = one_line(name)
    return name if len(name) <= LONGEST else f"{name[: LONGEST // 2]}…{name[1 - LONGEST // 2 :]}"
