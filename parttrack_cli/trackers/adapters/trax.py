"""Runs a program that speaks TraX, the VOT toolkit's protocol, as a tracker."""

import math
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from parttrack_cli.errors import InputError, RunError
from parttrack_cli.geometry import Box, Frame
from parttrack_cli.trackers.adapters.construction import recordable
from parttrack_cli.trackers.adapters.plugin import bgr_copy
from parttrack_cli.trackers.base import Estimate, Tracker

GRACE = 2.0  # seconds for a program to end by itself before it is killed
SCRIPTS = (".py", ".sh", ".m", ".jl", ".jar")


def need_trax() -> None:
    if find_spec("trax") is None:
        raise InputError("TraX needs the package vot-trax: pip install vot-trax")


def split(command: str) -> list[str]:
    try:
        words = shlex.split(command.replace("\\", "\\\\") if os.name == "nt" else command)
    except ValueError as error:
        raise InputError(f"trax:{command}: {error}") from None
    if not words:
        raise InputError("write a TraX tracker as trax:COMMAND")
    return words


def program_name(command: str) -> str:
    """The script or module that an interpreter is given, or else the program."""
    words = split(command)
    if words[1:2] == ["-m"] and words[2:]:
        return words[2]
    return Path(next((word for word in words if word.endswith(SCRIPTS)), words[0])).stem


class TraxTracker(Tracker[Any]):
    """Each `init` starts the program anew, since many handle only one sequence."""

    def __init__(self, command: str, settings: Mapping[str, Any], seed: int) -> None:
        need_trax()
        super().__init__(recordable(settings), seed)
        self._words = split(command)
        if shutil.which(self._words[0]) is None:
            raise InputError(f"trax:{command}: {self._words[0]} is not a program that can be run")
        self._name = program_name(command)
        self._session: Session | None = None

    def close(self) -> None:
        self._started = False
        if self._session:
            self._session.close()
            self._session = None

    def _start(self, frame: Frame, box: Box) -> None:
        self.close()
        self._last = box
        self._session = Session(self._name, self._words)
        self._session.start(frame, box, self.settings)

    def _step(self, frame: Frame) -> Estimate:
        assert self._session
        region, properties = self._session.step(frame)
        box = _bounds(region)
        if box is None:
            return Estimate(self._last, 0.0, lost=True)
        if not np.isfinite(box).all():
            raise RunError(f"{self._name} gave the box {box}, which is not finite")
        self._last = box
        try:
            confidence = float(properties["confidence"])
        except (KeyError, ValueError):
            return Estimate(box)
        # TraX sets no range for it.
        confidence = 0.0 if math.isnan(confidence) else min(max(confidence, 0.0), 1.0)
        return Estimate(box, confidence, properties.get("lost") == "1")


class Session:
    """One run of the program. It stays in our process group, so whatever stops that group stops it too."""

    def __init__(self, name: str, words: list[str]) -> None:
        from trax.client import Client

        self._name = name
        self._sent = 0
        self._folder = Path(tempfile.mkdtemp(prefix="parttrack-trax-"))
        # Other TRAX_ variables would turn the program away from its standard streams.
        environment = {key: value for key, value in os.environ.items() if not key.startswith("TRAX_")}
        with (self._folder / "stderr").open("wb") as stderr:
            pipe = subprocess.PIPE
            self._process = subprocess.Popen(
                words, stdin=pipe, stdout=pipe, stderr=stderr, env=environment | {"TRAX": "1"}
            )
        cleanup = ExitStack()
        cleanup.callback(_stop, self._process, self._folder)
        self.close = weakref.finalize(self, cleanup.close)
        assert self._process.stdin and self._process.stdout
        with self._talking():
            # The binding fails without a log, and takes the streams in the order (to, from).
            streams = self._process.stdin.fileno(), self._process.stdout.fileno()
            self._client = Client(streams, log=lambda text: None)
        # Even to a dead program: the library would otherwise say it later, to a freed log and a closed pipe.
        cleanup.callback(self._client.quit)
        if self._client.channels != ["color"]:
            self.close()
            raise InputError(
                f"{name} needs the channels {', '.join(self._client.channels)}, not colour alone"
            )

    def start(self, frame: Frame, box: Box, settings: dict[str, Any]) -> None:
        from trax import Rectangle

        # The library turns the box into a polygon or a mask for a program that wants one.
        with self._talking():
            self._client.initialize(self._images(frame), [(Rectangle.create(*box), {})], settings)

    def step(self, frame: Frame) -> tuple[Any, dict[str, str]]:
        with self._talking():
            objects, _ = self._client.frame(self._images(frame), {}, [])
        if len(objects) != 1:
            raise RunError(f"{self._name} gave {len(objects)} regions for one target")
        return objects[0]

    def _images(self, frame: Frame) -> dict[str, Any]:
        """The frame, without loss, in a form that the program accepts."""
        import trax.image

        frame, formats = bgr_copy(frame), self._client.image_formats
        if "path" in formats or "url" in formats:
            # Each has a name of its own, in case the program caches. The first and the latest are kept.
            if self._sent > 1:
                (self._folder / f"{self._sent:08d}.bmp").unlink()
            self._sent += 1
            path = self._folder / f"{self._sent:08d}.bmp"
            path.write_bytes(cv2.imencode(".bmp", frame)[1].tobytes())
            if "path" in formats:
                return {"color": trax.image.FileImage.create(str(path))}
            return {"color": trax.image.URLImage.create(path.as_uri())}
        if "memory" in formats:
            return {"color": trax.image.MemoryImage.create(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB))}
        return {"color": trax.image.BufferImage.create(cv2.imencode(".png", frame)[1].tobytes())}

    @contextmanager
    def _talking(self) -> Iterator[None]:
        """Turns a broken exchange into an error that holds the program's last words."""
        from trax import TraxException

        if not self.close.alive:
            raise RunError(f"{self._name} has ended; call init to start it again")
        try:
            with _interruptible():
                yield
        except TraxException as error:
            status = _wait(self._process)
            tail = _tail(self._folder / "stderr")
            self.close()
            ending = "broke off" if status is None else f"ended with status {status}"
            raise RunError(f"{self._name} {ending}: {tail or error}") from None
        except KeyboardInterrupt:
            self._process.kill()  # in the middle of a frame, it may not listen
            raise


@contextmanager
def _interruptible() -> Iterator[None]:
    """Ctrl-C tends to arrive in the library's log callback, where Python would print it and carry on."""
    usual = sys.unraisablehook
    lost: list[Any] = []
    sys.unraisablehook = lambda event: (lost.append if event.exc_type is KeyboardInterrupt else usual)(event)
    try:
        yield
    finally:
        sys.unraisablehook = usual
        if lost:
            raise KeyboardInterrupt


def _bounds(region: Any) -> Box | None:
    """The upright box around a region, or None where the program reports no target."""
    if region.type == "rectangle":
        box = Box(*region.bounds())
    elif region.type == "polygon":
        points = np.array([region.get(index) for index in range(region.size())])
        box = Box(*points.min(axis=0).tolist(), *np.ptp(points, axis=0).tolist())
    elif region.type == "mask" and min(region.size()) > 0:
        x, y, w, h = map(float, cv2.boundingRect(region.array()))
        box = Box(x + region.offset()[0], y + region.offset()[1], w, h)
    else:
        return None
    return None if box.w == box.h == 0 else box


def _tail(path: Path) -> str:
    """The last few lines of a file, as one."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 1000))
        lines = [line.strip() for line in file.read().decode(errors="replace").splitlines()]
    return " | ".join([line for line in lines if line.strip("^~")][-5:])


def _wait(process: subprocess.Popen[bytes]) -> int | None:
    with suppress(subprocess.TimeoutExpired):
        process.wait(GRACE)
    return process.returncode


def _stop(process: subprocess.Popen[bytes], folder: Path) -> None:
    with process:  # closes the pipes, and reaps it
        try:
            _wait(process)
        finally:
            process.kill()
    shutil.rmtree(folder, ignore_errors=True)
