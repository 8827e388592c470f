"""A folder of NAME.txt, as evaluation toolkits ship their annotations or a user keeps them."""

import re
from collections import Counter
from pathlib import Path

import numpy as np

from parttrack_cli.datasets.boxes.delimited import Delimited
from parttrack_cli.datasets.boxes.reader import read_boxes, read_flags
from parttrack_cli.datasets.boxes.vot_regions import holds_regions
from parttrack_cli.datasets.layouts import mot, nfs
from parttrack_cli.datasets.layouts.contents import CONTAINERS, Contents, named_set
from parttrack_cli.datasets.layouts.lasot import ABSENCE, lasot_part
from parttrack_cli.datasets.layouts.target import Fields, Target
from parttrack_cli.datasets.layouts.trackingnet import chunk_set
from parttrack_cli.datasets.layouts.vot import Vot
from parttrack_cli.datasets.suites import (
    DataSet,
    data_sets,
    fits_table,
    known_target,
    set_called,
    spelt_as_in,
)
from parttrack_cli.errors import InputError

# The sets whose files can be told by their names and lengths. The earlier wins a tie.
BY_LENGTH = ("otb", "tc128", "dtb70", "uav123", "uav20l", "uav123-10fps", "nfs")
# Boxes alone do not make these: their measures also need masks, or the frames where the target is absent.
NEED_MORE = ("lasot", "lasot-ext", "got10k", "davis", "davis2016", "davis2017")


class Flat(Target):
    """A file of boxes, with flags in a toolkit's absent/, or in AVisT's full_occlusion/ and out_of_view/."""

    def read(self) -> Fields:
        truth, spare = read_boxes(self.file), data_sets().get(self.data_set, DataSet()).spare
        paths = [self.toolkit_file("absent")]
        if self.data_set == "avist":
            paths = [self.file.path.parents[1] / kind / f"{self.name}_{kind}.txt" for kind in ABSENCE]
        flags = [read_flags(path, len(truth), spare) for path in paths if path]
        return {"truth": truth, "visible": np.sum(flags, axis=0) == 0 if flags else None}


def find_below(folder: Path, rules: str = "", depth: int = 3) -> list[Target]:
    """Find the box files in a folder, or else in folders with usual names below it, such as annos/gt_rect."""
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
    folder, stems = files[0].path.parent, [file.path.stem for file in files]
    repacked = all(stem.startswith(nfs.PREFIX) for stem in stems)
    if repacked or all(stem.endswith("_gt") for stem in stems):
        stems = [stem.removeprefix(nfs.PREFIX).removesuffix("_gt") for stem in stems]
    named = named_set(folder) or (chunk_set(folder.parent) if folder.name == "anno" else "")
    targets: list[Target] = []
    for name, file in zip(stems, files, strict=True):
        place = name, file, folder / file.path.stem, folder
        if repacked or nfs.holds_vatic(file):
            targets.append(nfs.Nfs(*place, "nfs240" if folder.name == "240" or named == "nfs240" else "nfs"))
        elif objects := mot.in_file(*place):
            targets += objects
        elif rules.startswith("vot") or named.startswith("vot") or holds_regions(file):
            targets.append(Vot(*place, named if named.startswith("vot") else "vot"))
        else:
            targets.append(Flat(*place))
    flat = [target for target in targets if isinstance(target, Flat)]
    keys = _by_flags(flat, folder, named, rules) or _by_tables(flat, named, rules)
    for target, key in zip(flat, keys, strict=True):
        target.name, target.data_set = spelt_as_in(key, target.name), key
    return targets


def _by_flags(targets: list[Flat], folder: Path, named: str, rules: str) -> list[str]:
    """Return each one's set if the folder comes with absence flags: "" for a user's own."""
    if (folder.parent / ABSENCE[0]).is_dir():
        return ["avist"] * len(targets)
    if not ((folder.parent if folder.name == "gt_rect" else folder) / "absent").is_dir():
        return []
    if folder.name == "gt_rect" or "tnl2k" in (named, rules) or any(folder.glob("att/*_attribute.txt")):
        return ["tnl2k"] * len(targets)
    in_classes = all(re.fullmatch(r"[A-Za-z]+-\d\d?", target.name) for target in targets)
    is_lasot = "lasot" in named + rules or folder.name == "annos" or in_classes
    return [lasot_part(target.name) if is_lasot else "" for target in targets]


def _by_tables(targets: list[Flat], named: str, rules: str) -> list[str]:
    """Return each one's set: the one whose table fits most of the folder, or "" for a user's own file."""
    fitting = [_tables_that_fit(target) for target in targets]
    counts = Counter(key for keys in fitting for key in keys)
    stated = [rules] if rules and all(known_target(rules, target.name) for target in targets) else []
    stated += [named] if named and named not in NEED_MORE else []
    best = max([*stated, *BY_LENGTH], key=lambda key: counts[key])
    is_most = 2 * counts[best] > len(targets)  # A file that was cut short is then the benchmark's too.
    chosen = []
    for target, keys in zip(targets, fitting, strict=True):
        is_member = best in (*stated, *keys) or (is_most and known_target(best, target.name))
        if keys and not is_member:
            raise InputError(f"{target.file.path} is {keys[0]}'s, but lies among {best}'s; keep each apart")
        chosen.append(best if is_member else "")
    return chosen


def _tables_that_fit(target: Target) -> list[str]:
    listing = [key for key in BY_LENGTH if known_target(key, target.name)]
    rows = len(read_boxes(target.file)) if listing else 0
    return [key for key in listing if fits_table(key, target.name, rows)]
