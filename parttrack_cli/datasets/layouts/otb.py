"""OTB: img/ and groundtruth_rect.txt, or groundtruth_rect.N.txt for each of several targets."""

import re
from pathlib import Path
from typing import Self

from parttrack_cli.datasets.boxes.reader import read_boxes, read_limited
from parttrack_cli.datasets.layouts.base import Contents, Target
from parttrack_cli.datasets.resolve.names import otb_target
from parttrack_cli.datasets.sequence import Annotation

BOX_FILE = re.compile(r"groundtruth_rect(?:\.(\d+))?\.txt", re.IGNORECASE)


class Otb(Target):
    rules = "otb"
    origin = 1

    @classmethod
    def find(cls, contents: Contents) -> list[Self]:
        folder = contents.path
        files = {match[1]: folder / match[0] for match in map(BOX_FILE.fullmatch, contents.files) if match}
        known = otb_target(folder.name)
        if known and (own := files.get(known.name.partition("-")[2])):
            files = {None: own}  # Human4, whose first file is empty; or a copy of Jogging named Jogging-1
        named = {
            folder.name if number is None else f"{folder.name}-{number}": files[number] for number in files
        }
        filled = {name: path for name, path in named.items() if len(named) == 1 or read_limited(path).strip()}
        return [
            cls.named(name, path, contents.media(), folder.parent) for name, path in (filled or named).items()
        ]

    @classmethod
    def named(cls, name: str, boxes: Path, media: Path, home: Path) -> Self:
        known = otb_target(name)
        return cls(known.name if known else name, boxes, media, home)

    def annotation(self, set_name: str) -> Annotation:
        truth = read_boxes(self.boxes)
        known = otb_target(self.name)
        if not known or not (set_name == "otb" or known.first_image(len(truth))):  # a user's own
            return self._annotation(set_name, truth, rules=self.rules if set_name == "otb" else "paper")
        skip = known.skip if len(truth) == known.rows and not self.whole else 0
        rows = len(truth) - skip
        first = known.first_image(rows)
        omit = [(start - first, end - first) for start, end in known.omit] if first else []
        return self._annotation(
            set_name,
            truth[skip:],
            attributes=tuple(known.attributes.split()),
            lead_in=truth[:skip] if skip else None,
            omit=tuple(
                (max(start, 0), min(end, rows - 1)) for start, end in omit if end >= 0 and start < rows
            ),
        )

    def pick(self, images: dict[int, str], rows: int) -> list[str]:
        known = otb_target(self.name)
        first = known.first_image(rows) if known else None
        if first is None or len(images) == rows:  # the user's own, or a copy cut to the annotated frames
            return list(images.values())
        return self._span(images, first, first + rows - 1)
