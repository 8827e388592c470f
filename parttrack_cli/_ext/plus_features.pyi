from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

def cut(
    frame: NDArray[np.uint8], poses: Sequence[Sequence[float]], rows: int, columns: int
) -> NDArray[np.uint32]: ...
def describe(patches: NDArray[np.uint32]) -> NDArray[np.int16]: ...
