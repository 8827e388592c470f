"""The results of tracking: one object in one frame, and all objects in one frame."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from parttrack_cli.geometry import Box, Frame
from parttrack_cli.live.keys import Name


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


def by_frame(tracks: Mapping[Name, Iterable[TrackedBox]]) -> list[TrackedFrame]:
    """Group the boxes of all objects by frame, in the order of the frames."""
    frames: dict[int, TrackedFrame] = {}
    for name, track in tracks.items():
        for seen in track:
            frames.setdefault(seen.frame, TrackedFrame(seen.frame, seen.time, seen.size)).boxes[name] = seen
    return [frames[number] for number in sorted(frames)]
