"""Times `parttrack track` on generated 1080p H.264, as whole processes. Needs FFmpeg's program.

python benchmarks/video.py [REPEATS]

A smooth scene is easy to decode, and a finely textured one is hard. PyAV alone decodes a picture of one
slice, x264's default, on one core, and one of two slices on two. The clips' ten-minute loops take 1.5 GB.
To keep them for the next time, name a folder in BENCH_DIR.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
import cv2
import numpy as np

FPS, FRAMES = 30, 500
BOXES = [(200 + 330 * (i % 5), 220 + 450 * (i // 5), 120, 160) for i in range(10)]
SCENES = {"smooth": ((60, 200), "2M"), "textured": ((3, 12, 80), "8M")}  # the grains, and the bit rate
CLIPS = {f"{name}-{slices}-slice": (*scene, slices) for slices in (1, 2) for name, scene in SCENES.items()}
DECODE = "import av, sys\nfor _ in av.open(sys.argv[1]).decode(video=0): pass"


def texture(rng: np.random.Generator, width: int, height: int, grains: tuple[int, ...]) -> np.ndarray:
    layers = (rng.integers(0, 256, (height // grain, width // grain, 3), np.uint8) for grain in grains)
    return np.mean(
        [cv2.resize(one, (width, height), interpolation=cv2.INTER_CUBIC) for one in layers], 0
    ).astype("u1")


def make(path: Path, grains: tuple[int, ...], rate: str, slices: int) -> None:
    """Ten patches that circle over a panning scene. It ends where it began, with a key frame every 250."""
    rng = np.random.default_rng(0)
    scene = texture(rng, 2200, 1300, grains)
    patches = [texture(rng, w, h, (8, 30)) for _, _, w, h in BOXES]
    with av.open(str(path), "w") as container:
        options = {"preset": "veryfast", "b": rate, "x264-params": f"scenecut=0:slices={slices}"}
        stream = container.add_stream("libx264", FPS, options, width=1920, height=1080)
        stream.codec_context.thread_type = "FRAME"  # or each thread would write a slice
        for index in range(250):
            across, down = np.sin(index * np.pi / 125), 1 - np.cos(index * np.pi / 125)
            shift = np.array([[1, 0, -140 + 130 * across], [0, 1, -100 * down]])
            frame = cv2.warpAffine(scene, shift, (1920, 1080))
            for (x, y, w, h), patch in zip(BOXES, patches, strict=True):
                x, y = x - round(90 * across), y + round(50 * down)
                frame[y : y + h, x : x + w] = patch
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "bgr24")))
        container.mux(stream.encode())


def looped(source: Path, frames: int) -> Path:
    if not (path := source.with_stem(f"{source.stem}{frames}")).exists():
        arguments = ["-stream_loop", "-1", "-i", source, "-c", "copy", "-frames:v", str(frames), path]
        subprocess.run(["ffmpeg", "-v", "error", *arguments], check=True)
    return path


def timed(command: list[object], repeats: int) -> np.ndarray:
    """The best wall-clock and CPU seconds."""
    results = []
    for _ in range(repeats):
        began, before = time.perf_counter(), sum(os.times()[2:4])
        subprocess.run([sys.executable, *map(str, command)], check=True, capture_output=True)
        results.append((time.perf_counter() - began, sum(os.times()[2:4]) - before))
    return np.min(results, axis=0)


def measure(folder: Path, name: str, repeats: int) -> None:
    if not (source := folder / f"{name}.mp4").exists():
        make(source, *CLIPS[name])
    clip, long = looped(source, FRAMES), looped(source, 600 * FPS)

    def track(path: Path, *more: object, objects: int = 1) -> np.ndarray:
        boxes = [f"--box={x},{y},{w},{h}" for x, y, w, h in BOXES[:objects]]
        return timed(
            ["-m", "parttrack_cli", "track", path, *boxes, "--out", folder / "o.csv", *more], repeats
        )

    def show(title: str, ours: np.ndarray, base: np.ndarray) -> None:
        wall, cpu = ours / base
        print(
            f"| {name} | {title} | {ours[0]:.2f} s | {base[0]:.2f} s | {wall:.2f} | {cpu:.2f} |", flush=True
        )

    decoding, one = timed(["-c", DECODE, clip], repeats), track(clip)
    show("`--out`, against decoding alone in PyAV", one, decoding)
    show("`--out` and `--video`, against the same", track(clip, "--video", folder / "o.mp4"), decoding)
    last, first = track(long, "--start", "9:59"), track(long, "--end", FPS - 1)
    show("The last second of ten minutes, against the first", last, first)
    show("Ten objects, against one", track(clip, objects=10), one)


if __name__ == "__main__":
    print("| Clip | Compared | Time | Base | Ratio | Ratio of CPU times |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for name in CLIPS:
            measure(Path(os.environ.get("BENCH_DIR", scratch)), name, int(sys.argv[1]) if sys.argv[1:] else 1)
