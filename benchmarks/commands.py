"""Times every command and the Python API on a small and a large generated input, as whole processes.

python benchmarks/commands.py [small | large]

Each cell has the wall-clock seconds, the CPU seconds and the peak memory of the largest process. It needs
a POSIX system. `check` runs the paper's own sequences, so it is timed only on those in PARTTRACK_DATA.
"""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple


class Size(NamedTuple):
    width: int
    height: int
    frames: int  # of each sequence
    sequences: int
    files: int  # of boxes to score
    rows: int  # of each of those


SIZES = {"small": Size(320, 240, 30, 2, 2, 30), "large": Size(1280, 720, 200, 3, 300, 2500)}
PRELUDE = "import numpy as np, parttrack_cli as p; "
COMMANDS = [
    "--help",
    "list",
    "data check suite",
    "frame clip.mp4 --at {last}",
    "track clip.mp4 --box {box} --out o.csv",
    "track clip.mp4 --box {box} --out o.xml --video o.mp4",
    "track clip.mp4 --keys keys.csv --out o.json",
    "track suite/s0 --box {box} --out o.txt",
    "run --seq suite/s0 --out single",
    "eval --suite suite --tracker plus --tracker parttrack --no-report",
    "eval --suite suite --tracker plus --tracker parttrack --no-report  # again: nothing to do",
    "report",
    "draw --seq s0 --to figure.png",
    "export exported --tracker plus",
    "score boxes --truth truth --no-store",
    "score boxes --truth truth --out scored",
    "report scored",
    "bench --seq suite/s0 --tracker plus --against cv-mosse",
    "check --seq dollar",
]
CALLS = {
    "read_frames": "sum(1 for _ in p.read_frames('clip.mp4'))",
    "load_sequence": "sum(1 for _ in p.load_sequence('suite/s0').frames)",
    "create, init, update": "f, b = p.load_sequence('suite/s0'); t = p.create('plus'); t.init(f[0], b[0]); "
    "[t.update(one) for one in f[1:]]",
    "TrackerPlus_create": "f = p.read_frames('clip.mp4'); t = p.TrackerPlus_create(); "
    "t.init(next(f), ({box})); [t.update(one) for one in f]",
    "score_boxes": "b = np.loadtxt('truth/v0.txt', delimiter=','); "
    "[p.score_boxes(b + 1, b) for _ in range({files})]",
    "load_results": "p.load_results('scored')",
    "load_boxes": "p.load_boxes('scored', 'boxes', 'v0')",
}


def generate(size: Size) -> dict[str, object]:
    """Writes the inputs into the current folder, and gives the values that the commands name."""
    # In a process of its own, since a child's peak memory is at least its parent's size.
    import cv2
    import numpy as np

    from parttrack_cli.media.encoder import video_writer

    rng = np.random.default_rng(14)
    side = size.height // 6
    for number in range(size.sequences):
        scene, patch = (
            cv2.resize(
                rng.integers(0, 256, (h // 9, w // 9, 3), np.uint8), (w, h), interpolation=cv2.INTER_CUBIC
            )
            for w, h in (size[:2], (side, side))
        )
        turn = np.arange(size.frames) / 40 + number
        corners = np.column_stack(
            [size.width * (0.4 + 0.25 * np.cos(turn)), size.height * (0.4 + 0.3 * np.sin(turn))]
        )
        boxes = np.column_stack([corners.astype(int), np.full((size.frames, 2), side)])
        Path(f"suite/s{number}/img").mkdir(parents=True)
        np.savetxt(f"suite/s{number}/groundtruth.txt", boxes, "%d", ",")
        for index, (x, y, _, _) in enumerate(boxes):
            frame = scene // 2
            frame[y : y + side, x : x + side] = patch
            cv2.imwrite(f"suite/s{number}/img/{index:05}.jpg", frame)
    with video_writer(Path("clip.mp4"), 25) as write:
        for path in sorted(Path("suite/s0/img").iterdir()):
            write(cv2.imread(str(path)))
    rows = Path("suite/s0/groundtruth.txt").read_text().split()
    Path("keys.csv").write_text(
        "".join(f"{i},1,{rows[i]}\n" for i in {*range(0, len(rows), 100), len(rows) - 1})
    )
    for folder, noise in (("truth", 0), ("boxes", 3)):
        Path(folder).mkdir()
        for number in range(size.files):
            path = 300 + np.random.default_rng(number).normal(size=(size.rows, 4)).cumsum(axis=0)
            np.savetxt(f"{folder}/v{number}.txt", path + rng.normal(0, noise, path.shape), "%.2f", ",")
    return {"box": rows[0], "last": size.frames - 1, "files": size.files}


def cell(arguments: list[str]) -> str:
    began = time.perf_counter()
    with tempfile.TemporaryFile() as errors:
        process = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL, stderr=errors)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        if process.returncode:
            errors.seek(0)
            return f"failed: {errors.read().decode().strip().splitlines()[-1][:100]}"
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return f"{time.perf_counter() - began:.2f} s, {usage.ru_utime + usage.ru_stime:.2f} s, {megabytes:.0f} MB"


def column(size: Size) -> list[str]:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        with ProcessPoolExecutor(1) as pool:
            values = pool.submit(generate, size).result()
        cells = [
            cell(["-m", "parttrack_cli", *shlex.split(line.format(**values), comments=True)])
            for line in COMMANDS
        ]
        return cells + [cell(["-c", PRELUDE + call.format(**values)]) for call in CALLS.values()]


if __name__ == "__main__":
    chosen = {name: size for name, size in SIZES.items() if name in (sys.argv[1:] or SIZES)}
    titles = [
        f"{size.sequences} sequences of {size.frames} frames at {size.width}x{size.height}; "
        f"{size.files} box files of {size.rows} rows"
        for size in chosen.values()
    ]
    print(f"| Wall-clock, CPU, memory | {' | '.join(titles)} |\n|---|{'---|' * len(titles)}")
    for name, *cells in zip([*COMMANDS, *CALLS], *map(column, chosen.values()), strict=True):
        print(f"| `{name}` | {' | '.join(cells)} |")
