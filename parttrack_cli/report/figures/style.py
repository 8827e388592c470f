"""Each tracker's colour and dash. A colour follows from the name alone, so it is the same in every report."""

import math
from collections import Counter
from collections.abc import Collection, Mapping
from typing import NamedTuple

from parttrack_cli.evaluation.paper import published
from parttrack_cli.evaluation.wording import one_line
from parttrack_cli.files import digest

# Okabe and Ito's colours, and four of Paul Tol's muted ones; both sets were made for colour-blind readers.
VERMILION, BLUE, GREEN, ORANGE, PINK, SKY, BLACK = (
    "#d55e00", "#0072b2", "#009e73", "#e69f00", "#cc79a7", "#56b4e9", "#000000",
)  # fmt: skip
INDIGO, WINE, OLIVE, GREY = "#332288", "#882255", "#999933", "#8c8c8c"
PURPLE = "#911eb4"
# For other trackers. With more colours, two names fall on one less often.
COLOURS = (
    BLUE, GREEN, ORANGE, PINK, SKY, INDIGO, WINE, OLIVE, GREY,
    "#e6194b", "#f032e6", "#8c510a",
    "#115522", "#00c2c7", "#3344ff", "#d9c400", "#a58cff", "#ff9980",
)  # fmt: skip

Dash = tuple[float, ...]  # lengths of ink and gap, in line widths
SOLID: Dash = ()
DASHED, DOTTED, DASH_DOT = (4.5, 1.5), (1.2, 1.2), (5, 1.2, 1.2, 1.2)
DASHES = (SOLID, DASHED, DASH_DOT, DOTTED, (9, 2), (4, 1.2, 1.2, 1.2, 1.2, 1.2), (2.4, 2.4), (1, 3))
LONGEST = 40  # characters of a name in a figure


class Pen(NamedTuple):
    """How one tracker is drawn."""

    label: str
    colour: str
    dash: Dash
    bold: bool = False

    @property
    def bgr(self) -> tuple[int, int, int]:
        red, green, blue = _rgb(self.colour)
        return blue, green, red


TRUTH = Pen("truth", "#00dd00", (2.5, 1.5))
OURS = ("parttrack",)  # highlighted, unless the user chooses

# Colours that look alike to some readers differ in their dash.
_FIXED = {
    "parttrack": (VERMILION, SOLID),
    published.AS_PAPER: (VERMILION, DASHED),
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
    "plus": (PURPLE, SOLID),
    "parttrack-noparts": (GREEN, DASH_DOT),
    "parttrack-pegasos": (BLUE, DASHED),
    published.LABELLED_PARTS: (BLUE, DASH_DOT),
}

Pens = dict[str, Pen]


def pens(labels: Collection[str], colours: Mapping[str, str], bold: Collection[str]) -> Pens:
    """For trackers that are drawn together; `colours` overrides. Those of one colour differ in their dash."""
    looks = {label: _FIXED[label] for label in labels if label in _FIXED and label not in colours}
    for label in sorted(
        set(labels) - set(looks), key=lambda label: (label not in bold, label not in colours, label)
    ):
        name = label.rpartition("/")[2]  # without the folder that tells two imports of one name apart
        colour = colours.get(label) or COLOURS[int(digest(ascii(name).encode()), 16) % len(COLOURS)]
        taken = Counter(dash for other, dash in looks.values() if math.dist(_rgb(other), _rgb(colour)) < 75)
        looks[label] = colour, min(DASHES, key=taken.__getitem__)
    return {label: Pen(label, *looks[label], bold=label in bold) for label in labels}


def _rgb(colour: str) -> bytes:
    return bytes.fromhex(colour[1:])


def short(name: str) -> str:
    name = one_line(name)
    return name if len(name) <= LONGEST else f"{name[: LONGEST // 2]}…{name[1 - LONGEST // 2 :]}"
