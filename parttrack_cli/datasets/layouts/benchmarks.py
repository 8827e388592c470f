"""The layouts in which the public benchmarks of boxes and regions are distributed."""

import re
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from parttrack_cli.datasets.boxes.delimited import Delimited, text_if_any
from parttrack_cli.datasets.boxes.reader import holds_regions, read_boxes, read_flags, read_regions, upright
from parttrack_cli.datasets.layouts.base import Contents, Fields, Target, named_set, subfolders
from parttrack_cli.datasets.sequence import Annotation, mismatch
from parttrack_cli.datasets.suites import facts_of, known_target, set_called, spelt_as_in
from parttrack_cli.errors import InputError
from parttrack_cli.geometry import Floats, has_area
from parttrack_cli.masks import filled_masks
from parttrack_cli.media.file_names import is_image
from parttrack_cli.media.image_folder import first_image_size, numbered_images

OTB_BOX_FILE = re.compile(r"(?i)groundtruth_rect(?:\.(\d+))?\.txt")
AS_OTB = ("otb", "dtb70", "tc128")  # the sets that come in OTB's layout
AS_MILTRACK = ("miltrack", "prost", "tc128")
ABSENCE = ("full_occlusion", "out_of_view")  # the flags of LaSOT and AVisT
VOT_ONLY = re.compile(r"sequence|anchor\.value|.*\.(tag|label)")  # files that only VOT has
VOT_YEARS = ("vot2016", "vot2018", "vot2019")  # Each has its own window for the expected average overlap.
UAV_FRAMES = {"UAV123": "UAV123", "UAV20L": "UAV123", "UAV123_10fps": "UAV123_10fps"}  # by folder of boxes
NFS_RATES = {"30": "nfs", "240": "nfs240"}
VATIC_LABEL = re.compile(rb"[ \t,;][\"']*+\d*+[A-Za-z\x80-\xff][^\r\n]*")  # from a line's first word on
YOUTUBE_CLIP = re.compile(r"[\w-]{11}_\d+")  # a video's id and a number


def find_otb(contents: Contents) -> list[Target]:
    """OTB and DTB70 have img/ and groundtruth_rect.txt, or a groundtruth_rect.N.txt for each target."""
    folder = contents.path
    files = {match[1]: file for file in contents.texts if (match := OTB_BOX_FILE.fullmatch(file.path.name))}
    known = known_target("otb", folder.name) if files else None
    if known and (own := files.get(known.name.partition("-")[2])):
        files = {None: own}  # It is Human4, whose first file is empty, or a copy of Jogging named Jogging-1.
    filled = [number for number in files if len(files) == 1 or files[number].data.strip()]
    found: list[Target] = []
    for number in filled or files:
        name = spelt_as_in("otb", f"{folder.name}-{number}" if number else folder.name)
        found.append(Target(name, files[number], contents.media, folder.parent, origin=1, candidates=AS_OTB))
    return found


def find_miltrack(contents: Contents) -> list[Target]:
    """MILTrack, PROST and TC128 have NAME_gt.txt, and the first and last frame in NAME_frames.txt."""
    folder = contents.path
    for span in (file.path for file in contents.texts if file.path.name.lower().endswith("_frames.txt")):
        if boxes := contents.text(span.name.lower().removesuffix("frames.txt") + "gt.txt"):
            # TC128 shares names and even lengths with MILTrack, but has capitals, and frames in img/.
            known = contents.media.name != "imgs" and known_target("tc128", folder.name)
            data_set = "tc128" if known and known.name == folder.name else "miltrack"
            found = folder.name, boxes, contents.media, folder.parent, data_set
            return [MilTrack(*found, candidates=AS_MILTRACK, span_file=span)]
    return []


@dataclass(kw_only=True)
class MilTrack(Target):
    span_file: Path

    def read(self) -> Fields:
        first, last = self._first_and_last()
        truth, count = read_boxes(self.file), last - first + 1
        if 1 < len(truth) < count:
            raise mismatch(self.file.path, self.span_file, len(truth), count)
        # Row 0 belongs to the first frame, and rows past the last are unused: faceocc2 has four.
        return {"truth": truth[:count]}

    def images(self, annotation: Annotation) -> list[str]:
        return self.span(numbered_images(self.media), *self._first_and_last())

    def _first_and_last(self) -> tuple[int, int]:
        first, last = map(int, read_flags(self.span_file, 2))
        if last < first:
            raise InputError(f"{self.span_file}: the last frame, {last}, comes before the first, {first}")
        return first, last


def find_by_marks(contents: Contents) -> list[Target]:
    """GOT-10k, LaSOT, TNL2K and VOT all have a folder with groundtruth.txt for each sequence."""
    folder, home, boxes = contents.path, contents.path.parent, contents.text("groundtruth.txt")
    name, entries, listing = folder.name, set(contents.files), home / "list.txt"
    file = boxes or Delimited(folder / "groundtruth.txt")
    if entries & {"meta_info.ini", "cover.label"} or re.fullmatch(r"GOT-10k_\w+_\d+", name):
        home = home.parent if home.name.lower() in ("train", "val", "test") else home
        return [Got10k(name, file, contents.media, home, "got10k", listed_in=listing)]
    if entries & {f"{kind}.txt" for kind in ABSENCE}:
        home = home.parent if home.name == name.rpartition("-")[0] else home  # LaSOT has CLASS/CLASS-N/.
        absence = tuple(folder / f"{kind}.txt" for kind in ABSENCE)
        return [Target(name, file, contents.media, home, lasot_set(name), absence_files=absence)]
    if not boxes:
        return []
    if contents.text("language.txt") or named_set(home) == "tnl2k":
        return [Tnl2k(name, file, contents.media, home, "tnl2k")]
    is_marked_as_vot = "color" in contents.folders or any(map(VOT_ONLY.fullmatch, entries))
    if is_marked_as_vot or listing.is_file() or holds_regions(file):
        year = "vot" if "anchor.value" in entries else _vot_year(home)
        return [Vot(name, file, contents.media, home, year, listed_in=listing)]
    return []


class Got10k(Target):
    def read(self) -> Fields:
        truth, folder = read_boxes(self.file), self.file.path.parent
        # The benchmark's measures leave out covered frames, so a full annotation must come with the file.
        visible = read_flags(folder / "cover.label", len(truth)) > 0 if len(truth) > 1 else None
        stated = re.search(r"resolution\W+(\d{1,5})\D+(\d{1,5})", text_if_any(folder / "meta_info.ini"))
        size = (int(stated[1]), int(stated[2])) if stated else first_image_size(self.media)
        return {"truth": truth, "visible": visible, "frame_size": size}


def lasot_set(name: str) -> str:
    """Tell by a sequence's class whether it is LaSOT's or the extension's."""
    return "lasot-ext" if name.rpartition("-")[0] in facts_of("lasot-ext").marks else "lasot"


class Tnl2k(Target):
    def read(self) -> Fields:
        """Only its toolkit has absence flags. Without them, an empty box means that the target is absent."""
        self.absence_files = (self.toolkit_file("absent"),)
        fields = super().read()
        return fields if any(self.absence_files) else fields | {"visible": has_area(fields["truth"])}

    def images(self, annotation: Annotation) -> list[str]:
        """Its images' names follow no one pattern, and its users take them in plain sorted order."""
        names = list(filter(is_image, Contents(self.media).files))
        if all(name.partition(".")[0].isdecimal() for name in names):  # 2.jpg must still come before 10.jpg.
            names.sort(key=lambda name: int(name.partition(".")[0]))
        return names


def _vot_year(home: Path) -> str:
    """Tell it by the sequences that only one year has, or else by the folder's name: vot2019, or vot/2019."""
    marked = [year for year in VOT_YEARS if any((home / name).is_dir() for name in facts_of(year).marks)]
    by_folder = named_set(home), set_called(home.parent.name + home.name)
    return marked[0] if len(marked) == 1 else next((year for year in by_folder if year in VOT_YEARS), "vot")


class Vot(Target):
    def read(self) -> Fields:
        boxes, codes, polygons, masks = read_regions(self.file)
        if (codes > 0).any():
            raise InputError(f"{self.file.path}: has a lone 1 or 2, as only a tracker's results do")
        if masks:  # A row that has a box in place of a mask counts as that box, filled.
            masks = filled_masks([mask or None for mask in masks], boxes)
        about = text_if_any(self.file.path.with_name("sequence"))
        stated = dict(re.findall(r"(?m)^(width|height)\s*[=:]\s*(\d{1,5})", about))
        size = (int(stated["width"]), int(stated["height"])) if len(stated) == 2 else None
        return {
            "truth": boxes if polygons is None else upright(polygons),
            "polygons": polygons,
            "masks": masks if any(masks or ()) else None,
            "anchors": self._anchors(len(boxes)),
            "frame_size": size or first_image_size(self.media),
        }

    def _anchors(self, rows: int) -> Floats | None:
        """Read anchor.value, if it is there. The toolkit takes frames past its end to be no anchors."""
        path = self.file.path.with_name("anchor.value")
        if not path.is_file():
            return None
        values = Delimited(path).table()
        if values.shape[1] != 1 or len(values) > rows or np.isnan(values).any():
            raise InputError(f"{path}: must have one number a line, for no more than the {rows} frames")
        return np.pad(values[:, 0], (0, rows - len(values)))


def find_uav123(contents: Contents) -> list[Target]:
    """UAV123 and its two relatives have anno/PART/NAME.txt, each for a slice of a folder in data_seq/."""
    found, home = [], contents.path
    for part in subfolders(home / "anno") if "anno" in contents.folders else ():
        for file in Contents(part).box_files if part.name in UAV_FRAMES else ():
            known = known_target(set_called(part.name), file.path.stem)
            media = home / "data_seq" / UAV_FRAMES[part.name] / (known.folder if known else file.path.stem)
            found.append(Target(file.path.stem, file, media, home, set_called(part.name)))
    return found


def find_nfs(contents: Contents) -> list[Target]:
    """NfS has the frames in NAME/RATE/NAME/ beside NAME/RATE/NAME.txt, where RATE is 30 or 240."""
    found: list[Target] = []
    for folder in [contents.path / rate for rate in NFS_RATES if rate in contents.folders] or [contents.path]:
        clip, data_set = folder.parent, NFS_RATES.get(folder.name)
        if data_set and (file := folder / f"{clip.name}.txt").is_file():
            found.append(Nfs(clip.name, Delimited(file), folder / clip.name, clip.parent, data_set))
    return found


class Nfs(Target):
    """The file for 30 frames a second may hold the rows for 240, and be one row off its images."""

    def read(self) -> Fields:
        truth = _read_nfs(self.file)
        frames = self.count_frames() or self._expected_frames(truth)
        if abs(len(truth) - frames) > 1 and abs(len(truth[::8]) - frames) <= 1 and self.data_set == "nfs":
            truth = truth[::8]
        if abs(len(truth) - frames) == 1:  # Some of the published files are, and got10k trims them too.
            spare = "row is trimmed" if len(truth) > frames else "frame is left out"
            counts = f"{len(truth)} rows for {frames} frames"
            print(f"Warning: {self.file.path} gives {counts}, so the last {spare}.", file=sys.stderr)
            truth = truth[:frames]
        return {"truth": truth}

    def images(self, annotation: Annotation) -> list[str]:
        names = list(numbered_images(self.media).values())
        return names[:-1] if len(names) == len(annotation.truth) + 1 else names

    def _expected_frames(self, truth: Floats) -> int:
        """Tell the number of frames from the benchmark's table, or else by comparing the file for 240."""
        known, rows, thinned = known_target(self.data_set, self.name), len(truth), len(truth[::8])
        if known and min(abs(known.rows - rows), abs(known.rows - thinned)) <= 1:
            return known.rows
        for_240 = Delimited(self.file.path.parent.parent / "240" / self.file.path.name)
        is_copy = self.data_set == "nfs" and for_240.path.is_file() and len(_read_nfs(for_240)) == rows
        return thinned if is_copy else rows


def holds_vatic(file: Delimited) -> bool:
    """Tell whether a file is as NfS's labelling tool writes it: nine whole numbers and a label a row."""
    fields = file.first.fields
    has_label = any(map(str.isalpha, "".join(fields[9:10])))
    return has_label and all(re.fullmatch(r"-?\d+", field) for field in fields[:9])


def _read_nfs(file: Delimited) -> Floats:
    """Read plain boxes, or VATIC's rows of an id, two corners, the frame, three flags and a label."""
    if not holds_vatic(file):
        return read_boxes(file)
    table = Delimited(file.path, VATIC_LABEL.sub(b"", file.data)).table()  # Bare numbers are read far faster.
    if table.shape[1] != 9 or (table[:, 0] != table[0, 0]).any():
        raise InputError(f"{file.path}: each row must have nine numbers and a label, all for one object")
    return np.hstack([table[:, 1:3], table[:, 3:5] - table[:, 1:3]])


def find_trackingnet(contents: Contents) -> list[Target]:
    """TrackingNet has CHUNK/anno/NAME.txt and CHUNK/frames/NAME/. Test videos have one box."""
    folder, anno, frames = contents.path, contents.path / "anno", contents.path / "frames"
    if "anno" not in contents.folders or not (chunk_set(folder.name) or "frames" in contents.folders):
        return []
    annotated = {file.removesuffix(".txt") for file in Contents(anno).files if file.endswith(".txt")}
    names = sorted(annotated.union(clip.name for clip in subfolders(frames)))
    data_set = chunk_set(folder.name.upper())
    is_named = data_set or "trackingnet" in (named_set(folder), named_set(folder.parent))
    if not is_named and not all(map(YOUTUBE_CLIP.fullmatch, names)):
        return []  # Users arrange their own clips in this way too.
    home, data_set = (folder.parent, data_set) if data_set else (folder, "trackingnet")
    return [Target(name, Delimited(anno / f"{name}.txt"), frames / name, home, data_set) for name in names]


def chunk_set(folder_name: str) -> str:
    """Return the data set of TrackingNet's folder TEST or TRAIN_N, and "" for any other name."""
    if re.fullmatch(r"TRAIN_\d+", folder_name):
        return "trackingnet-train"
    return "trackingnet" if folder_name == "TEST" else ""


LAYOUTS = (find_otb, find_miltrack, find_by_marks, find_uav123, find_nfs, find_trackingnet)
