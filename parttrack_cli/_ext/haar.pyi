import numpy as np
from numpy.typing import NDArray

def paths() -> list[str]: ...
def use_path(name: str) -> None: ...

class Integral:
    def __init__(self, pixels: NDArray[np.uint8], x: int, y: int) -> None: ...

class Bank:
    def __init__(self, rectangles: NDArray[np.intc], weights: NDArray[np.float32]) -> None: ...
    def features(
        self, image: Integral, x: int, y: int, offsets: NDArray[np.intc], out: NDArray[np.float32]
    ) -> None: ...

class Cells:
    def __init__(
        self,
        starts: NDArray[np.intc],
        marks: NDArray[np.intc],
        edge_weight: float,
        floor: float,
        length: float,
    ) -> None: ...
    def features(
        self, image: Integral, x: int, y: int, offsets: NDArray[np.intc], out: NDArray[np.float32]
    ) -> None: ...
    def score_maps(
        self, image: Integral, boxes: NDArray[np.intc], weights: NDArray[np.float64], out: NDArray[np.float32]
    ) -> None: ...
