"""What is tracked, and the results: an object, its box in one frame, and all boxes in one frame."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from parttrack_cli.geometry import Box, Frame

Name = int | str


@dataclass(frozen=True)
class TrackedObject:
    """One object. It is exactly on each key box, and absent from a key of None until the next key."""

    name: Name
    keys: dict[int, Box | None] = field(default_factory=dict)  # by frame
    label: str = ""  # its class, such as "car"

    @property
    def category(self) -> str:
        """The class for formats that need one: the label, or else the name, unless that is a number."""
        return self.label or (self.name if isinstance(self.name, str) else "object")


class TrackedBox(NamedTuple):
    """A tracker's `Estimate` with its frame, in a form that is small enough to keep for a whole video."""

    frame: int  # from 0
    time: float  # seconds since frame 0
    size: tuple[int, int]  # the frame's width and height
    box: Box
    confidence: float | None = None
    lost: bool = False
    is_key: bool = False
    parts: tuple[Box, ...] = ()
    mask: str | None = None  # from `encode_mask`

    def rounded(self) -> "TrackedBox":
        """Round the numbers to the decimals that every output has."""
        box = Box(*(round(float(side), 3) + 0.0 for side in self.box))  # Adding 0.0 turns -0.0 into 0.0.
        confidence = None if self.confidence is None else round(float(self.confidence), 4)
        return self._replace(time=round(self.time, 6), box=box, confidence=confidence)


@dataclass(slots=True)
class TrackedFrame:
    """The objects in one frame. It has the frame's pixels only if they were at hand."""

    number: int
    time: float
    size: tuple[int, int]
    boxes: dict[Name, TrackedBox] = field(default_factory=dict)
    pixels: Frame | None = None


def object_numbers(objects: Iterable[TrackedObject]) -> dict[Name, int]:
    """Number the objects from 1, in order. Numbered ones come first, and keep their numbers if they can."""
    names = [tracked.name for tracked in objects]
    numbers: dict[Name, int] = {}
    number = 0
    for name in sorted(names, key=lambda name: name if isinstance(name, int) else math.inf):
        number = numbers[name] = max(number + 1, name if isinstance(name, int) else 0)
    return numbers


def by_frame(tracks: Mapping[Name, Iterable[TrackedBox]]) -> list[TrackedFrame]:
    """Group the boxes of all objects by frame, in the order of the frames."""
    frames: dict[int, TrackedFrame] = {}
    for name, track in tracks.items():
        for seen in track:
            frames.setdefault(seen.frame, TrackedFrame(seen.frame, seen.time, seen.size)).boxes[name] = seen
    return [frames[number] for number in sorted(frames)]
