import numpy as np
from numpy.typing import NDArray

def rectangle_sums(
    integral: NDArray[np.int32],
    rectangles: NDArray[np.int32],
    weights: NDArray[np.float32],
    corners: NDArray[np.int32],
) -> NDArray[np.float32]: ...
def to_log_ratios(
    values: NDArray[np.float32], target: NDArray[np.float64], background: NDArray[np.float64], floor: float
) -> None: ...
def select_for_bag(odds: NDArray[np.float64], positives: int, count: int) -> NDArray[np.intp]: ...
def select_online(
    correct: NDArray[np.float64],
    importance: NDArray[np.float64],
    right: NDArray[np.float64],
    wrong: NDArray[np.float64],
) -> tuple[NDArray[np.intp], NDArray[np.float64]]: ...
