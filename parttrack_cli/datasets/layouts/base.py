"""What all layouts share: the contents of a folder, and a target that was found in one."""

import os
import re
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from parttrack_cli.data_root import MissingSequence
from parttrack_cli.datasets.boxes.delimited import Delimited
from parttrack_cli.datasets.boxes.objects import holds_objects
from parttrack_cli.datasets.boxes.reader import BOX_SUFFIXES, read_boxes, read_flags
from parttrack_cli.datasets.sequence import AnnotatedVideo, Annotation, Frames, mismatch
from parttrack_cli.datasets.suites import data_sets, facts_of, known_target, printable, set_called
from parttrack_cli.errors import InputError
from parttrack_cli.geometry import Floats, has_area
from parttrack_cli.media.file_names import frames_in, is_image
from parttrack_cli.media.image_file import decode
from parttrack_cli.media.image_folder import ImageFrames, numbered_images
from parttrack_cli.media.source import open_file

# These folders' names say nothing of the set, so that of the folder around them may.
CONTAINERS = ("anno", "annos", "annotations", "gt", "gt_rect", "groundtruth", "sequences", "test")
IGNORED = {"__MACOSX", "__pycache__", "parttrack-out", "lost+found", "System Volume Information"}
HIDDEN = (".", "~$", "$RECYCLE")
# A text file with such a name is no box file, unless it holds boxes.
DOCUMENT = re.compile(r"(?i)(readme|licen[cs]e|requirements)(?![a-z])|notes?$|list$|(\w+_set|labels)$")
Fields = dict[str, Any]  # some of an Annotation's fields, by name


class Contents:
    """A folder's visible entries. It is listed once, and each of its files is read once, for all layouts."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with os.scandir(path) as entries:
                is_folder = {entry.name: entry.is_dir() for entry in entries if entry.name not in IGNORED}
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
        visible = sorted(name for name in is_folder if not name.startswith(HIDDEN))
        self.files = [name for name in visible if not is_folder[name]]
        self.folders = [name for name in visible if is_folder[name]]
        self.texts = [Delimited(path / name) for name in self.files if name.lower().endswith(BOX_SUFFIXES)]

    def text(self, name: str) -> Delimited | None:
        """Return the text file of that lower-case name, in any case."""
        return next((file for file in self.texts if file.path.name.lower() == name), None)

    @cached_property
    def box_files(self) -> list[Delimited]:
        """The text files that might hold boxes, or else CVAT's XML files."""
        texts = [file for file in self.texts if not DOCUMENT.match(file.path.stem) or file.first.fields[3:]]
        xml = (Delimited(self.path / name) for name in self.files if name.lower().endswith(".xml"))
        return texts or list(takewhile(holds_objects, xml))

    @cached_property
    def media(self) -> Path:
        """Where the frames are: a folder with a usual name, the only video or stack, or else this folder."""
        return frames_in(self.path, self.files, self.folders)


def has_frames(media: Path) -> bool:
    """Tell whether a `Target.media` is a video or holds an image. An annotation may come without either."""
    if not media.is_dir():
        return media.is_file()
    with os.scandir(media) as entries:
        return any(is_image(entry.name) for entry in entries)


def subfolders(parent: Path) -> list[Path]:
    """List the visible folders directly in `parent`, which need not exist."""
    return [parent / name for name in Contents(parent).folders] if parent.is_dir() else []


def folder_called(set_name: str, parent: Path) -> Path | None:
    """Find the folder in `parent` that goes by any spelling of a set's name. The exact one comes first."""
    matches = [folder for folder in subfolders(parent) if set_called(folder.name) == set_called(set_name)]
    return min(matches, key=lambda folder: folder.name != set_name, default=None)


def named_set(folder: Path) -> str:
    """Return the public set that a folder is named after, such as DTB70/ or DTB70/anno/, or else ""."""
    name = next((name for name in reversed(folder.parts) if name.lower() not in CONTAINERS), "")
    return set_called(name) if set_called(name) in data_sets() else ""


@dataclass
class Target:
    """One annotated object, found but not yet read. A layout with files of its own has a subclass."""

    name: str
    file: Delimited  # its annotation
    media: Path  # a folder of images, or a video
    home: Path  # the folder of the set that it belongs to
    data_set: str = ""  # the public set, where finding the target showed that
    _: KW_ONLY
    part: str = ""  # which of the file's objects it is, if there are several
    candidates: tuple[str, ...] = ()  # the public sets that share its layout, if there are several
    origin: int = 0  # the number of its first pixel, unless it is a public set's
    fault: str = ""  # what finding it showed to be wrong, which is raised when it is read
    absence_files: tuple[Path | None, ...] = ()  # each flags the frames where the target is absent
    listed_in: Path | None = None  # a file that may name all the sequences which belong beside it
    in_split: bool = True  # false for a clip that a benchmark's folder holds only for training
    keeps_lead_in: bool = False  # whether to start on the file's first row, where the benchmark skips some

    def __post_init__(self) -> None:
        self.name = printable(self.name)

    @property
    def is_annotated(self) -> bool:
        """Whether its annotation is there."""
        return self.file.path.is_file()

    @property
    def address(self) -> Path:
        """A path that means this target and no other."""
        return Path(f"{self.file.path}#{self.part}") if self.part else self.file.path

    def lies_at(self, path: Path) -> bool:
        """Tell whether a path is its address, its annotation or its frames, or a folder around those."""
        return path == self.address or self.file.path.is_relative_to(path) or self.media.is_relative_to(path)

    def read(self) -> Fields:
        """Read what the layout's own files say: the truth, and perhaps more."""
        truth, spare = read_boxes(self.file), facts_of(self.data_set).spare
        flags = [read_flags(path, len(truth), spare) for path in self.absence_files if path]
        return {"truth": truth, "visible": sum(flags) == 0 if flags else None}

    def sets_that_fit(self, candidates: tuple[str, ...]) -> list[str]:
        """Return those of these public sets that have a target of its name and its number of boxes."""
        in_tables = {data_set: known_target(data_set, self.name) for data_set in candidates}
        rows = len(read_boxes(self.file)) if any(in_tables.values()) else 0
        return [data_set for data_set, known in in_tables.items() if known and known.first_image(rows)]

    def recognise(self, set_name: str) -> str:
        """Return its public set: a candidate that its folder is named after, `data_set`, or one that fits."""
        by_folder = (name for name in (set_name, named_set(self.home)) if name in self.candidates)
        return next(by_folder, self.data_set) or next(iter(self.sets_that_fit(self.candidates)), "")

    def images(self, annotation: Annotation) -> list[str]:
        """Return the names of the images that the annotation covers, in order."""
        images, rows = numbered_images(self.media), len(annotation.truth)
        known = known_target(annotation.data_set, self.name)
        first = known.first_image(rows) if known else None
        if first is None or len(images) == rows:  # It is a user's own, or a copy cut to the annotated frames.
            return list(images.values())
        return self.span(images, first, first + rows - 1)

    def annotation(self, set_name: str) -> Annotation:
        """Read its truth, and add the rules and the quirks of the public set that it is recognised as."""
        if self.fault:
            raise InputError(self.fault)
        annotation = Annotation(set_name, self.name, origin=self.origin, rules="plain", **self.read())
        data_set = self.recognise(set_name)
        if not data_set:
            return annotation
        facts = facts_of(data_set)
        fields = self._from_table(data_set, annotation.truth) | self._attributes(facts.flags.split())
        fields |= {"data_set": data_set, "origin": facts.origin, "rules": facts.rules or data_set}
        return replace(annotation, **fields)

    def load(self, set_name: str) -> tuple[Annotation, Frames]:
        """Read its truth and find its frames. Rows that the benchmark withholds become NaN."""
        annotation = self.annotation(set_name)
        frames = self._frames(annotation)
        if withheld := len(frames) - len(annotation.truth):
            truth = np.vstack([annotation.truth, np.full((withheld, 4), np.nan)])
            masks = annotation.masks and annotation.masks + ("",) * withheld
            annotation = replace(annotation, truth=truth, masks=masks)
        return annotation, frames

    def _frames(self, annotation: Annotation) -> Frames:
        """Find one frame for each row, or all of them where only the first row is public."""
        truth, boxes, facts = annotation.truth, self.file.path, facts_of(annotation.data_set)
        if not os.path.lexists(self.media):  # A partial download has every annotation, but not all frames.
            raise MissingSequence(f"{self.name} has no frames: {self.media} is missing")
        if not has_area(truth[0]):
            raise InputError(f"{boxes}: the first box has no area, so no tracker can start")
        if not (truth > 1).any() and (truth[0, 2:] < 1).any():
            raise InputError(f"{boxes}: no value is above 1; give boxes in pixels, not as fractions")
        if self.media.is_file():
            skipped = 0 if annotation.lead_in is None else len(annotation.lead_in)
            return AnnotatedVideo(open_file(self.media), len(truth), (boxes, self.media), skipped)
        if self.name in facts.damaged:
            self._try_damaged_frame(*facts.damaged[self.name])
        names = self.images(annotation)
        if len(names) != len(truth) and not (len(truth) == 1 and facts.withholds):
            raise mismatch(boxes, self.media, len(truth), len(names))
        return ImageFrames(f"{self.media}{os.sep}{name}" for name in names)

    def count_frames(self) -> int:
        """Count the clip's frames, or return 0 if they are not there."""
        if self.media.is_file():
            return len(open_file(self.media))
        return len(numbered_images(self.media)) if has_frames(self.media) else 0

    def span(self, images: dict[int, str], first: int, last: int) -> list[str]:
        """Return the images numbered from `first` to `last`, inclusive."""
        boxes = self.file.path.name
        for frame in range(first, last + 1):
            if frame not in images:
                covered = f"{last - first + 1} frames, {first} to {last}, and the folder has {len(images)}"
                raise InputError(f"{self.media}: frame {frame} is missing; {boxes} covers {covered}")
        return [images[frame] for frame in range(first, last + 1)]

    def toolkit_file(self, kind: str) -> Path | None:
        """Name its file in a toolkit's att/ or absent/, if there is such a folder."""
        parent, stem = self.file.path.parent, self.file.path.stem
        name = parent.name if stem.lower() == "groundtruth" else stem
        # The folder lies beside the box files or their gt_rect/, or in the annos/ beside the sequences.
        for folder in (parent.parent if parent.name == "gt_rect" else parent, self.home / "annos"):
            if (folder / kind).is_dir():
                as_in_tnl2k = folder / kind / f"{name}_attribute.txt"
                return as_in_tnl2k if as_in_tnl2k.is_file() else folder / kind / f"{name}.txt"
        return None

    def _try_damaged_frame(self, frame: int, replacement: str) -> None:
        """Decode a frame that was published damaged now, so that a long run does not fail on it."""
        try:
            for path in self.media.glob(f"*0{frame}.*"):
                decode(path)
        except InputError as error:
            raise InputError(f"{error}; it was published damaged, so replace it with {replacement}") from None

    def _attributes(self, names: list[str]) -> Fields:
        """Read its file in att/, which has a flag for each name. Two of TC128's hold a lone 0 for none."""
        path = self.toolkit_file("att") if names else None
        if not path or not path.is_file():
            return {}
        flags = read_flags(path, 1 if Delimited(path).text.strip() == "0" else len(names))
        return {"attributes": tuple(name for name, flag in zip(names, flags, strict=False) if flag)}

    def _from_table(self, data_set: str, truth: Floats) -> Fields:
        """Apply its row of the benchmark's table. Only the attributes apply to a file of another length."""
        known = known_target(data_set, self.name)
        if not known:
            return {}
        fields: Fields = {"attributes": tuple(known.attributes.split())}
        if known.skip and len(truth) == known.rows and not self.keeps_lead_in:
            fields["lead_in"], truth = truth[: known.skip], truth[known.skip :]
        if first := known.first_image(len(truth)):
            omit = [(max(start - first, 0), min(end - first, len(truth) - 1)) for start, end in known.omit]
            fields["omit"] = tuple((start, end) for start, end in omit if start <= end)
            fields["frame_size"] = known.frame_size or None
        return fields | {"truth": truth}
