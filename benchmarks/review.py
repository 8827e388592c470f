"""Times the review page in Chromium on ten minutes of generated 1080p H.264, with a key frame every 250.

python benchmarks/review.py [textured|smooth]

It needs Playwright, Chromium, FFmpeg's program and Linux. To keep the clip for the next time, name a folder
in BENCH_DIR. Each time runs from the user's action until the browser begins to paint its result.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import av
import numpy as np
from playwright.sync_api import Page, sync_playwright
from video import BOXES, CLIPS, FPS, looped, make

FRAMES, LOOP = 600 * FPS, 250
CORRECTED = 60 * LOOP  # the first frame of the object that is corrected
JUMPS = [LOOP * (1 + count * 3) + count * 7 % 20 * 13 for count in range(20)]  # evenly far from key frames
# Resolves with the milliseconds from an action until a condition on the page's state holds.
TIMER = """async ([action, condition]) => {
  const { state } = await import("./static/state.js");
  const { goTo } = await import("./static/player.js");
  const press = (key) => document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  const [[act, argument], began] = [action, performance.now()];
  ({ press, goTo })[act]?.(argument);
  const holds = { shown: () => state.shown === state.wanted && document.querySelector("#picture").width > 300,
    tracked: () => state.tracks.objects[0].keys[state.shown]
      && state.tracks.objects[0].boxes[state.shown + 1] }[condition];
  do await new Promise(requestAnimationFrame); while (!holds());
  return performance.now() - began;
}"""


def timed(page: Page, action: str, argument: object = None, until: str = "shown") -> float:
    return page.evaluate(TIMER, [[action, argument], until])


def show(title: str, milliseconds: list[float], limit: object) -> None:
    median, most, worst = np.percentile(milliseconds, [50, 95, 100])
    print(f"| {title} | {median:.0f} | {most:.0f} | {worst:.0f} | {limit} |", flush=True)


def decoded(clip: Path, frame: int) -> float:
    """Seek to the key frame before this one, and decode from there on all cores."""
    with av.open(str(clip)) as container:
        stream, began = container.streams.video[0], time.perf_counter()
        stream.codec_context.thread_type = "AUTO"
        container.seek(round(frame / FPS / stream.time_base), stream=stream)
        next(image for image in container.decode(stream) if image.time >= (frame - 0.5) / FPS)
    return 1000 * (time.perf_counter() - began)


def browse(page: Page, when: str) -> None:
    """Jump about, and from some of them step ten times a second in each direction."""
    jumps, steps = [], {"ArrowRight": [], "ArrowLeft": []}
    for count, frame in enumerate(JUMPS):
        jumps.append(timed(page, "goTo", frame))
        for key in ["ArrowLeft"] * 80 + ["ArrowRight"] * 100 if count % 10 == 0 else []:
            time.sleep(0.1)
            steps[key].append(timed(page, "press", key))
        time.sleep(0.2)
    show(f"A step forwards, {when}", steps["ArrowRight"], 50)
    show(f"A step back, {when}", steps["ArrowLeft"], 50)
    show(f"A jump, {when}", jumps, 500)


def correct(page: Page, frame: int) -> float:
    """Draw the first object's true box, and wait for its box in the next frame."""
    timed(page, "goTo", frame)
    x, y, w, h = BOXES[0]
    x, y = x - 90 * np.sin(frame * 2 * np.pi / LOOP), y + 50 - 50 * np.cos(frame * 2 * np.pi / LOOP)
    stage = page.locator("#stage").bounding_box()
    scale = stage["width"] / 1920
    page.locator("[name=name]").first.click()
    page.locator("#redraw").click()
    page.mouse.move(stage["x"] + x * scale, stage["y"] + y * scale)
    page.mouse.down()
    page.mouse.move(stage["x"] + (x + w) * scale, stage["y"] + (y + h) * scale)
    began = time.perf_counter()
    page.mouse.up()
    timed(page, "wait", until="tracked")
    return 1000 * (time.perf_counter() - began)


def peak_megabytes(server: subprocess.Popen) -> list[float]:
    """Sample the resident and the proportional size of the server with its children, until it ends."""
    peaks = np.zeros(2)
    while server.poll() is None:
        with suppress(OSError):  # a process has just ended
            children = Path(f"/proc/{server.pid}/task/{server.pid}/children").read_text().split()
            text = "".join(Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in [server.pid, *children])
            sizes = [sum(map(int, re.findall(rf"^{kind}: *(\d+)", text, re.M))) for kind in ("Rss", "Pss")]
            peaks = np.maximum(peaks, sizes)
        time.sleep(0.25)
    return (peaks * 1024 / 1e6).round().tolist()


def measure(page: Page, clip: Path, keys: Path) -> None:
    command = [sys.executable, "-m", "parttrack_cli", "review", clip, "--keys", keys, "--no-browser"]
    began = time.perf_counter()
    environment = os.environ | {"XDG_CACHE_HOME": str(keys.parent)}  # as if the clip had never been opened
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as server:
        memory = ThreadPoolExecutor(1).submit(peak_megabytes, server)
        try:
            page.goto(server.stderr.readline().split()[-1])
            timed(page, "wait")
            show("The first picture, from the command's start", [1000 * (time.perf_counter() - began)], 2000)
            page.locator("#time", has_text=str(FRAMES - 1)).wait_for()
            show("The whole timeline, from the same", [1000 * (time.perf_counter() - began)], "")
            browse(page, "idle")
            firsts = enumerate(zip((CORRECTED, 0, 0), BOXES, strict=False), 1)
            rows = (f"{frame},{name},{x},{y},{w},{h}\n" for name, (frame, (x, y, w, h)) in firsts)
            keys.write_text("".join(rows))
            page.locator("#busy").wait_for()
            browse(page, "while tracking")
            assert page.locator("#busy").is_visible()
            frames = [CORRECTED + count * LOOP + frame % LOOP for count, frame in enumerate(JUMPS[1:11])]
            show("A correction's first boxes", [correct(page, frame) for frame in frames], 1000)
            page.locator("#busy").wait_for(state="hidden", timeout=0)
        finally:
            server.terminate()
    print(
        "\nPeak memory: {:.0f} MB resident, or {:.0f} MB with shared pages counted once".format(
            *memory.result()
        )
    )


def main(scene: str = "textured") -> None:
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        source = Path(os.environ.get("BENCH_DIR", scratch)) / f"{scene}-1-slice.mp4"
        if not source.exists():
            make(source, *CLIPS[source.stem])
        clip = looped(source, FRAMES)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.wait_for_timeout(2000)  # the browser's own start is not ours
        print("| Milliseconds | Median | 95th percentile | Worst | Goal |\n|---|--:|--:|--:|--:|")
        show("A jump in PyAV alone", [decoded(clip, frame) for frame in JUMPS], "")
        measure(page, clip, Path(scratch) / "keys.csv")


if __name__ == "__main__":
    main(*sys.argv[1:])
