"""The overlay video of one stored run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from parttrack_cli.datasets.sequence import Sequence
from parttrack_cli.evaluation.store.records import Run
from parttrack_cli.geometry import Box
from parttrack_cli.masks import decode_mask, resized
from parttrack_cli.media import overlay

FPS = 25  # Image folders state no rate.


def timing(sequence: Sequence, fps: float) -> tuple[float, float]:
    """Return the frame rate and the pixels' width over their height: a video's own, or else `fps` and 1."""
    video = getattr(sequence.frames, "video", None)
    return (video.fps, video.pixel_aspect) if video is not None else (fps, 1.0)


@contextmanager
def writer(path: Path, sequence: Sequence) -> Iterator[Callable[[Run], None]]:
    """Yield a function that draws a run. Enter this before tracking, so that a bad `path` costs no time."""

    def replay(run: Run) -> None:
        tracked = run.passes[0]
        for row, frame in enumerate(sequence.read()):
            picture, box = overlay.canvas(frame), sequence.to_tracker(tracked.boxes[row])
            parts = () if tracked.parts is None else sequence.to_tracker(tracked.parts[row])
            lost = tracked.lost is not None and bool(tracked.lost[row])
            shape = tuple(round(side / sequence.scale) for side in frame.shape)  # At the annotation's size.
            mask = resized(decode_mask(tracked.masks[row], shape), frame.shape) if tracked.masks else None
            overlay.draw(picture, box, overlay.COLOURS[3], parts=parts, lost=lost, mask=mask)
            overlay.write_labels(picture, [("lost", Box(*box), overlay.COLOURS[3])] if lost else [])
            write(picture)

    with overlay.video_writer(path, *timing(sequence, FPS)) as write:
        yield replay
