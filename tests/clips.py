"""Small generated sequences, runs and plug-in trackers for the tests of evaluation and commands."""

import os
import signal
import subprocess
import sys
import time

import cv2
import numpy as np

from parttrack_cli.datasets.sequence import Annotation
from parttrack_cli.evaluation.store.records import FORMAT, Pass, Run, SequenceRecord, Setup

PARTTRACK = [sys.executable, "-m", "parttrack_cli"]

PLUGINS = """
import ctypes, os, random, time
from pathlib import Path

class Still:
    def __init__(self, pause=0.0):
        self.pause = pause
    def init(self, frame, box):
        self.box = tuple(box)
    def update(self, frame):
        time.sleep(self.pause)
        return self.box

class Jitter(Still):
    is_deterministic = deterministic = False
    def update(self, frame):
        return (self.box[0] + random.random(), *self.box[1:])

class Chatty(Still):
    def update(self, frame):
        print("hello")
        os.write(1, b"noise")
        return self.box

class Raises(Still):
    def update(self, frame):
        raise KeyError("no such layer")

class Segfaults(Still):
    def update(self, frame):
        ctypes.string_at(0)

class Exits(Still):
    def update(self, frame):
        print("out of licences", flush=True)
        os._exit(3)

class Hangs(Still):
    def update(self, frame):
        Path("hanging.pid").write_text(str(os.getpid()))
        time.sleep(600)
"""


def scene(count, step=2, seed=0, size=(120, 160)):
    """Frames of a textured square that moves to the right, and its boxes."""
    rng = np.random.default_rng(seed)
    ground = cv2.GaussianBlur(rng.integers(0, 160, size, np.uint8), (0, 0), 2)
    target = np.kron(rng.integers(0, 256, (6, 6), np.uint8), np.ones((8, 8), np.uint8))
    frames, boxes = [], []
    for index in range(count):
        x, y = 10 + step * index, 30
        frames.append(ground.copy())
        frames[-1][y : y + 48, x : x + 48] = target
        boxes.append((x, y, 48, 48))
    return frames, np.array(boxes, float)


def write_clip(folder, count=12, step=2, seed=0, size=(120, 160)):
    """A user's own sequence: images and a box file."""
    folder.mkdir(parents=True)
    frames, boxes = scene(count, step, seed, size)
    for number, frame in enumerate(frames, 1):
        cv2.imwrite(str(folder / f"{number}.png"), frame)
    np.savetxt(folder / "boxes.txt", boxes, "%g", ",")
    return boxes


def make_run(boxes, truth, rules="otb", name="clip", label="tracker", protocol="ope", **annotated):
    annotation = Annotation("set", name, np.array(truth, float), 1, rules, **annotated)
    passes = boxes if isinstance(boxes[0], Pass) else [Pass(0, np.array(boxes, float))]
    return Run(
        format=FORMAT,
        package_version="0",
        created=time.time(),
        setup=Setup(label, label, version="0"),
        source=SequenceRecord(f"set/{name}", annotation),
        protocol=protocol,
        variant="exact",
        passes=passes,
    )


def launch(*args, **variables):
    command, pipe = [*PARTTRACK, *map(str, args)], subprocess.PIPE
    # A shell's background job ignores Ctrl-C, and so would its children, unless it has a handler.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    return subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True, env=os.environ | variables)


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def box_files(out):
    return {str(path.relative_to(out)): path.read_text() for path in out.glob("runs/**/[!.]*.txt")}
