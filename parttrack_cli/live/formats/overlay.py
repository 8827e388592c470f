"""The overlay: a video with each frame's number, and each object's box, mask, name, confidence and trail."""

from collections import deque
from contextlib import ExitStack, closing
from pathlib import Path

from parttrack_cli.geometry import Frame
from parttrack_cli.live.formats.base import Writer
from parttrack_cli.live.keys import Name, TrackedObject
from parttrack_cli.live.tracked import TrackedBox, TrackedFrame
from parttrack_cli.masks import decode_mask
from parttrack_cli.media import overlay
from parttrack_cli.media.frames import Seconds
from parttrack_cli.media.threads import behind


class Overlay(Writer):
    has_images = True

    def begin(self) -> None:
        from parttrack_cli.media.encoder import Encoder  # FFmpeg is slow to load

        encoder = Encoder(Path(self.file.name), self.clip.source.fps, self.clip.source.pixel_aspect)
        self._stack = ExitStack()
        self._encode = self._stack.enter_context(behind(self._stack.enter_context(closing(encoder)).write))
        self._began: float | None = None
        self._trails: dict[Name, deque[tuple[float, float]]] = {}

    def write(self, step: TrackedFrame) -> None:
        self._began = step.time if self._began is None else self._began
        self._encode(self._paint(step), step.time - self._began)

    def finish(self) -> None:
        self._stack.close()

    def _paint(self, step: TrackedFrame) -> Frame:
        assert step.pixels is not None
        picture = overlay.canvas(step.pixels)
        # A trail outlasts lost frames, and ends only with its object.
        self._trails = {name: self._trails.get(name, deque(maxlen=self.clip.trail)) for name in step.boxes}
        labels = []
        for tracked, seen in self.rows(step, lost_too=True):
            colour = overlay.COLOURS[(self.numbers[tracked.name] - 1) % len(overlay.COLOURS)]
            trail, (x, y, w, h) = self._trails[tracked.name], seen.box
            if not seen.lost:
                trail.append((x + w / 2, y + h / 2))
            if trail:
                overlay.trail(picture, trail, seen.box, colour)
            mask = decode_mask(seen.mask, picture.shape) if seen.mask else None
            overlay.draw(picture, seen.box, colour, parts=seen.parts, label=None, lost=seen.lost, mask=mask)
            labels.append((_label(tracked, seen), seen.box, colour))
        overlay.write_labels(picture, labels, caption=f"frame {step.number}  {Seconds(step.time)}")
        return picture


def _label(tracked: TrackedObject, seen: TrackedBox) -> str:
    name = tracked.name if isinstance(tracked.name, str) else f"{tracked.label} #{tracked.name}".strip()
    if seen.is_key or seen.lost:
        return f"{name} {'key' if seen.is_key else 'lost'}"
    return name if seen.confidence is None else f"{name} {seen.confidence:.2f}"
