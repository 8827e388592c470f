"""Networks that answer as OSTrack does, with maps of score, size and offset: LightFC and TrackerVit."""

import math

import numpy as np

from parttrack_cli.geometry import Box, Frame, square_around
from parttrack_cli.trackers.net.network import Graph, Network, Proposals, Template, Tensor, crop

# All of these values are their authors'.
TEMPLATE, SEARCH = 128, 256  # These are the crops' sides in pixels.
CONTEXT = 64  # In either crop, the square root of the box's area is so many pixels.
CELLS = 16
POINTS = np.indices((CELLS, CELLS))[::-1].reshape(2, -1).T  # each cell's column and row
WINDOW = np.outer(*[np.hanning(CELLS + 2)[1:-1]] * 2).ravel()
MEAN, DEVIATION = 255 * np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)[..., None, None]
MIN_SIDE = 2  # px
BLACK = (0, 0, 0)


class CentreHead(Network):
    """`tracker` takes the template, or its features from `backbone`, and the search crop."""

    sure = certain = 0.43

    def __init__(self, tracker: Graph, backbone: Graph | None = None) -> None:
        self._tracker, self._backbone = tracker, backbone

    def template(self, frame: Frame, box: Box) -> Template:
        tensor = _tensor(frame, _whole_pixels(_square(box, TEMPLATE)), TEMPLATE)
        return Template(self._backbone.run(tensor)[0] if self._backbone else tensor, BLACK)

    def propose(self, template: Template, frame: Frame, box: Box) -> Proposals:
        square = _square(box, SEARCH)
        outputs = self._tracker.run(template.features, _tensor(frame, square, SEARCH))
        return _proposals(outputs, square)

    def follow(self, template: Template, frame: Frame, box: Box) -> tuple[Box, float]:
        square = _square(box, SEARCH)
        outputs = self._tracker.run(template.features, _tensor(frame, _whole_pixels(square), SEARCH))
        proposals = _proposals(outputs, square)
        best, limits = proposals.ranks.argmax(), np.array(frame.shape[1::-1])
        corner, size = proposals.boxes[best].reshape(2, 2)
        start = np.minimum(np.maximum(corner, 0), limits - MIN_SIDE)
        size = np.maximum(np.minimum(corner + size, limits) - start, MIN_SIDE)
        return Box(*start.tolist(), *size.tolist()), float(proposals.scores[best])


def _proposals(outputs: list[Tensor], square: Box) -> Proposals:
    scores, sizes, offsets = (output.reshape(-1, CELLS * CELLS).T.astype(float) for output in outputs)
    corners = square[:2] + square.w * ((POINTS + offsets) / CELLS - sizes / 2)
    return Proposals(np.hstack([corners, square.w * sizes]), scores[:, 0], scores[:, 0] * WINDOW)


def _square(box: Box, size: int) -> Box:
    return square_around(box, math.ceil(math.sqrt(box.w * box.h) * size / CONTEXT))


def _whole_pixels(square: Box) -> Box:
    return Box(round(square.x), round(square.y), square.w, square.h)


def _tensor(frame: Frame, square: Box, size: int) -> Tensor:
    planes = crop(frame, square, size, BLACK).transpose(2, 0, 1)[::-1].astype(np.float32, order="C")
    planes -= MEAN
    planes /= DEVIATION
    return planes[None]
