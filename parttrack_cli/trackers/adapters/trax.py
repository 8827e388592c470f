"""Runs a program that speaks TraX, the VOT toolkit's protocol, as a tracker."""

import math
import os
import shutil
import sys
import tempfile
import weakref
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from pathlib import Path
from subprocess import PIPE, Popen, TimeoutExpired
from typing import Any

import cv2
import numpy as np

from parttrack_cli.errors import InputError, RunError
from parttrack_cli.geometry import Box, Frame, Mask
from parttrack_cli.masks import decode_mask, encode_mask, mask_bounds
from parttrack_cli.trackers import names
from parttrack_cli.trackers.base import Estimate, Tracker, bgr_copy
from parttrack_cli.trackers.settings import as_builtins

GRACE = 2.0  # Seconds for a program to end by itself before it is killed.


def import_trax() -> Any:
    """Return the TraX library, which is an optional extra."""
    try:
        return import_module("trax")
    except ImportError:
        raise InputError("TraX needs the package vot-trax: pip install vot-trax") from None


def to_region(box: Box, mask: Mask | None) -> Any:
    """Make a TraX region of the mask if there is one, and otherwise of the box."""
    trax = import_trax()
    return trax.Rectangle.create(*box) if mask is None else trax.Mask.create(mask.astype(np.uint8, order="C"))


def from_region(region: Any, frame: Frame) -> tuple[Box | None, Mask | None]:
    """Return the upright box around a TraX region, or None if it is empty, and its mask if it is one."""
    if region.type == "mask":
        encoded = encode_mask(region.array() > 0, *region.offset()) if min(region.size()) else ""
        mask = decode_mask(encoded, frame.shape)
        return mask_bounds(mask), mask
    box = Box(*region.bounds()) if region.type == "rectangle" else Box(0, 0, 0, 0)
    if region.type == "polygon":
        points = np.array(list(region))
        box = Box(*points.min(axis=0).tolist(), *np.ptp(points, axis=0).tolist())
    return None if box.w == box.h == 0 else box, None


class TraxTracker(Tracker[Any]):
    """Each `init` starts the program anew, since many handle only one sequence.

    The program stays in our process group, so whatever stops that group stops it too.
    """

    deterministic = None

    def __init__(self, name: str, settings: Mapping[str, Any], seed: int) -> None:
        import_trax()
        super().__init__(as_builtins(settings, str), seed)
        self._words, self._name = names.command_words(name), names.label(name)
        if shutil.which(self._words[0]) is None:
            raise InputError(f"{name}: {self._words[0]} is not a program that can be run")
        self._cleanup = ExitStack()
        weakref.finalize(self, self._cleanup.close)

    def close(self) -> None:
        self._started = False
        self._cleanup.close()

    def _start(self, frame: Frame, box: Box) -> None:
        self.close()
        self._last, self._sent = box, 0
        self._launch()
        if (channels := self._client.channels) != ["color"]:
            self.close()
            raise InputError(f"{self._name} needs the channels {', '.join(channels)}, not colour alone")
        # The library turns a box into a polygon or a mask for a program that takes no rectangles.
        region = to_region(box, self.init_mask if "mask" in self._client.region_formats else None)
        with self._talking():
            self._client.initialize({"color": self._image(frame)}, [(region, {})], self.settings)

    def _step(self, frame: Frame) -> Estimate:
        with self._talking():
            objects, _ = self._client.frame({"color": self._image(frame)}, {}, [])
        if len(objects) != 1:
            raise RunError(f"{self._name} gave {len(objects)} regions for one target")
        ((region, properties),) = objects
        box, mask = from_region(region, frame)
        if box is None:
            return Estimate(self._last, 0.0, lost=True, mask=mask)
        if not all(map(math.isfinite, box)):
            raise RunError(f"{self._name} gave the box {box}, which is not finite")
        self._last, confidence = box, None
        with suppress(KeyError, ValueError):  # TraX neither demands a confidence nor sets its range.
            confidence = float(np.clip(np.nan_to_num(float(properties["confidence"])), 0, 1))
        return Estimate(box, confidence, properties.get("lost") == "1", mask=mask)

    def _launch(self) -> None:
        folder = tempfile.TemporaryDirectory(prefix="parttrack-trax-", ignore_cleanup_errors=True)
        self._folder = Path(self._cleanup.enter_context(folder))
        # Other TRAX_ variables would turn the program away from its standard streams.
        variables = {key: value for key, value in os.environ.items() if not key.startswith("TRAX_")}
        variables |= {"TRAX": "1", "PARTTRACK_SEED": str(self.seed)}
        with (self._folder / "stderr").open("wb") as stderr:
            process = Popen(self._words, stdin=PIPE, stdout=PIPE, stderr=stderr, env=variables)
        self._process = self._cleanup.enter_context(process)
        self._cleanup.callback(process.kill)
        self._cleanup.callback(_exit_status, process)
        assert process.stdin and process.stdout
        with self._talking():
            # The library fails without a log, and takes the streams in the order (to, from).
            streams = process.stdin.fileno(), process.stdout.fileno()
            self._client = import_module("trax.client").Client(streams, log=lambda text: None)
        # Even a dead program is told to quit, or the library would later write to a freed log.
        self._cleanup.callback(self._client.quit)

    def _image(self, frame: Frame) -> Any:
        """Return the frame, without loss, in a form that the program accepts."""
        frame, formats, images = bgr_copy(frame), self._client.image_formats, import_module("trax.image")
        if "path" in formats or "url" in formats:
            # Each file has a name of its own, in case the program caches. The first and the latest are kept.
            if self._sent > 1:
                (self._folder / f"{self._sent:08d}.bmp").unlink()
            self._sent += 1
            path = self._folder / f"{self._sent:08d}.bmp"
            path.write_bytes(cv2.imencode(".bmp", frame)[1].tobytes())
            if "path" in formats:
                return images.FileImage.create(str(path))
            return images.URLImage.create(path.as_uri())
        if "memory" in formats:
            return images.MemoryImage.create(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB))
        return images.BufferImage.create(cv2.imencode(".png", frame)[1].tobytes())

    @contextmanager
    def _talking(self) -> Iterator[None]:
        """Turn a broken exchange into an error that holds the program's last words."""
        # A Ctrl-C that arrives in the library's log callback cannot be raised there, and goes to this hook.
        unraised: list[Any] = []
        usual_hook, sys.unraisablehook = sys.unraisablehook, unraised.append
        try:
            yield
        except import_trax().TraxException as error:
            status = _exit_status(self._process)
            with (self._folder / "stderr").open(errors="replace") as stderr:
                last_lines = deque((line.strip() for line in stderr if line.strip("^~ \n")), maxlen=5)
            self.close()
            ending = "broke off" if status is None else f"ended with status {status}"
            raise RunError(f"{self._name} {ending}: {' | '.join(last_lines)[-1000:] or error}") from None
        finally:
            sys.unraisablehook = usual_hook
            if KeyboardInterrupt in [type(sys.exception()), *(event.exc_type for event in unraised)]:
                self._process.kill()  # In the middle of a frame, it may not listen.
                raise KeyboardInterrupt


def _exit_status(process: Popen[bytes]) -> int | None:
    with suppress(TimeoutExpired):
        process.wait(GRACE)
    return process.returncode
