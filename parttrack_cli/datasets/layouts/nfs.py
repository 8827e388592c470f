"""NfS: NAME/RATE/NAME/ beside NAME/RATE/NAME.txt. pytracking's copy has anno/nfs_NAME.txt."""

import re
import sys

import numpy as np

from parttrack_cli.datasets.boxes.delimited import Delimited
from parttrack_cli.datasets.boxes.reader import read_boxes
from parttrack_cli.datasets.layouts.contents import Contents, has_frames
from parttrack_cli.datasets.layouts.target import Fields, Target
from parttrack_cli.datasets.sequence import Annotation
from parttrack_cli.datasets.suites import known_target
from parttrack_cli.errors import InputError
from parttrack_cli.geometry import Floats
from parttrack_cli.media.image_folder import numbered_images

RATES = {"30": "nfs", "240": "nfs240"}
PREFIX = "nfs_"
LABEL = re.compile(rb"[ \t,;][\"']*+\d*+[A-Za-z\x80-\xff][^\r\n]*")  # from its first word to the line's end


def find(contents: Contents) -> list[Target]:
    places = [contents.path / rate for rate in RATES if rate in contents.folders] or [contents.path]
    return [
        Nfs(path.stem, Delimited(path), place / path.stem, place.parent.parent, RATES[place.name])
        for place in places
        if place.name in RATES and (path := place / f"{place.parent.name}.txt").is_file()
    ]


def holds_vatic(file: Delimited) -> bool:
    """Tell whether a file is as the VATIC labelling tool writes it: nine whole numbers and a label a row."""
    fields = file.first.fields
    has_label = any(map(str.isalpha, "".join(fields[9:10])))
    return has_label and all(re.fullmatch(r"-?\d+", field) for field in fields[:9])


class Nfs(Target):
    """The file for 30 frames a second may hold the rows for 240, and be one row off its images."""

    def read(self) -> Fields:
        truth = _read(self.file)
        frames = self._count_frames(truth)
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

    def _count_frames(self, truth: Floats) -> int:
        """Without images, the benchmark's table tells, or else the file for 240 does."""
        if has_frames(self.media):
            return len(numbered_images(self.media))
        known, rows, thinned = known_target(self.data_set, self.name), len(truth), len(truth[::8])
        if known and min(abs(known.rows - rows), abs(known.rows - thinned)) <= 1:
            return known.rows
        faster = Delimited(self.file.path.parent.parent / "240" / self.file.path.name)
        is_copy = self.data_set == "nfs" and faster.path.is_file() and len(_read(faster)) == rows
        return thinned if is_copy else rows


def _read(file: Delimited) -> Floats:
    """VATIC's rows are an id, two corners, the frame and three flags."""
    if not holds_vatic(file):
        return read_boxes(file)
    table = Delimited(file.path, LABEL.sub(b"", file.data)).table()  # plain numbers are far quicker to read
    if table.shape[1] != 9 or (table[:, 0] != table[0, 0]).any():
        raise InputError(f"{file.path}: each row must have nine numbers and a label, all for one object")
    return np.hstack([table[:, 1:3], table[:, 3:5] - table[:, 1:3]])
