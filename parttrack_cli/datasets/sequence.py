"""An annotated sequence, whatever layout it came from."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from parttrack_cli.errors import InputError
from parttrack_cli.files import digest
from parttrack_cli.geometry import Floats, Frame


class Frames(Protocol):
    """A picklable source of frames, decoded one at a time: uint8, HxW or HxWx3 BGR."""

    def __len__(self) -> int: ...

    def pixels(self, start: int = 0) -> Iterator[Frame]:
        """Yield the frames from index `start` to the end. A damaged or missing one raises InputError."""

    def fingerprint(self) -> str:
        """Hash the frames' contents, which does not depend on where they lie."""


@dataclass(frozen=True)
class AnnotatedVideo:
    """A video that must have one frame for each row. Only decoding tells, so it is checked while read."""

    video: Frames
    rows: int
    paths: tuple[Path, Path]  # of the box file and the video, for the error
    skipped: int = 0  # frames before the first row

    def __len__(self) -> int:
        return self.rows

    def pixels(self, start: int = 0) -> Iterator[Frame]:
        frames = self.video.pixels(self.skipped + start)
        for row in range(start, self.rows):
            frame = next(frames, None)
            # Look for a spare frame before yielding the last one, since a caller may stop once it has that.
            if frame is None or (row == self.rows - 1 and next(frames, None) is not None):
                raise mismatch(*self.paths, self.skipped + self.rows, len(self.video))
            yield frame

    def fingerprint(self) -> str:
        whole = self.video.fingerprint()
        return f"{whole}+{self.skipped}" if self.skipped else whole


def mismatch(boxes: Path, media: Path, rows: int, frames: int) -> InputError:
    """Make the error for an annotation and frames of different lengths."""
    return InputError(f"{boxes} has {rows} boxes, but {media} has {frames} frames")


@dataclass(frozen=True, eq=False)
class Annotation:
    """The ground truth of one target, which is all that scoring needs."""

    set: str  # "miltrack", "otb", ...; for a user's folder, a name that no other folder shares
    name: str
    # (frames, 4), in the file's own numbers. Zeros and NaN stay, since each benchmark has its own rule for
    # them. Where only the first row is public, the others are NaN.
    truth: Floats
    origin: int  # 1 if the file calls the first pixel 1
    rules: str  # whose measures apply: a name that `--rules` takes
    visible: NDArray[np.bool_] | None = None  # (frames,), where the data set flags absence
    polygons: Floats | None = None  # (frames, 8), where `truth` was derived from rotated boxes
    attributes: tuple[str, ...] = ()
    frame_size: tuple[int, int] | None = None  # (width, height), where the annotation states it
    lead_in: Floats | None = None  # the file's rows before the benchmark's first frame (Tiger1 has five)
    omit: tuple[tuple[int, int], ...] = ()  # inclusive, 0-based ranges of rows where no TRE run may start
    data_set: str = ""  # the public set that it was recognised as, wherever it lies: one in sets.toml
    # (frames,), from VOT's anchor.value: a run starts forwards where it is positive, backwards where negative
    anchors: Floats | None = None
    # One for each frame, where the truth is masks: "x,y,w,h,RUNS" for `masks.decode_mask`, or "" for none
    masks: tuple[str, ...] | None = None
    mask_index: int = 0  # its value in indexed PNGs that hold several objects; the name is then CLIP-INDEX
    open_ended: bool = False  # the clip may go on past the last row, as after a MOT track's last box

    @property
    def id(self) -> str:
        """The target's set and name, as `set/name`."""
        return f"{self.set}/{self.name}"

    @property
    def corner(self) -> Floats:
        """What to subtract from a box of the truth to get 0-based pixels."""
        return np.array([1.0, 1.0, 0.0, 0.0]) * self.origin


@dataclass(frozen=True, eq=False)
class Sequence:
    """An annotation with its frames."""

    annotation: Annotation
    frames: Frames  # one for each row of the truth
    scale: float = 1.0  # trackers see the frames resized by this factor
    alias: str | None = None  # a suite's own name for it, where it was asked for by that name
    stand_in: bool = False  # the alias's clip, but not the copy that the suite's authors used
    address: str = ""  # a name or path from which `find_sequence` gives it again

    @property
    def id(self) -> str:
        """Its name among stored runs, where every alias lies under paper/."""
        return f"paper/{self.alias}" if self.alias else self.annotation.id

    def read(self, start: int = 0) -> Iterator[Frame]:
        """Yield the frames as trackers see them."""
        for frame in self.frames.pixels(start):
            if self.scale == 1:
                yield frame
            else:
                method = cv2.INTER_AREA if self.scale < 1 else cv2.INTER_LINEAR_EXACT
                yield cast(Frame, cv2.resize(frame, None, fx=self.scale, fy=self.scale, interpolation=method))

    def to_tracker(self, boxes: Floats) -> Floats:
        """Convert from the annotation's size and origin to 0-based pixels of the frames that `read` gives."""
        return (boxes - self.annotation.corner) * self.scale

    def from_tracker(self, boxes: Floats) -> Floats:
        """Undo `to_tracker`."""
        return boxes / self.scale + self.annotation.corner

    def fingerprint(self) -> str:
        """Hash all that decides a run and its scores: frames, annotation and resize factor."""
        return fingerprint_of(self.frames.fingerprint(), self.annotation, self.scale)

    def pixel_fingerprint(self) -> str:
        """Hash the decoded frames and the truth, which is slow, but the same whichever encoder was used."""
        hashes = []
        for frame in self.frames.pixels():
            # Grey may be stored as three equal channels.
            if frame.ndim == 3 and (frame[..., 1:] == frame[..., :1]).all():
                frame = frame[..., 0]
            hashes.append(digest(str(frame.shape).encode(), frame.tobytes()).encode())
        return _with_truth(digest(*hashes), self.annotation, self.scale)


def fingerprint_of(frames: str, annotation: Annotation, scale: float) -> str:
    """Compute `Sequence.fingerprint` from the hash of the frames, for a caller that has no more of them."""
    truth = _with_truth(frames, annotation, scale)
    described = f"{truth} {annotation.rules} {annotation.attributes} {annotation.omit}"
    arrays = (annotation.visible, annotation.polygons, annotation.anchors)
    described += ";".join(annotation.masks or ())
    contents = [array.astype("<f8").tobytes() for array in arrays if array is not None]
    return digest(described.encode(), *contents)


def _with_truth(frames: str, annotation: Annotation, scale: float) -> str:
    described = f"{frames} {annotation.origin} {scale:g}"
    return digest(described.encode(), np.nan_to_num(annotation.truth).astype("<f8").tobytes())
