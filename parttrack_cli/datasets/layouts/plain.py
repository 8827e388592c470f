"""Box files in no benchmark's layout: a user's clips, MOT's and CVAT's objects, and flat folders."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from parttrack_cli.datasets.boxes.delimited import Delimited
from parttrack_cli.datasets.boxes.objects import ClipObjects, holds_objects, read_objects
from parttrack_cli.datasets.boxes.reader import holds_regions
from parttrack_cli.datasets.layouts.base import CONTAINERS, Contents, Fields, Target, has_frames, named_set
from parttrack_cli.datasets.layouts.benchmarks import ABSENCE, Nfs, Vot, chunk_set, holds_vatic, lasot_set
from parttrack_cli.datasets.sequence import Annotation
from parttrack_cli.datasets.suites import data_sets, known_target, set_called, spelt_as_in
from parttrack_cli.errors import InputError
from parttrack_cli.media.file_names import holds_frames, videos_in
from parttrack_cli.media.image_folder import numbered_images

USUAL = re.compile(r"(?i)(.*[_.-])?(ground[_ -]?truth|gt|truth)|boxes|annotations?|labels")  # for a box file
ONLY_TRUTH = re.compile(r"(?i)ground[_ -]?truth|gt")  # No sequence is called this.
BOX_FOLDERS = ("anno", "annos", "annotations", "gt", "groundtruth")
CLIP_FOLDERS = ("sequences", "frames", "images", "videos")
# The files of these sets can be told by their names and lengths. The earlier set wins a tie.
BY_LENGTH = ("otb", "tc128", "dtb70", "uav123", "uav20l", "uav123-10fps", "nfs")
# Boxes alone do not make these: their measures also need masks, or the frames where the target is absent.
NEED_MORE = ("lasot", "lasot-ext", "got10k", "davis", "davis2016", "davis2017")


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
    return _objects_in(name, file, media, home) or [Target(name, file, media, home)]


def find_mot(contents: Contents) -> list[Target]:
    """MOTChallenge has all the objects of a clip in gt/gt.txt."""
    folder, boxes = contents.path, Delimited(contents.path / "gt" / "gt.txt")
    return _objects_in(folder.name, boxes, contents.media, folder.parent) if "gt" in contents.folders else []


def _objects_in(name: str, file: Delimited, media: Path, home: Path) -> list[Target]:
    """Find the objects, if the file is MOT's or CVAT's. One has the clip's name, and several are NAME-ID."""
    try:
        if not holds_objects(file):
            return []
        objects = read_objects(file)
    except InputError as error:
        return [Target(name, file, media, home, fault=str(error))]
    target = MotObject(name, file, media, home, origin=objects.origin, objects=objects)
    if len(objects.rows) == 1:
        return [target]
    return [replace(target, name=f"{name}-{part.replace('/', '_')}", part=part) for part in objects.rows]


@dataclass(kw_only=True)
class MotObject(Target):
    """It starts on its first box and runs to the end of the clip. Frames without a box are not scored."""

    objects: ClipObjects

    def read(self) -> Fields:
        rows, stated = self.objects.rows[self.part or min(self.objects.rows)], self.objects.frames
        frames = ((rows[:, 0] - stated.start) // stated.step if stated else rows[:, 0]).astype(int)
        length = self.count_frames() or len(stated or ())  # It is 0 if nothing tells.
        if stated and len(stated) != length:
            raise InputError(f"{self.file.path} is about {len(stated)} frames, but {self.media} has {length}")
        if 0 < length <= frames[-1]:
            raise InputError(f"{self.file.path} has boxes past the clip's {length} frames")
        truth = np.full((length or frames[-1] + 1, 4), np.nan)
        truth[frames] = rows[:, 1:]
        first = frames[0]
        return {"truth": truth[first:], "lead_in": truth[:first] if first else None, "open_ended": not length}

    def images(self, annotation: Annotation) -> list[str]:
        return list(numbered_images(self.media).values())[-len(annotation.truth) :]


def find_paired(contents: Contents) -> list[Target]:
    """Pair anno/NAME.txt with sequences/NAME/, as AVisT and pytracking's NfS have, or NAME.txt with NAME/."""
    boxes, clips = _inner(contents, BOX_FOLDERS), _inner(contents, CLIP_FOLDERS)
    if boxes and clips:
        by_name = {video.stem: video for video in videos_in(clips.path, clips.files)}
        files = boxes.box_files if by_name or clips.folders else []
    else:
        clips, by_name = contents, {}
        files = [file for file in contents.texts if file.path.stem in contents.folders]
        files = files if len(files) > 1 else []  # One such pair alone is a single sequence's folder.
    by_name |= {name: clips.path / name for name in clips.folders}
    targets = targets_of(files) if files else []
    for target in targets:
        media = by_name.get(target.file.path.stem) or by_name.get(target.name, clips.path / target.name)
        clip = Contents(media) if media.is_dir() else None
        if clip and clip.box_files:
            return []  # The sequences have box files of their own, which come first.
        target.media, target.home = clip.media if clip else media, contents.path
    return targets if any(has_frames(target.media) for target in targets) else []


def _inner(contents: Contents, names: tuple[str, ...]) -> Contents | None:
    """List the first of the folders with these lower-case names that is there."""
    folders = {name.lower(): contents.path / name for name in contents.folders}
    return next((Contents(folders[name]) for name in names if name in folders), None)


def find_below(folder: Path, rules: str = "", depth: int = 3) -> list[Target]:
    """Find bare box files in a folder, or else in those with usual names below it, such as annos/gt_rect."""
    contents = Contents(folder)
    nested: list[Target] = []
    for name in contents.folders:
        if depth and (name.lower() in CONTAINERS or set_called(name) in data_sets()):
            nested += find_below(folder / name, rules, depth - 1)
    # Beside a toolkit's annos/ lie lists of sequences, which are not annotations.
    if not contents.box_files or (nested and not any(file.first.fields for file in contents.box_files)):
        return nested
    return targets_of(contents.box_files, rules)


def targets_of(files: list[Delimited], rules: str = "") -> list[Target]:
    """Recognise the files of one folder. `rules` is the user's word on their set, if they leave it open."""
    folder, names = files[0].path.parent, [file.path.stem for file in files]
    is_pytrackings_nfs = all(name.startswith("nfs_") for name in names)
    if is_pytrackings_nfs or all(name.endswith("_gt") for name in names):
        names = [name.removeprefix("nfs_").removesuffix("_gt") for name in names]
    named = named_set(folder) or (chunk_set(folder.parent.name) if folder.name == "anno" else "")
    targets: list[Target] = []
    undecided: list[Target] = []  # Their files are plain boxes, so the folder as a whole must tell their set.
    for name, file in zip(names, files, strict=True):
        found = name, file, folder / file.path.stem, folder
        if is_pytrackings_nfs or holds_vatic(file):
            targets.append(Nfs(*found, "nfs240" if folder.name == "240" or named == "nfs240" else "nfs"))
        elif objects := _objects_in(*found):
            targets += objects
        elif rules.startswith("vot") or named.startswith("vot") or holds_regions(file):
            targets.append(Vot(*found, named if named.startswith("vot") else "vot"))
        else:
            undecided.append(Target(*found))
    sets = _by_flags(undecided, folder, named, rules) or _by_tables(undecided, named, rules)
    for target, data_set in zip(undecided, sets, strict=True):
        target.name, target.data_set = spelt_as_in(data_set, target.name), data_set
        in_avist = tuple(folder.parent / kind / f"{target.name}_{kind}.txt" for kind in ABSENCE)
        target.absence_files = in_avist if data_set == "avist" else (target.toolkit_file("absent"),)
    return targets + undecided


def _by_flags(targets: list[Target], folder: Path, named: str, rules: str) -> list[str]:
    """Return each target's set, or "" for a user's own, if the folder comes with absence flags."""
    if (folder.parent / ABSENCE[0]).is_dir():
        return ["avist"] * len(targets)
    if not ((folder.parent if folder.name == "gt_rect" else folder) / "absent").is_dir():
        return []
    if folder.name == "gt_rect" or "tnl2k" in (named, rules) or any(folder.glob("att/*_attribute.txt")):
        return ["tnl2k"] * len(targets)
    are_named_by_class = all(re.fullmatch(r"[A-Za-z]+-\d\d?", target.name) for target in targets)
    is_lasot = "lasot" in named + rules or folder.name == "annos" or are_named_by_class
    return [lasot_set(target.name) if is_lasot else "" for target in targets]


def _by_tables(targets: list[Target], named: str, rules: str) -> list[str]:
    """Return each target's set: the one whose table fits most of the folder, or "" for a user's own file."""
    fitting = [target.sets_that_fit(BY_LENGTH) for target in targets]
    votes = Counter(data_set for sets in fitting for data_set in sets)
    # A set that the user's rules or the folder's name states wins a tie, and then takes every file.
    stated = [rules] if rules and all(known_target(rules, target.name) for target in targets) else []
    stated += [named] if named and named not in NEED_MORE else []
    best = max([*stated, *BY_LENGTH], key=lambda data_set: votes[data_set])
    has_majority = 2 * votes[best] > len(targets)  # A file that was cut short is then the benchmark's too.
    chosen = []
    for target, sets in zip(targets, fitting, strict=True):
        is_member = best in stated or best in sets or (has_majority and known_target(best, target.name))
        if sets and not is_member:
            raise InputError(f"{target.file.path} is {sets[0]}'s, but lies among {best}'s; keep each apart")
        chosen.append(best if is_member else "")
    return chosen
