"""Judge how `track` merges passes, and what it lists as deserving a look, on a folder of annotated clips.

python benchmarks/keys.py FOLDER [TRACKER]

Each clip's first 501 frames are tracked from the first box alone, and again with true keys on every 100th
frame and the last. Frames without a true box are not scored, and clips with frames beyond their truth are
left out. A leap is a step between two seen boxes that is off the target's own by over half its size.
"""

import sys
from pathlib import Path

import numpy as np

from parttrack_cli import load_sequence
from parttrack_cli.geometry import Box, centres, has_area, overlap
from parttrack_cli.live.doubts import Doubts
from parttrack_cli.live.follow import Follower
from parttrack_cli.live.passes import Trackers
from parttrack_cli.live.tracked import TrackedObject
from parttrack_cli.media.source import open_source
from parttrack_cli.trackers.launcher import Launcher

FRAMES, EVERY = 501, 100


def measure(clip: Path, truth: np.ndarray, key_frames: set[int], trackers: Trackers) -> np.ndarray:
    """Return a row for each frame with a true box: the overlap, whether it is listed, and if it leaps."""
    keys = {frame: Box(*truth[frame]) for frame in key_frames if has_area(truth[frame])}
    follower = Follower(open_source(str(clip)), keyed=[TrackedObject(1, keys)], end=len(truth) - 1)
    frames, doubts = list(follower.follow(trackers)), Doubts()
    for frame in frames:
        doubts.add(frame)
    boxes = np.array([frame.boxes[1].box for frame in frames])
    listed = np.zeros(len(frames), bool)
    for stretch in doubts.stretches():
        listed[stretch.first : stretch.last + 1] = True
    offsets = centres(boxes) - centres(truth)
    offsets[[frame.boxes[1].lost for frame in frames]] = np.nan
    leaps = np.hypot(*np.diff(offsets, axis=0, prepend=np.nan).T) > np.sqrt(truth[:, 2] * truth[:, 3]) / 2
    return np.column_stack([overlap(boxes, truth), listed, leaps])[has_area(truth)]


def show(title: str, results: list[np.ndarray]) -> None:
    auc = np.mean([(rows[:, :1] > np.linspace(0, 1, 21)).mean() for rows in results])
    overlaps, listed, leaps = np.vstack(results).T
    wrong, right = listed[overlaps < 0.3].mean(), listed[overlaps > 0.5].mean()
    print(f"| {title} | {len(results)} | {auc:.3f} | {leaps.sum():.0f} | {wrong:.0%} | {right:.0%} |")


if __name__ == "__main__":
    folder, tracker, *_ = *sys.argv[1:], "plus"
    trackers, alone, keyed = Trackers(Launcher(tracker, {})), [], []
    for clip in sorted(path for path in Path(folder).iterdir() if path.is_dir()):
        truth = load_sequence(clip).truth
        if len(truth) == len(open_source(str(clip))):
            truth = truth[:FRAMES]
            alone.append(measure(clip, truth, {0}, trackers))
            keyed.append(measure(clip, truth, {*range(0, len(truth), EVERY), len(truth) - 1}, trackers))
    print("| Keys | Clips | Success AUC | Leaps | Listed, overlap below 0.3 | Listed, above 0.5 |")
    show("The first box", alone)
    show(f"Every {EVERY}th frame", keyed)
