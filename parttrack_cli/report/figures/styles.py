"""Each tracker's colour and dash, chosen so that colour-blind readers too can tell them apart."""

from collections import Counter
from collections.abc import Collection, Iterable
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from parttrack_cli import config
from parttrack_cli.evaluation.wording import one_line

_TABLES = config.shipped("report/figures")["trackers"]
COLOURS: list[str] = _TABLES["colours"]
APART = 20  # Colours at this distance are told apart at a glance.
ALIKE = 33  # Closer colours get different dashes as well, since lines are thin.
# The lengths of ink and gap, in line widths.
DASHES = ((), (4.5, 1.5), (5, 1.2, 1.2, 1.2), (1.2, 1.2), (9, 2), (4, *[1.2] * 5), (2.4, 2.4), (1, 3))
LONGEST = 40  # The characters of a name in a figure.


class Style(NamedTuple):
    """How one tracker is drawn, and what the legend calls it."""

    name: str
    colour: str
    dash: tuple[float, ...] = ()
    bold: bool = False

    @property
    def bgr(self) -> tuple[int, int, int]:
        red, green, blue = bytes.fromhex(self.colour[1:])
        return blue, green, red


TRUTH = Style("truth", "#00dd00", (2.5, 1.5))


def styles_for(names: Collection[str], given: dict[str, str], usual: dict[str, str]) -> dict[str, Style]:
    """Choose styles for trackers that are drawn together. Earlier names choose first.

    A `given` colour is always used. A `usual` one is kept unless it looks like one that is taken.
    """
    chosen = [TRUTH]
    for name in sorted(names, key=lambda name: name not in given):
        options = [usual.get(name, COLOURS[0]), *COLOURS]
        colour = given.get(name) or _most_distinct(options, [style.colour for style in chosen])
        chosen.append(Style(name, colour, _least_used_dash(colour, chosen)))
    return {style.name: style for style in chosen[1:]}


def _most_distinct(options: Iterable[str], taken: list[str]) -> str:
    """Return the first colour that is apart from all those taken, or else the farthest or the least used."""
    gaps = {colour: min(distance(colour, other) for other in set(taken)) for colour in options}
    return max(gaps, key=lambda colour: (min(gaps[colour], APART), -taken.count(colour)))


def _least_used_dash(colour: str, taken: list[Style]) -> tuple[float, ...]:
    same = Counter(style.dash for style in taken if style.colour == colour)
    alike = Counter(style.dash for style in taken if distance(style.colour, colour) < ALIKE)
    return min(DASHES, key=lambda dash: (same[dash], alike[dash]))


@cache
def distance(first: str, second: str) -> float:
    """Measure how far apart two hex colours are in CIELAB, for the kind of vision that sees them closest."""
    levels = np.frombuffer(bytes.fromhex(first[1:] + second[1:]), np.uint8).reshape(2, 3) / 255
    linear = np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)
    seen = np.einsum("vij,cj->cvi", _TABLES["visions"], linear).clip(0, 1).astype(np.float32)
    lab = cv2.cvtColor(seen, cv2.COLOR_LRGB2Lab)
    return float(np.linalg.norm(lab[0] - lab[1], axis=1).min())


def short(name: str) -> str:
    """Cut a long name in the middle, for a figure."""
    name = one_line(name)
    return name if len(name) <= LONGEST else f"{name[: LONGEST // 2]}…{name[1 - LONGEST // 2 :]}"
