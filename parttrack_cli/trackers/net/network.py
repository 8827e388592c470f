"""What the trackers ask of a pretrained network of whichever kind, and the ONNX files that it is made of."""

import functools
import math
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from parttrack_cli import config
from parttrack_cli.errors import InputError
from parttrack_cli.geometry import Box, Floats, Frame, overlap

with config.environment(ORT_DISABLE_TELEMETRY="1"):  # It would otherwise report its use to Microsoft.
    import onnxruntime

ON_CPU = ["CPUExecutionProvider"]
FATAL = 4  # At this log level ONNX Runtime is silent. Its errors reach us as exceptions.

Tensor = NDArray[np.float32]
Colour = tuple[float, ...]  # blue, green, red


class Graph:
    """One ONNX file, run by ONNX Runtime on one thread, so that it forks safely and repeats its results.

    `shapes` has those of its inputs and then its outputs, without the batch axis.
    """

    def __init__(self, path: Path, content: bytes) -> None:
        self.path, self.content = path, content
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, FATAL
        try:
            self._session = onnxruntime.InferenceSession(content, options, ON_CPU, enable_fallback=False)
        except Exception as error:  # Its exceptions have no common class.
            raise InputError(f"{path} is damaged, or is no ONNX model; get the file again") from error
        inputs, outputs = self._session.get_inputs(), self._session.get_outputs()
        self._input_names = [port.name for port in inputs]
        self.shapes = tuple(tuple(port.shape[1:]) for port in (*inputs, *outputs))

    def __reduce__(self) -> tuple[Any, ...]:
        return shared_graph, (self.path, self.content)

    def run(self, *inputs: Tensor) -> list[Tensor]:
        """Return the outputs for these inputs. Both are in the file's order."""
        try:
            outputs = self._session.run(None, dict(zip(self._input_names, inputs, strict=True)))
        except Exception as error:
            raise InputError(f"{self.path} does not run: {' '.join(str(error).split())}") from error
        if not all(np.isfinite(output).all() for output in outputs):
            raise InputError(f"{self.path} is damaged, for its results are not finite; get the file again")
        return outputs


@functools.lru_cache(8)
def shared_graph(path: Path, content: bytes) -> Graph:
    """Return the process's one graph for a file's content. `path` names it in messages."""
    return Graph(path, content)


class Template(NamedTuple):
    """What a network keeps of the first frame."""

    features: Tensor
    padding: Colour  # of a crop, beyond the frame


class Proposals(NamedTuple):
    """A box for each cell of a network's output."""

    boxes: Floats  # (cells, 4): x, y, w, h in pixels of the frame
    scores: Floats  # from 0 to 1
    ranks: Floats  # the scores after the authors' penalties on movement

    def best(self, prior: Box, weight: float) -> tuple[Box, float]:
        """Return the box and score with the best rank x (1 + `weight` x overlap with `prior`)."""
        return self._at((self.ranks * (1 + weight * overlap(self.boxes, prior))).argmax())

    def highest(self) -> tuple[Box, float]:
        """Return the box and score of the highest score, wherever it lies."""
        return self._at(self.scores.argmax())

    def _at(self, cell: np.intp) -> tuple[Box, float]:
        x, y, w, h = self.boxes[cell].tolist()
        return Box(x, y, max(w, 1.0), max(h, 1.0)), float(self.scores[cell])


class Network(ABC):
    """A pretrained tracker's files. It holds nothing of any target, so all trackers can share it."""

    sure: float  # Above this score, it usually sees the target.
    certain: float  # Above this one, that holds far from the expected position too.

    @abstractmethod
    def template(self, frame: Frame, box: Box) -> Template:
        """Describe the target in `box`."""

    @abstractmethod
    def propose(self, template: Template, frame: Frame, box: Box) -> Proposals:
        """Search a crop that is centred on `box` to a fraction of a pixel."""

    @abstractmethod
    def follow(self, template: Template, frame: Frame, box: Box) -> tuple[Box, float]:
        """Return the box that follows `box` in its authors' own tracker, and its score."""

    def first_box(self, box: Box) -> Box:
        """Return the box from which its authors' own tracker starts."""
        return box


def crop(frame: Frame, square: Box, size: int, padding: Colour) -> Frame:
    """Resample a square of the frame to (size, size, 3) BGR, bilinearly. Only that square is read."""
    height, width = frame.shape[:2]
    left = min(max(math.floor(square.x) - 1, 0), width - 1)  # Interpolation reads one pixel further.
    top = min(max(math.floor(square.y) - 1, 0), height - 1)
    right, bottom = math.ceil(square.x + square.w) + 1, math.ceil(square.y + square.h) + 1
    inside = frame[top : max(bottom, top + 1), left : max(right, left + 1)]
    step = square.w / size
    x, y = square.x - left + (step - 1) / 2, square.y - top + (step - 1) / 2
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    move = np.array([[step, 0, x], [0, step, y]])
    picture = cv2.warpAffine(inside, move, (size, size), flags=flags, borderValue=padding)
    return cast(Frame, picture if picture.ndim == 3 else cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR))
