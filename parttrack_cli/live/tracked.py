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


@dataclass(slots=True)
class TrackedFrame:
    """The objects in one frame. It has the frame's pixels only if they were at hand."""

    number: int
    time: float
    size: tuple[int, int]
    boxes: dict[Name, TrackedBox] = field(default_factory=dict)
    pixels: Frame | None = None


def by_frame(tracks: Mapping[Name, Iterable[TrackedBox]]) -> list[TrackedFrame]:
    """Group the sightings of all objects by frame, in the order of the frames."""
    steps: dict[int, TrackedFrame] = {}
    for name, track in tracks.items():
        for sighting in track:
            step = steps.setdefault(
                sighting.frame, TrackedFrame(sighting.frame, sighting.time, sighting.size)
            )
            step.boxes[name] = sighting
    return [steps[number] for number in sorted(steps)]
