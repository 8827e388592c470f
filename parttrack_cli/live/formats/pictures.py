"""Formats with pictures: training sets for YOLO and COCO, masks, and the overlay video."""

import json
import zipfile
from collections import deque
from pathlib import Path
from typing import Any

import cv2

from parttrack_cli.errors import InputError
from parttrack_cli.files import safe_name
from parttrack_cli.geometry import Box
from parttrack_cli.live.outputs import Writer
from parttrack_cli.live.tracked import Name, TrackedBox, TrackedFrame, TrackedObject
from parttrack_cli.masks import decode_mask, indexed_png
from parttrack_cli.media import overlay
from parttrack_cli.media.frames import Seconds
from parttrack_cli.media.threads import behind
from parttrack_cli.trackers.base import bgr_copy

Labelled = list[tuple[TrackedObject, Box]]


class TrainingSet(Writer):
    """Takes the frames in which an object is seen, with the boxes cut to the picture."""

    has_images = True

    def begin(self) -> None:
        self.archive = self.enter_context(zipfile.ZipFile(self.file, "w"))

    def write(self, frame: TrackedFrame) -> None:
        boxes, (width, height) = [], frame.size
        for tracked, seen in self.rows(frame):
            x, y, w, h = seen.box
            left, top, right, bottom = max(x, 0), max(y, 0), min(x + w, width), min(y + h, height)
            if right - left >= 1 and bottom - top >= 1:
                boxes.append((tracked, Box(left, top, round(right - left, 3), round(bottom - top, 3))))
        if boxes and frame.number % self.destination.every == 0:
            assert frame.pixels is not None
            # With the clip's name in them, the images of several clips can be put together.
            stem = f"{safe_name(Path(self.title).stem)}_{frame.number:06}"
            self.archive.writestr(f"images/{stem}.jpg", cv2.imencode(".jpg", frame.pixels)[1].tobytes())
            self.annotate(stem, frame, boxes)

    def annotate(self, stem: str, frame: TrackedFrame, boxes: Labelled) -> None:
        raise NotImplementedError


class Yolo(TrainingSet):
    """A label is a class from 0, and the box's centre and size as shares of the picture's."""

    suffix, members = ".yolo", ("data.yaml", "images/*", "labels/*")

    def begin(self) -> None:
        super().begin()
        names = json.dumps(list(self.classes), ensure_ascii=False)  # JSON is YAML too.
        settings = f"train: images\nval: images\nnc: {len(self.classes)}\nnames: {names}\n"
        self.archive.writestr("data.yaml", settings)

    def annotate(self, stem: str, frame: TrackedFrame, boxes: Labelled) -> None:
        lines, (width, height) = [], frame.size
        for tracked, (x, y, w, h) in boxes:
            shares = (x + w / 2) / width, (y + h / 2) / height, w / width, h / height
            lines.append(f"{self.classes[tracked.category]} {' '.join(f'{share:.6f}' for share in shares)}\n")
        self.archive.writestr(f"labels/{stem}.txt", "".join(lines))


class Coco(TrainingSet):
    """All ids count from 1. An annotation's `track_id` is its object's number."""

    suffix, members = ".coco", ("annotations.json", "images/*")

    def begin(self) -> None:
        super().begin()
        self._content: dict[str, Any] = {
            "info": {"description": self.title},
            "categories": [{"id": index + 1, "name": name} for name, index in self.classes.items()],
            "images": [],
            "annotations": [],
        }
        self.callback(self._finish)

    def annotate(self, stem: str, frame: TrackedFrame, boxes: Labelled) -> None:
        images, annotations = self._content["images"], self._content["annotations"]
        width, height = frame.size
        images.append({"id": frame.number + 1, "file_name": f"{stem}.jpg", "width": width, "height": height})
        for tracked, box in boxes:
            annotation = {
                "id": len(annotations) + 1,
                "image_id": frame.number + 1,
                "category_id": self.classes[tracked.category] + 1,
                "track_id": self.numbers[tracked.name],
                "bbox": box,
                "area": round(box.w * box.h, 3),
                "iscrowd": 0,
            }
            annotations.append(annotation)

    def _finish(self) -> None:
        self.archive.writestr("annotations.json", json.dumps(self._content))


class Masks(Writer):
    """An indexed PNG for each frame, as in DAVIS. A pixel's index is its object's number, or 0."""

    suffix, members = "", ("*.png",)

    def begin(self) -> None:
        if (highest := max(self.numbers.values())) > 255:
            raise InputError(f"--masks: an indexed PNG holds objects numbered up to 255, not {highest}")
        self.archive = self.enter_context(zipfile.ZipFile(self.file, "w"))

    def write(self, frame: TrackedFrame) -> None:
        masks, shape = {}, frame.size[::-1]
        for tracked, seen in self.rows(frame):
            masks[self.numbers[tracked.name]] = decode_mask(seen.mask or "", shape)
        self.archive.writestr(f"{frame.number:05}.png", indexed_png(masks, shape))


class Overlay(Writer):
    """A video with each frame's number, and each object's box, mask, name, confidence and trail."""

    has_images = True

    def begin(self) -> None:
        from parttrack_cli.media.encoder import Encoder  # FFmpeg is slow to load.

        encoder = Encoder(Path(self.file.name), self.source.fps, self.source.pixel_aspect)
        self.callback(encoder.close)
        self._encode = self.enter_context(behind(encoder.write))
        self._began: float | None = None
        self._trails: dict[Name, deque[tuple[float, float]]] = {}

    def write(self, frame: TrackedFrame) -> None:
        assert frame.pixels is not None
        picture, labels = bgr_copy(frame.pixels), []
        # A trail outlasts lost frames, and ends only with its object.
        self._trails = {name: trail for name, trail in self._trails.items() if name in frame.boxes}
        for tracked, seen in self.rows(frame, lost_too=True):
            colour = overlay.COLOURS[(self.numbers[tracked.name] - 1) % len(overlay.COLOURS)]
            trail = self._trails.setdefault(tracked.name, deque(maxlen=self.destination.trail))
            if not seen.lost:
                trail.append((seen.box.x + seen.box.w / 2, seen.box.y + seen.box.h / 2))
            if trail:
                overlay.trail(picture, trail, seen.box, colour)
            mask = decode_mask(seen.mask, picture.shape) if seen.mask else None
            overlay.draw(picture, seen.box, colour, parts=seen.parts, lost=seen.lost, mask=mask)
            labels.append((_caption(tracked, seen), seen.box, colour))
        overlay.write_labels(picture, labels, caption=f"frame {frame.number}  {Seconds(frame.time)}")
        self._began = frame.time if self._began is None else self._began
        self._encode(picture, frame.time - self._began)


def _caption(tracked: TrackedObject, seen: TrackedBox) -> str:
    name = tracked.name if isinstance(tracked.name, str) else f"{tracked.label} #{tracked.name}".strip()
    if seen.is_key or seen.lost:
        return f"{name} {'key' if seen.is_key else 'lost'}"
    return name if seen.confidence is None else f"{name} {seen.confidence:.2f}"
