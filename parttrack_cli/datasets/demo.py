"""A generated clip with exact truth: a hot-air balloon that flexes, and drifts behind a cloud and a tree.

Only integers, and floating-point operations that IEEE 754 rounds exactly, are used: no sine, no library's
drawing, no random generator. So every platform gives the same pixels.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from parttrack_cli.datasets.sequence import Annotation, Sequence
from parttrack_cli.files import digest
from parttrack_cli.geometry import Floats, Frame

LENGTH, WIDTH, HEIGHT = 150, 320, 240
BOX_WIDTH, BOX_HEIGHT = 64, 88

Layer = tuple[Floats, Floats]  # BGR colours, and how much of each pixel they cover
PANELS = np.array([(60, 60, 215), (235, 244, 250), (130, 80, 25), (60, 190, 250)], float)  # of the balloon


class DemoFrames:
    def __len__(self) -> int:
        return LENGTH

    def pixels(self, start: int = 0) -> Iterator[Frame]:
        return (_draw(frame) for frame in range(start, LENGTH))

    def fingerprint(self) -> str:
        return digest(*(_draw(frame).tobytes() for frame in range(0, LENGTH, 25)))


def demo_sequence() -> Sequence:
    """Return the clip with its truth. Its frames are drawn when they are read."""
    truth = np.array([(*_corner(frame), BOX_WIDTH, BOX_HEIGHT) for frame in range(LENGTH)], float)
    annotation = Annotation("generated", "demo", truth, 0, "paper", frame_size=(WIDTH, HEIGHT))
    return Sequence(annotation, DemoFrames(), address="demo")


def _corner(frame: int) -> tuple[int, int]:
    return round(16 + 1.5 * frame), round(66 + 40 * _wave(frame / 130 + 0.4))


def _draw(frame: int) -> Frame:
    whole, behind, (front, cover) = _scenery()
    x, y = _corner(frame)
    box = np.s_[y : y + BOX_HEIGHT, x : x + BOX_WIDTH]
    picture = whole.copy()
    picture[box] = np.rint(_over(_over(behind[box], _balloon(frame)), (front[box], cover[box])))
    return picture


def _balloon(frame: int) -> Layer:
    """Draw the balloon. It touches all four sides of its box, while its waist and basket swing."""
    y, x = np.mgrid[:BOX_HEIGHT, :BOX_WIDTH] + 0.5
    below = np.maximum(y - 30, 0) / 58  # 0 at the widest row, 1 under the basket
    x = x - BOX_WIDTH / 2 - 11 * below * below * _wave(frame / 42)
    taper = np.minimum(below * 58 / 40, 1)
    radius = 32 * np.sqrt(np.maximum(1 - np.square(np.minimum(y - 30, 0) / 30), 0.01))
    radius -= taper * taper * (41 - 16 * taper) + 3 * _wave(taper / 2) * _wave(frame / 33) * taper
    across = np.clip(x / radius, -1, 1)

    def panels(offset: float) -> Floats:
        turn = np.clip((x + offset) / radius, -1, 1)
        panel = np.floor(turn * (2.6 + 0.9 * turn * turn) + 0.5).astype(int)
        band = np.abs(y - 33 - 3 * (1 - turn * turn)) < 6
        return PANELS[np.where(band, 2 + panel % 2, panel % 2)]

    light = 1.02 - 0.22 * np.square(across + 0.35) - 0.12 * below
    envelope = (panels(-0.33) + panels(0) + panels(0.33)) / 3 * light[..., None]
    weave = 1 + 0.12 * ((np.floor(x / 2) + np.floor(y / 2)) % 2)
    ropes = np.full(3, 50.0), _edge(0.6 - np.abs(np.abs(x) - 6)) * (y > 68) * (y < 79)
    basket = weave[..., None] * (40, 75, 120), _edge(8 - np.abs(x)) * (y > 77)
    return _merged([ropes, basket, (envelope, _edge(radius - np.abs(x)) * (y < 70))])


@cache
def _scenery() -> tuple[Frame, Floats, Layer]:
    """Draw the picture without the balloon, what lies behind the balloon, and what lies before it."""
    y, x = np.mgrid[:HEIGHT, :WIDTH] + 0.5
    grain = _grain(x, y)[..., None]
    behind = _blend((228, 168, 104), (212, 228, 250), np.minimum(y / 170, 1)) + 2 * grain
    behind = _over(behind, (np.array([215.0, 246, 255]), _edge(_disc(x, y, 52, 34, 15) / 3)))
    for left, top, size in ((118, 30, 0.5), (278, 44, 0.65), (20, 118, 0.4)):
        behind = _over(behind, _cloud(x, y, left, top, size))
    for level, period, phase, colour in (
        (150, 170, 0.1, (196, 172, 152)),
        (176, 230, 0.55, (140, 164, 112)),
        (206, 310, 0.2, (84, 150, 98)),
    ):
        ridge = level + 13 * _wave(x / period + phase) + 3 * _wave(x / 47 + 3 * phase)
        hill = _blend(colour, (60, 110, 70), (y - ridge) / 150) + 5 * grain
        behind = _over(behind, (hill, _edge(y - ridge)))
    front = _merged([_cloud(x, y, 128, 104, 0.9), *_tree(x, y, 222, 184, grain)])
    return np.rint(_over(behind, front)).astype(np.uint8), behind, front


def _cloud(x: Floats, y: Floats, left: float, top: float, size: float) -> Layer:
    puffs = ((-26, 6, 13), (-9, -4, 19), (13, 0, 16), (30, 8, 11))
    inside = np.max([_disc(x, y, left + dx * size, top + dy * size, r * size) for dx, dy, r in puffs], axis=0)
    shade = np.clip((y - top) / (22 * size), 0, 1)
    cover = _edge(np.minimum(inside, top + 17 * size - y) / 1.5)
    return _blend((253, 252, 252), (236, 222, 218), shade), cover


def _tree(x: Floats, y: Floats, left: float, top: float, grain: Floats) -> list[Layer]:
    layers = [(np.array([42.0, 62, 88]) + 6 * grain, _edge(3.5 - np.abs(x - left)) * (y > top) * (y < 236))]
    for dx, dy, radius in ((0, -24, 17), (-14, -4, 17), (14, -2, 17), (-9, 18, 18), (11, 19, 17)):
        leaves = _blend((74, 146, 78), (44, 92, 40), np.clip((y - top - dy + radius) / (2 * radius), 0, 1))
        layers.append((leaves + 12 * grain, _edge(_disc(x, y, left + dx, top + dy, radius))))
    return layers


def _wave(turns: Any) -> Any:
    """Return something much like sin(2π turns), from two parabolas."""
    phase = turns % 1 * 2 - 1
    return 4 * phase * (abs(phase) - 1)


def _grain(x: Floats, y: Floats) -> Floats:
    """Return fixed noise within ±0.5, from a hash of the position."""
    mixed = (x.astype(np.int64) * 73856093 ^ y.astype(np.int64) * 19349663) % 65521
    return mixed * mixed % 251 / 250 - 0.5


def _disc(x: Floats, y: Floats, cx: float, cy: float, radius: float) -> Floats:
    """Return how far inside the circle each pixel lies."""
    return radius - np.sqrt(np.square(x - cx) + np.square(y - cy))


def _edge(depth: Floats) -> Floats:
    return np.clip(depth + 0.5, 0, 1)


def _blend(first: tuple[int, int, int], other: tuple[int, int, int], share: Floats) -> Floats:
    return np.array(first) + share[..., None] * np.subtract(other, first)


def _over(picture: Floats, layer: Layer) -> Floats:
    colours, cover = layer
    return np.clip(picture + cover[..., None] * (colours - picture), 0, 255)


def _merged(layers: list[Layer]) -> Layer:
    """Return one layer that looks like these, painted in order."""
    colours, cover = np.zeros((*layers[0][1].shape, 3)), np.zeros(layers[0][1].shape)
    for layer in layers:
        colours, cover = _over(colours, layer), cover + layer[1] * (1 - cover)
    return colours / np.maximum(cover, 1e-9)[..., None], cover
