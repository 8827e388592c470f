"""NanoTrack v3 (Honglin Chu): a backbone for both crops, and a head that compares their features."""

import math

import cv2
import numpy as np

from parttrack_cli.geometry import Box, Floats, Frame, square_around
from parttrack_cli.trackers.net.network import Colour, Graph, Network, Proposals, Template, Tensor, crop

# All of these values are its author's.
TEMPLATE, SEARCH = 127, 255  # These are the crops' sides in pixels.
POINTS = 16.0 * (np.indices((15, 15))[::-1].reshape(2, -1).T - 7)  # each cell's x and y from the centre
WINDOW = np.outer(np.hanning(15), np.hanning(15)).ravel()
WINDOW_SHARE, PENALTY, SIZE_RATE = 0.455, 0.138, 0.348
MIN_SIDE = 10  # px


class NanoTrack(Network):
    sure, certain = 0.95, 0.99

    def __init__(self, backbone: Graph, head: Graph) -> None:
        self._backbone, self._head = backbone, head

    def first_box(self, box: Box) -> Box:
        return Box(box.x - 0.5, box.y - 0.5, box.w, box.h)  # Its first centre is x + (w - 1) / 2.

    def template(self, frame: Frame, box: Box) -> Template:
        mean = cv2.mean(frame[:, :])
        padding = tuple(map(math.floor, mean[:3] if len(frame.shape) == 3 else 3 * [mean[0]]))
        side = round(float(_padded_side(np.array(box[2:]))))
        square = _whole_pixels(square_around(self.first_box(box), side))
        # The file declares the search crop's size, which ONNX Runtime enforces and OpenCV does not.
        backbone = cv2.dnn.readNetFromONNX(np.frombuffer(self._backbone.content, np.uint8))
        backbone.setInput(_tensor(frame, square, TEMPLATE, padding))
        return Template(np.array(backbone.forward(), np.float32), padding)

    def propose(self, template: Template, frame: Frame, box: Box) -> Proposals:
        return self._search(template, frame, box, square_around(box, _search_side(box)))[0]

    def follow(self, template: Template, frame: Frame, box: Box) -> tuple[Box, float]:
        square = _whole_pixels(square_around(box, round(_search_side(box))))
        proposals, penalised = self._search(template, frame, box, square)
        best, limits = proposals.ranks.argmax(), frame.shape[1::-1]
        corner, size = proposals.boxes[best].reshape(2, 2)
        centre = (corner + size / 2).clip(0, limits)
        size = box[2:] + SIZE_RATE * penalised[best] * (size - box[2:])
        size = np.maximum(np.minimum(size, limits), MIN_SIDE)
        return Box(*(centre - size / 2).tolist(), *size.tolist()), float(proposals.scores[best])

    def _search(self, template: Template, frame: Frame, box: Box, square: Box) -> tuple[Proposals, Floats]:
        """Return the proposals in a square around `box`, and their scores less the penalty on reshaping."""
        features = self._backbone.run(_tensor(frame, square, SEARCH, template.padding))[0]
        logits, distances = (
            output.reshape(-1, len(POINTS)).T.astype(float)
            for output in self._head.run(template.features, features)
        )
        scores = (1 + np.tanh((logits[:, 1] - logits[:, 0]) / 2)) / 2
        scale, size = _search_side(box) / SEARCH, np.array(box[2:])
        corners = box[:2] + size / 2 + scale * (POINTS - distances[:, :2])
        sizes = scale * (distances[:, :2] + distances[:, 2:])
        growth = _padded_side(sizes) / _padded_side(size)
        ratios = np.array([growth, sizes[:, 0] / sizes[:, 1] * box.h / box.w])
        penalised = scores * np.exp(PENALTY * (1 - np.maximum(ratios, 1 / ratios).prod(axis=0)))
        ranks = (1 - WINDOW_SHARE) * penalised + WINDOW_SHARE * WINDOW
        return Proposals(np.hstack([corners, sizes]), scores, ranks), penalised


def _padded_side(sizes: Floats) -> Floats:
    """Return the template's side for each width and height on the last axis."""
    return np.sqrt((sizes + sizes.mean(axis=-1, keepdims=True)).prod(axis=-1))


def _search_side(box: Box) -> float:
    return float(_padded_side(np.array(box[2:]))) * SEARCH / TEMPLATE


def _whole_pixels(square: Box) -> Box:
    return Box(math.floor(square.x), math.floor(square.y), square.w, square.h)


def _tensor(frame: Frame, square: Box, size: int, padding: Colour) -> Tensor:
    return crop(frame, square, size, padding).transpose(2, 0, 1)[None].astype(np.float32, order="C")
