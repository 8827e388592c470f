"""VOT: groundtruth.txt with boxes, polygons or masks, and frames in color/ or beside it."""

import re
from pathlib import Path
from typing import Self

import numpy as np

from parttrack_cli.datasets.boxes.reader import read_limited, read_table, read_text
from parttrack_cli.datasets.boxes.regions import holds_regions, read_regions
from parttrack_cli.datasets.layouts.contents import Contents, named_set
from parttrack_cli.datasets.layouts.target import Target
from parttrack_cli.datasets.sequence import Annotation
from parttrack_cli.datasets.suites import data_sets, set_called
from parttrack_cli.errors import InputError
from parttrack_cli.geometry import Floats
from parttrack_cli.media.image_folder import first_image_size

YEARS = ("vot2016", "vot2018", "vot2019")  # each has its own window for the expected average overlap


class Vot(Target):
    @classmethod
    def find(cls, contents: Contents) -> list[Self]:
        folder = contents.path
        boxes = contents.file("groundtruth.txt")
        typical = ("sequence", "anchor.value")
        marked = any(file in typical or file.endswith((".tag", ".label")) for file in contents.files)
        listed = boxes and (folder.parent / "list.txt").is_file()
        if boxes and (marked or listed or "color" in contents.folders or holds_regions(boxes)):
            year = "vot" if "anchor.value" in contents.files else _year(folder.parent)
            return [cls(folder.name, boxes, contents.media(), folder.parent, data_set=year)]
        return []

    def annotation(self, set_name: str) -> Annotation:
        regions = read_regions(self.boxes)
        anchors = self._anchors(len(regions.truth))
        return self._annotation(set_name, **regions._asdict(), anchors=anchors, frame_size=self._frame_size())

    def _anchors(self, rows: int) -> Floats | None:
        """The toolkit takes frames past the end of the file to be no anchors."""
        file = self.boxes.with_name("anchor.value")
        if not file.is_file():
            return None
        values = read_table(file, read_limited(file))
        if values.shape[1] != 1 or len(values) > rows or np.isnan(values).any():
            raise InputError(f"{file}: must have one number a line, for no more than the {rows} frames")
        return np.pad(values[:, 0], (0, rows - len(values)))

    def _frame_size(self) -> tuple[int, int] | None:
        file = self.boxes.with_name("sequence")
        text = read_text(file) if file.is_file() else ""
        stated = dict(re.findall(r"^(width|height)\s*[=:]\s*(\d{1,5})", text, re.MULTILINE))
        return (
            (int(stated["width"]), int(stated["height"]))
            if len(stated) == 2
            else first_image_size(self.media)
        )


def _year(home: Path) -> str:
    """By the sequences that only one year has, or else by the folder's name: vot2019, or vot/2019."""
    marked = [key for key in YEARS if any((home / name).is_dir() for name in data_sets()[key].marks.split())]
    named = [key for key in (named_set(home), set_called(home.parent.name + home.name)) if key in YEARS]
    return marked[0] if len(marked) == 1 else named[0] if named else "vot"
