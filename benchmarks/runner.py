"""What the runner costs beside the tracking: `python benchmarks/runner.py`, on a quiet machine.

It needs miltrack/david in the data root. `--all` adds `eval --all` against cv-csrt, which takes minutes.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

SLOW_TO_LOAD = """
import time

class Slow:
    def __init__(self):
        print(file=open("loads", "a"))
        time.sleep(3)
    def init(self, frame, box):
        self.box = box
    def update(self, frame):
        return self.box
"""


def parttrack(line: str) -> tuple[float, str]:
    """The seconds of a whole process, and what it printed."""
    began = time.perf_counter()
    command = [sys.executable, "-m", "parttrack_cli", *line.split()]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return time.perf_counter() - began, output


def one_run() -> None:
    whole = statistics.median(parttrack("run --seq david")[0] for _ in range(7))
    bench = json.loads(parttrack("bench --seq david --against parttrack --json")[1])
    tracking = bench["updates"] / bench["trackers"]["parttrack"]["fps"]
    print(f"run --seq david: {whole:.2f} s, {whole / tracking:.1f} times the {tracking:.2f} s of its updates")


def write_suite(name: str, count: int) -> None:
    frame = np.random.default_rng(0).integers(0, 256, (48, 64), np.uint8)
    for number in range(count):
        folder = Path(name, f"clip{number}")
        folder.mkdir(parents=True)
        for index in range(4):
            cv2.imwrite(str(folder / f"{index}.png"), frame + number % 256)
        (folder / "groundtruth.txt").write_text("10,10,16,16\n" * 4)


def slow_to_load() -> None:
    Path("slow.py").write_text(SLOW_TO_LOAD)
    write_suite("few", 25)
    write_suite("many", 225)
    line = "eval --tracker slow.py:Slow --no-report"
    for call in ("first", "second"):
        Path("loads").write_text("")
        seconds = parttrack(f"{line} --suite few --jobs 2")[0]
        loads = len(Path("loads").read_text())
        print(f"25 sequences on two jobs, {call} call: {loads} loads of 3 s, {seconds:.1f} s in all")
    few, many = (parttrack(f"{line} --suite {name} --jobs 1 --out {name}-out")[0] for name in ("few", "many"))
    print(f"Each further run of a plug-in: {(many - few) / 200 * 1000:.0f} ms")


def whole_paper() -> None:
    whole = parttrack("eval --all --out all")[0]
    peer = parttrack("eval --all --tracker cv-csrt --jobs 1 --no-report --out peer")[0]
    print(f"eval --all: {whole:.0f} s, {whole / peer:.2f} times the {peer:.0f} s of cv-csrt on one core")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        one_run()
        slow_to_load()
        if "--all" in sys.argv:
            whole_paper()
