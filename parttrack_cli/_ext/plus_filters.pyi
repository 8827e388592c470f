import numpy as np
from numpy.typing import NDArray

def correlate(cells: NDArray[np.int16], weights: NDArray[np.float32]) -> NDArray[np.float32]: ...
def improve(
    weights: NDArray[np.float32],
    cells: NDArray[np.int16],
    loss: NDArray[np.float32],
    share: NDArray[np.float32],
    credit: float,
    cost: float,
    prior: float,
    rivals: int,
) -> float: ...
def spread(
    scores: NDArray[np.float32], stiffness: float, weight: float, total: NDArray[np.float32]
) -> None: ...
