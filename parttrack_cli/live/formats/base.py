"""What all formats share: the interface of a writer, and the rounding of its numbers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, ClassVar, NamedTuple

from parttrack_cli.geometry import Box
from parttrack_cli.live.keys import TrackedObject, object_numbers
from parttrack_cli.live.tracked import TrackedBox, TrackedFrame
from parttrack_cli.media.frames import FrameSource
from parttrack_cli.media.suffixes import FRAME_FOLDERS


class Clip(NamedTuple):
    """What a writer knows beside the steps."""

    source: FrameSource
    objects: Sequence[TrackedObject]
    every: int = 1  # a training set takes the frames whose numbers are multiples of this
    trail: int = 0  # the frames for which the overlay shows an object's path

    @property
    def title(self) -> str:
        """The source's name without its folder, in printable letters."""
        path = Path(self.source.name).absolute()
        path = path.parent if path.name.lower() in FRAME_FOLDERS else path  # a sequence's name says more
        name = self.source.name if "://" in self.source.name else path.name
        return "".join(letter if letter.isprintable() else "?" for letter in name)


class Writer(ABC):
    """Gets the steps in order, and then `finish`, also if the tracking stopped early."""

    suffix: ClassVar[str]
    members: ClassVar[tuple[str, ...]] = ()  # the patterns of a folder's files, if it writes one, as a zip
    has_images: ClassVar[bool] = False
    whole_bytes: int | None = None  # how much of the file is valid by itself, in a format of lines

    def __init__(self, file: IO[bytes], clip: Clip) -> None:
        self.file, self.clip = file, clip
        self.objects = {tracked.name: tracked for tracked in clip.objects}
        self.numbers = object_numbers(clip.objects)
        categories = dict.fromkeys(self.objects[name].category for name in self.numbers)
        self.classes = {category: index for index, category in enumerate(categories)}  # from 0
        self.begin()

    def begin(self) -> None:  # noqa: B027
        """Write what comes before the first step."""

    def needs_pixels(self, step: TrackedFrame) -> bool:
        return self.has_images

    @abstractmethod
    def write(self, step: TrackedFrame) -> None: ...

    def finish(self) -> None:  # noqa: B027
        """Write whatever had to wait for the last step."""

    def rows(self, step: TrackedFrame, lost_too: bool = False) -> Iterator[tuple[TrackedObject, TrackedBox]]:
        """Yield a step's objects in order, each with its rounded sighting."""
        for name in sorted(step.boxes, key=self.numbers.__getitem__):
            if lost_too or not step.boxes[name].lost:
                yield self.objects[name], rounded(step.boxes[name])


def rounded(sighting: TrackedBox) -> TrackedBox:
    box = Box(*(round(float(side), 3) + 0.0 for side in sighting.box))  # adding 0.0 turns -0.0 into 0.0
    confidence = None if sighting.confidence is None else round(float(sighting.confidence), 4)
    return sighting._replace(time=round(sighting.time, 6), box=box, confidence=confidence)


def numbers(*values: float | None) -> str:
    return ",".join("" if value is None else f"{value:.12g}" for value in values)
