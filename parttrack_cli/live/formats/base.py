"""What all formats share: the interface of a writer."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, ClassVar, NamedTuple

from parttrack_cli.live.keys import TrackedObject, object_numbers
from parttrack_cli.live.tracked import TrackedBox, TrackedFrame
from parttrack_cli.media.frames import FrameSource
from parttrack_cli.media.suffixes import FRAME_FOLDERS


class Destination(NamedTuple):
    """The files to write, each with its format. The path None stands for standard output."""

    formats: dict[Path | None, type["Writer"]]
    every: int = 1  # A training set takes the frames whose numbers are multiples of this.
    trail: int = 0  # The overlay shows an object's path for this many frames.
    parts: bool = False  # The overlay shows the part boxes.


class Writer:
    """Gets the frames in order, and then `finish`, also if the tracking stopped early."""

    suffix: ClassVar[str]
    members: ClassVar[tuple[str, ...]] = ()  # A folder is written as a zip of files with these patterns.
    has_images: ClassVar[bool] = False
    whole_bytes: int | None = None  # In a format of lines, this much of the file is valid by itself.

    def __init__(
        self, file: IO[bytes], source: FrameSource, objects: Sequence[TrackedObject], destination: Destination
    ) -> None:
        self.file, self.source, self.destination = file, source, destination
        self.objects = {tracked.name: tracked for tracked in objects}
        self.numbers = object_numbers(objects)
        categories = dict.fromkeys(self.objects[name].category for name in self.numbers)
        self.classes = {category: index for index, category in enumerate(categories)}  # from 0
        self.begin()

    def begin(self) -> None:
        """Write what comes before the first frame."""

    def needs_pixels(self, frame: TrackedFrame) -> bool:
        return self.has_images

    def write(self, frame: TrackedFrame) -> None:
        raise NotImplementedError

    def finish(self) -> None:
        """Write whatever had to wait for the last frame."""

    def rows(self, frame: TrackedFrame, lost_too: bool = False) -> Iterator[tuple[TrackedObject, TrackedBox]]:
        """Yield a frame's objects in order, each with its rounded box."""
        for name in sorted(frame.boxes, key=self.numbers.__getitem__):
            if lost_too or not frame.boxes[name].lost:
                yield self.objects[name], frame.boxes[name].rounded()

    @property
    def title(self) -> str:
        """The source's name without its folder, in printable letters."""
        path = Path(self.source.name).absolute()
        path = path.parent if path.name.lower() in FRAME_FOLDERS else path  # A sequence's name says more.
        name = self.source.name if "://" in self.source.name else path.name
        return "".join(letter if letter.isprintable() else "?" for letter in name)
