"""What all layouts share: a target found on disk, and the pairing of its rows with its frames."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from parttrack_cli.datasets.boxes.reader import read_boxes, read_limited
from parttrack_cli.datasets.resolve.names import KnownTarget, known_target, printable
from parttrack_cli.datasets.root import MissingSequence
from parttrack_cli.datasets.sequence import Annotation, Frames
from parttrack_cli.datasets.suites import DataSet, data_sets, set_called
from parttrack_cli.errors import InputError
from parttrack_cli.files import Ledger
from parttrack_cli.geometry import Floats, Frame, has_area
from parttrack_cli.media import suffixes
from parttrack_cli.media.image_folder import ImageFrames, numbered_images
from parttrack_cli.media.suffixes import STACK_SUFFIXES, VIDEO_SUFFIXES, is_image

FRAME_FOLDERS = (*suffixes.FRAME_FOLDERS, "img1")  # MOTChallenge's
# Folders whose names say nothing of the set, so that the one around them may.
CONTAINERS = ("anno", "annos", "annotations", "gt", "gt_rect", "groundtruth", "sequences", "test")
IGNORED = (
    "__MACOSX",
    "__pycache__",
    "parttrack-out",
    "lost+found",
    "$RECYCLE.BIN",
    "System Volume Information",
)


class Contents:
    """A folder's visible entries, read once for all layouts."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.files: list[str] = []
        self.folders: list[str] = []
        try:
            with os.scandir(path) as entries:
                for entry in entries:
                    if not entry.name.startswith((".", "~$")) and entry.name not in IGNORED:
                        (self.folders if entry.is_dir() else self.files).append(entry.name)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
        self.files.sort()
        self.folders.sort()

    def file(self, name: str) -> Path | None:
        """The file of that lower-case name, in any case."""
        return next((self.path / file for file in self.files if file.lower() == name), None)

    def videos(self) -> list[Path]:
        """The files that are videos. Beside another, one that parttrack drew its boxes on does not count."""
        found = [file for file in self.files if os.path.splitext(file)[1].lower() in VIDEO_SUFFIXES]  # noqa: PTH122
        if len(found) > 1:
            ours = Ledger(self.path)
            found = [file for file in found if not ours.owns(file)] or found
        return [self.path / file for file in found]

    def media(self) -> Path:
        """Where the frames are: a folder with a usual name, the only video or stack, or else this folder."""
        folders = {folder.lower(): folder for folder in self.folders}
        for usual in FRAME_FOLDERS:
            if usual in folders:
                return self.path / folders[usual]
        videos, images = self.videos(), list(filter(is_image, self.files))
        if len(images) == 1 and images[0].lower().endswith(STACK_SUFFIXES) and not videos and not folders:
            return self.path / images[0]
        return videos[0] if len(videos) == 1 and len(images) < 3 else self.path


@dataclass(frozen=True)
class Target:
    """One annotated object, found but not yet read. Each layout is a subclass."""

    name: str
    boxes: Path
    media: Path  # a folder of images, or a video
    home: Path  # the folder of the set that it belongs to
    whole: bool = field(default=False, kw_only=True)  # keep the first rows, where the benchmark skips some

    data_set: str = field(default="", kw_only=True)  # a key of sets.toml, where finding it showed that

    candidates: ClassVar[tuple[str, ...]] = ()  # the sets that share this layout, told apart on reading
    origin: ClassVar[int] = 0  # of a user's own sequence in this layout
    may_withhold: ClassVar[bool] = False  # whether a file with only the first box is legal

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", printable(self.name))

    @classmethod
    def find(cls, contents: Contents) -> list[Self]:
        """The targets in a folder, if it is in this layout. Reads no more than it must to tell."""
        raise NotImplementedError

    @property
    def address(self) -> Path:
        """A path that means this target and no other."""
        return self.boxes

    def annotation(self, set_name: str) -> Annotation:
        """Its truth, with the rules and quirks of the public set that it is recognised as."""
        return self._annotation(set_name, read_boxes(self.boxes))

    def images(self, annotation: Annotation) -> list[str]:
        """The names of the images that the annotation covers, in order."""
        return self.pick(numbered_images(self.media), annotation)

    def pick(self, images: dict[int, str], annotation: Annotation) -> list[str]:
        """Of the folder's images, by number, those that the annotation covers."""
        rows, known = len(annotation.truth), known_target(annotation.data_set, self.name)
        first = known.first_image(rows) if known else None
        if first is None or len(images) == rows:  # the user's own, or a copy cut to the annotated frames
            return list(images.values())
        return self._span(images, first, first + rows - 1)

    def frames(self, annotation: Annotation) -> Frames:
        """One frame for each row, or all of them where only the first row is public."""
        rows = len(annotation.truth)
        if not os.path.lexists(self.media):  # as after a partial download, which has every annotation
            raise MissingSequence(f"{self.name} has no frames: {self.media} is missing")
        if not has_area(annotation.truth[0]):
            raise InputError(f"{self.boxes}: the first box has no area, so no tracker can start")
        if np.nanmax(annotation.truth) <= 1 and np.nanmin(annotation.truth[0, 2:]) < 1:
            raise InputError(f"{self.boxes}: no value is above 1; give boxes in pixels, not as fractions")
        if self.media.is_file():
            skipped = 0 if annotation.lead_in is None else len(annotation.lead_in)
            return AnnotatedVideo(video_frames(self.media), rows, self, skipped)
        names = self.images(annotation)
        if len(names) != rows and not (rows == 1 and self.may_withhold):
            raise self.mismatch(rows, len(names))
        return ImageFrames(f"{self.media}{os.sep}{name}" for name in names)

    def mismatch(self, rows: int, frames: int) -> InputError:
        """The error for an annotation and frames of different lengths."""
        return InputError(f"{self.boxes} has {rows} boxes, but {self.media} has {frames} frames")

    def _recognise(self, set_name: str, rows: int) -> str:
        """Its public set, by the folder that it lies in or else by its name and length; "" if it has none."""
        by_folder = (key for key in (set_name, named_set(self.home)) if key in self.candidates)
        by_length = (
            key
            for key in self.candidates
            if (known := known_target(key, self.name)) and known.first_image(rows)
        )
        return self.data_set or next(by_folder, "") or next(by_length, "")

    def _annotation(self, set_name: str, truth: Floats, **details: Any) -> Annotation:
        """`details` are the fields that the layout's own files give. The set's tables give the others."""
        key = self._recognise(set_name, len(truth))
        fields: dict[str, Any] = {"origin": self.origin, "rules": "plain"}
        if key:
            data_set = data_sets()[key]
            fields = {"origin": data_set.origin, "rules": data_set.rules or key}
            if known := known_target(key, self.name):
                skip = known.skip if len(truth) == known.rows and not self.whole else 0
                fields |= _from_table(known, len(truth) - skip) | {"lead_in": truth[:skip] if skip else None}
                truth = truth[skip:]
            fields |= self._attributes(data_set)
        return Annotation(set_name, self.name, truth, data_set=key, **fields | details)

    def _attributes(self, data_set: DataSet) -> dict[str, tuple[str, ...]]:
        """From its file in att/, which comes before the table. Two of TC128's hold a lone 0 for none."""
        names = data_set.flags.split()
        file = self._flag_file("att") if names else None
        if not file or not file.is_file():
            return {}
        flags = (
            () if read_text(file).strip() == "0" else zip(names, read_flags(file, len(names)), strict=True)
        )
        return {"attributes": tuple(name for name, flag in flags if flag)}

    def _visible(self, rows: int) -> NDArray[np.bool_] | None:
        """From its file in a toolkit's absent/, if there is such a folder."""
        file, data_set = self._flag_file("absent"), data_sets().get(self.data_set, DataSet())
        return read_flags(file, rows, data_set.spare) == 0 if file else None

    def _flag_file(self, kind: str) -> Path | None:
        """Toolkits keep att/ and absent/ beside the box files, beside gt_rect/, or in annos/."""
        own = self.boxes.parent
        name = self.boxes.stem if self.boxes.stem.lower() != "groundtruth" else own.name
        for folder in (own.parent if own.name == "gt_rect" else own, self.home / "annos"):
            if (folder / kind).is_dir():
                tnl2k = folder / kind / f"{name}_attribute.txt"
                return tnl2k if tnl2k.is_file() else folder / kind / f"{name}.txt"
        return None

    def _span(self, images: dict[int, str], first: int, last: int) -> list[str]:
        """The images numbered from `first` to `last`, inclusive."""
        for number in range(first, last + 1):
            if number not in images:
                raise InputError(
                    f"{self.media}: frame {number} is missing; {self.boxes.name} covers {last - first + 1} "
                    f"frames, {first} to {last}, and the folder has {len(images)}"
                )
        return [images[number] for number in range(first, last + 1)]


@dataclass(frozen=True)
class AnnotatedVideo:
    """A video that must have one frame for each row. Only decoding tells, so it is checked while read."""

    video: Frames
    rows: int
    target: Target
    skipped: int = 0  # frames before the first row

    def __len__(self) -> int:
        return self.rows

    def read(self, start: int = 0) -> Iterator[Frame]:
        frames = self.video.read(self.skipped + start)
        for index in range(start, self.rows):
            frame = next(frames, None)
            # Looks past the last row first, since a caller may stop once it has that frame.
            if frame is None or (index == self.rows - 1 and next(frames, None) is not None):
                raise self.target.mismatch(self.skipped + self.rows, len(self.video))
            yield frame

    def fingerprint(self) -> str:
        whole = self.video.fingerprint()
        return f"{whole}+{self.skipped}" if self.skipped else whole


def video_frames(path: Path) -> Frames:
    """The frames of a video or a multi-page image. Their decoders are slow to load, so that waits."""
    if path.suffix.lower() in STACK_SUFFIXES:
        from parttrack_cli.media.image_stack import StackFrames

        return StackFrames(path)
    from parttrack_cli.media.video import VideoFrames

    return VideoFrames(path)


def has_frames(media: Path) -> bool:
    """Whether a `Target.media` is a video or holds an image. An annotation may come without either."""
    if not media.is_dir():
        return media.is_file()
    with os.scandir(media) as entries:
        return any(is_image(entry.name) for entry in entries)


def named_set(folder: Path) -> str:
    """The public set that a folder is named after, such as DTB70/ or DTB70/anno/; "" if there is none."""
    name = next((name for name in reversed(folder.parts) if name.lower() not in CONTAINERS), "")
    return key if (key := set_called(name)) in data_sets() else ""


def _from_table(known: KnownTarget, rows: int) -> dict[str, Any]:
    first = known.first_image(rows)
    omit = [(start - first, end - first) for start, end in known.omit] if first else []
    return {
        "attributes": tuple(known.attributes.split()),
        "frame_size": known.frame_size if first and known.frame_size else None,
        "omit": tuple(
            (max(start, 0), min(end, rows - 1)) for start, end in omit if end >= 0 and start < rows
        ),
    }


def read_flags(path: Path, count: int, spare: int = 0) -> Floats:
    """`count` whole numbers, on one line or on one each. Up to `spare` more are dropped."""
    words = read_text(path).translate(str.maketrans(',;"', "   ")).split()
    for word in dict.fromkeys(words):
        if not (
            re.fullmatch(r"\d{1,9}(\.\d*)?(e\+?0?\d)?", word, re.ASCII | re.IGNORECASE)
            and float(word).is_integer()
        ):
            raise InputError(f"{path}: {word[:40]!r} is not a whole number")
    if not 0 <= len(words) - count <= spare:
        raise InputError(f"{path}: has {len(words)} values, where {count} are expected")
    return np.array(words[:count], float)


def read_text(path: Path) -> str:
    """A small side file, within the size limit of box files."""
    return read_limited(path).decode("utf-8-sig", "replace")
