"""What all layouts share: a target found on disk, and the pairing of its rows with its frames."""

import os
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, ClassVar

from parttrack_cli.data_root import MissingSequence
from parttrack_cli.datasets.annotated_video import AnnotatedVideo, mismatch
from parttrack_cli.datasets.boxes.delimited import Delimited
from parttrack_cli.datasets.boxes.reader import read_boxes, read_flags
from parttrack_cli.datasets.sequence import Annotation, Frames
from parttrack_cli.datasets.suites import KnownTarget, damaged_frames, data_sets, known_target, printable
from parttrack_cli.errors import InputError
from parttrack_cli.geometry import has_area
from parttrack_cli.media.image_file import decode
from parttrack_cli.media.image_folder import ImageFrames, numbered_images
from parttrack_cli.media.source import open_file

Fields = dict[str, Any]  # of an Annotation


@dataclass
class Target:
    """One annotated object, found but not yet read. A layout with more than a box file has a subclass."""

    name: str
    file: Delimited  # its annotation
    media: Path  # a folder of images, or a video
    home: Path  # the folder of the set that it belongs to
    data_set: str = ""  # a key of sets.toml, where finding it showed that
    _: KW_ONLY
    part: str = ""  # which of the file's objects it is, if there are several
    fault: str = ""  # what finding it showed to be wrong, which is raised when it is read
    listed_in: Path | None = None  # a file that may name all the sequences which belong beside it
    in_split: bool = True  # false for a clip that a benchmark's folder holds only for training
    whole: bool = False  # keep the first rows, where the benchmark skips some

    may_withhold: ClassVar[bool] = False  # whether a file with only the first box is legal

    def __post_init__(self) -> None:
        self.name = printable(self.name)

    @property
    def is_annotated(self) -> bool:
        """Whether its annotation is there."""
        return self.file.path.is_file()

    @property
    def address(self) -> Path:
        """A path that means this target and no other."""
        return Path(f"{self.file.path}#{self.part}") if self.part else self.file.path

    def lies_at(self, path: Path) -> bool:
        """Tell whether a path is its address, its annotation or its frames, or a folder around those."""
        return path == self.address or self.file.path.is_relative_to(path) or self.media.is_relative_to(path)

    def read(self) -> Fields:
        """Read what the layout's own files say: the truth, and perhaps more."""
        return {"truth": read_boxes(self.file)}

    def recognise(self, set_name: str, rows: int) -> str:
        """Return its public set, which some layouts can tell only by the folder's name or by the length."""
        return self.data_set

    def images(self, annotation: Annotation) -> list[str]:
        """Return the names of the images that the annotation covers, in order."""
        images, rows = numbered_images(self.media), len(annotation.truth)
        known = known_target(annotation.data_set, self.name)
        first = known.first_image(rows) if known else None
        if first is None or len(images) == rows:  # the user's own, or a copy cut to the annotated frames
            return list(images.values())
        return self.span(images, first, first + rows - 1)

    def annotation(self, set_name: str) -> Annotation:
        """Read its truth, and add the rules and the quirks of the public set that it is recognised as."""
        if self.fault:
            raise InputError(self.fault)
        fields: Fields = {"origin": 0, "rules": "plain"} | self.read()
        if key := self.recognise(set_name, len(fields["truth"])):
            data_set = data_sets()[key]
            fields |= {"origin": data_set.origin, "rules": data_set.rules or key}
            if known := known_target(key, self.name):
                fields |= self._from_table(known, fields)
            fields |= self._attributes(data_set.flags.split())
        return Annotation(set_name, self.name, data_set=key, **fields)

    def frames(self, annotation: Annotation) -> Frames:
        """Find one frame for each row, or all of them where only the first row is public."""
        truth, boxes = annotation.truth, self.file.path
        if not os.path.lexists(self.media):  # as after a partial download, which has every annotation
            raise MissingSequence(f"{self.name} has no frames: {self.media} is missing")
        if not has_area(truth[0]):
            raise InputError(f"{boxes}: the first box has no area, so no tracker can start")
        if not (truth > 1).any() and (truth[0, 2:] < 1).any():
            raise InputError(f"{boxes}: no value is above 1; give boxes in pixels, not as fractions")
        if self.media.is_file():
            skipped = 0 if annotation.lead_in is None else len(annotation.lead_in)
            return AnnotatedVideo(open_file(self.media), len(truth), (boxes, self.media), skipped)
        self._check_known_damage()
        names = self.images(annotation)
        if len(names) != len(truth) and not (len(truth) == 1 and self.may_withhold):
            raise mismatch(boxes, self.media, len(truth), len(names))
        return ImageFrames(f"{self.media}{os.sep}{name}" for name in names)

    def span(self, images: dict[int, str], first: int, last: int) -> list[str]:
        """Return the images numbered from `first` to `last`, inclusive."""
        for number in range(first, last + 1):
            if number not in images:
                raise InputError(
                    f"{self.media}: frame {number} is missing; {self.file.path.name} covers "
                    f"{last - first + 1} frames, {first} to {last}, and the folder has {len(images)}"
                )
        return [images[number] for number in range(first, last + 1)]

    def toolkit_file(self, kind: str) -> Path | None:
        """Find its file in att/ or absent/, which lie beside the box files, beside gt_rect/, or in annos/."""
        own, stem = self.file.path.parent, self.file.path.stem
        name = own.name if stem.lower() == "groundtruth" else stem
        for folder in (own.parent if own.name == "gt_rect" else own, self.home / "annos"):
            if (folder / kind).is_dir():
                tnl2k = folder / kind / f"{name}_attribute.txt"
                return tnl2k if tnl2k.is_file() else folder / kind / f"{name}.txt"
        return None

    def _check_known_damage(self) -> None:
        """Try the frame that is damaged in the published data, so that a long run does not fail on it."""
        if damage := damaged_frames().get(self.name):
            try:
                for path in self.media.glob(f"*0{damage.number}.*"):
                    decode(path)
            except InputError as error:
                advice = f"it was published damaged, so replace it with {damage.replacement}"
                raise InputError(f"{error}; {advice}") from None

    def _attributes(self, names: list[str]) -> Fields:
        """Read its file in att/, which comes before the table. Two of TC128's hold a lone 0 for none."""
        path = self.toolkit_file("att") if names else None
        if not path or not path.is_file():
            return {}
        flags = read_flags(path, 1 if Delimited(path).text.strip() == "0" else len(names))
        return {"attributes": tuple(name for name, flag in zip(names, flags, strict=False) if flag)}

    def _from_table(self, known: KnownTarget, own: Fields) -> Fields:
        skip = known.skip if len(own["truth"]) == known.rows and not self.whole else 0
        lead_in, truth = own["truth"][:skip], own["truth"][skip:]
        fields = {"truth": truth, "attributes": tuple(known.attributes.split())}
        if first := known.first_image(len(truth)):
            omit = [(max(start - first, 0), min(end - first, len(truth) - 1)) for start, end in known.omit]
            fields["omit"] = tuple((start, end) for start, end in omit if start <= end)
            fields["frame_size"] = known.frame_size or None
        return fields | ({"lead_in": lead_in} if skip else {})
