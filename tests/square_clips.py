"""Small clips of a moving red square, and ways to make videos of them."""

import shlex
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import pytest

from parttrack_cli.media.encoder import video_writer

PARTTRACK = [sys.executable, "-m", "parttrack_cli"]
BOX = "10,20,24,24"

# A plug-in that finds the square by its colour, so that it shows a swap of channels or a shift of origin.
FINDER = """
import cv2, numpy as np

def find(frame):
    return cv2.boundingRect(np.uint8((frame[..., 2] > 160) & (frame[..., 0] < 100)))

class Finder:
    def init(self, frame, box):
        pass
    def update(self, frame):
        box = find(frame)
        return box[2] > 0, box
"""


def square_box(index):
    return (10 + 2 * index, 20 + 2 * (index // 2), 24, 24)


def square_frames(count=12):
    rng = np.random.default_rng(0)
    scene = cv2.cvtColor(cv2.blur(rng.integers(0, 150, (96, 128), np.uint8), (3, 3)), cv2.COLOR_GRAY2BGR)
    square = np.dstack([np.zeros((24, 24, 2), np.uint8), rng.integers(220, 256, (24, 24), np.uint8)])
    square[8:16, 8:16] = 255
    frames = [scene.copy() for _ in range(count)]
    for index, frame in enumerate(frames):
        x, y, w, h = square_box(index)
        frame[y : y + h, x : x + w] = square
    return frames


def square_folder(folder, count=12, pattern="{}.png"):
    folder = Path(folder)
    folder.mkdir(parents=True)
    for number, frame in enumerate(square_frames(count), 1):
        (folder / pattern.format(number)).write_bytes(cv2.imencode(Path(pattern).suffix, frame)[1].tobytes())
    return folder


def square_video(path, count=12, times=None):
    with video_writer(Path(path), 25) as write:
        for index, frame in enumerate(square_frames(count)):
            write(frame, times[index] if times else None)
    return Path(path)


def ffmpeg(need, arguments):
    """Runs FFmpeg's program, and gives the path of the file that it made."""
    need(shutil.which("ffmpeg"), "ffmpeg")
    words = shlex.split(arguments)
    subprocess.run(["ffmpeg", "-v", "error", "-nostdin", "-y", *words], check=True)
    return Path(words[-1])


@contextmanager
def full_disk(size):
    """Within the block, no file can grow past `size` bytes."""
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def track_all(tracker, frames):
    tracker.init(frames[0], square_box(0))
    return [tracker.update(frame) for frame in frames[1:]]
