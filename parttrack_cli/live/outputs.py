"""Writes steps to any number of files and folders. An unfinished run never replaces an earlier one's."""

import os
import sys
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, NamedTuple

from parttrack_cli import files
from parttrack_cli.errors import InputError, RunError
from parttrack_cli.geometry import Frame
from parttrack_cli.live.formats.base import Clip, Writer
from parttrack_cli.live.formats.catalog import Output, writer_for
from parttrack_cli.live.formats.folders import Masks, TrainingSet
from parttrack_cli.live.formats.overlay import Overlay
from parttrack_cli.live.keys import TrackedObject
from parttrack_cli.live.tracked import TrackedFrame
from parttrack_cli.media.frames import FrameSource, TimedFrames


class Destination(NamedTuple):
    outputs: Sequence[Output]
    every: int = 1  # see Clip
    video: Path | None = None
    trail: int = 0
    masks: Path | None = None

    def writers(self) -> list[tuple[Path | None, type[Writer]]]:
        """List each path with the class that writes it, or raise InputError if they do not fit."""
        chosen = [(output.path, writer_for(output)) for output in self.outputs]
        if self.every > 1 and not any(issubclass(kind, TrainingSet) for _, kind in chosen):
            raise InputError("--every picks the images of yolo and coco; the other formats have every frame")
        chosen += [(path, kind) for path, kind in ((self.video, Overlay), (self.masks, Masks)) if path]
        places = Counter(os.path.realpath(path) if path else "standard output" for path, _ in chosen)
        if max(places.values()) > 1:
            raise InputError(f"two outputs are the same file, {places.most_common(1)[0][0]}")
        if self.video:
            from parttrack_cli.media.encoder import codec_for  # FFmpeg is slow to load

            codec_for(self.video)
            codec_for(Path(os.path.realpath(self.video)))
        return chosen


def write_frames(
    steps: Iterable[TrackedFrame],
    source: FrameSource,
    objects: Sequence[TrackedObject],
    destination: Destination,
) -> None:
    """Write finished tracks. Formats with images read them from the source."""
    with Outputs(destination, source, objects) as outputs:
        for step in steps:
            outputs.write(step)
        if not outputs.frames:
            raise InputError("there are no boxes to write")


class Outputs(ExitStack):
    """Files take their names when the block ends well. After an error, they are kept as NAME.partial.*.

    So they are if `unfinished` is set and the name is taken already.
    """

    def __init__(
        self, destination: Destination, source: FrameSource, objects: Sequence[TrackedObject]
    ) -> None:
        super().__init__()
        self.frames, self.unfinished = 0, False
        self.partial: list[Path] = []
        self._clip = Clip(source, objects, destination.every, destination.trail)
        self._writers: dict[IO[bytes], Writer] = {}
        self._reading: TimedFrames | None = None
        chosen = destination.writers()
        self.push(self._tell_what_is_kept)
        with ExitStack() as stack:
            self._kinds = {stack.enter_context(self._opened(path, kind)): kind for path, kind in chosen}
            self.push(stack.pop_all())
        self.on_terminal = any(file.isatty() for file in self._kinds)

    def write(self, step: TrackedFrame) -> None:
        if not self._writers:  # only now is a stream's rate known
            for file, kind in self._kinds.items():
                self._writers[file] = kind(file, self._clip)
                self.callback(self._writers[file].finish)
        if step.pixels is None and any(writer.needs_pixels(step) for writer in self._writers.values()):
            pixels = self._pixels(step.number)
            step = replace(step, size=pixels.shape[1::-1], pixels=pixels)
        for writer in self._writers.values():
            writer.write(step)
        self.frames += 1

    def _pixels(self, number: int) -> Frame:
        """Read on to this frame, in a reading of our own."""
        self._reading = self._reading or self.enter_context(closing(self._clip.source.read(number)))
        for frame in self._reading:
            if frame.number == number:
                return frame.pixels
        raise InputError(f"there is a box in frame {number}, past the last frame of {self._clip.source.name}")

    def _tell_what_is_kept(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        kept = f"the {self.frames} frames tracked are in {' and '.join(map(str, self.partial))}"
        if self.partial and isinstance(error, OSError):
            raise OSError(error.errno, f"{error.strerror}; {kept}", error.filename) from None
        if self.partial and isinstance(error, InputError | RunError):
            raise type(error)(f"{error}; {kept}") from None

    @contextmanager
    def _opened(self, path: Path | None, kind: type[Writer]) -> Iterator[IO[bytes]]:
        if not path:
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        elif kind.members and path.suffix.lower() != ".zip":
            yield from self._folder(Path(os.path.realpath(path)), kind)
        elif (path.exists() and not path.is_file()) or str(path).startswith(("/dev/std", "/dev/fd/")):
            with path.open("ab") as file:  # a pipe or a device must be written to, not replaced
                yield file
        else:
            with files.output(path) as draft:
                yield from self._draft(draft, path, taken=path.exists() and path.stat().st_size > 0)

    def _draft(self, draft: Path, path: Path, taken: bool) -> Iterator[IO[bytes]]:
        """Yield the open draft, and set it aside if it must not become `path`."""
        file = draft.open("wb")
        try:
            with file:
                yield file
        except Exception as error:
            # After a full disk, lines end in half a row, and other files cannot be read.
            whole = self._writers[file].whole_bytes if file in self._writers else None
            if whole is not None:
                with suppress(OSError):
                    os.truncate(draft, whole)
            broken = isinstance(error, OSError) and not isinstance(error, BrokenPipeError)
            if self.frames and (whole is not None or not broken):
                self.partial.append(files.set_aside(draft, path))
            raise
        if self.unfinished and taken:
            self.partial.append(files.set_aside(draft, path))

    def _folder(self, folder: Path, kind: type[Writer]) -> Iterator[IO[bytes]]:
        """Yield a zip beside the folder. Once it is whole, its files take the place of our earlier ones."""
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} exists and is not a folder; choose another name")
        # With a ledger of their own, these files are told from other outputs in the folder.
        ledger = files.Ledger(folder, f".parttrack-{kind.__name__.lower()}")
        earlier = [path for pattern in kind.members for path in folder.glob(pattern)]
        ledger.check(*(path.relative_to(folder).as_posix() for path in earlier))
        zipped = folder.with_name(f"{folder.name}.zip")
        with files.atomic(folder.with_name(f".{zipped.name}")) as draft:
            yield from self._draft(draft, zipped, taken=bool(earlier))
            try:
                if draft.exists():
                    _unpack(draft, ledger)
            except (InputError, OSError):
                self.partial.append(files.set_aside(draft, zipped))
                raise


def _unpack(zipped: Path, ledger: files.Ledger) -> None:
    with zipfile.ZipFile(zipped) as archive:
        ledger.check(*archive.namelist())
        for name in archive.namelist():
            with ledger.draft(name) as member:
                member.write_bytes(archive.read(name))
    ledger.remove_stale()
    zipped.unlink()
