import numpy as np
from numpy.typing import NDArray

_Boxes = list[tuple[int, int, int, int]]
_Floats = NDArray[np.float32]
_Ints = NDArray[np.intc]

def bounds(boxes: _Boxes, margin: int) -> tuple[int, int, int, int]: ...

class Integral:
    def __init__(self, window: NDArray[np.uint8], x: int, y: int, boxes: _Boxes, margin: int) -> None: ...

class Cells:
    def __init__(
        self, starts: _Ints, marks: _Ints, edge_weight: float, floor: float, length: float
    ) -> None: ...
    def features(self, image: Integral, boxes: _Boxes, offsets: _Ints, out: _Floats) -> None: ...
    def score_maps(
        self, image: Integral, boxes: _Boxes, weights: NDArray[np.float64], out: _Floats
    ) -> None: ...
