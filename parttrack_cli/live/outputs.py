"""Writes tracked frames to any number of files and folders. An unfinished run replaces no earlier one's."""

import os
import sys
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, ClassVar, NamedTuple

from parttrack_cli import files
from parttrack_cli.errors import InputError
from parttrack_cli.geometry import Frame
from parttrack_cli.live.tracked import TrackedBox, TrackedFrame, TrackedObject, object_numbers
from parttrack_cli.media.file_names import FRAME_FOLDERS
from parttrack_cli.media.frames import FrameSource, TimedFrames


class Destination(NamedTuple):
    """The files to write, each with its format. The path None stands for standard output."""

    formats: dict[Path | None, type["Writer"]]
    every: int = 1  # A training set takes the frames whose numbers are multiples of this.
    trail: int = 0  # The overlay shows an object's path for this many frames.
    parts: bool = False  # The overlay shows the part boxes.


class Writer(ExitStack):
    """One format. It gets the frames in order, and is then closed, also if the tracking stopped early."""

    suffix: ClassVar[str]
    members: ClassVar[tuple[str, ...]] = ()  # the patterns of a folder's files; it writes them into a zip
    has_images: ClassVar[bool] = False
    whole_bytes: int | None = None  # In a format of lines, this much of the file is valid by itself.

    def __init__(
        self, file: IO[bytes], source: FrameSource, objects: Sequence[TrackedObject], destination: Destination
    ) -> None:
        super().__init__()
        self.file, self.source, self.destination = file, source, destination
        self.objects = {tracked.name: tracked for tracked in objects}
        self.numbers = object_numbers(objects)
        categories = dict.fromkeys(self.objects[name].category for name in self.numbers)
        self.classes = {category: index for index, category in enumerate(categories)}  # from 0
        self.begin()

    def begin(self) -> None:
        """Write what comes before the first frame, and push on the stack what must follow the last."""

    def write(self, frame: TrackedFrame) -> None:
        raise NotImplementedError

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


def write_frames(
    frames: Iterable[TrackedFrame], source: FrameSource, objects: Sequence[TrackedObject], to: Destination
) -> None:
    """Write finished tracks. Formats with images read them from the source."""
    with Outputs(source, objects, to) as outputs:
        for frame in frames:
            outputs.write(frame)
        if not outputs.count:
            raise InputError("there are no boxes to write")


class Outputs(ExitStack):
    """Opens a draft for each file at once. The drafts take the files' names when the block ends well.

    After an error they are kept as NAME.partial.*, and so they are if `unfinished` is set and the name is
    taken already. `partial` then lists them.
    """

    def __init__(self, source: FrameSource, objects: Sequence[TrackedObject], to: Destination) -> None:
        super().__init__()
        self.count, self.unfinished = 0, False
        self.has_images = any(kind.has_images for kind in to.formats.values())
        self.partial: list[Path] = []
        self._source, self._objects, self._destination = source, objects, to
        self._writers: dict[IO[bytes], Writer] = {}
        self._reading: TimedFrames | None = None
        self.push(self._tell_what_is_kept)
        with ExitStack() as stack:  # If one file is refused, the drafts of the others are removed.
            self.files = [stack.enter_context(self._opened(path, kind)) for path, kind in to.formats.items()]
            self.push(stack.pop_all())

    def write(self, frame: TrackedFrame) -> None:
        if not self._writers:  # Only now is a stream's rate known.
            for file, kind in zip(self.files, self._destination.formats.values(), strict=True):
                self._writers[file] = kind(file, self._source, self._objects, self._destination)
                self.callback(self._writers[file].close)
        if frame.pixels is None and self.has_images:
            pixels = self._pixels(frame.number)
            frame = replace(frame, size=pixels.shape[1::-1], pixels=pixels)
        for writer in self._writers.values():
            writer.write(frame)
        self.count += 1

    def _pixels(self, number: int) -> Frame:
        """Read on to this frame, in a second reading of the source."""
        self._reading = self._reading or self.enter_context(closing(self._source.read(number)))
        for frame in self._reading:
            if frame.number == number:
                return frame.pixels
        raise InputError(f"there is a box in frame {number}, past the last frame of {self._source.name}")

    def _tell_what_is_kept(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if error and self.partial:
            error.add_note(f"the {self.count} frames tracked are in {' and '.join(map(str, self.partial))}")

    @contextmanager
    def _opened(self, path: Path | None, kind: type[Writer]) -> Iterator[IO[bytes]]:
        if not path:
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        elif kind.members and path.suffix.lower() != ".zip":
            yield from self._folder(Path(os.path.realpath(path)), kind)
        elif (path.exists() and not path.is_file()) or str(path).startswith(("/dev/std", "/dev/fd/")):
            with path.open("ab") as file:  # A pipe or a device must be written to, not replaced.
                yield file
        else:
            with files.output(path) as draft:
                yield from self._draft(draft, path, is_taken=path.exists() and path.stat().st_size > 0)

    def _draft(self, draft: Path, path: Path, is_taken: bool) -> Iterator[IO[bytes]]:
        """Yield the open draft, and keep it as a partial file if it must not become `path`."""
        try:
            with draft.open("wb") as file:
                yield file
        except Exception as error:
            # After a full disk, a format of lines is cut back to its last whole frame. Others are unreadable.
            is_readable = not isinstance(error, OSError) or isinstance(error, BrokenPipeError)
            if self.count and (whole_bytes := self._writers[file].whole_bytes) is not None:
                is_readable = True
                with suppress(OSError):
                    os.truncate(draft, whole_bytes)
            if self.count and is_readable:
                self.partial.append(files.keep_partial(draft, path))
            raise
        if self.unfinished and is_taken:
            self.partial.append(files.keep_partial(draft, path))

    def _folder(self, folder: Path, kind: type[Writer]) -> Iterator[IO[bytes]]:
        """Yield a zip beside the folder. Once it is whole, its files replace those of our earlier run."""
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} exists and is not a folder; choose another name")
        # With a ledger of their own, these files are told from other outputs in the folder.
        ledger = files.Ledger(folder, f".parttrack-{kind.__name__.lower()}")
        earlier = [path for pattern in kind.members for path in folder.glob(pattern)]
        ledger.check(*(path.relative_to(folder).as_posix() for path in earlier))
        zipped = folder.with_name(f"{folder.name}.zip")
        with files.atomic(folder.with_name(f".{zipped.name}")) as draft:
            yield from self._draft(draft, zipped, is_taken=bool(earlier))
            try:
                if draft.exists():
                    _unpack(draft, ledger)
            except (InputError, OSError):
                self.partial.append(files.keep_partial(draft, zipped))
                raise


def _unpack(zipped: Path, ledger: files.Ledger) -> None:
    with zipfile.ZipFile(zipped) as archive:
        ledger.check(*archive.namelist())
        for name in archive.namelist():
            ledger.write(name, archive.read(name))
    ledger.remove_stale()
    zipped.unlink()
