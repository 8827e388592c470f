"""MILTrack, PROST and TC128: NAME_gt.txt, and NAME_frames.txt with the first and last frame's number."""

from dataclasses import dataclass
from pathlib import Path

from parttrack_cli.datasets.annotated_video import mismatch
from parttrack_cli.datasets.boxes.reader import read_boxes, read_flags
from parttrack_cli.datasets.layouts.contents import Contents, named_set
from parttrack_cli.datasets.layouts.target import Fields, Target
from parttrack_cli.datasets.sequence import Annotation
from parttrack_cli.datasets.suites import known_target
from parttrack_cli.errors import InputError
from parttrack_cli.media.image_folder import numbered_images


def find(contents: Contents) -> list[Target]:
    for path in (file.path for file in contents.texts if file.path.name.lower().endswith("_frames.txt")):
        if boxes := contents.text(path.name.lower().removesuffix("frames.txt") + "gt.txt"):
            return [MilTrack(path.parent.name, boxes, contents.media, path.parents[1], span_file=path)]
    return []


@dataclass(kw_only=True)
class MilTrack(Target):
    span_file: Path

    may_withhold = True

    def read(self) -> Fields:
        first, last = self._first_and_last()
        truth, count = read_boxes(self.file), last - first + 1
        if 1 < len(truth) < count:
            raise mismatch(self.file.path, self.span_file, len(truth), count)
        # Row 0 belongs to the first frame, and rows past the last are unused: faceocc2 has four.
        return {"truth": truth[:count]}

    def recognise(self, set_name: str, rows: int) -> str:
        """TC128 shares names and even lengths with MILTrack, but has capitals, and frames in img/."""
        for key in (set_name, named_set(self.home)):
            if key in ("miltrack", "prost", "tc128"):
                return key
        known = self.media.name != "imgs" and known_target("tc128", self.name)
        return "tc128" if known and known.name == self.name else "miltrack"

    def images(self, annotation: Annotation) -> list[str]:
        return self.span(numbered_images(self.media), *self._first_and_last())

    def _first_and_last(self) -> tuple[int, int]:
        first, last = map(int, read_flags(self.span_file, 2))
        if last < first:
            raise InputError(f"{self.span_file}: the last frame, {last}, comes before the first, {first}")
        return first, last
