"""A folder of NAME.txt, as toolkits ship their annotations or a user keeps them, with or without frames."""

import re
from collections import Counter
from pathlib import Path

from parttrack_cli.datasets.boxes.delimited import Delimited
from parttrack_cli.datasets.boxes.reader import holds_regions, read_boxes
from parttrack_cli.datasets.layouts.benchmarks import ABSENCE, Nfs, Vot, chunk_set, holds_vatic, lasot_set
from parttrack_cli.datasets.layouts.contents import CONTAINERS, Contents, has_frames, named_set
from parttrack_cli.datasets.layouts.plain import objects_in
from parttrack_cli.datasets.layouts.target import Target
from parttrack_cli.datasets.suites import data_sets, fits_table, known_target, set_called, spelt_as_in
from parttrack_cli.errors import InputError
from parttrack_cli.media.suffixes import videos_in

BOX_FOLDERS = ("anno", "annos", "annotations", "gt", "groundtruth")
CLIP_FOLDERS = ("sequences", "frames", "images", "videos")
# The files of these sets can be told by their names and lengths. The earlier set wins a tie.
BY_LENGTH = ("otb", "tc128", "dtb70", "uav123", "uav20l", "uav123-10fps", "nfs")
# Boxes alone do not make these: their measures also need masks, or the frames where the target is absent.
NEED_MORE = ("lasot", "lasot-ext", "got10k", "davis", "davis2016", "davis2017")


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
        elif objects := objects_in(*found):
            targets += objects
        elif rules.startswith("vot") or named.startswith("vot") or holds_regions(file):
            targets.append(Vot(*found, named if named.startswith("vot") else "vot"))
        else:
            undecided.append(Target(*found))
    sets = _by_flags(undecided, folder, named, rules) or _by_tables(undecided, named, rules)
    for target, data_set in zip(undecided, sets, strict=True):
        target.name, target.data_set = spelt_as_in(data_set, target.name), data_set
        in_avist = tuple(folder.parent / kind / f"{target.name}_{kind}.txt" for kind in ABSENCE)
        target.absence_files = in_avist if data_set == "avist" else target.toolkit_files("absent")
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
    fitting = [_tables_that_fit(target) for target in targets]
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


def _tables_that_fit(target: Target) -> list[str]:
    with_its_name = [data_set for data_set in BY_LENGTH if known_target(data_set, target.name)]
    rows = len(read_boxes(target.file)) if with_its_name else 0
    return [data_set for data_set in with_its_name if fits_table(data_set, target.name, rows)]
