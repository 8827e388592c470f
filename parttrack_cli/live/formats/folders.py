"""Formats that are folders: training sets for YOLO and COCO, and masks. Each is written as a zip."""

import json
import zipfile
from abc import abstractmethod
from pathlib import PurePath
from typing import Any

import cv2

from parttrack_cli.errors import InputError
from parttrack_cli.files import safe_name
from parttrack_cli.geometry import Box
from parttrack_cli.live.formats.base import Writer
from parttrack_cli.live.keys import TrackedObject
from parttrack_cli.live.tracked import TrackedFrame
from parttrack_cli.masks import decode_mask, indexed_png

Labelled = list[tuple[TrackedObject, Box]]


class Folder(Writer):
    def begin(self) -> None:
        self.archive = zipfile.ZipFile(self.file, "w")

    def finish(self) -> None:
        self.archive.close()


class TrainingSet(Folder):
    """Takes the frames in which an object is seen, with the boxes cut to the picture."""

    has_images = True

    def needs_pixels(self, step: TrackedFrame) -> bool:
        return step.number % self.clip.every == 0

    def write(self, step: TrackedFrame) -> None:
        if self.needs_pixels(step) and (boxes := self._visible(step)):
            assert step.pixels is not None
            # With the clip's name in them, the images of several clips can be put together.
            stem = f"{safe_name(PurePath(self.clip.title).stem)}_{step.number:06}"
            self.archive.writestr(f"images/{stem}.jpg", cv2.imencode(".jpg", step.pixels)[1].tobytes())
            self.annotate(stem, step, boxes)

    @abstractmethod
    def annotate(self, stem: str, step: TrackedFrame, boxes: Labelled) -> None: ...

    def _visible(self, step: TrackedFrame) -> Labelled:
        boxes = []
        for tracked, seen in self.rows(step):
            (x, y, w, h), (width, height) = seen.box, step.size
            left, top, right, bottom = max(x, 0), max(y, 0), min(x + w, width), min(y + h, height)
            if right - left >= 1 and bottom - top >= 1:
                boxes.append((tracked, Box(left, top, round(right - left, 3), round(bottom - top, 3))))
        return boxes


class Yolo(TrainingSet):
    """A label is a class from 0, and the box's centre and size as shares of the picture's."""

    suffix, members = ".yolo", ("data.yaml", "images/*", "labels/*")

    def begin(self) -> None:
        super().begin()
        names = json.dumps(list(self.classes), ensure_ascii=False)  # which is YAML too
        self.archive.writestr(
            "data.yaml", f"train: images\nval: images\nnc: {len(self.classes)}\nnames: {names}\n"
        )

    def annotate(self, stem: str, step: TrackedFrame, boxes: Labelled) -> None:
        width, height = step.size
        lines = []
        for tracked, (x, y, w, h) in boxes:
            shares = (x + w / 2) / width, (y + h / 2) / height, w / width, h / height
            lines.append(f"{self.classes[tracked.category]} {' '.join(f'{share:.6f}' for share in shares)}\n")
        self.archive.writestr(f"labels/{stem}.txt", "".join(lines))


class Coco(TrainingSet):
    """All ids count from 1. An annotation's `track_id` is its object's number."""

    suffix, members = ".coco", ("annotations.json", "images/*")

    def begin(self) -> None:
        super().begin()
        self._images: list[dict[str, Any]] = []
        self._annotations: list[dict[str, Any]] = []

    def annotate(self, stem: str, step: TrackedFrame, boxes: Labelled) -> None:
        image, (width, height) = step.number + 1, step.size
        self._images.append({"id": image, "file_name": f"{stem}.jpg", "width": width, "height": height})
        for tracked, box in boxes:
            self._annotations.append(
                {
                    "id": len(self._annotations) + 1,
                    "image_id": image,
                    "category_id": self.classes[tracked.category] + 1,
                    "track_id": self.numbers[tracked.name],
                    "bbox": box,
                    "area": round(box.w * box.h, 3),
                    "iscrowd": 0,
                }
            )

    def finish(self) -> None:
        content = {
            "info": {"description": self.clip.title},
            "categories": [{"id": index + 1, "name": name} for name, index in self.classes.items()],
            "images": self._images,
            "annotations": self._annotations,
        }
        self.archive.writestr("annotations.json", json.dumps(content))
        super().finish()


class Masks(Folder):
    """An indexed PNG for each frame, as in DAVIS. A pixel's index is its object's number, or 0."""

    suffix, members = "", ("*.png",)

    def begin(self) -> None:
        if (highest := max(self.numbers.values())) > 255:
            raise InputError(
                f"--masks: an indexed PNG holds objects numbered up to 255, and here is {highest}"
            )
        super().begin()

    def write(self, step: TrackedFrame) -> None:
        shape = step.size[::-1]
        masks = {
            self.numbers[tracked.name]: decode_mask(seen.mask or "", shape)
            for tracked, seen in self.rows(step)
        }
        self.archive.writestr(f"{step.number:05}.png", indexed_png(masks, shape))
