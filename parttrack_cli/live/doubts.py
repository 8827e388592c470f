"""Finds the stretches of a result that deserve a look."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from parttrack_cli.geometry import overlap
from parttrack_cli.live.tracked import Name, TrackedFrame
from parttrack_cli.media.frames import Seconds

LOW = 0.6  # confidence
COINCIDENT = 0.5  # the overlap from which two boxes are taken to be on one thing
SWOLLEN = 1.5  # a box's width or height over its usual one
MEMORY = 0.01  # the weight of each frame in a box's usual size
BRIDGED = 5  # good frames that do not end a stretch
SHORTEST = 3  # doubtful frames in a stretch that is never lost


@dataclass
class Stretch:
    """Doubtful frames of one object, from `first` to `last`, at the times `began` to `ended`."""

    name: Name
    first: int
    last: int
    began: Seconds
    ended: Seconds
    doubtful: int = 0  # frames
    causes: Counter[str] = field(default_factory=Counter)  # in how many frames each was seen

    @property
    def reason(self) -> str:
        frames = self.last - self.first + 1
        causes = self.causes.most_common()
        return ", ".join(cause if count == frames else f"{cause} in {count}" for cause, count in causes)

    def __str__(self) -> str:
        if self.first == self.last:
            return f"object {self.name}, frame {self.first} ({self.began}): {self.reason}"
        frames = f"frames {self.first} to {self.last} ({self.began} to {self.ended})"
        return f"object {self.name}, {frames}: {self.reason}"


class Doubts:
    """Is given the frames in order. It doubts a box that is lost, unsure, swollen or on another object."""

    def __init__(self) -> None:
        self._found: list[Stretch] = []
        self._latest: dict[Name, Stretch] = {}
        self._usual: dict[Name, tuple[float, float]] = {}  # the running means of each box's width and height

    def add(self, frame: TrackedFrame) -> None:
        others = _coinciding(frame)
        for name, seen in frame.boxes.items():
            _, _, w, h = seen.box
            usual_w, usual_h = (w, h) if seen.is_key else self._usual.get(name, (w, h))
            self._usual[name] = usual_w + MEMORY * (w - usual_w), usual_h + MEMORY * (h - usual_h)
            signs = {
                "lost": seen.lost,
                "low confidence": not seen.lost and seen.confidence is not None and seen.confidence < LOW,
                "swollen": w > SWOLLEN * usual_w or h > SWOLLEN * usual_h,
                f"on object {others.get(name)}": name in others,
            }
            if seen.is_key or not any(signs.values()):
                continue
            time, stretch = Seconds(frame.time), self._latest.get(name)
            if not stretch or frame.number - stretch.last > BRIDGED + 1:
                stretch = self._latest[name] = Stretch(name, frame.number, frame.number, time, time)
                self._found.append(stretch)
            stretch.last, stretch.ended = frame.number, time
            stretch.doubtful += 1
            stretch.causes.update(cause for cause, shows in signs.items() if shows)

    def stretches(self) -> list[Stretch]:
        """List the stretches so far, in the order of their first frames."""
        return [found for found in self._found if found.doubtful >= SHORTEST or found.causes["lost"]]


def _coinciding(frame: TrackedFrame) -> dict[Name, Name]:
    """Map each object whose box coincides with another's to that other."""
    names = [name for name, seen in frame.boxes.items() if not seen.lost]
    if len(names) < 2:
        return {}
    boxes = np.array([frame.boxes[name].box for name in names])
    overlaps = overlap(boxes[:, None], boxes)
    np.fill_diagonal(overlaps, 0)
    return {names[index]: names[other] for index, other in np.argwhere(overlaps > COINCIDENT)}
