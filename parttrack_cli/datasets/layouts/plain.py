"""A user's own clips: images or a video, with a box file or with MOTChallenge's or CVAT's file of objects."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from parttrack_cli.datasets.boxes.delimited import Delimited
from parttrack_cli.datasets.boxes.objects import ClipObjects, holds_objects, read_objects
from parttrack_cli.datasets.layouts.contents import Contents, has_frames
from parttrack_cli.datasets.layouts.target import Fields, Target
from parttrack_cli.datasets.sequence import Annotation
from parttrack_cli.errors import InputError
from parttrack_cli.media.image_folder import numbered_images
from parttrack_cli.media.image_names import holds_frames
from parttrack_cli.media.source import open_file
from parttrack_cli.media.suffixes import videos_in

USUAL = re.compile(r"(?i)(.*[_.-])?(ground[_ -]?truth|gt|truth)|boxes|annotations?|labels")  # for a box file
ONLY_TRUTH = re.compile(r"(?i)ground[_ -]?truth|gt")  # No sequence is called this.


def find(contents: Contents) -> list[Target]:
    """Find the one clip of a folder, or its several videos that each have a box file of their name."""
    folder, files = contents.path, contents.box_files
    videos, by_stem = videos_in(folder, contents.files), {file.path.stem.lower(): file for file in files}
    if len(videos) > 1 and any(video.stem.lower() in by_stem for video in videos):
        found = []
        for video in videos:
            file = by_stem.get(video.stem.lower(), Delimited(video.with_suffix(".txt")))
            found += _targets_in(video.stem, file, video, folder)
        return found
    media, usual = _media(contents), [file for file in files if USUAL.fullmatch(file.path.stem)]
    if not media and len(videos) > 1:
        return [_faulty(folder, "holds several videos; give each a box file of the same name")]
    if not media:  # It is one annotation without its frames, or a flat folder of them, or neither.
        chosen = [file for file in usual if len(files) == 1 or ONLY_TRUTH.fullmatch(file.path.stem)]
        return _targets_in(folder.name, chosen[0], folder, folder.parent) if len(chosen) == 1 else []
    own_names = folder.name.lower(), media.stem.lower()
    namesakes = [file for file in files if file.path.stem.lower() in own_names]
    chosen = usual or namesakes or files
    if len(chosen) == 1:
        return _targets_in(folder.name, chosen[0], media, folder.parent)
    listed = ", ".join(file.path.name for file in files[:4])
    cause = f"cannot tell which is the annotation: {listed}" if files else "has frames but no box file"
    return [_faulty(folder, f"{cause}; save the boxes there as groundtruth.txt")]


def _faulty(folder: Path, fault: str) -> Target:
    """Make the target of a folder that should be a sequence, but has no annotation that can be used."""
    return Target(folder.name, Delimited(folder), folder, folder.parent, fault=f"{folder}: {fault}")


def _media(contents: Contents) -> Path | None:
    """Find the frames. If no usual folder has them, they may be in the only folder beside the box file."""
    if contents.media != contents.path or holds_frames(contents.files):
        return contents.media
    if contents.box_files and len(contents.folders) == 1:
        inner = Contents(contents.path / contents.folders[0])
        return inner.path if holds_frames(inner.files) and not inner.box_files else None
    return None


def _targets_in(name: str, file: Delimited, media: Path, home: Path) -> list[Target]:
    return objects_in(name, file, media, home) or [Target(name, file, media, home)]


def find_mot(contents: Contents) -> list[Target]:
    """MOTChallenge has all the objects of a clip in gt/gt.txt."""
    folder, boxes = contents.path, Delimited(contents.path / "gt" / "gt.txt")
    return objects_in(folder.name, boxes, contents.media, folder.parent) if "gt" in contents.folders else []


def objects_in(name: str, file: Delimited, media: Path, home: Path) -> list[Target]:
    """Find the objects, if the file is MOT's or CVAT's. One has the clip's name, and several are NAME-ID."""
    try:
        if not holds_objects(file):
            return []
        objects = read_objects(file)
    except InputError as error:
        return [Target(name, file, media, home, fault=str(error))]
    if len(objects.rows) == 1:
        return [MotObject(name, file, media, home, objects=objects)]
    names = {part: f"{name}-{part.replace('/', '_')}" for part in objects.rows}
    return [MotObject(names[part], file, media, home, part=part, objects=objects) for part in names]


@dataclass(kw_only=True)
class MotObject(Target):
    """It starts on its first box and runs to the end of the clip. Frames without a box are not scored."""

    objects: ClipObjects

    def read(self) -> Fields:
        rows, stated = self.objects.rows[self.part or min(self.objects.rows)], self.objects.frames
        frames = ((rows[:, 0] - stated.start) // stated.step if stated else rows[:, 0]).astype(int)
        length = self._count_frames() or len(stated or ())  # It is 0 if nothing tells.
        if stated and len(stated) != length:
            raise InputError(f"{self.file.path} is about {len(stated)} frames, but {self.media} has {length}")
        if 0 < length <= frames[-1]:
            raise InputError(f"{self.file.path} has boxes past the clip's {length} frames")
        truth = np.full((length or frames[-1] + 1, 4), np.nan)
        truth[frames] = rows[:, 1:]
        lead_in, truth = truth[: frames[0]] if frames[0] else None, truth[frames[0] :]
        return {"truth": truth, "lead_in": lead_in, "origin": self.objects.origin, "open_ended": not length}

    def images(self, annotation: Annotation) -> list[str]:
        return list(numbered_images(self.media).values())[-len(annotation.truth) :]

    def _count_frames(self) -> int:
        if self.media.is_file():
            return len(open_file(self.media))
        return len(numbered_images(self.media)) if has_frames(self.media) else 0
