"""The overlay video of one stored run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from parttrack_cli.datasets.sequence import Sequence
from parttrack_cli.evaluation.records import Run
from parttrack_cli.media import overlay

FPS = 25  # image folders state no rate


@contextmanager
def writer(path: Path, sequence: Sequence) -> Iterator[Callable[[Run], None]]:
    """Opened before tracking, so that a bad `path` costs no time."""

    def replay(run: Run) -> None:
        tracked = run.passes[0]
        for row, frame in enumerate(sequence.read()):
            picture = overlay.canvas(frame)
            parts = () if tracked.parts is None else sequence.to_tracker(tracked.parts[row])
            lost = tracked.lost is not None and bool(tracked.lost[row])
            overlay.draw(
                picture, sequence.to_tracker(tracked.boxes[row]), overlay.COLOURS[3], parts=parts, lost=lost
            )
            write(picture)

    with overlay.video_writer(path, FPS) as write:
        yield replay
