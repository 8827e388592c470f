"""VOT: groundtruth.txt with boxes or rotated boxes, and frames in color/ or beside it."""

import re
from typing import Self

import numpy as np

from parttrack_cli.datasets.boxes.reader import read_boxes, read_limited, split_rows, to_numbers
from parttrack_cli.datasets.layouts.base import Contents, Target, read_text
from parttrack_cli.datasets.sequence import Annotation
from parttrack_cli.errors import InputError
from parttrack_cli.geometry import Floats
from parttrack_cli.media.image_folder import first_image_size

# Whole numbers throughout could as well be four values with decimal commas.
POLYGON = re.compile(r"^(?=.*\.)-?[\d.]+(\s*[,;\s]\s*-?[\d.]+){7}\s*$")
MASK = re.compile(rb"^m-?\d+,", re.MULTILINE)


class Vot(Target):
    rules = "vot"

    @classmethod
    def find(cls, contents: Contents) -> list[Self]:
        folder = contents.path
        boxes = contents.file("groundtruth.txt")
        if boxes and (
            "color" in contents.folders
            or any(file == "sequence" or file.endswith((".tag", ".label")) for file in contents.files)
            or (folder.parent / "list.txt").is_file()
            or POLYGON.match(read_text(boxes)[:200].partition("\n")[0])
        ):
            return [cls(folder.name, boxes, contents.media(), folder.parent)]
        return []

    def annotation(self, set_name: str) -> Annotation:
        data = read_limited(self.boxes)
        if MASK.search(data):
            raise InputError(f"{self.boxes}: holds masks; only VOT's boxes and polygons are read")
        _, rows = split_rows(self.boxes, data)
        if all(len(fields) not in (1, 8) for _, fields in rows):
            return self._annotation(set_name, read_boxes(self.boxes), frame_size=self._frame_size())
        polygons = np.full((len(rows), 8), np.nan)
        for polygon, (line, _), values in zip(polygons, rows, to_numbers(self.boxes, rows), strict=True):
            if len(values) == 4:
                x, y, w, h = values
                polygon[:] = x, y, x + w, y, x + w, y + h, x, y + h
            elif len(values) == 8:
                polygon[:] = values
            elif values != [0]:  # the toolkit's code for a frame without a region
                raise InputError(f"{self.boxes}, line {line}: {len(values)} values; a box has 4, a polygon 8")
        return self._annotation(set_name, upright(polygons), polygons=polygons, frame_size=self._frame_size())

    def _frame_size(self) -> tuple[int, int] | None:
        file = self.boxes.with_name("sequence")
        text = read_text(file) if file.is_file() else ""
        stated = dict(re.findall(r"^(width|height)\s*[=:]\s*(\d{1,5})", text, re.MULTILINE))
        return (
            (int(stated["width"]), int(stated["height"]))
            if len(stated) == 2
            else first_image_size(self.media)
        )


def upright(polygons: Floats) -> Floats:
    """Each polygon's bounding box, shrunk about its centre to the polygon's own area."""
    corners = polygons.reshape(-1, 4, 2)
    with np.errstate(all="ignore"):
        low, high = corners.min(axis=1), corners.max(axis=1)
        one, other = corners[:, 2] - corners[:, 0], corners[:, 3] - corners[:, 1]  # the diagonals
        area = np.abs(one[:, 0] * other[:, 1] - one[:, 1] * other[:, 0]) / 2
        size = (high - low) * np.sqrt(np.where(area > 0, area / (high - low).prod(axis=1), 0))[:, None]
        return np.hstack([(low + high - size) / 2, size])
