"""What a large output folder costs: its space, `report` on it, and a small `eval` into it (Linux).

python benchmarks/store.py SCRATCH_FOLDER [TRACKERS]

It imports generated results of LaSOT's size (280 sequences, 685,000 frames) for 25 trackers, which makes
7,000 runs, or for as many as are given. It takes some minutes and 10 MB of scratch space a tracker.
"""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np

SEQUENCES, FRAMES = 280, 2447
DISTINCT = 5  # trackers; the others repeat their files, which the store does not notice
FORMAT_1_BYTES = 2 * 32 * 4 / 3  # a frame: its box and its true box, as doubles in base64


def cost(*words: object) -> tuple[float, float, float]:
    """Seconds, seconds of CPU, and the peak megabytes of the command's largest process."""
    began = time.perf_counter()
    command = [sys.executable, "-m", "parttrack_cli", *map(str, words)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    return time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def write_boxes(path: Path, boxes: np.ndarray, form: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text((",".join([form] * 4) + "\n") * len(boxes) % tuple(boxes.ravel().tolist()))


def generate(trackers: int) -> None:
    rng = np.random.default_rng(0)
    for number in range(SEQUENCES):
        truth = (20 + abs(200 + rng.normal(0, 3, (FRAMES, 4)).cumsum(axis=0))).round()
        write_boxes(Path(f"truth/s{number}.txt"), truth, "%d")
        for tracker in range(DISTINCT):
            boxes = truth + rng.normal(0, 2 + tracker, truth.shape)
            write_boxes(Path(f"boxes/t{tracker}/s{number}.txt"), boxes, "%.4f")
    for tracker in range(DISTINCT, trackers):
        shutil.copytree(f"boxes/t{tracker % DISTINCT}", f"boxes/t{tracker}", copy_function=os.link)
    write_boxes(Path("clip/groundtruth.txt"), np.tile([10, 10, 32, 32], (8, 1)), "%d")
    for number in range(8):
        cv2.imwrite(f"clip/{number}.png", rng.integers(0, 256, (96, 128), np.uint8))


def small_eval(when: str, *flags: str) -> None:
    costs: dict[str, list[tuple[float, float, float]]] = {"empty": [], "full": []}
    for _ in range(2):
        shutil.rmtree("empty", ignore_errors=True)
        for out, found in costs.items():
            found.append(
                cost("eval", "--seq", "./clip", "--tracker", "frag", "--force", "--out", out, *flags)
            )
    wall, cpu, memory = np.min(costs["full"], axis=0) / np.min(costs["empty"], axis=0)
    print(f"8-frame eval {when}, full folder / empty: time {wall:.2f}, CPU {cpu:.2f}, memory {memory:.2f}")


def main(folder: str, trackers: str = "25") -> None:
    Path(folder).mkdir(parents=True)
    os.chdir(folder)
    generate(int(trackers))
    shown = "{:.0f} s, {:.0f} s of CPU, {:.0f} MB".format
    print(
        f"score of {int(trackers) * SEQUENCES} runs:",
        shown(*cost("score", "boxes", "--truth", "truth", "--out", "full")),
    )
    small_eval("with --no-report", "--no-report")
    small_eval("before any report")
    print("report:", shown(*cost("report", "full")))
    small_eval("after a report")
    size = sum(path.stat().st_blocks * 512 for path in Path("full").rglob("*"))
    old = FORMAT_1_BYTES * int(trackers) * SEQUENCES * FRAMES
    print(f"the whole folder: {size / 1e6:.0f} MB, or {size / old:.2f} of the arrays alone in format 1")


if __name__ == "__main__":
    main(*sys.argv[1:])
